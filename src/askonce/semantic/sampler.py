"""Measuring wrong hits by sampling.

With `sample_rate=`, a share of the hits is held back and reported as misses. When `put` gets the
fresh answer to one, it calls `record_sample`, which compares that with the cached answer.
"""

from contextlib import suppress
from functools import partial

from sqlalchemy import func

from askonce.comparators import asking
from askonce.db.models import Sample
from askonce.errors import UnavailableError
from askonce.results import Answer, Reason, Result
from askonce.runtime.steps import Call, Steps
from askonce.semantic.engine import Engine
from askonce.semantic.hit_log import ROW_BYTES, attach_statement
from askonce.semantic.lookup import Miss

_RECORD = attach_statement(
    Sample, "reason", "question", "similarity", "fresh_answer", "agreed", sampled_at=func.now()
)


def record_sample(
    engine: Engine, result: Result, miss: Miss, fresh: Answer, refusal: str | None
) -> Steps[None]:
    """`refusal` is why the fresh answer may not be stored. If it has one, nothing is recorded."""
    from askonce.matching.answers import answers_agree  # its word lists are slow to import

    assert miss.withheld is not None
    (entry, reason), scope = miss.withheld, result.scope
    if refusal == Reason.PERSONAL:  # so the cached answer would have been wrong for this caller
        engine.count(scope, "sample", "disagreed")
    if refusal:
        return
    agreed = None
    with suppress(UnavailableError):
        compare = partial(
            asking(engine.comparator or answers_agree, result.question), entry.answer, fresh.text
        )
        agreed = yield from engine.compare(scope, Call(compare, engine.database.timeout_s))
        engine.count(scope, "sample", "agreed" if agreed else "disagreed")
    size = ROW_BYTES + len(result.question) + len(fresh.text)
    engine.hit_log.usage.note((scope[0], entry.scope_key, entry.id), hits=0, added_bytes=size)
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
