"""Writes the export file, for `askonce export`. `export_reader.py` reads it back.

The file is JSON Lines. The line of an entry holds all that the entry needs, in `ENTRY_FIELDS`. Its
vector is base64 of little-endian float32.

The other lines hold *restrictions*: a report of a wrong hit, or a tenant's distinct terms. They
come first, so an import has put them back by the time that an entry can hit.
"""

import base64
import json
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TextIO, TypeAlias

import numpy as np
from sqlalchemy import ARRAY, REAL, Connection, RowMapping, Text, cast, func, select, tuple_

from askonce.admin.connection import Record, Selection, records
from askonce.db.models import DistinctTerms, Entry, Source, WrongPair
from askonce.db.statement import TEXTS, as_columns, unnested
from askonce.tables.lines import MAX_LINE_CHARS

Progress: TypeAlias = Callable[[int, int], object]  # Takes the rows done, and their total.

MARKER, VERSION = "askonce_export", 1  # Every line begins with this field and value.
_ROWS_AT_ONCE = 200

_EXPORTED_AT = func.to_json(func.now()).label("exported_at")
_ENTRY_COLUMNS = (
    *(Entry.namespace, Entry.tenant, Entry.language, Entry.prompt_version),
    cast(Entry.context_hash, Text).label("context_hash"),
    *(Entry.embedder, Entry.question, Entry.answer, Entry.sources),
    *(Entry.metadata_.label("metadata"), Entry.tokens, Entry.cost, Entry.seconds),
    func.to_json(Entry.stored_at).label("stored_at"),
    _EXPORTED_AT,
    func.to_json(Entry.expires_at).label("expires_at"),
    func.array_send(cast(Entry.embedding, ARRAY(REAL))).label("vector"),
)
ENTRY_FIELDS = [column.name for column in _ENTRY_COLUMNS]


def export_entries(
    connection: Connection, selection: Selection, file: TextIO, progress: Progress | None = None
) -> Counter[str]:
    """Write the reports, distinct terms and live entries that a `reading` connection sees.

    Returns how many entries were "exported", and how many "reports" and "term_lists". It also
    counts what was left out: entries that were stored under the application's "own_clock", and
    lines that are "too_large" to read back.
    """
    selected = selection.of(Entry) & (Entry.kind == "semantic")
    is_live = Entry.expires_at > func.now()
    counts = select(func.count().filter(is_live), func.count().filter(Entry.expires_at.is_(None)))
    total, own_clock = connection.execute(counts.where(selected)).one()
    outcomes = Counter(own_clock=own_clock)

    def write(counted_as: str, fields: Record) -> None:
        line = json.dumps({MARKER: VERSION, **fields}) + "\n"
        if len(line) > MAX_LINE_CHARS:
            outcomes["too_large"] += 1
        else:
            file.write(line)
            outcomes[counted_as] += 1

    for counted_as, fields in _restrictions(connection, selection):
        write(counted_as, fields)
    query = (
        select(*_ENTRY_COLUMNS)
        .where(selected, is_live)
        .order_by(Entry.tenant, Entry.scope_key, Entry.id)
        .execution_options(yield_per=_ROWS_AT_ONCE)
    )
    batches = connection.execute(query).mappings().partitions()
    entries = (entry for rows in batches for entry in _with_hashes(connection, selection, rows))
    for done, entry in enumerate(entries, 1):
        write("exported", entry | {"vector": entry["vector"] and _vector_text(entry["vector"])})
        if progress:
            progress(done, total)
    return +outcomes


def _restrictions(connection: Connection, selection: Selection) -> Iterator[tuple[str, Record]]:
    """The name that each line is counted under, and its fields."""

    def of(table: Any, *columns: Any) -> Any:
        query = select(table.namespace, table.tenant, *columns, _EXPORTED_AT)
        return query.where(selection.of(table)).order_by(table.tenant)

    reports = of(WrongPair, WrongPair.language, WrongPair.question, WrongPair.matched_question)
    for fields in records(connection, reports.order_by(WrongPair.reported_at)):
        yield "reports", fields
    for fields in records(connection, of(DistinctTerms, DistinctTerms.terms)):
        yield "term_lists", fields


def _with_hashes(
    connection: Connection, selection: Selection, rows: Sequence[RowMapping]
) -> Iterator[Record]:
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
