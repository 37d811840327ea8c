"""The HTML page that `askonce calibrate` writes.

A *right* hit serves a paraphrase, and a *wrong* hit serves a different question.
"""

from collections.abc import Sequence

import numpy as np

from askonce.evaluation.calibration import Calibration, Rates
from askonce.evaluation.cutoff_search import Ladder, serves
from askonce.html import Axis, line_chart, render

_MISTAKES = 20
_POINTS = 300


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
