"""The HTML pages that `askonce calibrate` and `askonce replay` write.

A *right* hit serves a paraphrase, and a *wrong* hit serves a different question.
"""

from collections.abc import Mapping, Sequence
from itertools import accumulate

import numpy as np

from askonce.evaluation.calibration import Calibration, Rates
from askonce.evaluation.cutoff_search import Ladder, serves
from askonce.evaluation.replay import Replay
from askonce.html import Axis, line_chart, render, share_axis

_MISTAKES = 20
_POINTS = 300
_FEWEST_HITS = 30  # Before that, one wrong hit would set the scale of a replay's whole plot.


def html_report(calibration: Calibration) -> str:
    """A page that plots right against wrong hits, also for cosine alone, and lists mistakes."""
    chosen, scored = calibration.chosen, calibration.scored
    surest_first = sorted(scored, key=lambda each: (each.score, each.similarity), reverse=True)
    wrong = [each for each in surest_first if not each.pair.same and each.score >= 0]
    missed = [each for each in scored if each.pair.same]
    if chosen:
        wrong = [each for each in wrong if serves(chosen.setting, each)]
        missed = [each for each in missed if not serves(chosen.setting, each)]
    missed.sort(key=lambda each: each.similarity, reverse=True)
    return render(
        "calibration.html",
        calibration=calibration,
        compared=compared(calibration),
        close_up=_chart(calibration, min(5 * calibration.max_wrong, 1)),
        whole=_chart(calibration, 1),
        wrong=wrong,
        missed=missed,
        shown=_MISTAKES,
    )


def compared(calibration: Calibration) -> dict[str, Rates]:
    """The settings worth seeing side by side, by their labels."""
    rows = {
        "Chosen": calibration.chosen,
        "Cosine alone": calibration.cosine_alone,
        "Default": calibration.default,
    }
    return {label: rates for label, rates in rows.items() if rates}


def _chart(calibration: Calibration, widest: float) -> str:
    series = {
        "This cache": _curve(calibration, calibration.ladders, widest),
        "Cosine alone": _curve(calibration, [calibration.cosine_ladder], widest),
    }
    chosen = calibration.chosen
    return line_chart(
        series,
        x=_axis("Wrong: different questions served", widest),
        y=_axis("Right: paraphrases served", 1),
        mark=(chosen.wrong, chosen.right, "chosen") if chosen else None,
    )


def _axis(label: str, highest: float) -> Axis:
    return Axis(label, lambda share: f"{100 * share:.3g}%", [highest * n / 5 for n in range(6)])


def _curve(
    calibration: Calibration, ladders: Sequence[Ladder], widest: float
) -> list[tuple[float, float]]:
    """For each share of wrong hits, the best share of right hits that any setting reaches."""
    same, different = calibration.same, calibration.different
    if not same or not different:
        return []
    points = []
    for wrong in np.unique(np.linspace(0, widest * different, _POINTS).round().astype(int)):
        rungs = filter(None, (ladder.best(wrong) for ladder in ladders))
        points.append((wrong / different, max((rung.right for rung in rungs), default=0) / same))
    return points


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
        hits=line_chart(hits, x=time, y=share_axis("Hits")),
        wrong=line_chart(wrong, x=time, y=Axis("Wrong share of hits so far", "{:.1%}".format)),
    )


def _wrong_so_far(outcome: Replay) -> list[tuple[float, float]]:
    """One period has too few wrong hits to show a rate, so they are added up."""
    wrong = accumulate(period.wrong_hits for period in outcome.periods)
    judged = accumulate(period.judged_hits for period in outcome.periods)
    totals = zip(outcome.periods, wrong, judged, strict=True)
    enough = max(min(outcome.judged_hits, _FEWEST_HITS), 1)
    return [(period.until, count / out_of) for period, count, out_of in totals if out_of >= enough]
