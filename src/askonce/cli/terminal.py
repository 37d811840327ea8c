"""Printing users' text so that it stays text: no markup, and no escape sequences."""

import json
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

import click

if TYPE_CHECKING:
    from rich.console import Console
    from rich.progress import Progress

_CONTROLS = [*range(0x20), *range(0x7F, 0xA0), *range(0x202A, 0x202F), *range(0x2066, 0x206A)]


def printable(text: str, keep: str = "") -> str:
    """Spell out control characters, other than those in `keep`."""
    return text.translate(
        {code: ascii(chr(code))[1:-1] for code in _CONTROLS if chr(code) not in keep}
    )


def console(*, stderr: bool = False) -> "Console":
    from rich.console import Console

    return Console(stderr=stderr, markup=False, emoji=False, highlight=False)


def progress() -> "Progress":
    """A progress bar on stderr, shown only in a terminal."""
    from rich.progress import MofNCompleteColumn, Progress

    errors = console(stderr=True)
    columns = *Progress.get_default_columns(), MofNCompleteColumn()
    return Progress(*columns, console=errors, transient=True, disable=not errors.is_terminal)


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]], title: str = "") -> None:
    from rich import box
    from rich.table import Column, Table

    columns = (Column(name, overflow="fold") for name in header)
    table = Table(*columns, title=title, title_justify="left", box=box.SIMPLE_HEAD, pad_edge=False)
    for row in rows:
        table.add_row(*("" if cell is None else printable(str(cell)) for cell in row))
    console().print(table)


def print_json(value: object) -> None:
    click.echo(json.dumps(value, indent=2, default=str))
