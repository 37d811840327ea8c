"""The export file, which `askonce export` writes and `restore.py` reads back.

It is JSON Lines, and each line holds all that one entry needs, in `FIELDS`. The vector is base64 of
little-endian float32. Entries that were stored under the application's own clock are left out and
counted, and so are lines too long to read back. `export_restrictions.py` has the other lines.
"""

import base64
import json
import math
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from datetime import datetime
from functools import lru_cache
from typing import Any, NamedTuple, TextIO, TypeAlias
from uuid import UUID

import numpy as np
from sqlalchemy import ARRAY, REAL, Connection, RowMapping, Text, cast, func, select, tuple_

from askonce.admin.connection import Selection
from askonce.admin.export_restrictions import (
    OWN_FIELDS,
    Restriction,
    parse_restriction,
    read_restrictions,
)
from askonce.costs import Cost
from askonce.db.models import Entry, Source
from askonce.db.statement import TEXTS, as_columns, unnested
from askonce.results import Answer
from askonce.scope import make_scope
from askonce.semantic.insert import storable_vector
from askonce.semantic.partition import Partition
from askonce.tables import Row
from askonce.tables.lines import MAX_LINE_CHARS
from askonce.validation import MAX_QUESTION_BYTES, checked_name, checked_number, checked_text
from askonce.vectors import Vector

Progress: TypeAlias = Callable[[int, int], object]  # Takes the rows done, and their total.

MARKER, _VERSION = "askonce_export", 1
_ROWS_AT_ONCE = 200

_COLUMNS = (
    *(Entry.namespace, Entry.tenant, Entry.language, Entry.prompt_version),
    cast(Entry.context_hash, Text).label("context_hash"),
    *(Entry.embedder, Entry.question, Entry.answer, Entry.sources),
    *(Entry.metadata_.label("metadata"), Entry.tokens, Entry.cost, Entry.seconds),
    func.to_json(Entry.stored_at).label("stored_at"),
    func.to_json(func.now()).label("exported_at"),
    func.to_json(Entry.expires_at).label("expires_at"),
    func.array_send(cast(Entry.embedding, ARRAY(REAL))).label("vector"),
)
FIELDS = (MARKER, *(column.name for column in _COLUMNS))
_MAY_BE_NULL = ("context_hash", "metadata", "vector")
_REQUIRED = [name for name in FIELDS if name != "cost"]  # Release 0.1.0 exported no cost.
_PARTITION = ("namespace", "tenant", "language", "prompt_version", "context_hash", "embedder")


def export_entries(
    connection: Connection, selection: Selection, file: TextIO, progress: Progress | None = None
) -> Counter[str]:
    """Write the reports, distinct terms and live entries that a `reading` connection sees.

    Returns how many entries were "exported", how many "reports" and "term_lists", and how many
    were left out for each reason.
    """
    selected = selection.of(Entry) & (Entry.kind == "semantic")
    is_live = Entry.expires_at > func.now()
    counts = select(func.count().filter(is_live), func.count().filter(Entry.expires_at.is_(None)))
    total, own_clock = connection.execute(counts.where(selected)).one()
    outcomes = Counter(own_clock=own_clock)

    def write(counted_as: str, fields: Mapping[str, Any]) -> None:
        line = json.dumps({MARKER: _VERSION, **fields}) + "\n"
        if len(line) <= MAX_LINE_CHARS:
            file.write(line)
        outcomes[counted_as if len(line) <= MAX_LINE_CHARS else "too_large"] += 1

    for restriction in read_restrictions(connection, selection):
        write(*restriction)
    query = (
        select(*_COLUMNS)
        .where(selected, is_live)
        .order_by(Entry.tenant, Entry.scope_key, Entry.id)
        .execution_options(yield_per=_ROWS_AT_ONCE)
    )
    batches = connection.execute(query).mappings().partitions()
    entries = (entry for rows in batches for entry in _with_hashes(connection, selection, rows))
    for done, row in enumerate(entries, 1):
        write("exported", row | {"vector": row["vector"] and _vector_text(row["vector"])})
        if progress:
            progress(done, total)
    return +outcomes


def _with_hashes(
    connection: Connection, selection: Selection, rows: Sequence[RowMapping]
) -> Iterator[dict[str, Any]]:
    """The rows, with each source's content hash. Citus cannot join these two tables.

    Entries do not store their sources' hashes. But a sync purges whatever cites a changed source,
    so a live entry was built from the current hashes. A hash that a purge has outdated is left out.
    """
    cited = {(row["tenant"], id) for row in rows for id in row["sources"]}
    wanted = unnested(tenants=TEXTS, ids=TEXTS).c
    current = select(Source.tenant, Source.source_id, Source.content_hash).where(
        tuple_(Source.tenant, Source.source_id).in_(select(*wanted)),
        Source.namespace == selection.namespace,
        ~Source.hash_outdated,
    )
    found = connection.execute(current, as_columns(["tenants", "ids"], cited)) if cited else ()
    hashes = {(tenant, id): hash for tenant, id, hash in found}
    for row in rows:
        yield {**row, "sources": {id: hashes.get((row["tenant"], id)) for id in row["sources"]}}


def _vector_text(array: bytes) -> str:
    """Base64 of little-endian floats. Reading the vector as text would double an export's time."""
    # A binary array in Postgres is a header of 20 bytes, and then a length before each number.
    floats = np.frombuffer(array, ">f4", offset=20)[1::2]
    return base64.b64encode(floats.astype("<f4").tobytes()).decode()


class Exported(NamedTuple):
    """The line of an entry, checked. Times are in seconds since 1970."""

    partition: Partition
    question: str
    answer: Answer
    vector: Vector | None
    seconds: float
    stored_at: float
    exported_at: float
    expires_at: float

    @property
    def namespace(self) -> str:
        return self.partition.namespace


def parse_exported(row: Row) -> Exported | Restriction:
    """Raises a ValueError that names the line if anything in it is wrong."""
    try:
        return _parse(row.raw)
    except (ValueError, RecursionError) as error:
        raise row.error(error) from None


def _parse(line: Mapping[str, Any]) -> Exported | Restriction:
    if line.get(MARKER) != _VERSION:
        raise ValueError(f"this is not a line of an export in version {_VERSION} of the format")
    if any(name in line for name in OWN_FIELDS):
        return parse_restriction(line, _read("exported_at", line.get("exported_at") or "", _time))
    for name in _REQUIRED:
        if line.get(name) is None and (name not in line or name not in _MAY_BE_NULL):
            raise ValueError(f"no value for {name}")
    try:
        partition = _partition(*[line[name] for name in _PARTITION])
    except TypeError:  # from a list or an object, which cannot be hashed
        raise ValueError(f"each of {', '.join(_PARTITION)} must be a string") from None
    return Exported(
        partition,
        checked_text("question", line["question"], MAX_QUESTION_BYTES),
        Answer(
            line["answer"],
            sources=line["sources"],
            personal=False,
            metadata=line["metadata"],
            tokens=line["tokens"],
            cost=_cost(line.get("cost")),
        ),
        _read("vector", line["vector"], _vector),
        checked_number("seconds", line["seconds"], 0, 1e9),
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
