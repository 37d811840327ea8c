"""Decide whether a cached question's answer may be served for a new question."""

from importlib.util import find_spec

from askonce.matching.exact import nearly_exact, telling_case
from askonce.matching.verdict import SAME_WORDS, Verdict
from askonce.matching.weights import load_weights
from askonce.scope import language_code

SIMILARITY_FLOOR = 0.6
"""The lowest cosine at which the bundled English model's candidates are worth judging."""

# Raise this with any change to the rules, so that verdicts remembered earlier are not reused.
_RULES = 3
_WORDS_CUTOFF = 0.78
_MODEL_CUTOFF = 0.8
_MODELS_EXTRA = ("huggingface_hub", "onnx", "onnxruntime", "safetensors", "tokenizers")


class MatchCheck:
    """Tells "means the same" from "looks the same". Safe to share between threads.

    The word check always runs. `model` adds the model check, by default whenever the `models`
    extra is installed. `identity` changes whenever a verdict could.
    """

    def __init__(self, *, model: bool | None = None) -> None:
        self._model = all(map(find_spec, _MODELS_EXTRA)) if model is None else model
        self.name = "model" if self._model else "words"
        self.identity = f"{self.name}-{_RULES}-{load_weights().digest}"
        self.default_cutoff = _MODEL_CUTOFF if self._model else _WORDS_CUTOFF

    def load(self, language: str = "en") -> None:
        """Load the dictionaries and models, so that no request waits for them."""
        from askonce.matching.model import load_models

        if self._model:
            load_models()
        self.judge("Is it loaded?", "Is it unloaded?", language="en")

    def covers(self, language: str) -> bool:
        """Whether rewordings can be judged in this language, given by its tag or English name."""
        return language_code(language) == "en"

    def cutoff_among(self, candidates: int, cutoff: float) -> float:
        """Each candidate is a chance to be wrong, so each must show that many times the odds.

        The same words still pass. Without the model the cutoff stays: words are never that sure.
        """
        raised = candidates * cutoff / (1 + (candidates - 1) * cutoff)
        return max(cutoff, min(raised, SAME_WORDS)) if self._model else cutoff

    def judge(
        self,
        question: str,
        candidate: str,
        *,
        language: str,
        similarity: float | None = None,
        cutoff: float | None = None,
    ) -> Verdict:
        """Score a pair, the same in either order. It passes when the score reaches the cutoff.

        A veto never passes. `similarity` is the bundled English model's cosine, if known. A pair
        that cannot reach the cutoff skips the model, and its score is then an upper bound.
        """
        from askonce.matching.scoring import score

        cutoff = self.default_cutoff if cutoff is None else cutoff
        if nearly_exact(question, candidate):
            return Verdict(True, 1.0, "the same text")
        if not self.covers(language):
            return Verdict(False, 0.0, f"only the same text matches in language {language!r}")
        if spellings := telling_case(question, candidate):
            return Verdict(False, 0.0, f"letter case differs: {' / '.join(spellings)}")
        value, reason = score(question, candidate, self._model, similarity, cutoff)
        return Verdict(value > 0 and value >= cutoff, value, reason)
