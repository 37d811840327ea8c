"""Learning from one miss, off the request path. `put` hands each stored answer to `submit_lesson`.

A *lesson* compares the fresh answer with the answers of the likeliest groups, and saves the
question as an example in the first that agrees. The votes on the likeliest become an observation.
One background thread takes the lessons in turn, so the comparator is never called twice at once.
"""

import asyncio
from contextlib import suppress
from functools import partial

from sqlalchemy import BigInteger, Boolean, Double, Text, Uuid, func, select

from askonce.db.models import Entry
from askonce.db.statement import FLOATS, Statement, equal_to_params
from askonce.results import Result
from askonce.runtime.steps import Steps
from askonce.semantic.engine import Engine
from askonce.semantic.learning.lesson import Lesson
from askonce.semantic.lookup import Miss
from askonce.semantic.search.entries import UNINDEXED_TENANT

_EXAMPLE_BYTES = 600
_MOST_WAITING = 1_000  # lessons

_STORED = Statement(
    select(Entry.id, func.hashtextextended(Entry.answer, 0))
    .where(equal_to_params(Entry.question_key, Entry.scope_key, Entry.answer))
    .where(Entry.tenant == UNINDEXED_TENANT)
    .order_by(Entry.id.desc())
    .limit(1)
)
_LEARN = Statement.calling(
    "learn",
    tenant=Text,
    scope_key=Uuid,
    id=BigInteger,
    missed_at=Double,
    joined=BigInteger,
    merged=BigInteger,
    expected_group=BigInteger,
    first_id_to_keep=BigInteger,
    features=FLOATS,
    score=Double,
    requests=Double,
    first_vote=Boolean,
    agreed=BigInteger,
    differed=BigInteger,
    control=Boolean,
    risk_limit=Double,
    false_differ=Double,
    false_agree=Double,
)


def submit_lesson(engine: Engine, result: Result, miss: Miss, answer: str) -> None:
    """Queue a lesson for a miss whose answer has just been stored."""
    if engine.learner is None or miss.vector is None or not engine.matcher.covers(miss.partition):
        return
    if len(engine.learner.lessons) >= _MOST_WAITING:
        engine.count(result.scope, "compared", "too_many_waiting")
        return
    loop = None
    with suppress(RuntimeError):
        loop = asyncio.get_running_loop()
    engine.learner.lessons.append(partial(_teach, engine, result, miss, answer, loop))
    engine.learner.start_teaching()


def _teach(
    engine: Engine, result: Result, miss: Miss, answer: str, loop: asyncio.AbstractEventLoop | None
) -> Steps[None]:
    learner, partition, vector = engine.learner, miss.partition, miss.vector
    assert learner is not None
    assert vector is not None
    assert miss.snapshot is not None
    if not learner.may_compare():
        engine.count(result.scope, "compared", "over_the_rate_limit")
        return
    scope = partition.scope_params(len(vector))
    key = partition.question_key(result.question)
    stored = yield from engine.database.query(_STORED, **scope, question_key=key, answer=answer)
    if not stored:  # it was purged meanwhile, so the comparator must not see it
        return
    [(id, answer_hash)] = stored
    memory = yield from learner.memory(partition, len(vector), now=True)
    yield from learner.prune(memory, **scope)
    lesson = Lesson(engine, memory, result, miss, vector, answer, answer_hash, loop)
    yield from lesson.compare()
    policy = memory.policy
    values = dict.fromkeys(_LEARN.parameter_names) | scope | lesson.learned
    values |= {"id": id, "first_id_to_keep": memory.first_id_to_keep()}
    if policy:
        values |= {"risk_limit": policy.limit, **policy.error_rates._asdict()}
    yield from engine.database.query(_LEARN, **values | {"missed_at": miss.snapshot.database_time})
    learner.size_budget.written += _EXAMPLE_BYTES + len(result.question) + vector.nbytes
    yield from learner.memory(partition, len(vector), now=True)
