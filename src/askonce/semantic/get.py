"""`get`, `get_many` and `explain`: reading by text.

`find` takes each question's `Lookup` through its steps, with one call to the embedder for all the
questions that need it. `ask` in `put.py` uses it too.
"""

import time
from collections.abc import Sequence
from dataclasses import replace

from numpy.typing import ArrayLike

from askonce.backend.snapshot import take_snapshot
from askonce.errors import UnavailableError
from askonce.results import Candidate, Reason, Result
from askonce.runtime.steps import Steps
from askonce.scope import Scope
from askonce.semantic.engine import Engine
from askonce.semantic.lookup import EntryRow, Lookup, Miss
from askonce.semantic.search.nearest import TOLERANCE
from askonce.sharing import personal_identifier
from askonce.validation import MAX_QUESTION_BYTES, checked_flag, checked_name
from askonce.vectors import unit_vector

# The answer to a miss with one of these reasons is never stored.
NOT_STORABLE = (Reason.PERSONAL, Reason.DATABASE_UNAVAILABLE, Reason.EMBEDDER_UNAVAILABLE)
_EXPLAIN_BELOW_THRESHOLD = 0.25
_SEEN_BEFORE = {Reason.EXACT: "the same text", Reason.KNOWN_PARAPHRASE: "it passed before"}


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
    [lookup] = yield from find(
        engine, scope, [question], context, personal, None if vector is None else [vector], refresh
    )
    assert lookup.result is not None
    if lookup.result.hit:
        return lookup.result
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
    lookups = yield from find(engine, scope, list(questions), context, False, vectors, False)
    return (
        yield from finish_misses(engine, [lookup.result for lookup in lookups if lookup.result])
    )


def find(
    engine: Engine,
    scope: Scope,
    questions: Sequence[str],
    context: object,
    personal: bool,
    vectors: Sequence[ArrayLike] | None,
    refresh: bool,
) -> Steps[list[Lookup]]:
    """Bring each question to a result. Hits are counted here, and misses by `finish_misses`."""
    lookups = _lookups(engine, scope, questions, context, vectors)
    personal = checked_flag("personal", personal)
    for lookup in lookups:
        if personal or personal_identifier(lookup.question):
            lookup.result = Result(scope, lookup.question, hit=False, reason=Reason.PERSONAL)
    failure = Reason.DATABASE_UNAVAILABLE
    try:
        for lookup in lookups:
            if not lookup.result and not refresh:
                lookup.result = yield from lookup.by_text()
        remaining = [lookup for lookup in lookups if not lookup.result]
        if remaining and vectors is None:
            failure = Reason.EMBEDDER_UNAVAILABLE
            texts = [each.question for each in remaining]
            embedded = yield from engine.matcher.embed(remaining[0].partition, texts)
            for lookup, vector in zip(remaining, embedded, strict=True):
                lookup.vector = vector
            failure = Reason.DATABASE_UNAVAILABLE
        for lookup in remaining:
            lookup.result = (
                lookup.miss(Reason.REFRESH) if refresh else (yield from lookup.by_vector())
            )
    except UnavailableError:
        for lookup in lookups:
            lookup.result = lookup.result or lookup.miss(failure)
    return lookups


def finish_misses(engine: Engine, results: list[Result]) -> Steps[list[Result]]:
    """Count the misses, and give each a snapshot. A later purge then refuses its answer."""
    storable = [
        result for result in results if not result.hit and result.reason not in NOT_STORABLE
    ]
    if storable:
        try:
            snapshot = yield from take_snapshot(engine.database)
        except UnavailableError:
            results = [
                result if result.hit else replace(result, reason=Reason.DATABASE_UNAVAILABLE)
                for result in results
            ]
        else:
            for result in storable:
                assert isinstance(result._miss, Miss)
                result._miss.snapshot, result._miss.taken_at = snapshot, time.time()
    for result in results:
        if not result.hit:
            engine.count(result.scope, "miss", result.reason)
    return results


def explain(
    engine: Engine,
    scope: Scope,
    question: str,
    *,
    context: object = None,
    vector: ArrayLike | None = None,
) -> Steps[list[Candidate]]:
    """The stored questions nearest to this one, and why each would pass or fail.

    `get` serves the first that passes. This counts and stores nothing. It raises UnavailableError
    where `get` would miss for a failure, and ValueError for a question with a personal identifier.
    """
    [lookup] = _lookups(engine, scope, [question], context, None if vector is None else [vector])
    if found := personal_identifier(question):
        raise ValueError(f"this question is personal, and so never looked up: it holds {found}")
    setting = yield from engine.settings.of(lookup.partition)
    candidates: dict[int, Candidate] = {}

    def add(entry: EntryRow, score: float | None, passed: bool, reason: str) -> None:
        candidates[entry.id] = Candidate(
            entry.id, entry.question, entry.answer, entry.similarity, score, passed, reason
        )

    if seen := (yield from lookup.seen_before()):
        add(seen[0], None, True, _SEEN_BEFORE[seen[1]])
    if vector is None:
        [lookup.vector] = yield from engine.matcher.embed(lookup.partition, [question])
    if lookup.vector is not None:
        nearest = yield from lookup.candidates(setting.threshold - _EXPLAIN_BELOW_THRESHOLD)
        near_enough = [each for each in nearest if each.similarity >= setting.threshold - TOLERANCE]
        for entry in nearest:
            if entry.id in candidates:
                continue
            if entry in near_enough:
                verdict = yield from lookup.judge(entry, near_enough, setting)
                add(entry, verdict.score, verdict.passed, verdict.reason)
            else:
                add(entry, None, False, f"below the threshold of {setting.threshold:g}")
    return list(candidates.values())


def _lookups(
    engine: Engine,
    scope: Scope,
    questions: Sequence[str],
    context: object,
    vectors: Sequence[ArrayLike] | None,
) -> list[Lookup]:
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
