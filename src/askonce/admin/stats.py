"""How the caches have done lately, over all instances, for `askonce stats` and `report.py`.

A *sample* is a hit for which a fresh answer was generated too, to see whether the two agree.
"""

from collections import defaultdict
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

from sqlalchemy import BigInteger, ColumnElement, Connection, Double, Select, cast, func, select

from askonce.admin.connection import Record, Selection, records
from askonce.admin.views import SAVINGS, SIZES
from askonce.db.models import Counter

_TOP_TENANTS = 10
_Z_FOR_95_PERCENT = 1.96
_HOURLY_UP_TO_DAYS = 7
_SUMMED = ("hits", "misses", "tokens_saved", "seconds_saved", "unpriced_calls", "entries", "bytes")
DOLLARS = ("dollars_gross", "dollars_on_audits", "dollars_on_judge", "dollars_saved")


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


def read_statistics(connection: Connection, selection: Selection, days: int) -> Statistics:
    counted = _recent(Counter, selection, days)
    saved = _recent(SAVINGS, selection, days)

    # Each of these three gives some of the figures of `Totals`, for each tenant and cache.
    lookups = counted.add_columns(
        Counter.tenant,
        Counter.cache,
        _HITS.label("hits"),
        _MISSES.label("misses"),
        _sum(Counter.tokens_saved).label("tokens_saved"),
        func.sum(Counter.seconds_saved).label("seconds_saved"),
    ).group_by(Counter.tenant, Counter.cache)
    sizes = select(*SIZES).where(selection.of(SIZES))
    dollars = saved.add_columns(
        SAVINGS.tenant,
        SAVINGS.cache,
        func.sum(SAVINGS.dollars_saved).label("dollars_saved"),
        _sum(SAVINGS.calls, SAVINGS.dollars_saved.is_(None)).label("unpriced_calls"),
    ).group_by(SAVINGS.tenant, SAVINGS.cache)
    parts = [part for query in (lookups, sizes, dollars) for part in records(connection, query)]

    models = saved.add_columns(
        SAVINGS.model,
        _sum(SAVINGS.hits).label("hits"),
        _sum(SAVINGS.tokens_saved).label("tokens_saved"),
        *(func.sum(SAVINGS[name]).label(name) for name in DOLLARS),
    ).group_by(SAVINGS.model)
    calls = _sum(Counter.calls).label("calls")
    outcomes = (
        counted.add_columns(Counter.cache, Counter.outcome, Counter.reason, calls)
        .where(Counter.outcome.not_in(["sample", "spent"]))
        .group_by(Counter.cache, Counter.outcome, Counter.reason)
        .order_by(Counter.cache.desc(), Counter.outcome, calls.desc())
    )
    [sampled] = records(connection, counted.add_columns(*_wrong_hits(_SAMPLES, _DISAGREED)))
    return Statistics(
        total=_totals("total", parts),
        caches=_busiest_first("cache", parts),
        busiest_tenants=_busiest_first("tenant", parts)[:_TOP_TENANTS],
        models=records(connection, models.order_by(_sum(SAVINGS.hits).desc(), SAVINGS.model)),
        outcomes=records(connection, outcomes),
        wrong_hits=WrongHits(**sampled),
    )


def read_history(connection: Connection, selection: Selection, days: int) -> list[Record]:
    """A row for each cache and each hour or day, with its hit rate.

    The savings and the fields of `WrongHits` are those of all caches, from the start up to then.
    """
    period = "hour" if days <= _HOURLY_UP_TO_DAYS else "day"
    at = func.date_part("epoch", func.date_trunc(period, Counter.hour))

    def so_far(each_period: ColumnElement[Any]) -> ColumnElement[float]:
        return cast(func.sum(each_period).over(order_by=at), Double)

    query = _recent(Counter, selection, days).add_columns(
        at.label("at"),
        Counter.cache,
        _share(_HITS, _HITS + _MISSES).label("hit_rate"),
        _share(_LEARNED, _HITS + _MISSES).label("learned_rate"),
        so_far(func.sum(Counter.tokens_saved)).label("tokens"),
        so_far(func.sum(Counter.seconds_saved)).label("seconds"),
        *_wrong_hits(so_far(_SAMPLES), so_far(_DISAGREED)),
    )
    return records(connection, query.group_by(at, Counter.cache).order_by(at))


def _recent(table: Any, selection: Selection, days: int) -> Select[Any]:
    """A query of the table's rows in the period, with no columns yet."""
    return select().where(selection.of(table), table.hour > days_ago(days))


def _sum(column: Any, *conditions: ColumnElement[bool]) -> ColumnElement[int]:
    """The sum of an integer column over the rows that meet the conditions, or 0."""
    summed = func.sum(column).filter(*conditions) if conditions else func.sum(column)
    return cast(func.coalesce(summed, 0), BigInteger)


def _share(part: Any, whole: Any) -> ColumnElement[Any]:
    return cast(part, Double) / func.nullif(whole, 0, type_=Double)


_HITS = _sum(Counter.calls, Counter.outcome == "hit")
_MISSES = _sum(Counter.calls, Counter.outcome == "miss")
_LEARNED = _sum(Counter.calls, Counter.outcome == "hit", Counter.reason == "learned")
_SAMPLES = _sum(Counter.calls, Counter.outcome == "sample")
_DISAGREED = _sum(Counter.calls, Counter.outcome == "sample", Counter.reason == "disagreed")


def _wrong_hits(samples: Any, disagreed: Any) -> list[ColumnElement[Any]]:
    """The fields of `WrongHits`, as SQL expressions of these two counts."""
    return [
        samples.label("samples"),
        disagreed.label("disagreed"),
        _share(disagreed, samples).label("estimate"),
        func.askonce.wilson_bound(disagreed, samples, -_Z_FOR_95_PERCENT).label("low"),
        func.askonce.wilson_bound(disagreed, samples, _Z_FOR_95_PERCENT).label("high"),
    ]


def _busiest_first(column: str, parts: list[Record]) -> list[Totals]:
    groups = defaultdict(list)
    for part in parts:
        groups[part[column]].append(part)
    totals = (_totals(name, group) for name, group in groups.items())
    return sorted(totals, key=lambda each: (-each.hits - each.misses, -each.bytes, each.name))


def _totals(name: str, parts: list[Record]) -> Totals:
    sums = {figure: sum(part.get(figure, 0) for part in parts) for figure in _SUMMED}
    dollars = [part["dollars_saved"] for part in parts if part.get("dollars_saved") is not None]
    sums["dollars_saved"] = sum(dollars, 0.0) if dollars or not sums["unpriced_calls"] else None
    lookups = sums["hits"] + sums["misses"]
    return Totals(name, hit_rate=sums["hits"] / lookups if lookups else None, **sums)
