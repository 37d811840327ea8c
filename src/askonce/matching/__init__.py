"""Is this the same question? A word check that needs no model, then a model check."""

from askonce.matching.check import SIMILARITY_FLOOR, MatchCheck
from askonce.matching.exact import nearly_exact
from askonce.matching.verdict import Verdict

__all__ = ["SIMILARITY_FLOOR", "MatchCheck", "Verdict", "nearly_exact"]
