"""Comparing a hit that was held back with the answer that was generated in its place."""

from contextlib import suppress
from functools import partial

from askonce.db.statement import Statement
from askonce.errors import UnavailableError
from askonce.results import Answer, Result
from askonce.runtime.steps import Call, Steps
from askonce.semantic.engine import CACHE, Engine
from askonce.semantic.insert import is_personal
from askonce.semantic.matcher import yes_or_no
from askonce.semantic.miss import Miss
from askonce.semantic.usage import ROW_BYTES

_RECORD = Statement("""
    INSERT INTO askonce.samples
    SELECT tenant, scope_key, id, now(), {reason:text}, {question:text}, {similarity:float8},
        {fresh_answer:text}, {agreed:bool}
    FROM askonce.entries
    WHERE tenant = {tenant:text} AND scope_key = {scope_key:uuid} AND id = {id:int8}
    FOR KEY SHARE SKIP LOCKED
    ON CONFLICT DO NOTHING
""")


def record_sample(engine: Engine, result: Result, miss: Miss, fresh: Answer) -> Steps[None]:
    from askonce.matching.agreement import answers_agree  # its word lists are slow to import

    assert miss.withheld is not None
    (entry, reason), scope = miss.withheld, result.scope
    if is_personal(result.question, fresh):
        # The shared answer would have been wrong for this caller. Their words stay unrecorded.
        engine.count(CACHE, scope, "sample", "disagreed")
        return
    agreed = None
    with suppress(UnavailableError):
        compare = partial(engine.comparator or answers_agree, entry.answer, fresh.text)
        agreed = yield from engine.comparing.call(
            Call(compare, engine.database.timeout_s), yes_or_no
        )
        engine.count(CACHE, scope, "sample", "agreed" if agreed else "disagreed")
    size = ROW_BYTES + len(result.question) + len(fresh.text)
    engine.usage.touch(scope[0], entry.scope_key, entry.id, hits=0, size=size)
    engine.budget.written += size
    with suppress(UnavailableError):
        yield from engine.database.query(
            _RECORD,
            tenant=scope[0],
            scope_key=entry.scope_key,
            id=entry.id,
            reason=reason,
            question=result.question,
            similarity=entry.similarity,
            fresh_answer=fresh.text,
            agreed=agreed,
        )
