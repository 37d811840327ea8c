"""The match check: may a stored question's answer be served for a new question?

The semantic cache asks this of each *candidate*, a stored question whose vector is near the new
one's. The stages run cheapest first, and the first that can decide does:

1. The same text passes (`exact`).
2. A *veto*, such as another number, fails whatever the cutoff (`comparison`).
3. Any other pair gets a score from 0 to 1, and passes if that reaches the *cutoff* (`scoring`).
"""

from dataclasses import dataclass

from askonce.embedding.bundled import MULTILINGUAL, BundledEmbedder, model_for
from askonce.inference import models_installed
from askonce.matching.exact import nearly_exact
from askonce.matching.model import LARGE_MODEL, SMALL_MODEL
from askonce.matching.weights import SAME_WORDS, load_weights
from askonce.scope import language_code

SIMILARITY_FLOOR = 0.5
"""The lowest cosine, by the bundled English embedder, at which a candidate is worth judging."""
WORDS_FLOOR = 0.6
"""The same for the word check, which cannot follow a free rewording."""
# A greeting or a missing accent moves the multilingual embedder's vector much further.
_MULTILINGUAL_FLOOR = 0.35

# Raise this with any change to the rules, so that verdicts remembered earlier are not reused.
_RULES = 5
_WORDS_CUTOFF = 0.77
_MODEL_CUTOFF = 0.8
# In a crowd, a candidate needs higher odds the further its cosine is below this.
_NEAR = 0.9
_POWER_BY_DISTANCE = 2


@dataclass(frozen=True)
class Verdict:
    """`score` runs from 0 (a veto) to 1 (the same text). `reason` is a few words for a person."""

    passed: bool
    score: float
    reason: str


class MatchCheck:
    """Tells "means the same" from "looks the same". It is safe to share between threads.

    With `model`, a multilingual model judges each pair. That is the default whenever the `models`
    extra is installed. Without it, word rules judge, and only English can be reworded.

    `name` says which of the two it is. `identity` changes whenever a verdict could.
    """

    def __init__(self, *, model: bool | None = None) -> None:
        self._model = models_installed() if model is None else model
        self._languages = BundledEmbedder(MULTILINGUAL).languages if self._model else {"en"}
        self.name = "model" if self._model else "words"
        self.identity = f"{self.name}-{_RULES}-{load_weights().digest}"
        self.default_cutoff = _MODEL_CUTOFF if self._model else _WORDS_CUTOFF

    def load(self, language: str = "en") -> None:
        """Load the dictionaries and models for a language, so that no request waits for them."""
        if self._model and self.covers(language):
            BundledEmbedder(model_for(language)).load()
            LARGE_MODEL.load()
            if language_code(language) == "en":
                SMALL_MODEL.load()
        self.veto("Is it loaded?", "Is it unloaded?", language=language)

    def covers(self, language: str) -> bool:
        """Whether rewordings can be judged in this language, given by its tag or English name."""
        return language_code(language) in (self._languages or ())

    def default_threshold(self, language: str) -> float:
        """The lowest cosine, by a bundled embedder, at which a candidate is worth judging."""
        if not self._model or not self.covers(language):
            return WORDS_FLOOR
        return _MULTILINGUAL_FLOOR if model_for(language) == MULTILINGUAL else SIMILARITY_FLOOR

    def cutoff_among(
        self, candidates: float, cutoff: float, similarity: float | None = None
    ) -> float:
        """When several stored questions are close, each must score higher to be served.

        Each is one more chance to be wrong, so the odds that it needs are multiplied by their
        number. In a crowd, a candidate that is only loosely like the question is most often a
        neighbouring topic. So if its `similarity` by a bundled embedder is given, the factor is
        raised to a power that grows with its distance.

        The same words still pass. The word check never scores that high, so raising its cutoff
        would turn every hit into a miss.
        """
        if not self._model:
            return cutoff
        distance = 0 if similarity is None else max(_NEAR - similarity, 0)
        factor: float = candidates ** (1 + _POWER_BY_DISTANCE * distance)
        return max(cutoff, min(factor * cutoff / (1 + (factor - 1) * cutoff), SAME_WORDS))

    def veto(
        self, question: str, candidate: str, *, language: str, every_rule: bool = False
    ) -> str | None:
        """Say why the two can never share an answer, or return None. This runs no model.

        With `every_rule`, it also names the differences that are otherwise left to the model.
        """
        from askonce.matching.comparison import Comparison  # its word lists are slow to import

        if nearly_exact(question, candidate):
            return None
        return Comparison.of(question, candidate, language).veto(
            model=self._model and not every_rule
        )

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

        A veto never passes. `similarity` is the cosine by the language's bundled embedder, if it is
        known. A pair whose verdict is already clear skips the large model. Its score is then only a
        bound, on the same side of the cutoff as the true one. A cutoff of 0 gives the true score.
        """
        from askonce.matching.comparison import Comparison
        from askonce.matching.scoring import obvious_score, score_by_models, score_by_words

        cutoff = self.default_cutoff if cutoff is None else cutoff
        if nearly_exact(question, candidate):
            return Verdict(True, 1.0, "the same text")
        if not self.covers(language):
            return Verdict(False, 0.0, f"only the same text matches in language {language!r}")
        comparison = Comparison.of(question, candidate, language)
        if veto := comparison.veto(model=self._model):
            return Verdict(False, 0.0, veto)
        if obvious := obvious_score(comparison):
            score, reason = obvious
        elif self._model:
            score, reason = score_by_models(comparison, similarity, cutoff)
        else:
            score, reason = score_by_words(comparison)
        return Verdict(score > 0 and score >= cutoff, score, reason)
