"""Choosing the hits to audit. `serving.py` asks here before it serves one.

An *audit* is a hit that misses on purpose, so that its fresh answer shows whether it would have
been right. Most wrong hits are among the few risky ones, so those are audited more often.
"""

from random import Random
from typing import NamedTuple

AUDIT_RATE = 0.025

_TIMES_IF_RISKY = 4


class Audit(NamedTuple):
    requests: float  # how many possible hits it stands for
    is_sample: bool  # whether it counts in `wrong_hit_estimate`, which must not favour risky hits


class Auditor:
    """Spaces one scope's audits at random, but almost evenly.

    The policy tells how many hits are served from how many audits it sees. If each hit were drawn
    by itself, the chance runs and gaps would make its limit swing.
    """

    def __init__(self, random: Random) -> None:
        self._random = random
        self._progress = {is_risky: random.random() for is_risky in (False, True)}

    def draw(self, *, is_risky: bool) -> Audit | None:
        """Returns None if this hit is to be served."""
        rate = min(AUDIT_RATE * (_TIMES_IF_RISKY if is_risky else 1), 0.5)
        progress = self._progress[is_risky] + rate * self._random.uniform(0, 2)
        self._progress[is_risky] = progress % 1
        if progress < 1:
            return None
        return Audit(1 / rate, is_sample=self._random.random() * rate < AUDIT_RATE)
