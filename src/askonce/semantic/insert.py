"""The one way into the `entries` table, which `store`, `put`, `warm` and imports all use.

A *draft* is an entry that is not stored yet. The SQL function `askonce.store` inserts a batch of
drafts, or refuses all of them and gives the reason, such as a purge since their miss.
"""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from numpy.typing import ArrayLike
from sqlalchemy import (
    ARRAY,
    BigInteger,
    Boolean,
    ColumnElement,
    Double,
    Uuid,
    cast,
    func,
    select,
    tuple_,
)
from sqlalchemy.dialects.postgresql import array

from askonce.backend.snapshot import SNAPSHOT_PARAMS, Snapshot, snapshot_values
from askonce.costs import cost_json
from askonce.db.errors import BusyError
from askonce.db.models import Entry
from askonce.db.statement import HASHES, TEXTS, Statement, param, params_for, record_type
from askonce.errors import UnavailableError
from askonce.results import FAILURES, Answer, Reason
from askonce.runtime.steps import Steps
from askonce.semantic.engine import CACHE, Engine
from askonce.semantic.partition import Partition
from askonce.semantic.search.sketches import sketch
from askonce.validation import canonical_json
from askonce.vectors import Vector, unit_vector

# These are the fields of the SQL type `new_entry`, in order. `_new_entry` gives their values.
_FIELDS = (
    *(Entry.question_key, Entry.question, Entry.embedding, Entry.sketch, Entry.answer),
    *(Entry.sources, Entry.metadata_, Entry.ttl_s, Entry.tokens, Entry.seconds),
    *(Entry.nearest_id, Entry.nearest_similarity, Entry.nearest_reason, Entry.context_free_key),
    Entry.cost,
)
_NEW_ENTRY = record_type("askonce.new_entry", *_FIELDS)


def _store_statement(entries: ColumnElement[Any]) -> Statement:
    """The parameters are in the order of the function's, in db/sql/20_store.sql."""
    store = func.askonce.store(
        *params_for(Entry.namespace, Entry.tenant, Entry.language, Entry.prompt_version),
        *params_for(Entry.context_hash, Entry.embedder, Entry.dimensions, Entry.scope_key),
        *params_for(Entry.kind),
        entries,
        param("cited", TEXTS),
        param("hashes", TEXTS),
        param("any_uncited", Boolean),
        *SNAPSHOT_PARAMS,
        param("clock_id", Uuid),
        param("now", Double),
        param("replaced", HASHES),
        param("is_refresh", Boolean),
        param("radius", BigInteger),
        param("checked_until", Double),
        param("durable", Boolean),
    )
    return Statement(select(store), repeatable=False)


_STORE_MANY = _store_statement(param("entries", ARRAY(_NEW_ENTRY)))
# A single entry goes as plain parameters, which psycopg encodes much faster than a record.
_STORE_ONE = _store_statement(array([cast(tuple_(*params_for(*_FIELDS)), _NEW_ENTRY)]))

_ENTRIES_PER_BATCH = 500
_SOURCES_PER_BATCH = 500  # a larger batch holds up purges for longer
_BYTES_PER_BATCH = 2_000_000
_ROW_BYTES = 1_000  # roughly what an entry takes besides its texts and its vector
_SOURCE_BYTES = 300  # roughly what each source that it cites adds


class Draft(NamedTuple):
    question: str
    answer: Answer
    vector: Vector | None  # None if it can only be matched exactly
    seconds: float = 0.0  # how long the answer took to generate
    # The id and similarity of the nearest entry that was turned down for this question, and why.
    near_miss: tuple[int | None, float | None, str | None] = (None, None, None)
    replaces: bool = True  # whether storing it deletes the older answers to the same question
    ttl_s: float | None = None  # in place of the answer's own, for an import

    @property
    def dimensions(self) -> int:
        return 0 if self.vector is None else len(self.vector)

    @property
    def size(self) -> int:
        """About how many bytes it will count against the budget."""
        texts = self.question + self.answer.text + (self.metadata_json or "")
        sources = _SOURCE_BYTES * len(self.answer.sources)
        return _ROW_BYTES + len(texts.encode()) + sources + 4 * self.dimensions

    @property
    def metadata_json(self) -> str | None:
        return canonical_json("metadata", self.answer.metadata) if self.answer.metadata else None


def storable_vector(vector: ArrayLike) -> Vector:
    if (unit := unit_vector(vector)) is None:
        raise ValueError("cannot store a zero vector: it has no direction to compare")
    return unit


def write(
    engine: Engine, partition: Partition, drafts: Sequence[Draft], snapshot: Snapshot | None
) -> Steps[int]:
    """Store as many of the drafts as the database takes, count the outcomes, and return how many.

    With a `snapshot`, a draft is refused if a purge or a refresh that covers it came later.
    """
    stored = 0
    for batch in _batches(drafts):
        stored += yield from _write_batch(engine, partition, batch, snapshot)
    return stored


