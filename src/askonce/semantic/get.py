"""`get` and `get_many`: reading by text.

`find` takes each question's `Lookup` through its steps, with one call to the embedder for all the
questions that need it. `ask` in `put.py` uses it too.
"""

import time
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from numpy.typing import ArrayLike
from sqlalchemy import Uuid, func, select

from askonce.backend.snapshot import SNAPSHOT_COLUMNS, selected_snapshot, take_snapshot
from askonce.db.models import Entry
from askonce.db.statement import HASHES, Statement, param, unnested
from askonce.errors import UnavailableError
from askonce.results import Reason, Result
from askonce.runtime.methods import traced_as
from askonce.runtime.steps import Steps
from askonce.scope import Scope
from askonce.semantic.engine import Engine
from askonce.semantic.learning import serving
from askonce.semantic.lookup import IsTooOld, Lookup, Miss
from askonce.semantic.search.entries import UNINDEXED_TENANT, is_live
from askonce.sharing import personal_identifier
from askonce.validation import MAX_QUESTION_BYTES, checked_flag, checked_name
from askonce.vectors import unit_vector

# The answer to a miss with one of these reasons is never stored.
NOT_STORABLE = (
    Reason.PERSONAL,
    Reason.DATABASE_UNAVAILABLE,
    Reason.EMBEDDER_UNAVAILABLE,
    Reason.OVERLOADED,
)
_ELSEWHERE = "this question is cached under another context"


def _finish_statement() -> Statement:
    """Take a snapshot, and list the context-free keys that are cached under another context."""
    wanted = unnested(key=HASHES)

    def cached(key: Any) -> Any:
        in_tenant = Entry.tenant == UNINDEXED_TENANT
        other_context = Entry.context_hash.is_distinct_from(param("context_hash", Uuid))
        found = select(1).where(key == wanted.c.key, in_tenant, other_context, is_live())
        return found.offset(0).exists()

    keys = select(wanted.c.key).where(cached(Entry.context_free_key) | cached(Entry.question_key))
    return Statement(select(func.array(keys.scalar_subquery()), *SNAPSHOT_COLUMNS))


_FINISH = _finish_statement()


def get(
    engine: Engine,
    scope: Scope,
    question: str,
    *,
    context: object = None,
    personal: bool = False,
    vector: ArrayLike | None = None,
    refresh: bool = False,
) -> Steps[Result]:
    """Find the answer to a question that means the same. Hand a miss to `put`.

    `context` is any JSON value that must also be equal. A `personal` call neither reads nor
    writes. `vector` stands in for the embedder. `refresh` misses, for `put` to replace the answer.
    """
    [lookup] = lookups_for(engine, scope, [question], context, None if vector is None else [vector])
    yield from find([lookup], personal=personal, refresh=refresh, vectors_given=vector is not None)
    assert lookup.result is not None
    if lookup.result.hit:
        return lookup.result
    return (yield from finish_misses(engine, [lookup.result]))[0]


@traced_as("get")
def find_or_miss(
    engine: Engine,
    scope: Scope,
    question: str,
    *,
    context: object,
    personal: bool,
    refresh: bool,
    is_too_old: IsTooOld | None,
) -> Steps[Result]:
    """`get` for the integrations, whose callers can limit the age of a hit."""
    [lookup] = lookups_for(engine, scope, [question], context, None)
    lookup.is_too_old = is_too_old
    yield from find([lookup], personal=personal, refresh=refresh)
    assert lookup.result is not None
    return (yield from finish_misses(engine, [lookup.result]))[0]


def get_many(
    engine: Engine,
    scope: Scope,
    questions: Sequence[str],
    *,
    context: object = None,
    vectors: Sequence[ArrayLike] | None = None,
) -> Steps[list[Result]]:
    """`get` each question, with one embedding call for those that need it."""
    if isinstance(questions, str):
        raise ValueError("questions must be a list of strings, not a bare string")
    lookups = lookups_for(engine, scope, list(questions), context, vectors)
    yield from find(lookups, vectors_given=vectors is not None)
    return (
        yield from finish_misses(engine, [lookup.result for lookup in lookups if lookup.result])
    )


