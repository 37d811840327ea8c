"""How the caches have done lately, over all instances, for `askonce stats` and the HTML report.

A *sample* is a hit for which a fresh answer was generated too, to see whether the two agree.
"""

from dataclasses import dataclass
from datetime import timedelta
from typing import Any

from sqlalchemy import BigInteger, ColumnElement, Connection, Double, cast, func, select

from askonce.admin.connection import Record, Selection, records
from askonce.admin.views import SIZES
from askonce.db.models import Counter

_TOP_TENANTS = 10
_Z_FOR_95_PERCENT = 1.96


@dataclass(frozen=True)
class Totals:
    """One cache's or one tenant's lookups in the period, and its size now."""

    name: str
    hits: int
    misses: int
    hit_rate: float | None
    tokens_saved: int
    seconds_saved: float
    entries: int
    bytes: int


@dataclass(frozen=True)
class WrongHits:
    """The share of sampled hits that a fresh answer disagreed with, and its 95% interval."""

    samples: int
    disagreed: int
    estimate: float | None
    low: float | None
    high: float | None


@dataclass(frozen=True)
class Statistics:
    total: Totals
    caches: list[Totals]
    busiest_tenants: list[Totals]
    outcomes: list[Record]  # The calls by cache, outcome and reason.
    wrong_hits: WrongHits


def days_ago(days: int) -> ColumnElement[Any]:
    return func.now() - timedelta(days=days)


def total(column: Any, *conditions: ColumnElement[bool]) -> ColumnElement[int]:
    """The sum of an integer column over the rows that meet the conditions, or 0."""
    summed = func.sum(column).filter(*conditions) if conditions else func.sum(column)
    return cast(func.coalesce(summed, 0), BigInteger)


SAMPLES = total(Counter.calls, Counter.outcome == "sample")
DISAGREED = total(Counter.calls, Counter.outcome == "sample", Counter.reason == "disagreed")


def wrong_hit_columns(samples: Any, disagreed: Any) -> list[ColumnElement[Any]]:
    """The fields of `WrongHits`, as SQL expressions of these two counts."""
    return [
        samples.label("samples"),
        disagreed.label("disagreed"),
        (cast(disagreed, Double) / func.nullif(samples, 0, type_=Double)).label("estimate"),
        func.askonce.wilson_bound(disagreed, samples, -_Z_FOR_95_PERCENT).label("low"),
        func.askonce.wilson_bound(disagreed, samples, _Z_FOR_95_PERCENT).label("high"),
    ]


def read_statistics(connection: Connection, selection: Selection, days: int) -> Statistics:
    recent = select().where(selection.of(Counter), Counter.hour > days_ago(days))
    lookups = recent.add_columns(
        Counter.tenant,
        Counter.cache,
        total(Counter.calls, Counter.outcome == "hit").label("hits"),
        total(Counter.calls, Counter.outcome == "miss").label("misses"),
        total(Counter.tokens_saved).label("tokens_saved"),
        func.sum(Counter.seconds_saved).label("seconds_saved"),
    ).group_by(Counter.tenant, Counter.cache)
    sizes = select(*SIZES).where(selection.of(SIZES))
    parts = records(connection, lookups) + records(connection, sizes)

    group, calls = (Counter.cache, Counter.outcome, Counter.reason), total(Counter.calls)
    outcomes = (
        recent.add_columns(*group, calls.label("calls"))
        .where(Counter.outcome != "sample")
        .group_by(*group)
        .order_by(Counter.cache.desc(), Counter.outcome, calls.desc())
    )
    [sampled] = records(connection, recent.add_columns(*wrong_hit_columns(SAMPLES, DISAGREED)))
    return Statistics(
        total=_summed("total", parts),
        caches=_busiest_first("cache", parts),
        busiest_tenants=_busiest_first("tenant", parts)[:_TOP_TENANTS],
        outcomes=records(connection, outcomes),
        wrong_hits=WrongHits(**sampled),
    )


def _busiest_first(column: str, parts: list[Record]) -> list[Totals]:
    groups: dict[str, list[Record]] = {}
    for part in parts:
        groups.setdefault(part[column], []).append(part)
    totals = (_summed(name, group) for name, group in groups.items())
    return sorted(totals, key=lambda each: (-each.hits - each.misses, -each.bytes, each.name))


def _summed(name: str, parts: list[Record]) -> Totals:
    sums = {
        figure: sum(part.get(figure, 0) for part in parts)
        for figure in ("hits", "misses", "tokens_saved", "seconds_saved", "entries", "bytes")
    }
    lookups = sums["hits"] + sums["misses"]
    return Totals(name, hit_rate=sums["hits"] / lookups if lookups else None, **sums)
