"""Reads users' tables (CSV, TSV or JSON Lines) as people save them, and never guesses.

Whatever is unreadable or ambiguous raises a ValueError that names the file, line and cause.
"""

import csv
import json
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import chain, islice
from pathlib import Path

MAX_LINE_CHARS = 4_000_000
_HEADER_WITHIN_LINES = 50
_DELIMITERS = "\t,;|"  # tab first: it wins for one column, whose questions may hold the others
_SPREADSHEETS = ("PK\x03\x04", "\udcd0\udccf\x11")  # how xlsx, ods and xls files begin
_NOT_UTF8 = re.compile("[\udc80-\udcff]")
_FLAGS = {
    **dict.fromkeys(("1", "true", "t", "yes", "y"), True),
    **dict.fromkeys(("0", "false", "f", "no", "n"), False),
}


@dataclass(frozen=True)
class Row:
    """One record's values, trimmed, by the caller's column names. Blank values are absent."""

    path: Path
    line: int
    values: Mapping[str, str]
    untrimmed: Mapping[str, str]  # for files that a program wrote, where spaces count

    def __getitem__(self, column: str) -> str:
        return self.values[column]

    def get(self, column: str) -> str | None:
        return self.values.get(column)

    def flag(self, column: str) -> bool:
        """A yes or no: 1/0, true/false or yes/no in any case, or a spreadsheet's 1.0."""
        value = self.values.get(column, "")
        flag = _FLAGS.get(re.sub(r"(?<=\d)[.,]0{1,2}$", "", value.lower()))
        if flag is None:
            raise self.error(f"{column} is {value[:40]!r}. Write 1 or 0, true or false, yes or no")
        return flag

    def error(self, cause: object) -> ValueError:
        """An error to raise about this row, which says where it is."""
        return _error(self.path, self.line, cause)


def read_rows(
    path: str | Path, required: Sequence[str], optional: Sequence[str] = ()
) -> Iterator[Row]:
    """Stream a UTF-8 file's rows, each with a value for every required column.

    The content decides the format. Column names match in any order, letter case and spacing.
    Other columns, empty rows and a title above the header are ignored. In JSON Lines, a value
    that is not a string arrives as its JSON text.
    """
    path = Path(path)
    columns = {_plain(name): name for name in (*required, *optional)}
    lines = _lines(path)
    first = next((numbered for numbered in lines if numbered[1].strip()), None)
    if first is None:
        raise _error(path, 1, f"the file is empty. It needs the columns {', '.join(required)}")
    lines = chain([first], lines)
    if re.match(r'\s*(\{|\[\s*($|[{"]))', first[1]):
        rows = _json_rows(path, lines, columns)
    else:
        rows = _table_rows(path, lines, columns, required)
    for row in rows:
        if missing := [name for name in required if name not in row.values]:
            raise row.error(f"no value for {', '.join(missing)}. Fill it in or remove the row")
        yield row


def _lines(path: Path) -> Iterator[tuple[int, str]]:
    try:
        # Bad bytes are escaped only to be reported on their own line, not their buffer's.
        file = path.open(encoding="utf-8-sig", errors="surrogateescape")
    except OSError as error:
        raise ValueError(f"Cannot read {path}: {error.strerror}") from error
    with file:
        for number, line in enumerate(iter(lambda: file.readline(MAX_LINE_CHARS + 1), ""), 1):
            if number == 1 and line.startswith(_SPREADSHEETS):
                raise _error(path, 1, "this is a spreadsheet or zip file. Save it as CSV UTF-8")
            if "\0" in line or (not line.isascii() and _NOT_UTF8.search(line)):
                raise _error(path, number, "this is not UTF-8 text. Save the file as UTF-8")
            if len(line) > MAX_LINE_CHARS:
                raise _error(path, number, f"the line is over {MAX_LINE_CHARS:,} characters")
            yield number, line


