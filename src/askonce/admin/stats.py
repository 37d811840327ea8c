"""How the caches have done lately, over all instances, for `askonce stats` and the HTML report.

A *sample* is a hit for which a fresh answer was generated too, to see whether the two agree.
"""

from dataclasses import dataclass
from datetime import timedelta
from typing import Any

from sqlalchemy import BigInteger, ColumnElement, Connection, Double, cast, func, select

from askonce.admin.connection import Record, Selection, records
from askonce.admin.views import SAVINGS, SIZES
from askonce.db.models import Counter

_TOP_TENANTS = 10
_Z_FOR_95_PERCENT = 1.96
_DOLLARS = ("dollars_gross", "dollars_on_audits", "dollars_on_judge", "dollars_saved")


@dataclass(frozen=True)
class Totals:
    """One cache's or one tenant's lookups in the period, and its size now.

    `dollars_saved` is net of audits and the judge. It leaves out the `unpriced_calls`, whose model
    has no price or was not recorded, and is None if there are only those.
    """

    name: str
    hits: int
    misses: int
    hit_rate: float | None
    tokens_saved: int
    seconds_saved: float
    dollars_saved: float | None
    unpriced_calls: int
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
    models: list[Record]  # The savings by model. One with no price has None for its dollars.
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
    saved = select().where(selection.of(SAVINGS), SAVINGS.hour > days_ago(days))
    dollars = saved.add_columns(
        SAVINGS.tenant,
        SAVINGS.cache,
        func.sum(SAVINGS.dollars_saved).label("dollars_saved"),
        total(SAVINGS.calls, SAVINGS.dollars_saved.is_(None)).label("unpriced_calls"),
    ).group_by(SAVINGS.tenant, SAVINGS.cache)
    parts = [part for query in (lookups, sizes, dollars) for part in records(connection, query)]
    models = saved.add_columns(
        SAVINGS.model,
        total(SAVINGS.hits).label("hits"),
        total(SAVINGS.tokens_saved).label("tokens_saved"),
        *(func.sum(SAVINGS[name]).label(name) for name in _DOLLARS),
    ).group_by(SAVINGS.model)

    group, calls = (Counter.cache, Counter.outcome, Counter.reason), total(Counter.calls)
    outcomes = (
        recent.add_columns(*group, calls.label("calls"))
        .where(Counter.outcome.not_in(["sample", "spent"]))
        .group_by(*group)
        .order_by(Counter.cache.desc(), Counter.outcome, calls.desc())
    )
    [sampled] = records(connection, recent.add_columns(*wrong_hit_columns(SAMPLES, DISAGREED)))
    return Statistics(
        total=_summed("total", parts),
        caches=_busiest_first("cache", parts),
        busiest_tenants=_busiest_first("tenant", parts)[:_TOP_TENANTS],
        models=records(connection, models.order_by(total(SAVINGS.hits).desc(), SAVINGS.model)),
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
    sums["unpriced_calls"] = sum(part.get("unpriced_calls", 0) for part in parts)
    dollars = [part["dollars_saved"] for part in parts if part.get("dollars_saved") is not None]
    sums["dollars_saved"] = sum(dollars, 0.0) if dollars or not sums["unpriced_calls"] else None
    lookups = sums["hits"] + sums["misses"]
    return Totals(name, hit_rate=sums["hits"] / lookups if lookups else None, **sums)
