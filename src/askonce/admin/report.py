"""What `askonce report` and the console's overview show. `html/` draws it."""

import math
from collections import defaultdict
from datetime import UTC, datetime

from markupsafe import Markup
from sqlalchemy import Connection, func, select

from askonce.admin import stats
from askonce.admin.connection import Record, Selection, records
from askonce.admin.entries import find_entries
from askonce.admin.views import LEARNING, NEAR_MISSES
from askonce.db.models import Purge
from askonce.html import Axis, bar_chart, line_chart, render, share_axis
from askonce.html.labels import cache_label, miss_label

_ROWS = 15
_HOUR_S, _DAY_S = 3_600, 86_400


def render_report(connection: Connection, selection: Selection, days: int) -> str:
    return render("report.html", **read_report(connection, selection, days))


def read_report(
    connection: Connection, selection: Selection, days: int, *, wider_purges: bool = True
) -> Record:
    """The values that "report.html" shows.

    Without `wider_purges`, a tenant's report leaves out the purges that covered all tenants, since
    their sources and counts tell of the others.
    """
    since = stats.days_ago(days)
    near_misses = (
        select(*NEAR_MISSES)
        .where(selection.of(NEAR_MISSES), NEAR_MISSES.stored_at > since)
        .order_by(NEAR_MISSES.similarity.desc())
    )
    learned = select(*LEARNING).where(selection.of(LEARNING)).order_by(LEARNING.examples.desc())
    purges = select(Purge).where(Purge.namespace == selection.namespace, Purge.purged_at > since)
    if selection.tenant:  # A purge that names no tenant covered all of them.
        own = Purge.tenant == selection.tenant
        purges = purges.where(own | Purge.tenant.is_(None) if wider_purges else own)

    now: datetime = connection.execute(select(func.now())).scalar_one()
    time = _time_axis(now.timestamp(), days)
    statistics = stats.read_statistics(connection, selection, days)
    history = stats.read_history(connection, selection, days)
    most_hit = find_entries(connection, selection, order="hits", limit=_ROWS)
    return {
        "selection": selection,
        "days": days,
        "now": now,
        "statistics": statistics,
        "hit_rates": _hit_rate_chart(history, time),
        "miss_reasons": _miss_reason_chart(statistics.outcomes),
        "tokens_saved": _savings_chart(history, "tokens", time),
        "seconds_saved": _savings_chart(history, "seconds", time),
        "wrong_hits": _wrong_hit_chart(history, time),
        "learning": _learning_chart(history, time),
        "learned_scopes": records(connection, learned.limit(_ROWS)),
        "top_questions": [entry for entry in most_hit if entry["hits"]],
        "near_misses": records(connection, near_misses.limit(_ROWS)),
        "purges": records(connection, purges.order_by(Purge.purged_at.desc()).limit(_ROWS)),
    }


def _time_axis(now: float, days: int) -> Axis:
    step, form = (6 * _HOUR_S, "%H:%M") if days == 1 else (math.ceil(days / 7) * _DAY_S, "%d %b")
    steps = range(math.floor((now - days * _DAY_S) / step), math.ceil(now / step) + 1)
    return Axis(
        "UTC", lambda at: datetime.fromtimestamp(at, UTC).strftime(form), [step * n for n in steps]
    )


def _hit_rate_chart(history: list[Record], time: Axis) -> Markup:
    series = defaultdict(list)
    for row in sorted(history, key=lambda row: row["cache"], reverse=True):
        if row["hit_rate"] is not None:
            series[cache_label(row["cache"])].append((row["at"], row["hit_rate"]))
    return line_chart(series, x=time, y=share_axis("Hits"))


def _learning_chart(history: list[Record], time: Axis) -> Markup:
    rows = [row for row in history if row["cache"] == "semantic" and row["hit_rate"] is not None]
    series = {
        "all hits": [(row["at"], row["hit_rate"]) for row in rows],
        "repeats alone": [(row["at"], row["hit_rate"] - row["learned_rate"]) for row in rows],
        "wrong share so far": [(row["at"], row["estimate"]) for row in rows if row["samples"]],
    }
    return line_chart(series, x=time, y=share_axis("Share"))


def _miss_reason_chart(outcomes: list[Record]) -> Markup:
    misses = [row for row in outcomes if row["outcome"] == "miss"]
    misses.sort(key=lambda row: row["calls"], reverse=True)
    bars: defaultdict[str, float] = defaultdict(float)
    for row in misses:
        bars[miss_label(row["cache"], row["reason"])] += row["calls"]
    return bar_chart(bars)


def _savings_chart(history: list[Record], unit: str, time: Axis) -> Markup:
    line = sorted({(row["at"], row[unit]) for row in history if row[unit]})
    return line_chart({unit: line}, x=time, y=Axis(f"{unit.title()} so far", _short))


def _wrong_hit_chart(history: list[Record], time: Axis) -> Markup:
    series = {
        label: sorted({(row["at"], row[column]) for row in history if row["samples"]})
        for column, label in {"estimate": "estimate", "high": "at most", "low": "at least"}.items()
    }
    return line_chart(series, x=time, y=Axis("Wrong so far", "{:.1%}".format))


def _short(number: float) -> str:
    for size, suffix in [(1e9, "G"), (1e6, "M"), (1e3, "k")]:
        if number >= size:
            return f"{number / size:.3g}{suffix}"
    return f"{number:.3g}"
