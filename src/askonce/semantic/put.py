"""`put`, `ask` and `warm`: writing by text.

Each turns its answers into drafts, and hands those to `insert.write`.
"""

import time
from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial

from numpy.typing import ArrayLike

from askonce.backend.snapshot import Snapshot, take_snapshot
from askonce.errors import UnavailableError
from askonce.results import Answer, Reason, Result
from askonce.runtime.methods import traced_as
from askonce.runtime.steps import Call, Steps
from askonce.scope import Scope
from askonce.semantic.engine import Engine
from askonce.semantic.get import find, lookup_for
from askonce.semantic.insert import Draft, insert, storable_vector, write
from askonce.semantic.learning.teaching import submit_lesson
from askonce.semantic.lookup import NOT_STORABLE, IsTooOld, Lookup, Miss
from askonce.semantic.partition import Partition
from askonce.semantic.refresh import announce_refresh, outdated_questions, rule_out_refreshes
from askonce.semantic.sampler import count_sample, record_sample
from askonce.semantic.sharing_gate import NOT_SHAREABLE
from askonce.validation import MAX_QUESTION_BYTES, checked_name

# Callers that miss for these reasons do not wait for each other's answer.
_NO_WAITING = (*NOT_STORABLE, Reason.REFRESH, Reason.SAMPLED)
_WARM_AT_ONCE = 2_000
_TRIES_AMONG_REFRESHES = 3


def put(engine: Engine, result: Result, answer: Answer) -> Steps[bool]:
    """Store the answer to a miss, and say whether it was stored.

    It is not if it is blank or must not be shared, if anything it depends on was purged or
    refreshed since the miss, if the miss is over an hour old, or if the database cannot be reached.
    """
    return (yield from put_or_refuse(engine, result, answer)) is None


def put_or_refuse(engine: Engine, result: Result, answer: Answer) -> Steps[str | None]:
    """Like `put`, but returns None if it stored the answer, and otherwise the reason why not."""
    if not isinstance(result, Result) or result.hit:
        raise ValueError("put takes a miss from get. To force one, pass refresh=True")
    _check(answer)
    if answer.cost and result.reason in (Reason.SAMPLED, Reason.AUDITED):
        engine.count_spent(result.scope, "audit", answer.cost)
    miss = result._miss
    refusal: str | None
    if not isinstance(miss, Miss) or not miss.snapshot:
        refusal = result.reason
    elif miss.partition.namespace != engine.backend.namespace:
        raise ValueError(f"this miss belongs to the namespace {miss.partition.namespace!r}")
    elif not answer.text.strip():
        refusal = "blank_answer"
    else:
        [refusal] = yield from engine.sharing_gate.refusals([(result.question, answer)])
        if miss.withheld:
            yield from record_sample(engine, result, miss, answer, refusal)
            refusal = result.reason
        elif refusal is None:
            try:
                refusal = yield from _insert_answer(engine, result, miss, miss.snapshot, answer)
            except UnavailableError as error:
                refusal = Reason.of_failure(error)
            if refusal is None:
                submit_lesson(engine, result, miss, answer.text)
        elif (audit := miss.assessment) and audit.is_sample and audit.entry:
            # A refused answer gets no lesson, which is where other audits are counted.
            yield from count_sample(engine, result, audit.entry.answer, answer, refusal)
    if refusal is not None:
        engine.count(result.scope, "skipped", refusal)
    return refusal


