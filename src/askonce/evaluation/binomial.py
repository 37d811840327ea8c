"""Exact bounds on an error rate, from a count of errors (Clopper and Pearson, 1934).

`calibration.py` uses them to promise a wrong-hit rate. `risk` is one minus the confidence.
"""

from bisect import bisect_left
from math import lgamma, log, log1p

import numpy as np

_STEPS = 10**6  # Bounds are rounded up to a millionth.


def upper_bound(failures: int, trials: int, risk: float) -> float:
    """The upper end of the one-sided confidence interval for the true rate."""
    step = bisect_left(range(_STEPS), True, key=lambda n: shows(failures, trials, n / _STEPS, risk))
    return step / _STEPS


def most_failures(trials: int, rate: float, risk: float) -> int:
    """The most failures that still show a true rate under `rate`, or -1 with too few trials."""
    return bisect_left(range(trials), True, key=lambda n: not shows(n, trials, rate, risk)) - 1


def shows(failures: int, trials: int, rate: float, risk: float) -> bool:
    """Whether so few failures would be too unlikely if the true rate were `rate` or more."""
    if failures >= trials * rate:
        return False
    # Sum the chances of this many failures or fewer, each as a ratio to the one before. They shrink
    # so fast that counts more than ten standard deviations below can be left out.
    counts = np.arange(failures, max(failures - 100 - 10 * int(failures**0.5), 0), -1)
    ratios = counts / (trials - counts + 1) * (1 - rate) / rate
    ways = lgamma(trials + 1) - lgamma(failures + 1) - lgamma(trials - failures + 1)
    exactly = ways + failures * log(rate) + (trials - failures) * log1p(-rate)
    return exactly + log1p(ratios.cumprod().sum()) <= log(risk)
