"""What a count of failures says about their true rate, exactly (Clopper and Pearson, 1934).

`risk` is the chance that a statement made here is false.
"""

from bisect import bisect_left
from math import lgamma, log, log1p

import numpy as np

_STEPS = 10**6  # bounds are rounded up to a millionth


def upper_bound(failures: int, trials: int, risk: float) -> float:
    """The highest rate that is plausible."""
    step = bisect_left(range(_STEPS), True, key=lambda n: shows(failures, trials, n / _STEPS, risk))
    return step / _STEPS


def most_failures(trials: int, rate: float, risk: float) -> int:
    """How many failures still show that the true rate is under `rate`. -1 if even none do not."""
    return bisect_left(range(trials), True, key=lambda n: not shows(n, trials, rate, risk)) - 1


def shows(failures: int, trials: int, rate: float, risk: float) -> bool:
    """Whether so few failures would be too unlikely if the true rate were `rate` or more."""
    if failures >= trials * rate:
        return False
    # The terms fall away so fast below the mean that the far ones add nothing.
    counts = np.arange(failures, max(failures - 100 - 10 * int(failures**0.5), 0), -1)
    ratios = counts / (trials - counts + 1) * (1 - rate) / rate
    ways = lgamma(trials + 1) - lgamma(failures + 1) - lgamma(trials - failures + 1)
    exactly = ways + failures * log(rate) + (trials - failures) * log1p(-rate)
    return exactly + log1p(ratios.cumprod().sum()) <= log(risk)
