"""The export file: JSON Lines, with everything that an entry needs on its own line."""

import base64
import json
import math
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime
from typing import Any, TextIO
from uuid import UUID

import numpy as np
from psycopg.rows import dict_row

from askonce.admin.session import SELECTED, Record, Selection, Session
from askonce.evaluation.lines import MAX_LINE_CHARS
from askonce.evaluation.tables import Row
from askonce.results import Answer
from askonce.scope import make_scope
from askonce.semantic.insert import storable_vector
from askonce.semantic.partition import Partition
from askonce.validation import MAX_QUESTION_BYTES, checked_name, checked_number, checked_text
from askonce.vectors import Vector

MARKER, _VERSION = "askonce_export", 1
REQUIRED = (
    *(MARKER, "namespace", "tenant", "language", "prompt_version", "embedder", "sources"),
    *("stored_at", "exported_at", "expires_at"),
)
OPTIONAL = ("context_hash", "question", "answer", "vector", "metadata", "tokens", "seconds")

_ROWS_AT_ONCE = 200
_VECTOR_HEADER_BYTES = 4  # in pgvector's binary format
_LIVE = f"FROM askonce.entries WHERE {SELECTED} AND expires_at > now()"
_ENTRIES = f"""
    SELECT namespace, tenant, language, prompt_version, context_hash::text, embedder, question,
        answer, sources, metadata, tokens, seconds, to_json(stored_at) AS stored_at,
        to_json(now()) AS exported_at, to_json(expires_at) AS expires_at, embedding AS vector
    {_LIVE} ORDER BY tenant, scope_key, id
"""
# A sync purges what cites a changed source, so a live entry was built from the hash on record.
_HASHES = """
    SELECT tenant, source_id, content_hash FROM askonce.sources
    JOIN unnest(%(tenants)s::text[], %(ids)s::text[]) AS cited (tenant, source_id)
        USING (tenant, source_id)
    WHERE namespace = %(namespace)s
"""
_UNDER_A_CLOCK = f"SELECT count(*) FROM askonce.entries WHERE {SELECTED} AND expires_at IS NULL"


def count_exportable(session: Session, selection: Selection) -> int:
    return int(session.value(f"SELECT count(*) {_LIVE}", selection))


def export_entries(
    session: Session, selection: Selection, file: TextIO, advance: Callable[[int], object] = int
) -> Counter[str]:
    """Write the live entries of a `reading` session. Counts "exported", and why any were not."""
    outcomes = Counter(own_clock=session.value(_UNDER_A_CLOCK, selection))
    with session.connection.cursor("export", binary=True, row_factory=dict_row) as cursor:
        cursor.execute(_ENTRIES, vars(selection))
        while entries := cursor.fetchmany(_ROWS_AT_ONCE):
            hashes = _hashes(session, selection, entries)
            for entry in entries:
                entry["sources"] = {
                    id: hashes.get((entry["tenant"], id)) for id in entry["sources"]
                }
                entry["vector"] = entry["vector"] and _vector_text(entry["vector"])
                line = json.dumps({MARKER: _VERSION, **entry}) + "\n"
                if len(line) <= MAX_LINE_CHARS:
                    file.write(line)
                outcomes["exported" if len(line) <= MAX_LINE_CHARS else "too_large"] += 1
            advance(len(entries))
    return +outcomes


def _hashes(
    session: Session, selection: Selection, entries: list[Record]
) -> dict[tuple[str, str], str | None]:
    cited = {(entry["tenant"], id) for entry in entries for id in entry["sources"]}
    rows = session.rows(
        _HASHES, selection, tenants=[tenant for tenant, _ in cited], ids=[id for _, id in cited]
    )
    return {(row["tenant"], row["source_id"]): row["content_hash"] for row in rows}


def _vector_text(stored: bytes) -> str:
    floats = np.frombuffer(stored, ">f4", offset=_VECTOR_HEADER_BYTES)
    return base64.b64encode(floats.astype("<f4").tobytes()).decode()


@dataclass(frozen=True)
class Exported:
    """One line of an export, checked. Times are in seconds since 1970."""

    partition: Partition
    question: str
    answer: Answer
    vector: Vector | None
    seconds: float
    stored_at: float
    exported_at: float
    expires_at: float


def parse_exported(row: Row) -> Exported:
    """Raises a ValueError that names the line if anything in it is wrong."""
    try:
        return _parse(row)
    except (ValueError, RecursionError) as error:
        raise row.error(error) from None


def _parse(row: Row) -> Exported:
    if row[MARKER] != str(_VERSION):
        raise ValueError(f"this release reads version {_VERSION} of the format, not {row[MARKER]}")
    text = {
        name: raw if isinstance(raw, str) else row.get(name) or "" for name, raw in row.raw.items()
    }
    if absent := [name for name in OPTIONAL if name not in text]:
        raise ValueError(f"the line has no {', '.join(absent)}")

    def read(name: str, parse: Callable[[str], Any]) -> Any:
        try:
            return parse(text[name]) if text[name] else None
        except ValueError as error:
            raise ValueError(f"{name} cannot be read: {error}") from None

    return Exported(
        Partition(
            checked_name("namespace", text["namespace"]),
            make_scope(text["tenant"], text["language"], text["prompt_version"]),
            read("context_hash", lambda hash: UUID(hash).bytes),
            checked_name("embedder", text["embedder"]),
        ),
        checked_text("question", text["question"], MAX_QUESTION_BYTES),
        Answer(
            text["answer"],
            sources=read("sources", json.loads),
            personal=False,
            metadata=read("metadata", json.loads),
            tokens=read("tokens", float),
        ),
        read("vector", _vector),
        checked_number("seconds", read("seconds", float), 0, 1e9),
        read("stored_at", _time),
        read("exported_at", _time),
        read("expires_at", lambda at: math.inf if at == "infinity" else _time(at)),
    )


def _vector(text: str) -> Vector:
    return storable_vector(np.frombuffer(base64.b64decode(text, validate=True), "<f4"))


def _time(text: str) -> float:
    if (time := datetime.fromisoformat(text)).tzinfo is None:
        raise ValueError(f"{text} names no time zone")
    return time.timestamp()
