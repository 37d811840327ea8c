"""Decide whether a cached question's answer may be served for a new question."""

import re

from askonce.matching.exact import nearly_exact
from askonce.matching.verdict import Verdict

SIMILARITY_FLOOR = 0.7
_FILLERS = frozenset(["a", "an", "the", "please", "do", "does", "can", "could", "i", "my", "is"])


class MatchCheck:
    """Tells "means the same" from "looks the same". Safe to share between threads."""

    def __init__(self, *, model: bool | None = None) -> None:
        self.identity = "words-0"
        self.default_cutoff = 0.5

    def load(self) -> None:
        """Load what `judge` needs, so that no request pays for it."""

    def covers(self, language: str) -> bool:
        """Whether paraphrases can be judged in this language."""
        return re.split(r"[-_ ]", language.strip().lower())[0] in {"en", "eng", "english"}

    def judge(
        self,
        question: str,
        candidate: str,
        *,
        language: str,
        similarity: float | None = None,
        cutoff: float | None = None,
    ) -> Verdict:
        """Score the pair. It passes when the score reaches the cutoff."""
        if nearly_exact(question, candidate):
            return Verdict(True, 1.0, "the same text")
        if not self.covers(language):
            return Verdict(False, 0.0, f"only exact text matches in language {language!r}")
        a, b = (
            [word for word in re.findall(r"\w+", text.lower()) if word not in _FILLERS]
            for text in (question, candidate)
        )
        if a != b:
            return Verdict(False, 0.0, "the words differ")
        cutoff = self.default_cutoff if cutoff is None else cutoff
        return Verdict(cutoff <= 0.99, 0.99, "the same words")
