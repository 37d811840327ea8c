"""`put`, `ask` and `warm`: writing by text.

Each turns its answers into drafts, and hands those to `insert.write`.
"""

import time
from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial

from numpy.typing import ArrayLike

from askonce.backend.snapshot import take_snapshot
from askonce.errors import UnavailableError
from askonce.keys import plain_form
from askonce.results import Answer, Reason, Result
from askonce.runtime.steps import Call, Steps
from askonce.scope import Scope
from askonce.semantic.engine import Engine
from askonce.semantic.get import NOT_STORABLE, find, finish_misses
from askonce.semantic.insert import Draft, is_personal, storable_vector, write
from askonce.semantic.lookup import Miss
from askonce.semantic.sampler import record_sample
from askonce.validation import MAX_QUESTION_BYTES, checked_name

# Callers that miss for these reasons do not wait for each other's answer.
_NO_WAITING = (*NOT_STORABLE, Reason.REFRESH, Reason.SAMPLED)
_WARM_AT_ONCE = 2_000


def put(engine: Engine, result: Result, answer: Answer) -> Steps[bool]:
    """Store the answer to a miss, and say whether it was stored.

    It is not if it is personal or blank, if anything it depends on was purged since the miss, if
    the miss is over an hour old, or if the database cannot be reached.
    """
    if not isinstance(result, Result) or result.hit:
        raise ValueError("put takes a miss from get. To force one, pass refresh=True")
    _check(answer)
    miss, skipped = result._miss, result.reason.value
    if isinstance(miss, Miss) and miss.snapshot:
        if miss.partition.namespace != engine.backend.namespace:
            raise ValueError(f"this miss belongs to the namespace {miss.partition.namespace!r}")
        if not answer.text.strip():
            skipped = "blank_answer"
        elif miss.withheld:
            yield from record_sample(engine, result, miss, answer)
        else:
            seconds = max(time.time() - miss.taken_at, 0)
            near_miss = result.entry_id, result.similarity, result.detail or None
            draft = Draft(result.question, answer, miss.vector, seconds, near_miss)
            return (yield from write(engine, miss.partition, [draft], miss.snapshot)) == 1
    engine.count(result.scope, "skipped", skipped)
    return False


def ask(
    engine: Engine,
    scope: Scope,
    question: str,
    generate: Callable[[str], Answer | Awaitable[Answer]],
    *,
    context: object = None,
    personal: bool = False,
    vector: ArrayLike | None = None,
    refresh: bool = False,
) -> Steps[Result]:
    """Return the cached answer, or call `generate(question)` and store what it returns.

    Of all the callers that miss the same question at once, on any backend, one generates and the
    others wait for its answer. What `generate` raises passes through. The keywords are `get`'s.
    """
    if not callable(generate):
        raise ValueError(
            "generate must be a function that takes the question and returns an Answer"
        )
    [lookup] = yield from find(
        engine, scope, [question], context, personal, None if vector is None else [vector], refresh
    )
    assert lookup.result is not None
    if lookup.result.hit:
        return lookup.result

    def produce() -> Steps[tuple[Result, bool]]:
        assert lookup.result is not None
        [miss] = yield from finish_misses(engine, [lookup.result])
        answer: Answer = yield Call(partial(generate, question))
        stored = yield from put(engine, miss, answer)
        fresh = replace(
            miss, answer=answer.text, sources=tuple(answer.sources), metadata=answer.metadata
        )
        return fresh, stored or not is_personal(question, answer)

    def answered_meanwhile() -> Steps[Result | None]:
        lookup.result = (yield from lookup.by_text()) or lookup.result
        return lookup.result if lookup.result and lookup.result.hit else None

    if lookup.result.reason in _NO_WAITING or engine.sample_rate == 1:
        return (yield from produce())[0]
    key = lookup.partition.question_key(question)
    return (yield from engine.backend.single_flight.share(key, answered_meanwhile, produce))


def warm(
    engine: Engine,
    scope: Scope,
    answers: Mapping[str, Answer] | Iterable[tuple[str, Answer]],
    *,
    context: object = None,
    vectors: Sequence[ArrayLike] | None = None,
) -> Steps[int]:
    """Store many questions with their answers, and return how many were stored.

    Each is treated as by `put`, and replaces an earlier answer to its question. All are checked
    before any is written. `vectors` stands in for the embedder.
    """
    partition = engine.partition(scope, context, vectors_given=vectors is not None)
    drafts = [
        Draft(checked_name("question", question, MAX_QUESTION_BYTES), _check(answer), None)
        for question, answer in (answers.items() if isinstance(answers, Mapping) else answers)
    ]
    if vectors is not None:
        if len(vectors) != len(drafts):
            raise ValueError(f"got {len(vectors)} vectors for {len(drafts)} answers")
        drafts = [
            Draft(draft.question, draft.answer, storable_vector(vector))
            for draft, vector in zip(drafts, vectors, strict=True)
        ]
    latest = {plain_form(draft.question): draft for draft in drafts if draft.answer.text.strip()}
    drafts = list(latest.values())
    stored = start = 0
    failure = Reason.DATABASE_UNAVAILABLE
    try:
        snapshot = yield from take_snapshot(engine.database)
        failure = Reason.EMBEDDER_UNAVAILABLE
        for start in range(0, len(drafts), _WARM_AT_ONCE):
            some = drafts[start : start + _WARM_AT_ONCE]
            if vectors is None:
                some = [draft for draft in some if not is_personal(draft.question, draft.answer)]
                texts = [draft.question for draft in some]
                embedded = yield from engine.matcher.embed(partition, texts)
                some = [draft._replace(vector=v) for draft, v in zip(some, embedded, strict=True)]
            stored += yield from write(engine, partition, some, snapshot)
    except UnavailableError:
        engine.count(scope, "skipped", failure, len(drafts) - start)
    return stored


def _check(answer: object) -> Answer:
    if not isinstance(answer, Answer):
        raise ValueError(
            f"expected Answer(text, sources=..., personal=...), not a {type(answer).__name__}"
        )
    return answer