def _insert_answer(
    engine: Engine, result: Result, miss: Miss, snapshot: Snapshot, answer: Answer
) -> Steps[str | None]:
    seconds = max(time.time() - miss.taken_at, 0)
    near_miss = result.entry_id, result.similarity, result.detail if result.entry_id else None
    draft = Draft(result.question, answer, miss.vector, seconds, near_miss)
    lookup = Lookup(engine, miss.partition, result.question, miss.vector)
    outdated = checked_until = None
    if result.reason == Reason.REFRESH:
        if refusal := (yield from announce_refresh(lookup, snapshot)):
            return refusal
        outdated = yield from outdated_questions(lookup)
    for _ in range(_TRIES_AMONG_REFRESHES):
        refusal = yield from insert(
            engine,
            miss.partition,
            [draft],
            snapshot,
            outdated=outdated,
            checked_until=checked_until,
        )
        if refusal != "refreshed_since_miss":
            break
        if (checked_until := (yield from rule_out_refreshes(lookup, snapshot))) is None:
            break
    return refusal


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

    Of all the callers that miss the same question at once, in any process, one generates and the
    others wait for its answer. What `generate` raises passes through. The keywords are `get`'s.
    """
    if not callable(generate):
        raise ValueError(
            "generate must be a function that takes the question and returns an Answer"
        )

    def call(_: Result) -> Steps[Answer]:
        answer: Answer = yield Call(partial(generate, question))
        return answer

    return find_or_generate(
        engine,
        scope,
        question,
        call,
        context=context,
        personal=personal,
        vector=vector,
        refresh=refresh,
    )


@traced_as("ask")
def find_or_generate(
    engine: Engine,
    scope: Scope,
    question: str,
    generate: Callable[[Result], Steps[Answer]],
    *,
    context: object = None,
    personal: bool = False,
    vector: ArrayLike | None = None,
    refresh: bool = False,
    is_too_old: IsTooOld | None = None,
) -> Steps[Result]:
    """`ask` for the integrations, whose `generate` is an operation and is shown the miss."""
    lookup = lookup_for(engine, scope, question, context, vector)
    lookup.is_too_old = is_too_old
    yield from find([lookup], personal=personal, refresh=refresh)
    assert lookup.result is not None
    if lookup.result.hit:
        return lookup.result

    def produce() -> Steps[tuple[Result, bool]]:
        miss = yield from lookup.finish()
        answer = yield from generate(miss)
        refusal = yield from put_or_refuse(engine, miss, answer)
        fresh = replace(
            miss, answer=answer.text, sources=tuple(answer.sources), metadata=answer.metadata
        )
        return fresh, not answer.personal and refusal not in NOT_SHAREABLE

    def answered_meanwhile() -> Steps[Result | None]:
        lookup.at_miss = None  # so that its snapshot is taken after the wait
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
    latest = {partition.question_key(d.question): d for d in drafts if d.answer.text.strip()}
    return (
        yield from write_shareable(engine, partition, list(latest.values()), embed=vectors is None)
    )


def write_shareable(
    engine: Engine, partition: Partition, drafts: list[Draft], *, embed: bool
) -> Steps[int]:
    """Store the drafts that pass the sharing check, and return how many were stored."""
    stored, left = 0, len(drafts)
    try:
        snapshot = yield from take_snapshot(engine.database)
        for start in range(0, len(drafts), _WARM_AT_ONCE):
            some = drafts[start : start + _WARM_AT_ONCE]
            refusals = yield from engine.sharing_gate.refusals([draft[:2] for draft in some])
            for refusal in filter(None, refusals):
                engine.count(partition.scope, "skipped", refusal)
                left -= 1
            some = [draft for draft, refusal in zip(some, refusals, strict=True) if not refusal]
            if embed:
                vectors = yield from engine.matcher.embedders.embed(
                    partition, [d.question for d in some]
                )
                some = [draft._replace(vector=v) for draft, v in zip(some, vectors, strict=True)]
            stored += yield from write(engine, partition, some, snapshot)
            left -= len(some)
    except UnavailableError as error:
        engine.count(partition.scope, "skipped", Reason.of_failure(error), left)
    return stored


def _check(answer: object) -> Answer:
    if not isinstance(answer, Answer):
        raise ValueError(
            f"expected Answer(text, sources=..., personal=...), not a {type(answer).__name__}"
        )
    return answer