def _json_rows(
    path: Path, lines: Iterator[tuple[int, str]], columns: Mapping[str, str]
) -> Iterator[Row]:
    advice = "JSON Lines needs one whole object on each line"
    for number, line in lines:
        if not line.strip():
            continue
        if not line.lstrip().startswith("{"):
            raise _error(path, number, f"this is not a JSON object. {advice}")
        try:
            record = json.loads(line, object_pairs_hook=_Object)
        except (ValueError, RecursionError) as error:
            cause = getattr(error, "msg", error)
            raise _error(path, number, f"invalid JSON ({cause}). {advice}") from error
        if record:
            keys, values = zip(*record.pairs, strict=True)
            places = _places(path, number, keys, columns)
            yield _row(path, number, {name: _text(values[at]) for name, at in places.items()})


class _Object(dict[str, object]):
    """A JSON object that remembers repeated keys, where a dict keeps only the last."""

    def __init__(self, pairs: list[tuple[str, object]]) -> None:
        super().__init__(pairs)
        self.pairs = pairs


def _text(value: object) -> str:
    if value is None or value != value:  # null, or the NaN that data frames write for it
        return ""
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _table_rows(
    path: Path,
    lines: Iterator[tuple[int, str]],
    columns: Mapping[str, str],
    required: Sequence[str],
) -> Iterator[Row]:
    header_line, delimiter = _find_header(path, lines, required)
    records = _records(path, chain([header_line], lines), delimiter)
    number, header = next(records)
    places = _places(path, number, header, columns)
    named = max(at for at, name in enumerate(header, 1) if name.strip())
    for number, cells in records:
        if len(cells) not in (named, len(header)):
            found = "1 value" if len(cells) == 1 else f"{len(cells)} values"
            cause = f"the row has {found} but the header has {len(header)}"
            advice = f"Give each column a value, and quote text that contains {delimiter!r}"
            raise _error(path, number, f"{cause}. {advice}")
        if len(cells) > 1 and [cells[0].lstrip("\ufeff"), *cells[1:]] == header:
            continue  # files joined end to end
        yield _row(path, number, {name: cells[at] for name, at in places.items()})


def _find_header(
    path: Path, lines: Iterator[tuple[int, str]], required: Sequence[str]
) -> tuple[tuple[int, str], str]:
    """The first line that names every required column, and the delimiter under which it does."""
    wanted = {_plain(name) for name in required}
    delimiters = _DELIMITERS
    seen = []
    for number, line in islice(lines, _HEADER_WITHIN_LINES):
        if declared := re.match(r'"?sep=(.)', line, re.IGNORECASE):
            delimiters = "\t" + declared[1]
            continue
        for delimiter in delimiters:
            start = line[: csv.field_size_limit()]
            cells = next(csv.reader([start], delimiter=delimiter, skipinitialspace=True))
            names = {_plain(cell) for cell in cells}
            if wanted <= names:
                return (number, line), delimiter
            seen.append((-len(wanted & names), number, line.strip()[:80]))
    _, number, closest = min(seen, default=(0, 1, ""))
    raise _error(
        path, number, f"expected a header that names {', '.join(required)}, but found {closest!r}"
    )


def _records(
    path: Path, lines: Iterator[tuple[int, str]], delimiter: str
) -> Iterator[tuple[int, list[str]]]:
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
            raise _error(path, number, f"{cause}. {advice}") from error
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
            raise _error(path, line, f"the column {column} appears twice. Rename or remove one")
    return places


@lru_cache(maxsize=256)  # JSON Lines repeat their keys on every line
def _plain(name: str) -> str:
    """A column name without what people vary: `Question A`, `question_a` and `questionA` agree."""
    return re.sub(r'[\s_."\ufeff-]+', "", name).casefold()


def _row(path: Path, line: int, values: Mapping[str, str]) -> Row:
    trimmed = {name: text.strip() for name, text in values.items() if text.strip()}
    return Row(path, line, trimmed, values)


def _error(path: Path, line: int, cause: object) -> ValueError:
    return ValueError(f"{path}, line {line}: {cause}")
