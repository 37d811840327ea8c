"""How every command prints tables, fields, JSON and progress.

Users' questions and answers pass through here, so markup and escape sequences print as plain text.
"""

import json
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import datetime
from typing import TYPE_CHECKING

import click

if TYPE_CHECKING:
    from rich.console import Console

# Control characters, and those that change the direction of text.
_CONTROLS = [*range(0x20), *range(0x7F, 0xA0), *range(0x202A, 0x202F), *range(0x2066, 0x206A)]


def printable(text: str, keep: str = "") -> str:
    """Spell out control characters, other than those in `keep`."""
    return text.translate(
        {code: ascii(chr(code))[1:-1] for code in _CONTROLS if chr(code) not in keep}
    )


def console(*, stderr: bool = False) -> "Console":
    from rich.console import Console

    return Console(stderr=stderr, markup=False, emoji=False, highlight=False)


@contextmanager
def progress(title: str) -> Iterator[Callable[[int, int], None]]:
    """Show a bar on stderr, if that is a terminal. Call it with the work done and the total."""
    from rich.progress import MofNCompleteColumn, Progress

    errors = console(stderr=True)
    with Progress(
        *Progress.get_default_columns(),
        MofNCompleteColumn(),
        console=errors,
        transient=True,
        redirect_stdout=False,  # An export may be going there.
        disable=not errors.is_terminal,
    ) as bars:
        task = bars.add_task(title, total=None)
        yield lambda done, total: bars.update(task, completed=done, total=total)


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    from rich import box
    from rich.table import Column, Table

    # An id is there to be copied, so it stays on one line.
    columns = (Column(name, overflow="fold", no_wrap=name in ("Id", "Hit id")) for name in header)
    table = Table(*columns, box=box.SIMPLE_HEAD, pad_edge=False)
    for row in rows:
        table.add_row(*("" if cell is None else printable(str(cell)) for cell in row))
    console().print(table)


def print_fields(fields: Mapping[str, object]) -> None:
    """Print each name and its value on a line, leaving out those with no value."""
    width = max(map(len, fields)) + 2
    for name, value in fields.items():
        if value not in (None, ""):
            text = printable(str(value), keep="\n").replace("\n", "\n" + " " * width)
            click.echo(click.style(name.ljust(width), bold=True) + text)


def print_json(value: object) -> None:
    click.echo(json.dumps(value, indent=2, default=_as_text))


def _as_text(value: object) -> str:
    return value.isoformat() if isinstance(value, datetime) else str(value)


def shortened(text: str, length: int = 80) -> str:
    line = " ".join(text[: 2 * length].split())
    return line if len(text) <= length else line[: length - 1] + "…"


def entries(count: int) -> str:
    return f"{count:,} {'entry' if count == 1 else 'entries'}"