def find(
    lookups: list[Lookup],
    *,
    personal: bool = False,
    refresh: bool = False,
    vectors_given: bool = False,
) -> Steps[None]:
    """Give each lookup its result. Hits are counted here, and misses by `finish_misses`."""
    personal = checked_flag("personal", personal)
    for lookup in lookups:
        if personal or personal_identifier(lookup.question):
            lookup.result = Result(lookup.partition.scope, lookup.question, False, Reason.PERSONAL)
    if not (remaining := [lookup for lookup in lookups if not lookup.result]):
        return
    # A repeat must wait until the dimensions show whose entries are ours.
    embed_first = not vectors_given and not remaining[0].engine.matcher.embedders.is_identified
    try:
        if embed_first:
            yield from embed_all(remaining)
        if not refresh:
            for lookup in remaining:
                lookup.result = yield from lookup.by_text()
            remaining = [lookup for lookup in remaining if not lookup.result]
        if remaining and not vectors_given and not embed_first:
            yield from embed_all(remaining)
        for lookup in remaining:
            if refresh:
                lookup.result = lookup.miss(Reason.REFRESH)
            elif lookup.engine.learner:
                lookup.result = yield from serving.decide(lookup)
            else:
                lookup.result = yield from lookup.by_meaning()
    except UnavailableError as error:
        for lookup in lookups:
            lookup.result = lookup.result or lookup.miss(Reason.of_failure(error))
    for lookup in lookups:
        if not refresh and lookup.result and lookup.result.reason is Reason.REFRESH:
            # Its hit was too old. It starts again as a refresh, whose answer needs a vector.
            lookup.result = None
            yield from find([lookup], refresh=True, vectors_given=vectors_given)


def embed_all(lookups: list[Lookup]) -> Steps[None]:
    matcher, partition = lookups[0].engine.matcher, lookups[0].partition
    vectors = yield from matcher.embedders.embed(partition, [lookup.question for lookup in lookups])
    for lookup, vector in zip(lookups, vectors, strict=True):
        lookup.vector = vector


def finish_misses(engine: Engine, results: list[Result]) -> Steps[list[Result]]:
    """Count the misses, and give each a snapshot. A later purge then refuses its answer."""
    misses = {
        at: result._miss
        for at, result in enumerate(results)
        if isinstance(result._miss, Miss) and result.reason not in NOT_STORABLE
    }
    if misses:
        keys = {
            at: miss.partition.context_free_key(results[at].question) for at, miss in misses.items()
        }
        try:
            [(cached_elsewhere, *columns)] = yield from engine.database.query(
                _FINISH,
                tenant=results[0].scope[0],
                context_hash=next(iter(misses.values())).partition.context_hash,
                key=list(keys.values()),
                now=engine.now(),
            )
            snapshot = selected_snapshot(engine.database, columns)
            snapshot = snapshot or (yield from take_snapshot(engine.database))
        except UnavailableError as error:
            for at in misses:
                failure = Reason.of_failure(error)
                results[at] = replace(results[at], reason=failure)
        else:
            elsewhere = set(cached_elsewhere)
            for at, miss in misses.items():
                miss.snapshot, miss.taken_at = snapshot, time.time()
                if results[at].reason == Reason.NO_MATCH and keys[at] in elsewhere:
                    results[at] = replace(
                        results[at], reason=Reason.OTHER_CONTEXT, detail=_ELSEWHERE
                    )
    for result in results:
        if not result.hit:
            engine.count(result.scope, "miss", result.reason)
    return results


def lookups_for(
    engine: Engine,
    scope: object,
    questions: Sequence[str],
    context: object,
    vectors: Sequence[ArrayLike] | None,
) -> list[Lookup]:
    """Check the arguments, and start a lookup for each question."""
    partition = engine.partition(scope, context, vectors_given=vectors is not None)
    lookups = [
        Lookup(engine, partition, checked_name("question", question, MAX_QUESTION_BYTES))
        for question in questions
    ]
    if vectors is not None:
        if len(vectors) != len(questions):
            raise ValueError(f"got {len(vectors)} vectors for {len(questions)} questions")
        for lookup, vector in zip(lookups, vectors, strict=True):
            lookup.vector = unit_vector(vector)
    return lookups
