"""The lines of an export that hold *restrictions*: reports of wrong hits, and distinct terms.

`export.py` writes them before the entries. So `restore.py` has put them back by the time that an
entry can hit, and a pair that was reported in the old database never matches in the new one.
"""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from sqlalchemy import Connection, func, select

from askonce.admin.connection import Record, Selection, records
from askonce.db.models import DistinctTerms, WrongPair
from askonce.runtime.steps import Steps
from askonce.semantic.complaints import (
    checked_terms,
    distinct_terms,
    save_report,
    set_distinct_terms,
)
from askonce.semantic.engine import Engine
from askonce.validation import MAX_QUESTION_BYTES, checked_name, checked_text

OWN_FIELDS = ("matched_question", "terms")
"""A line that has one of these is not an entry."""


class Restriction(NamedTuple):
    """One such line, checked. It is a report, or else all of a tenant's terms."""

    namespace: str
    tenant: str
    exported_at: float
    report: tuple[str, str, str] | None  # the language, and the two questions
    terms: list[str]


def read_restrictions(connection: Connection, selection: Selection) -> Iterator[tuple[str, Record]]:
    """Each line's fields, after the name that it is counted under."""

    def of(table: Any, *columns: Any) -> Any:
        now = func.to_json(func.now()).label("exported_at")
        query = select(table.namespace, table.tenant, *columns, now)
        return query.where(selection.of(table)).order_by(table.tenant)

    reports = of(WrongPair, WrongPair.language, WrongPair.question, WrongPair.matched_question)
    for line in records(connection, reports.order_by(WrongPair.reported_at)):
        yield "reports", line
    for line in records(connection, of(DistinctTerms, DistinctTerms.terms)):
        yield "term_lists", line


def parse_restriction(line: Mapping[str, Any], exported_at: float) -> Restriction:
    namespace, tenant = (checked_name(name, line.get(name)) for name in ("namespace", "tenant"))
    if "terms" in line:
        return Restriction(namespace, tenant, exported_at, None, checked_terms(line["terms"]))
    asked, matched = (
        checked_text(name, line.get(name), MAX_QUESTION_BYTES)
        for name in ("question", "matched_question")
    )
    report = checked_name("language", line.get("language")), asked, matched
    return Restriction(namespace, tenant, exported_at, report, [])


def restore_restriction(engine: Engine, restriction: Restriction) -> Steps[str]:
    """Add it to what the tenant has, and return the name that it is counted under."""
    tenant = restriction.tenant
    if restriction.report:
        yield from save_report(engine, tenant, *restriction.report)
        return "reports"
    present = yield from distinct_terms(engine, tenant)
    yield from set_distinct_terms(engine, tenant, present + restriction.terms)
    return "term_lists"
