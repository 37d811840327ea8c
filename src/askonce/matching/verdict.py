"""What a check says about a pair of questions."""

from dataclasses import dataclass

SAME_WORDS = 0.999
"""The score of two spellings of one question, which no rewording reaches."""


@dataclass(frozen=True)
class Verdict:
    """`score` runs from 0 (a veto) to 1 (the same text). `reason` is a few words for a person."""

    passed: bool
    score: float
    reason: str
