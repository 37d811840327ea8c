"""Acting on a complaint: `report_wrong`, and a tenant's distinct terms.

Each checks its arguments and calls a function in `db/sql/35_complaints.sql`, which operators can
call too. The package `restrictions` then keeps such pairs of questions from matching.
"""

from collections.abc import Iterable
from typing import Literal, TypeAlias, cast

from sqlalchemy import Text, Uuid

from askonce.db.statement import TEXTS, Statement
from askonce.errors import UnknownIdError
from askonce.results import Result
from askonce.runtime.steps import Sleep, Steps
from askonce.semantic.engine import Engine
from askonce.semantic.invalidate import invalidate_entry
from askonce.semantic.partition import Partition
from askonce.semantic.restrictions.reports import is_repeat, pair_key
from askonce.semantic.restrictions.tenants import READ_TERMS
from askonce.semantic.restrictions.words import words
from askonce.validation import checked_name

ReportOutcome: TypeAlias = Literal["blocked", "purged"]

_MOST_TERMS = 10_000
_WAIT_FOR_HIT_LOG_S = 0.25

SAVE_REPORT = Statement.calling(
    "save_report", namespace=Text, tenant=Text, language=Text, key=Uuid, asked=Text, matched=Text
)
_REPORT_BY_ID = Statement.calling("try_report_wrong", namespace=Text, tenant=Text, hit_id=Text)
SET_TERMS = Statement.calling("set_distinct_terms", namespace=Text, tenant=Text, terms=TEXTS)


def report_wrong(
    engine: Engine, result: Result | str, *, tenant: str | None = None
) -> Steps[ReportOutcome]:
    """Report a wrong hit, given its result, or its `hit_id` and its tenant.

    Its two questions, and rewordings of them, then miss each other for good throughout the tenant,
    and this returns "blocked". If one only repeats the other, the answer itself is wrong, so its
    entry is "purged". Raises UnknownIdError, a ValueError, if the id's entry is gone, and
    UnavailableError if the report could not be saved.

    A hit's wording is saved in the background, so its id is unknown if that process or the database
    failed just after the hit. A `Result` holds both questions, and can be reported at any time.
    """
    if isinstance(result, str) and tenant is not None:
        hit_id = checked_name("hit_id", result)
        return (yield from _report_by_id(engine, checked_name("tenant", tenant), hit_id))
    if not isinstance(result, Result) or result.matched_question is None or not result.entry_id:
        raise ValueError(
            "report_wrong takes a result that matched a stored question, or a hit_id with tenant="
        )
    if tenant not in (None, result.scope[0]):
        raise ValueError(f"this result does not belong to the tenant {tenant!r}")
    (tenant, language, _), namespace = result.scope, engine.backend.namespace
    asked, matched = result.question, result.matched_question
    partition = Partition(namespace, result.scope, None, engine.matcher.embedders.name)
    if partition.question_key(asked) != partition.question_key(matched):
        report = report_params(namespace, tenant, language, asked, matched)
        yield from engine.database.query_patiently(SAVE_REPORT, **report)
    if not is_repeat(asked, matched):
        return "blocked"
    yield from invalidate_entry(engine, result.entry_id, tenant=tenant)
    return "purged"


def report_params(
    namespace: str, tenant: str, language: str, asked: str, matched: str
) -> dict[str, object]:
    """What `SAVE_REPORT` takes to block a pair of questions. Saving it twice changes nothing."""
    return {
        "namespace": namespace,
        "tenant": tenant,
        "language": language,
        "key": pair_key(namespace, asked, matched),
        "asked": asked,
        "matched": matched,
    }


def _report_by_id(engine: Engine, tenant: str, hit_id: str) -> Steps[ReportOutcome]:
    values = {"namespace": engine.backend.namespace, "tenant": tenant, "hit_id": hit_id}
    [(outcome,)] = yield from engine.database.query_patiently(_REPORT_BY_ID, **values)
    if outcome is None:
        # A hit's wording is written in the background, by this process or by another.
        yield from engine.backend.flush()
        yield Sleep(_WAIT_FOR_HIT_LOG_S)
        [(outcome,)] = yield from engine.database.query_patiently(_REPORT_BY_ID, **values)
    if outcome is None:
        raise UnknownIdError(
            f"the tenant {tenant!r} has no hit with the id {hit_id!r}. "
            "An id lasts until its entry expires, or is purged, replaced or evicted"
        )
    return cast(ReportOutcome, outcome)


def set_distinct_terms(engine: Engine, tenant: str, terms: Iterable[str]) -> Steps[None]:
    """Replace the terms that are never interchangeable in a tenant. An empty list removes them.

    Two questions then match only if they name the same terms, on every instance. A term is one or
    more whole words, in any letter case. Punctuation does not count, but symbols do, so "C++" is
    not "C#". In a script without spaces, such as Chinese or Thai, a term is found anywhere. Whether
    the terms' order matters is left to the match check. With `check=False`, it always does.
    """
    listed = checked_terms(terms)
    yield from engine.database.query_patiently(SET_TERMS, **_whose(engine, tenant), terms=listed)


def checked_terms(terms: Iterable[str]) -> list[str]:
    if isinstance(terms, str | bytes) or not isinstance(terms, Iterable):
        raise ValueError(f"terms must be a list of strings, not a bare {type(terms).__name__}")
    listed = list(dict.fromkeys(checked_name("a term", term) for term in terms))
    if len(listed) > _MOST_TERMS:
        raise ValueError(f"terms is over the limit of {_MOST_TERMS:,}")
    for term in listed:
        if not words(term):
            raise ValueError(f"a term must hold a letter, a digit or a symbol, unlike {term!r}")
    return listed


def distinct_terms(engine: Engine, tenant: str) -> Steps[list[str]]:
    """The terms that `set_distinct_terms` last gave a tenant."""
    rows = yield from engine.database.query_patiently(READ_TERMS, **_whose(engine, tenant))
    return [term for _, terms in rows for term in terms]


def _whose(engine: Engine, tenant: str) -> dict[str, str]:
    return {"namespace": engine.backend.namespace, "tenant": checked_name("tenant", tenant)}
