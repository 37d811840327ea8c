"""How the caches have done lately, summed over all instances."""

from dataclasses import dataclass

from askonce.admin.session import SELECTED, Record, Selection, Session

RECENT = f"{SELECTED} AND hour > now() - make_interval(days => %(days)s)"
# Selects from a relation with the columns `samples` and `disagreed`.
WRONG_HIT_ESTIMATE = """samples, disagreed, disagreed::float8 / nullif(samples, 0) AS estimate,
    askonce.wilson_bound(disagreed, samples, -1.96) AS low,
    askonce.wilson_bound(disagreed, samples, 1.96) AS high"""

_TOP_TENANTS = 10
_LOOKUPS = """coalesce(sum(calls) FILTER (WHERE outcome = 'hit'), 0)::int8 AS hits,
    coalesce(sum(calls) FILTER (WHERE outcome = 'miss'), 0)::int8 AS misses"""


@dataclass(frozen=True)
class Usage:
    """Of one cache or one tenant: its lookups in the period, and its size now."""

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
    total: Usage
    caches: list[Usage]
    busiest_tenants: list[Usage]
    outcomes: list[Record]  # calls by cache, outcome and reason
    wrong_hits: WrongHits


def read_statistics(session: Session, selection: Selection, days: int) -> Statistics:
    parts = session.rows(
        f"""
        SELECT tenant, cache, {_LOOKUPS}, sum(tokens_saved)::int8 AS tokens_saved,
            sum(seconds_saved) AS seconds_saved
        FROM askonce.counters WHERE {RECENT} GROUP BY tenant, cache
        """,
        selection,
        days=days,
    )
    parts += session.rows(
        f"SELECT tenant, cache, entries, bytes FROM askonce.sizes WHERE {SELECTED}", selection
    )
    outcomes = session.rows(
        f"""
        SELECT cache, outcome, reason, sum(calls)::int8 AS calls FROM askonce.outcomes
        WHERE {RECENT} GROUP BY cache, outcome, reason ORDER BY cache DESC, outcome, calls DESC
        """,
        selection,
        days=days,
    )
    [sampled] = session.rows(
        f"""
        SELECT {WRONG_HIT_ESTIMATE} FROM (
            SELECT coalesce(sum(calls), 0)::int8 AS samples,
                coalesce(sum(calls) FILTER (WHERE reason = 'disagreed'), 0)::int8 AS disagreed
            FROM askonce.counters WHERE {RECENT} AND outcome = 'sample') AS sampled
        """,
        selection,
        days=days,
    )
    return Statistics(
        total=_summed("total", parts),
        caches=_busiest_first("cache", parts),
        busiest_tenants=_busiest_first("tenant", parts)[:_TOP_TENANTS],
        outcomes=outcomes,
        wrong_hits=WrongHits(**sampled),
    )


def _busiest_first(column: str, parts: list[Record]) -> list[Usage]:
    groups: dict[str, list[Record]] = {}
    for part in parts:
        groups.setdefault(part[column], []).append(part)
    usages = (_summed(name, group) for name, group in groups.items())
    return sorted(usages, key=lambda usage: (-usage.hits - usage.misses, -usage.bytes, usage.name))


def _summed(name: str, parts: list[Record]) -> Usage:
    sums = {
        figure: sum(part.get(figure, 0) for part in parts)
        for figure in ("hits", "misses", "tokens_saved", "seconds_saved", "entries", "bytes")
    }
    lookups = sums["hits"] + sums["misses"]
    return Usage(name, hit_rate=sums["hits"] / lookups if lookups else None, **sums)
