"""Finds the header in the lines that `lines.py` reads, and splits the other lines into rows."""

import csv
import json
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import chain, islice
from pathlib import Path

from askonce.tables.lines import HEADER_WITHIN_LINES, Line, line_error, read_lines, stream_lines

# Tab is tried first, so that in a file of one column, a comma in a question does not split it.
_DELIMITERS = "\t,;|"
_FLAGS = {
    **dict.fromkeys(("1", "true", "t", "yes", "y"), True),
    **dict.fromkeys(("0", "false", "f", "no", "n"), False),
}


@dataclass(frozen=True)
class Row:
    """One record of a table.

    `raw` holds its values as they were read, by the caller's column names: text, or any JSON value.
    In JSON Lines, `record` is the line's whole object, with the keys that the caller did not name.
    """

    path: Path
    line: int
    chars: int  # About how much text the row holds.
    raw: Mapping[str, object]
    record: Mapping[str, object] | None = None

    @cached_property
    def values(self) -> dict[str, str]:
        """The values that are not blank, trimmed. A JSON number or list comes as its JSON text."""
        return {name: text for name, raw in self.raw.items() if (text := _text(raw).strip())}

    def __getitem__(self, column: str) -> str:
        if column not in self.values:
            raise self.error(f"no value for {column}. Fill it in or remove the row")
        return self.values[column]

    def get(self, column: str) -> str | None:
        return self.values.get(column)

    def string(self, column: str) -> str:
        """A value that must have been written as text, as a question must."""
        value = self[column]
        if not isinstance(self.raw[column], str):
            raise self.error(f"{column} must be a string, not {value[:40]}")
        return value

    def flag(self, column: str) -> bool:
        """A yes or no: 1/0, true/false or yes/no in any case, or a spreadsheet's 1.0."""
        value = self.values.get(column, "")
        flag = _FLAGS.get(re.sub(r"(?<=\d)[.,]0{1,2}$", "", value.lower()))
        if flag is None:
            raise self.error(f"{column} is {value[:40]!r}. Write 1 or 0, true or false, yes or no")
        return flag

    def error(self, cause: object) -> ValueError:
        """An error to raise about this row, which says where it is."""
        return line_error(self.path, self.line, cause)

    @contextmanager
    def naming_errors(self) -> Iterator[None]:
        """Say where the row is in any ValueError of the block. Read its values before the block."""
        try:
            yield
        except (ValueError, RecursionError) as error:
            raise self.error(error) from None


def read_rows(
    path: str | Path, required: Sequence[str], optional: Sequence[str] = ()
) -> Iterator[Row]:
    """A file's rows. The header must name the required columns, which `row[column]` then reads.

    The content decides the format. Column names match in any order, letter case and spacing.
    Other columns, empty rows and a title above the header are ignored.
    """
    path = Path(path)
    columns = {_plain(name): name for name in (*required, *optional)}
    lines = read_lines(path, is_header=lambda line: not _lacking(required, line, "\t"))
    first = next((numbered for numbered in lines if numbered[1].strip()), None)
    if first is None:
        raise line_error(path, 1, f"the file is empty. It needs the columns {', '.join(required)}")
    lines = chain([first], lines)
    # A JSON array is sent this way too, so that its error says what JSON Lines needs.
    if re.match(r'\s*(\{|\[\s*($|[{"]))', first[1]):
        return _json_rows(path, lines, columns)
    return _table_rows(path, lines, columns, required)


def stream_json_rows(path: Path, columns: Sequence[str]) -> Iterator[Row]:
    """The rows of a JSON Lines file that askonce wrote, in memory that does not grow with it."""
    return _json_rows(path, stream_lines(path), {_plain(name): name for name in columns})


def _json_rows(path: Path, lines: Iterator[Line], columns: Mapping[str, str]) -> Iterator[Row]:
    advice = "JSON Lines needs one whole object on each line"
    decode = json.JSONDecoder(object_pairs_hook=_Object).decode
    places: dict[str, int] = {}
    last_keys = None  # Most lines have the same keys as the line before.
    for number, line in lines:
        if not line.strip():
            continue
        if not line.lstrip().startswith("{"):
            raise line_error(path, number, f"this is not a JSON object. {advice}")
        try:
            record = decode(line)
        except (ValueError, RecursionError) as error:
            cause = getattr(error, "msg", error)
            raise line_error(path, number, f"invalid JSON ({cause}). {advice}") from error
        if record:
            keys, values = zip(*record.pairs, strict=True)
            if keys != last_keys:
                places, last_keys = _places(path, number, keys, columns), keys
            raw = {name: values[at] for name, at in places.items()}
            yield Row(path, number, len(line), raw, record)


