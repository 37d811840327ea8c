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
from askonce.runtime.steps import Call, Compute, Steps
from askonce.semantic.engine import Engine
from askonce.semantic.hit_log import attach_statement
from askonce.semantic.lookup import Miss

# No cached answer could stand in for an answer that is refused for these reasons.
_NEVER_THE_SAME = (Reason.PERSONAL, Reason.RANDOM)

_RECORD = attach_statement(
    Sample, "reason", "question", "similarity", "fresh_answer", "agreed", sampled_at=func.now()
)


def record_sample(
    engine: Engine, result: Result, miss: Miss, fresh: Answer, refusal: str | None
) -> Steps[None]:
    """`refusal` is why the fresh answer may not be stored. If it has one, no text is kept."""
    assert miss.withheld is not None
    (entry, reason), scope = miss.withheld, result.scope
    agreed = yield from count_sample(engine, result, entry.answer, fresh, refusal)
    if refusal:
        return
    engine.hit_log.note_attached(scope[0], entry, len(result.question) + len(fresh.text))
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


def count_sample(
    engine: Engine, result: Result, cached: str, fresh: Answer, refusal: str | None
) -> Steps[bool | None]:
    """Count whether the cached answer would have been right. Returns None if the comparator fails.

    A fresh answer that must not be shared counts too. A hit is often wrong precisely because its
    question needed such an answer, so to leave those out would hide wrong hits.
    """
    from askonce.matching.answers import answers_agree  # its word lists are slow to import

    if refusal in _NEVER_THE_SAME:
        agreed = False
    elif refusal:  # The user's comparator is never shown such an answer.
        agreed = yield Compute(partial(answers_agree, cached, fresh.text))
    else:
        compare = partial(
            asking(engine.comparator or answers_agree, result.question), cached, fresh.text
        )
        try:
            call = Call(compare, engine.database.timeout_s)
            agreed = yield from engine.compare(result.scope, call)
        except UnavailableError:
            return None
    engine.count(result.scope, "sample", "agreed" if agreed else "disagreed")
    return agreed
