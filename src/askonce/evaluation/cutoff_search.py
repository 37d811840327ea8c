"""Tests settings from strict to loose, so that `calibration.py` can choose one with confidence.

A *ladder* is a series of settings, its *rungs*, in which each serves a subset of what the one
before serves. Testing from the strictest rung and stopping at the first failure carries the risk of
only one test (fixed-sequence testing). Several ladders split the risk. Their thresholds are chosen
from the paraphrases alone, since the bound on wrong hits rests on the other pairs.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from askonce.evaluation.pairs import Scored
from askonce.semantic.matcher import Setting
from askonce.semantic.search.nearest import TOLERANCE

_CUTOFFS = np.arange(10_001) / 10_000
_THRESHOLDS = np.arange(-10_000, 10_001) / 10_000
# For each ladder: the share of paraphrases that fall below its threshold, and its share of risk.
_LADDERS = ((0.01, 1 / 2), (0.15, 1 / 6), (0.4, 1 / 6), (0.7, 1 / 6))


class Rung(NamedTuple):
    """A setting, and how many pairs it serves rightly and wrongly."""

    setting: Setting
    right: int
    wrong: int


@dataclass(frozen=True)
class Ladder:
    """Each array has one item for each rung, from the loosest to the strictest."""

    thresholds: NDArray[np.float64]
    cutoffs: NDArray[np.float64]
    right: NDArray[np.int64]
    wrong: NDArray[np.int64]
    risk: float

    def best(self, most_wrong: int) -> Rung | None:
        """The strictest rung that has the most right hits, within `most_wrong` wrong ones."""
        right = np.where(self.wrong <= most_wrong, self.right, 0)
        if not right.any():
            return None
        at = np.flatnonzero(right == right.max())[-1]
        setting = Setting(float(self.thresholds[at]), float(self.cutoffs[at]))
        return Rung(setting, int(self.right[at]), int(self.wrong[at]))


def serves(setting: Setting, scored: Scored) -> bool:
    return scored.similarity >= setting.threshold - TOLERANCE and scored.score >= setting.cutoff


def threshold_ladder(pairs: Sequence[Scored], floor: float, risk: float) -> Ladder:
    """Rising thresholds, for a cache with no match check."""
    thresholds = np.union1d(_THRESHOLDS[floor <= _THRESHOLDS], [floor])
    reach = [(each.similarity + TOLERANCE, each.pair.same) for each in pairs if each.score >= 0]
    return Ladder(thresholds, np.zeros_like(thresholds), *_reaching(reach, thresholds), risk)


def cutoff_ladder(pairs: Sequence[Scored], threshold: float, risk: float) -> Ladder:
    """Rising cutoffs at one threshold."""
    loosest = Setting(threshold, 0)
    reach = [(each.score, each.pair.same) for each in pairs if serves(loosest, each)]
    return Ladder(np.full_like(_CUTOFFS, threshold), _CUTOFFS, *_reaching(reach, _CUTOFFS), risk)


def cutoff_ladders(pairs: Sequence[Scored], floor: float, risk: float) -> list[Ladder]:
    """Rising cutoffs at each of a few thresholds, on whatever scale the embedder has."""
    near = [min(each.similarity, 1) for each in pairs if each.pair.same and each.score >= 0]
    ladders = []
    for given_up, share in _LADDERS:
        threshold = np.floor(1000 * np.quantile(near or [floor], given_up, method="lower")) / 1000
        ladders.append(cutoff_ladder(pairs, max(float(threshold), floor), risk * share))
    return ladders


def _reaching(
    values: Sequence[tuple[float, bool]], bars: NDArray[np.float64]
) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """For each bar, how many paraphrases and how many other pairs have a value at or over it."""
    right = np.sort([value for value, same in values if same])
    wrong = np.sort([value for value, same in values if not same])
    return len(right) - right.searchsorted(bars), len(wrong) - wrong.searchsorted(bars)
