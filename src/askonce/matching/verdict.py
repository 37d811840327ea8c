"""What a check says about a pair of questions."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Verdict:
    """`score` runs from 0 (a veto) to 1 (the same words). `reason` is a few words for a person."""

    passed: bool
    score: float
    reason: str
