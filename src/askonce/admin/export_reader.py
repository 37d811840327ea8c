"""Reads and checks the lines that `export.py` wrote, for `restore.py`.

Every time here is in seconds since 1970.
"""

import base64
import math
from collections.abc import Callable, Iterator, Mapping
from datetime import datetime
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple
from uuid import UUID

import numpy as np

from askonce.admin.export import ENTRY_FIELDS, MARKER, VERSION
from askonce.costs import Cost
from askonce.results import Answer
from askonce.scope import make_scope
from askonce.semantic.complaints import checked_terms
from askonce.semantic.insert import Draft, storable_vector
from askonce.semantic.partition import Partition
from askonce.tables import Row, stream_json_rows
from askonce.validation import MAX_QUESTION_BYTES, checked_name, checked_number, checked_text
from askonce.vectors import Vector

_RESTRICTION_FIELDS = ("matched_question", "terms")  # No entry has one of these.
_REQUIRED = [name for name in ENTRY_FIELDS if name != "cost"]  # Release 0.1.0 exported no cost.
_MAY_BE_NULL = ("context_hash", "metadata", "vector")
_PARTITION = ("namespace", "tenant", "language", "prompt_version", "context_hash", "embedder")


class ExportedEntry(NamedTuple):
    partition: Partition
    draft: Draft
    stored_at: float
    exported_at: float
    expires_at: float

    @property
    def namespace(self) -> str:
        return self.partition.namespace


class ExportedRestriction(NamedTuple):
    """A report of a wrong hit, or else all of a tenant's terms."""

    namespace: str
    tenant: str
    exported_at: float
    report: tuple[str, str, str] | None  # The language, and the two questions.
    terms: list[str]


def export_rows(path: Path) -> Iterator[Row]:
    """The file's lines, which must all be of one namespace."""
    if path.is_file() and not path.stat().st_size:
        return  # An empty cache exports an empty file.
    namespace = None
    try:
        for row in stream_json_rows(path, [MARKER, *ENTRY_FIELDS, *_RESTRICTION_FIELDS]):
            if not namespace and not row.get(MARKER):
                raise row.error("this is not a line of an export")
            namespace = namespace or row.raw.get("namespace")
            if row.raw.get("namespace") != namespace:
                raise row.error("a second namespace begins here. Import each from its own file")
            yield row
    except ValueError as error:
        if namespace or not path.is_file():
            raise
        # The very first line is wrong, so this is probably another kind of file.
        raise ValueError(f"{error}\nIf these are FAQs and not an export, give --scope.") from None


def parse_row(row: Row) -> ExportedEntry | ExportedRestriction:
    """Raises a ValueError that names the line if anything in it is wrong."""
    with row.naming_errors():
        if row.raw.get(MARKER) != VERSION:
            raise ValueError(f"this is not a line of an export in version {VERSION} of the format")
        is_restriction = any(name in row.raw for name in _RESTRICTION_FIELDS)
        return _restriction(row.raw) if is_restriction else _entry(row.raw)


def _restriction(line: Mapping[str, Any]) -> ExportedRestriction:
    exported_at = _read("exported_at", line.get("exported_at") or "", _time)
    namespace, tenant = (checked_name(name, line.get(name)) for name in ("namespace", "tenant"))
    if "terms" in line:
        terms = checked_terms(line["terms"])
        return ExportedRestriction(namespace, tenant, exported_at, None, terms)
    report = (
        checked_name("language", line.get("language")),
        checked_text("question", line.get("question"), MAX_QUESTION_BYTES),
        checked_text("matched_question", line["matched_question"], MAX_QUESTION_BYTES),
    )
    return ExportedRestriction(namespace, tenant, exported_at, report, [])


def _entry(line: Mapping[str, Any]) -> ExportedEntry:
    for name in _REQUIRED:
        if line.get(name) is None and (name not in line or name not in _MAY_BE_NULL):
            raise ValueError(f"no value for {name}")
    try:
        partition = _partition(*[line[name] for name in _PARTITION])
    except TypeError:  # from a list or an object, which cannot be hashed
        raise ValueError(f"each of {', '.join(_PARTITION)} must be a string") from None
    question = checked_text("question", line["question"], MAX_QUESTION_BYTES)
    answer = Answer(
        line["answer"],
        sources=line["sources"],
        personal=False,
        metadata=line["metadata"],
        tokens=line["tokens"],
        cost=_cost(line.get("cost")),
    )
    vector = _read("vector", line["vector"], _vector)
    seconds = checked_number("seconds", line["seconds"], 0, 1e9)
    return ExportedEntry(
        partition,
        # `store` lets many vectors share one question text, and all of them must come back.
        Draft(question, answer, vector, seconds, replaces=False),
        _read("stored_at", line["stored_at"], _time),
        _read("exported_at", line["exported_at"], _time),
        _read("expires_at", line["expires_at"], _expiry),
    )


def _read(name: str, value: object, parse: Callable[[str], Any]) -> Any:
    try:
        return None if value is None else parse(str(value))
    except ValueError as error:
        raise ValueError(f"{name} cannot be read: {error}") from None


@lru_cache(maxsize=64)  # An export lists a partition's entries together.
def _partition(
    namespace: str, tenant: str, language: str, version: str, context: str | None, embedder: str
) -> Partition:
    return Partition(
        checked_name("namespace", namespace),
        make_scope(tenant, language, version),
        _read("context_hash", context, lambda hash: UUID(hash).bytes),
        checked_name("embedder", embedder),
    )


def _cost(fields: Any) -> Cost | None:
    try:
        return None if fields is None else Cost(**fields)
    except TypeError:
        raise ValueError(f"cost must be null, or have the keys {', '.join(Cost._fields)}") from None


def _vector(text: str) -> Vector:
    return storable_vector(np.frombuffer(base64.b64decode(text, validate=True), "<f4"))


def _expiry(text: str) -> float:
    return math.inf if text == "infinity" else _time(text)


def _time(text: str) -> float:
    if (time := datetime.fromisoformat(text)).tzinfo is None:
        raise ValueError(f"{text} names no time zone")
    return time.timestamp()