class _Object(dict[str, object]):
    """A JSON object that remembers repeated keys, where a dict keeps only the last."""

    def __init__(self, pairs: list[tuple[str, object]]) -> None:
        super().__init__(pairs)
        self.pairs = pairs


def _text(value: object) -> str:
    if value is None or value != value:  # Data frames write NaN for a missing value.
        return ""
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _table_rows(
    path: Path,
    lines: Iterator[Line],
    columns: Mapping[str, str],
    required: Sequence[str],
) -> Iterator[Row]:
    header_line, delimiter = _find_header(path, lines, required)
    records = _records(path, chain([header_line], lines), delimiter)
    number, header = next(records)
    places = _places(path, number, header, columns)
    # A row may leave out the nameless columns that a spreadsheet adds after the last named one.
    named = max(at for at, name in enumerate(header, 1) if name.strip())
    for number, cells in records:
        if len(cells) not in (named, len(header)):
            found = "1 value" if len(cells) == 1 else f"{len(cells)} values"
            cause = f"the row has {found} but the header has {len(header)}"
            advice = f"Give each column a value, and quote text that contains {delimiter!r}"
            raise line_error(path, number, f"{cause}. {advice}")
        if len(cells) > 1 and [cells[0].lstrip("\ufeff"), *cells[1:]] == header:
            continue  # The header comes again where two files were joined.
        raw = {name: cells[at] for name, at in places.items()}
        yield Row(path, number, sum(map(len, cells)), raw)


def _find_header(path: Path, lines: Iterator[Line], required: Sequence[str]) -> tuple[Line, str]:
    """The first line that names every required column, and the delimiter under which it does."""
    delimiters = _DELIMITERS
    seen = []
    for number, line in islice(lines, HEADER_WITHIN_LINES):
        # Excel lets a line such as sep=; above the header name the delimiter.
        if declared := re.match(r'"?sep=(.)', line, re.IGNORECASE):
            delimiters = "\t" + declared[1]
            continue
        for delimiter in delimiters:
            if not (lacking := _lacking(required, line, delimiter)):
                return (number, line), delimiter
            seen.append((lacking, number, line.strip()[:80]))
    _, number, closest = min(seen, default=(0, 1, ""))
    raise line_error(
        path, number, f"expected a header that names {', '.join(required)}, but found {closest!r}"
    )


def _lacking(required: Sequence[str], line: str, delimiter: str) -> int:
    """How many of the required columns the line does not name."""
    start = line[: csv.field_size_limit()]
    cells = next(csv.reader([start], delimiter=delimiter, skipinitialspace=True))
    return len(set(map(_plain, required)) - set(map(_plain, cells)))


def _records(path: Path, lines: Iterator[Line], delimiter: str) -> Iterator[tuple[int, list[str]]]:
    """Each record that is not empty, with the line it starts on."""
    for number, line in lines:
        # The reader takes further lines only while a quote is open.
        text = chain([line], (further for _, further in lines))
        try:
            cells = next(csv.reader(text, delimiter=delimiter, skipinitialspace=True, strict=True))
        except csv.Error as error:
            cause = "a double quote is not closed, or text follows it"
            if "field limit" in str(error):
                cause = f"a value is over {csv.field_size_limit():,} characters, or {cause}"
            advice = 'Quote the whole value, and write each " inside it as ""'
            raise line_error(path, number, f"{cause}. {advice}") from error
        if any(cell.strip() for cell in cells):
            yield number, cells


def _places(
    path: Path, line: int, names: Iterable[str], columns: Mapping[str, str]
) -> dict[str, int]:
    """Where each wanted column is among `names`."""
    places: dict[str, int] = {}
    for at, name in enumerate(names):
        column = columns.get(_plain(name))
        if column and places.setdefault(column, at) != at:
            raise line_error(path, line, f"the column {column} appears twice. Rename or remove one")
    return places


@lru_cache(maxsize=256)  # JSON Lines repeat their keys on every line.
def _plain(name: str) -> str:
    """A column name without what people vary: `Question A`, `question_a` and `questionA` agree."""
    return re.sub(r'[\s_."\ufeff-]+', "", name).casefold()