def _batches(drafts: Sequence[Draft]) -> Iterator[list[Draft]]:
    """Split drafts into batches. In each, vectors have one length and a source has one hash."""
    batch: list[Draft] = []
    cited: dict[str, str | None] = {}
    size = 0
    for draft in drafts:
        sources = draft.answer.sources
        if batch and (
            len(batch) == _ENTRIES_PER_BATCH
            or size > _BYTES_PER_BATCH
            or len(cited) + len(sources) > _SOURCES_PER_BATCH
            or draft.dimensions != batch[0].dimensions
            or any(cited.get(id, hash) != hash for id, hash in sources.items())
        ):
            yield batch
            batch, cited, size = [], {}, 0
        batch.append(draft)
        cited.update(sources)
        size += draft.size
    if batch:
        yield batch


def _write_batch(
    engine: Engine, partition: Partition, batch: list[Draft], snapshot: Snapshot | None
) -> Steps[int]:
    refusal = yield from insert(engine, partition, batch, snapshot)
    if refusal is None:
        return len(batch)
    if len(batch) == 1 or refusal in FAILURES:
        engine.count(partition.scope, "skipped", refusal, len(batch))
        return 0
    half = len(batch) // 2  # try each half, so that only the drafts at fault are refused
    first = yield from _write_batch(engine, partition, batch[:half], snapshot)
    return first + (yield from _write_batch(engine, partition, batch[half:], snapshot))


def insert(
    engine: Engine,
    partition: Partition,
    batch: list[Draft],
    snapshot: Snapshot | None,
    *,
    outdated: list[bytes] | None = None,
    checked_until: float | None = None,
) -> Steps[str | None]:
    """Store and count a batch. Returns None, or the reason why none of it was stored.

    The keywords come from `refresh.py`. `outdated` lists the keys of the other questions that a
    refresh replaces. `checked_until` is the database time up to which the caller has found that no
    other refresh concerns this question.
    """
    cited: dict[str, str | None] = {}
    entries, replaced, size, any_uncited = [], list(outdated or ()), 0, False
    for draft in batch:
        entries.append(entry := _new_entry(engine, partition, draft))
        size += draft.size
        any_uncited |= not draft.answer.sources
        # The three caches' similarity tier lists dependencies in `sources`, and not documents.
        if partition.kind == CACHE:
            cited.update(draft.answer.sources)
        if draft.replaces:
            replaced.append(entry["question_key"])
    if len(batch) == 1:
        statement, values = _STORE_ONE, entries[0]
    else:
        statement, values = _STORE_MANY, {"entries": [tuple(each.values()) for each in entries]}
    source_ids, dimensions = sorted(cited), batch[0].dimensions
    tenant, language, prompt_version = partition.scope
    values |= {
        "namespace": partition.namespace,
        "tenant": tenant,
        "language": language,
        "prompt_version": prompt_version,
        "context_hash": partition.context_hash,
        "embedder": partition.embedder,
        "dimensions": dimensions,
        "scope_key": partition.scope_key(dimensions),
        "kind": partition.kind,
        "cited": source_ids,
        "hashes": [cited[id] for id in source_ids] if any(cited.values()) else None,
        "any_uncited": any_uncited,
        "clock_id": engine.clock_id,
        "now": engine.now(),
        "replaced": replaced or None,
        "is_refresh": outdated is not None,
        "radius": engine.refresh_radius,
        "checked_until": checked_until,
        "durable": engine.durable_writes,
    }
    values |= snapshot_values(snapshot)
    try:
        [(refusal,)] = yield from engine.database.query_with(statement, values)
    except BusyError:
        return "purge_in_progress"
    except UnavailableError as error:
        return Reason.of_failure(error)
    if refusal is not None:
        return str(refusal)
    engine.count(partition.scope, "stored", "", len(batch))
    engine.budget.written += size
    return None


def _new_entry(engine: Engine, partition: Partition, draft: Draft) -> dict[str, Any]:
    """The values of `_FIELDS`, in their order."""
    question, answer, vector = draft.question, draft.answer, draft.vector
    nearest_id, similarity, reason = draft.near_miss
    ttl_s = answer.ttl_s if draft.ttl_s is None else draft.ttl_s
    has_context = partition.context_hash is not None and partition.kind == CACHE
    return {
        "question_key": partition.question_key(question),
        "question": question,
        "embedding": vector,
        "sketch": None if vector is None else sketch(vector),
        "answer": answer.text,
        "sources": list(answer.sources),
        "metadata_": draft.metadata_json,
        "ttl_s": engine.ttl_s if ttl_s is None else ttl_s,
        "tokens": answer.tokens,
        "seconds": draft.seconds,
        "nearest_id": nearest_id,
        "nearest_similarity": similarity,
        "nearest_reason": reason,
        "context_free_key": partition.context_free_key(question) if has_context else None,
        "cost": cost_json(answer.cost),
    }
