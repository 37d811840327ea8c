"""Decides whether two questions ask the same, so that one's answer may be served for the other.

Start reading at `check`.
"""

from askonce.matching.check import SIMILARITY_FLOOR, MatchCheck, Verdict
from askonce.matching.exact import nearly_exact

__all__ = ["SIMILARITY_FLOOR", "MatchCheck", "Verdict", "nearly_exact"]
