"""The HTML page that `askonce replay` writes, which sets several replays of a log side by side."""

from collections.abc import Mapping
from itertools import accumulate

from askonce.evaluation.replay import Replay
from askonce.html import Axis, line_chart, render

_FEWEST_HITS = 30  # before that, one wrong hit would set the scale of the whole plot


def replay_report(replays: Mapping[str, Replay], wrong_hit_budget: float | None = None) -> str:
    """A page that plots the hits and the wrong hits of each labelled replay over time."""
    hits = {
        label: [(period.until, period.hits / period.questions) for period in each.periods]
        for label, each in replays.items()
    }
    wrong = {label: _wrong_so_far(each) for label, each in replays.items()}
    if wrong_hit_budget is not None:
        last = max(each.questions for each in replays.values())
        wrong["The budget"] = [(0, wrong_hit_budget), (last, wrong_hit_budget)]
    time = Axis("Questions so far")
    return render(
        "replay.html",
        replays=replays,
        hits=line_chart(hits, x=time, y=Axis("Hits", "{:.0%}".format, [0, 0.25, 0.5, 0.75, 1])),
        wrong=line_chart(wrong, x=time, y=Axis("Wrong share of hits so far", "{:.1%}".format)),
    )


def _wrong_so_far(outcome: Replay) -> list[tuple[float, float]]:
    """One period has too few wrong hits to show a rate, so they are added up."""
    wrong = accumulate(period.wrong_hits for period in outcome.periods)
    judged = accumulate(period.judged_hits for period in outcome.periods)
    totals = zip(outcome.periods, wrong, judged, strict=True)
    enough = max(min(outcome.judged_hits, _FEWEST_HITS), 1)
    return [(period.until, count / out_of) for period, count, out_of in totals if out_of >= enough]
