"""`SemanticCache.store` and `lookup`, for callers who bring their own vectors.

No model runs here. A match is decided by cosine similarity alone. The calls that take text are in
`get.py` and `put.py`.
"""

from collections.abc import Iterable, Mapping
from typing import Any

from numpy.typing import ArrayLike

from askonce.backend.snapshot import SNAPSHOT_COLUMNS, UNKNOWN_SNAPSHOT, take_snapshot
from askonce.db.models import Entry
from askonce.errors import UnavailableError
from askonce.results import Answer, Reason
from askonce.runtime.steps import Steps
from askonce.scope import Scope
from askonce.semantic.engine import Engine
from askonce.semantic.insert import Draft, insert, storable_vector
from askonce.semantic.partition import Partition
from askonce.semantic.search.nearest import NearestQuery
from askonce.sharing import personal_identifier
from askonce.validation import MAX_QUESTION_BYTES, checked_text
from askonce.vectors import Vector, unit_vector

NEAREST_ANSWER = NearestQuery(Entry.id, Entry.answer, wanted=1, at_miss=SNAPSHOT_COLUMNS)


def store(
    engine: Engine,
    scope: Scope,
    question: str,
    vector: ArrayLike,
    answer: str,
    sources: Iterable[str] | Mapping[str, str | None],
    personal: bool = False,
    *,
    ttl_s: float | None = None,
    metadata: Mapping[str, Any] | None = None,
    context: object = None,
) -> Steps[bool]:
    """Add an entry, and say whether it was stored.

    The entry is skipped if it is personal, if it cites a source by an outdated hash, if a purge
    that covers it has not committed yet, or if the database cannot be reached. It is also skipped
    if a purge has covered it since a recent `lookup` of the same vector on this object missed.
    Misses are remembered for at least 10 minutes or 50,000 misses.
    """
    partition = engine.partition(scope, context, vectors_given=True)
    question = checked_text("question", question, MAX_QUESTION_BYTES)
    stored = Answer(answer, sources=sources, personal=personal, ttl_s=ttl_s, metadata=metadata)
    unit = storable_vector(vector)
    snapshot = engine.recent_misses.take(_miss_key(partition, unit))
    if stored.personal or personal_identifier(question, answer):
        engine.count(scope, "skipped", Reason.PERSONAL)
        return False
    draft = Draft(question, stored, unit, replaces=False)
    if refusal := (yield from insert(engine, partition, [draft], snapshot)):
        engine.count(scope, "skipped", refusal)
    return refusal is None


def lookup(
    engine: Engine, scope: Scope, vector: ArrayLike, *, context: object = None
) -> Steps[str | None]:
    """The answer of the most similar live entry in the scope, if it reaches the threshold.

    Ties go to the newest. There is no text here, so the match is not checked any further.
    """
    partition = engine.partition(scope, context, vectors_given=True)
    if (threshold := engine.matcher.threshold) is None:
        raise ValueError("lookup needs threshold=: it has no text to check a match against")
    reason = Reason.NO_MATCH
    if (unit := unit_vector(vector)) is not None:
        try:
            rows, at_miss = yield from engine.search.nearest(
                NEAREST_ANSWER, partition, unit, threshold, now=engine.now()
            )
            if rows:
                _, id, answer = rows[0]
                engine.count(scope, "hit", Reason.SIMILAR)
                engine.hit_log.usage.note((scope[0], partition.scope_key(len(unit)), id))
                return str(answer)
            snapshot = yield from take_snapshot(engine.database, at_miss)
        except UnavailableError as error:
            reason = Reason.of_failure(error)
            snapshot = UNKNOWN_SNAPSHOT
        engine.recent_misses.note(_miss_key(partition, unit), snapshot)
    engine.count(scope, "miss", reason)
    return None


def _miss_key(partition: Partition, vector: Vector) -> int:
    return hash((partition, vector.tobytes()))
