"""One HTML page about a namespace or a tenant."""

import math
from collections import Counter, defaultdict
from datetime import UTC, datetime
from itertools import accumulate

from markupsafe import Markup

from askonce.admin.entries import find_entries
from askonce.admin.session import SELECTED, Record, Selection, Session
from askonce.admin.stats import RECENT, WRONG_HIT_ESTIMATE, read_statistics
from askonce.html import Axis, bar_chart, line_chart, render

_ROWS = 15
_HOUR_S, _DAY_S = 3_600, 86_400
_HOURLY_UP_TO_DAYS = 7
_AT = "date_part('epoch', date_trunc(%(period)s, hour))"

_HIT_RATES = f"""
    SELECT cache, {_AT} AS at, sum(hits)::float8 / sum(hits + misses)::float8 AS hit_rate
    FROM askonce.hit_rates WHERE {RECENT} GROUP BY cache, at ORDER BY cache DESC, at
"""
_SAVINGS = f"""
    SELECT {_AT} AS at, sum(tokens_saved)::float8 AS tokens, sum(seconds_saved) AS seconds
    FROM askonce.savings WHERE {RECENT} GROUP BY at ORDER BY at
"""
_WRONG_HITS_SO_FAR = f"""
    SELECT at, {WRONG_HIT_ESTIMATE} FROM (
        SELECT DISTINCT at, sum(calls) OVER so_far AS samples,
            coalesce(sum(calls) FILTER (WHERE reason = 'disagreed') OVER so_far, 0) AS disagreed
        FROM askonce.counters, {_AT} AS at WHERE {RECENT} AND outcome = 'sample'
        WINDOW so_far AS (ORDER BY at)) AS sampled
    ORDER BY at
"""
_NEAR_MISSES = f"""
    SELECT * FROM askonce.near_misses
    WHERE {SELECTED} AND stored_at > now() - make_interval(days => %(days)s)
    ORDER BY similarity DESC LIMIT {_ROWS}
"""
_PURGES = f"""
    SELECT * FROM askonce.recent_purges
    WHERE namespace = %(namespace)s AND coalesce(tenant = %(tenant)s, true)
        AND purged_at > now() - make_interval(days => %(days)s)
    LIMIT {_ROWS}
"""


def render_report(session: Session, selection: Selection, days: int) -> str:
    def rows(sql: str) -> list[Record]:
        period = "hour" if days <= _HOURLY_UP_TO_DAYS else "day"
        return session.rows(sql, selection, days=days, period=period)

    now: datetime = session.value("SELECT now()")
    time = _time_axis(now.timestamp(), days)
    statistics = read_statistics(session, selection, days)
    savings = rows(_SAVINGS)
    most_hit = find_entries(session, selection, order="hits", limit=_ROWS)
    return render(
        "report.html",
        selection=selection,
        days=days,
        now=now,
        statistics=statistics,
        hit_rates=_hit_rate_chart(rows(_HIT_RATES), time),
        miss_reasons=_miss_reason_chart(statistics.outcomes),
        tokens_saved=_savings_chart(savings, "tokens", time),
        seconds_saved=_savings_chart(savings, "seconds", time),
        wrong_hits=_wrong_hit_chart(rows(_WRONG_HITS_SO_FAR), time),
        top_questions=[entry for entry in most_hit if entry["hits"]],
        near_misses=rows(_NEAR_MISSES),
        purges=rows(_PURGES),
    )


def _time_axis(now: float, days: int) -> Axis:
    step, form = (6 * _HOUR_S, "%H:%M") if days == 1 else (math.ceil(days / 7) * _DAY_S, "%d %b")
    steps = range(math.floor((now - days * _DAY_S) / step), math.ceil(now / step) + 1)
    return Axis(
        "UTC", lambda at: datetime.fromtimestamp(at, UTC).strftime(form), [step * n for n in steps]
    )


def _hit_rate_chart(rates: list[Record], time: Axis) -> Markup:
    series = defaultdict(list)
    for rate in rates:
        series[rate["cache"]].append((rate["at"], rate["hit_rate"]))
    return line_chart(series, x=time, y=Axis("Hits", "{:.0%}".format, [0, 0.25, 0.5, 0.75, 1]))


def _miss_reason_chart(outcomes: list[Record]) -> Markup:
    misses: Counter[str] = Counter()
    for row in outcomes:
        if row["outcome"] == "miss":
            misses[f"{row['cache']}: {row['reason'] or 'miss'}"] += row["calls"]
    return bar_chart(dict(misses.most_common()))


def _savings_chart(savings: list[Record], unit: str, time: Axis) -> Markup:
    so_far = accumulate(row[unit] for row in savings)
    line = [(row["at"], total) for row, total in zip(savings, so_far, strict=True) if total]
    return line_chart({unit: line}, x=time, y=Axis(f"{unit.title()} so far", _short))


def _wrong_hit_chart(estimates: list[Record], time: Axis) -> Markup:
    labels = {"estimate": "estimate", "high": "at most", "low": "at least"}
    series = {
        label: [(row["at"], row[column]) for row in estimates] for column, label in labels.items()
    }
    return line_chart(series, x=time, y=Axis("Wrong so far", "{:.1%}".format))


def _short(number: float) -> str:
    for size, suffix in [(1e9, "G"), (1e6, "M"), (1e3, "k")]:
        if number >= size:
            return f"{number / size:.3g}{suffix}"
    return f"{number:.3g}"
