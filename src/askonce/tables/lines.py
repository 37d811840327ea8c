"""Turns a user's file into numbered lines of text, which `rows.py` then splits into values.

chardet names a text file's encoding, and calamine reads workbooks (xlsx, xls and ods). A workbook's
rows become tab-separated lines, so that the same rules find the header in every kind of table.
"""

import io
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import TextIO, TypeAlias

from python_calamine import CalamineError, CalamineWorkbook, CellError, SheetVisibleEnum

Line: TypeAlias = tuple[int, str]  # A line's number, counted from 1, and its text.

MAX_FILE_BYTES = 1_000_000_000
MAX_LINE_CHARS = 4_000_000
HEADER_WITHIN_LINES = 50
_AROUND_DAMAGE_BYTES = 1_000_000
_WORKBOOK_SIGNATURES = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")  # The second is the older xls.


def read_lines(path: Path, is_header: Callable[[str], bool]) -> Iterator[Line]:
    """The lines of a text file in any common encoding, or of a workbook's sheet.

    Of several sheets, it reads the one that has a line for which `is_header` is true.
    """
    with _naming_failures(path), path.open("rb") as file:
        too_large = path.stat().st_size > MAX_FILE_BYTES
        # A pipe has no size, so the read has a limit too.
        if too_large or len(data := file.read(MAX_FILE_BYTES + 1)) > MAX_FILE_BYTES:
            raise ValueError(f"{path} is over the limit of {MAX_FILE_BYTES:,} bytes. Split it")
        if data.startswith(_WORKBOOK_SIGNATURES):
            yield from _sheet_with_header(path, data, is_header)
        else:
            _refuse_damaged_utf8(path, data)
            yield from _numbered(path, io.TextIOWrapper(io.BytesIO(data), _encoding(data)))


def stream_lines(path: Path) -> Iterator[Line]:
    """The lines of a UTF-8 file that askonce wrote. It may have any size, as it is never held."""
    with _naming_failures(path), path.open(encoding="utf-8-sig") as file:
        yield from _numbered(path, file)


def line_error(path: Path, number: int, cause: object) -> ValueError:
    return ValueError(f"{path}, line {number}: {cause}")


@contextmanager
def _naming_failures(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise ValueError(f"Cannot read {path}: {error.strerror or error}") from error
    except UnicodeError as error:
        raise ValueError(f"Cannot read {path} as text. Save it as UTF-8") from error
    except CalamineError as error:
        raise ValueError(f"Cannot read {path} as a workbook: {error}") from error


def _refuse_damaged_utf8(path: Path, data: bytes) -> None:
    """One bad byte makes chardet guess a legacy encoding, which would garble every accent."""
    try:
        data.decode()
    except UnicodeDecodeError as error:
        start = max(error.start - _AROUND_DAMAGE_BYTES, 0)
        text = data[start : error.start + _AROUND_DAMAGE_BYTES].decode(errors="replace")
        outside_ascii = len(text) - len(text.encode("ascii", "ignore"))
        # In a legacy encoding, few of the bytes outside ASCII happen to be valid UTF-8.
        if text.count("\N{REPLACEMENT CHARACTER}") < outside_ascii / 4:
            number = data.count(b"\n", 0, error.start) + 1
            raise line_error(path, number, "the file is UTF-8, but this line is not") from None


def _encoding(data: bytes) -> str:
    import chardet  # It is slow to import, and an export is always UTF-8.

    found = chardet.detect(
        data,
        max_bytes=MAX_FILE_BYTES,  # The first accent may come on the last line.
        encoding_era=chardet.EncodingEra.MODERN_WEB,
        prefer_superset=True,
    )
    return found["encoding"] or "utf-8"  # It names none for text with many control characters.


def _numbered(path: Path, file: TextIO) -> Iterator[Line]:
    for number, line in enumerate(iter(lambda: file.readline(MAX_LINE_CHARS + 1), ""), 1):
        if "\0" in line:
            raise line_error(path, number, "this is not text: it holds a NUL character")
        if len(line) > MAX_LINE_CHARS:
            raise line_error(path, number, f"the line is over {MAX_LINE_CHARS:,} characters")
        yield number, line


def _sheet_with_header(path: Path, data: bytes, is_header: Callable[[str], bool]) -> list[Line]:
    workbook = CalamineWorkbook.from_filelike(io.BytesIO(data))
    sheets = {}
    for sheet in workbook.sheets_metadata:
        if sheet.visible == SheetVisibleEnum.Visible:
            cells = workbook.get_sheet_by_name(sheet.name, load_merged_cells=False)
            rows = cells.to_python(skip_empty_area=False, preserve_errors=True)
            sheets[sheet.name] = list(enumerate(("\t".join(map(_quoted, row)) for row in rows), 1))
    tables = [
        name
        for name, lines in sheets.items()
        if any(is_header(line) for _, line in islice(lines, HEADER_WITHIN_LINES))
    ]
    if len(tables) > 1:
        raise ValueError(f"{path} has a table on each of the sheets {tables}. Join them on one")
    # With no table, the first sheet goes on, so that the error can show what it holds.
    return sheets[tables[0]] if tables else next(iter(sheets.values()), [])


def _quoted(cell: object) -> str:
    """A cell as a CSV value. A workbook holds 7 as 7.0, and shows numbers to 15 digits."""
    if isinstance(cell, CellError):
        cell = cell.value  # Such as #REF!, which must not pass for an empty cell.
    text = f"{cell:.15g}" if isinstance(cell, float) else str(cell)
    return '"' + text.replace('"', '""') + '"'
