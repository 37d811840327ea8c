"""How far the comparator can be believed, judged from its own replies. This is pure numpy.

A *vote* is one reply of the comparator. Now and then a fresh answer is compared with a group more
than once, and the votes after the first are *second opinions*. How often those contradict the rest
gives the comparator's two error rates. A *control* is a vote on the answer to an unrelated
question, which exposes a comparator that agrees with everything.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

MOST_VOTES = 5  # on one answer and one group

_SURE = math.log(50)  # voting stops at odds of 50 to 1
_NEVER = 1e-5  # stands for a rate of zero, which has no logarithm
_USELESS = 0.5


class ErrorRates(NamedTuple):
    """How often the comparator wrongly says "differ" and "agree". The defaults are a guess."""

    false_differ: float = 0.05
    false_agree: float = 0.05

    @property
    def are_too_high(self) -> bool:
        return self.false_differ + self.false_agree >= _USELESS

    def log_odds(self, agreed: Any, differed: Any) -> Any:
        """How strongly so many votes of each kind speak for the answers being the same."""
        differ, agree = (min(rate, 0.45) for rate in self)
        return agreed * math.log((1 - differ) / agree) + differed * math.log(differ / (1 - agree))

    def settle(self, agreed: int, differed: int, *, twice_as_sure: bool = False) -> bool | None:
        """Whether the answers are the same, or None if it takes another vote to say."""
        log_odds = self.log_odds(agreed, differed)
        if log_odds >= (1 + twice_as_sure) * _SURE and agreed > differed + twice_as_sure:
            return True
        if log_odds <= -_SURE and differed > agreed:
            return False
        return None if agreed + differed < MOST_VOTES else False


def estimate_error_rates(
    first: NDArray[Any], agreed: NDArray[Any], differed: NDArray[Any], controls: NDArray[Any]
) -> ErrorRates:
    """Estimate both rates by expectation maximisation. `controls` holds each control's vote.

    Only second opinions count as trials, since the first vote decides whether they are asked for.
    A surprising vote alone never counts as an error: the surprise may be a wrong hit.
    """
    later_agreed, later_differed = agreed - first, differed - (1 - first)
    later = later_agreed + later_differed
    rates, same = ErrorRates(), first
    for _ in range(20):
        before_votes = math.log((same.sum() + 1) / ((1 - same).sum() + 1))
        same = sigmoid(before_votes + rates.log_odds(agreed, differed))
        rates = ErrorRates(
            max(float(same @ later_differed / (same @ later + 1)), _NEVER),
            max(float((1 - same) @ later_agreed / ((1 - same) @ later + 1)), _NEVER),
        )
    by_controls = float(controls.sum() / (len(controls) + 1))
    return rates._replace(false_agree=max(rates.false_agree, by_controls))


def sigmoid(log_odds: Any) -> Any:
    return 0.5 + 0.5 * np.tanh(log_odds / 2)
