"""Finds the setting that serves most within a budget for wrong hits, for `askonce calibrate`.

`pairs.py` scores each pair once. `cutoff_search.py` then counts what each setting would serve, and
`binomial.py` says how many wrong hits among these pairs still prove that the budget is met.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from math import ceil, log, log1p
from statistics import mode

from askonce.embedding import BundledEmbedder, as_embedder
from askonce.evaluation.binomial import most_failures, shows, upper_bound
from askonce.evaluation.cutoff_search import (
    Ladder,
    Rung,
    cutoff_ladder,
    cutoff_ladders,
    serves,
    threshold_ladder,
)
from askonce.evaluation.pairs import Scored, distinct, partition_for, score
from askonce.matching import MatchCheck
from askonce.results import LabelledPair
from askonce.runtime.steps import run
from askonce.semantic.matcher import Judge, Matcher, Setting
from askonce.validation import checked_number

CONFIDENCE = 0.95
_TIMEOUT_S = 60
_MOST_PAIRS = 10**9


@dataclass(frozen=True)
class Rates:
    """The shares of the paraphrases (`right`) and of the other pairs (`wrong`) that are served.

    `wrong_at_most` bounds the true share with 95% confidence, allowing for the search. A
    question with several candidates meets a higher cutoff, which lowers both shares.
    """

    setting: Setting
    right: float
    wrong: float
    wrong_at_most: float


@dataclass(frozen=True)
class Calibration:
    """What `calibrate` found. `same` and `different` count the distinct pairs of each label.

    Where the budget cannot be met, `chosen` is None, `problem` says why, and `different_needed`
    estimates how many pairs of different questions would do, if any number would. For comparison,
    `cosine_alone` is the best bare threshold and `default` the uncalibrated setting.
    """

    max_wrong: float
    matcher: str
    same: int
    different: int
    chosen: Rates | None
    cosine_alone: Rates | None
    default: Rates | None
    problem: str | None
    different_needed: int | None
    scored: Sequence[Scored] = field(repr=False)
    ladders: Sequence[Ladder] = field(repr=False)
    cosine_ladder: Ladder = field(repr=False)

    @property
    def setting(self) -> Setting:
        """For `apply_setting`. Raises ValueError if the budget cannot be met."""
        if self.chosen is None:
            raise ValueError(self.problem)
        return self.chosen.setting


def calibrate(
    pairs: Iterable[LabelledPair],
    max_wrong: float = 0.02,
    *,
    embedder: object = None,
    check: MatchCheck | bool = True,
    verifier: Judge | None = None,
    threshold: float | None = None,
    progress: Callable[[int, int], object] | None = None,
) -> Calibration:
    """Find the setting that serves most paraphrases and at most `max_wrong` of the other pairs.

    `embedder`, `check` and `verifier` are the cache's. `threshold` is the lowest to consider.
    `progress` is told how many pairs are done, and of how many. No database is used. Raises
    UnavailableError if a model fails.
    """
    max_wrong = checked_number("max_wrong", max_wrong, 0.0001, 0.99)
    unique = distinct(pairs)
    # Only a bundled embedder has a default threshold. Without one, every cosine is considered.
    has_default = threshold is None and isinstance(as_embedder(embedder), BundledEmbedder)
    lowest = -1 if threshold is None and not has_default else threshold
    matcher = Matcher(lowest, embedder, check, verifier, _TIMEOUT_S)
    # One setting is reported for all the pairs, so it is the default of their commonest language.
    language = mode([pair.language for pair in unique] or ["en"])
    default = matcher.default_setting(partition_for(matcher, language))
    # The search tries no threshold below the floor. With no check, it is free to try them all.
    floor = -1 if has_default and not matcher.check else default.threshold

    run(matcher.load({pair.language for pair in unique}))
    scored = []
    for each in score(matcher, unique, floor):
        scored.append(each)
        if progress:
            progress(len(scored), len(unique))

    risk = 1 - CONFIDENCE
    if not matcher.check:
        ladders = [threshold_ladder(scored, floor, risk)]
    elif threshold is not None:
        ladders = [cutoff_ladder(scored, floor, risk)]
    else:
        ladders = cutoff_ladders(scored, floor, risk)
    cosine_ladder = threshold_ladder([each._replace(score=1) for each in scored], -1, risk)

    same = sum(pair.same for pair in unique)
    tally = _Tally(same, len(unique) - same, max_wrong)
    chosen = tally.choose(ladders)
    problem, needed = (None, None) if chosen else tally.shortfall(ladders)
    return Calibration(
        max_wrong=max_wrong,
        matcher=matcher.settings_name(matcher.embedders.name),
        same=tally.same,
        different=tally.different,
        chosen=chosen,
        cosine_alone=tally.choose([cosine_ladder]),
        default=tally.measure(default, scored) if has_default else None,
        problem=problem,
        different_needed=needed,
        scored=scored,
        ladders=ladders,
        cosine_ladder=cosine_ladder,
    )


@dataclass(frozen=True)
class _Tally:
    """Turns counts of served pairs into what can be claimed for them."""

    same: int
    different: int
    max_wrong: float

    def choose(self, ladders: Sequence[Ladder]) -> Rates | None:
        found = []
        for ladder in ladders:
            allowed = most_failures(self.different, self.max_wrong, ladder.risk)
            if rung := ladder.best(allowed):
                # The rung was picked for its count, so only the limit's own bound holds for it.
                found.append(self._rates(rung, upper_bound(allowed, self.different, ladder.risk)))
        return max(found, key=lambda rates: (rates.right, -rates.wrong), default=None)

    def measure(self, setting: Setting, scored: Sequence[Scored]) -> Rates:
        served = [each.pair.same for each in scored if serves(setting, each)]
        rung = Rung(setting, served.count(True), served.count(False))
        return self._rates(rung, upper_bound(rung.wrong, self.different, 1 - CONFIDENCE))

    def shortfall(self, ladders: Sequence[Ladder]) -> tuple[str, int | None]:
        """Why nothing was chosen, and how many pairs of different questions would change that."""
        if not self.same:
            return "No pair is labelled as the same question. Add some paraphrases.", None
        fewest = [
            (int(ladder.wrong[ladder.right > 0].min()), ladder.risk)
            for ladder in ladders
            if ladder.right.any()
        ]
        budget = f"{100 * self.max_wrong:g}% wrong"
        if not fewest:
            reason = "No setting serves any of the paraphrases"
            return f"{reason}. Do the embedder and the check cover their language?", None
        if needs := [need for wrong, risk in fewest if (need := self._needed(wrong, risk))]:
            return (
                f"Too little data to show at most {budget}: that takes about {min(needs):,} "
                f"pairs of different questions, and there are {self.different:,}."
            ), min(needs)
        return (
            f"No setting meets {budget}: any that serves a paraphrase also serves at least "
            f"{min(fewest)[0]:,} of the {self.different:,} pairs of different questions. "
            "Check their labels, add a verifier or raise the budget."
        ), None

    def _needed(self, wrong: int, risk: float) -> int | None:
        """How many pairs would do, were they served wrongly at the same rate."""
        rate = wrong / max(self.different, 1)
        needed = max(ceil(log(risk) / log1p(-self.max_wrong)), self.different + 1)
        while rate < self.max_wrong and needed < _MOST_PAIRS:
            if shows(ceil(rate * needed), needed, self.max_wrong, risk):
                return needed
            needed = ceil(needed * 1.02)
        return None

    def _rates(self, rung: Rung, bound: float) -> Rates:
        right, wrong = rung.right / max(self.same, 1), rung.wrong / max(self.different, 1)
        return Rates(rung.setting, right, wrong, bound)
