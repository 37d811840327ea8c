"""The sharing check, which the cache asks before it stores an answer to a text question.

It has three stages, and the first that is sure decides:

1. `identifiers.py` looks for card numbers, IBANs, e-mail addresses and phone numbers.
2. The small model (`small_model.py`) scores every answer, in well under a millisecond.
3. The large model, which the match check also uses, gives a second opinion on doubtful answers.

Every score is in log odds that the answer must not be shared: 0 is an even chance, and -4 is 2%.
"""

from math import log
from typing import TYPE_CHECKING

from askonce.matching import model as large_model
from askonce.results import Reason
from askonce.sharing.identifiers import personal_identifier

if TYPE_CHECKING:
    from askonce.sharing.small_model import Suspicion

_REASONS = {"personal": Reason.ECHOES_ASKER, "random": Reason.RANDOM, "now": Reason.TIME_SENSITIVE}

# A leak costs more than a lost hit, so both cutoffs are below an even chance.
_SMALL_MODEL_CUTOFF = -1.5
_BOTH_MODELS_CUTOFF = -1.25
# Between these two scores of the small model, the large one is asked and the two are averaged.
# The small model has seen far less of other languages than of English, so it must be surer there.
_PLAINLY_SHAREABLE = -4.0
_PLAINLY_SHAREABLE_IF_NOT_ENGLISH = -6.0
_PLAINLY_NOT = 1.0
_OPENING_CHARACTERS = 200  # enough to tell the language
# The large model is held to this probability and its complement, so that it cannot decide alone.
_LEAST_PROBABILITY = 0.005


class SharingCheck:
    """Says why an answer must not be served to other people. Safe to share between threads.

    `model` adds the large model, which needs the `models` extra. Without it, nothing is downloaded.
    """

    def __init__(self, *, model: bool) -> None:
        self._model = model

    def load(self) -> None:
        """Load the word lists and the models, so that no request waits for them."""
        if self._model:
            large_model.LARGE_MODEL.load()
            _is_english("Is it loaded?")
        self.refusal("Is it loaded?", "It is loaded.", has_ttl=False)

    def refusal(
        self, question: str, answer_text: str, *, has_ttl: bool, other_text: str = ""
    ) -> Reason | None:
        """The reason not to store this answer, or None if it may be shared.

        `has_ttl` says that the caller gave this answer a lifetime of its own, so it may depend on
        the present moment. `other_text` is whatever else a hit would hand out, such as metadata.
        The time is linear in the texts, and the large model runs at most twice.
        """
        # Imported late, because a program that only stores vectors needs no word lists.
        from askonce.sharing.small_model import suspicions

        if personal_identifier(question, f"{answer_text}\n{other_text}"):
            return Reason.PERSONAL
        found = suspicions(question, answer_text, other_text)
        found = [suspicion for suspicion in found if not (has_ttl and suspicion.kind == "now")]
        highest, kind = max((suspicion.log_odds, suspicion.kind) for suspicion in found)
        if not self._model or highest >= _PLAINLY_NOT:
            return _REASONS[kind] if highest > _SMALL_MODEL_CUTOFF else None
        if highest <= _PLAINLY_SHAREABLE_IF_NOT_ENGLISH:
            return None

        lowest = _PLAINLY_SHAREABLE if _is_english(question) else _PLAINLY_SHAREABLE_IF_NOT_ENGLISH
        doubts = [suspicion for suspicion in found if suspicion.log_odds > lowest]
        return _second_opinion(doubts) if doubts else None


def _is_english(question: str) -> bool:
    from askonce.matching.english.lexicon import is_mostly_english

    return is_mostly_english(question[:_OPENING_CHARACTERS].lower())


def _second_opinion(doubts: list["Suspicion"]) -> Reason | None:
    excerpts = {doubt.excerpts for doubt in doubts}
    opinions = {texts: large_model.sharing_probabilities(*texts) for texts in excerpts}
    scores = []
    for doubt in doubts:
        opinion = opinions[doubt.excerpts]
        # Excerpts that are too long for the large model keep the small model's score.
        second = _log_odds(opinion[doubt.kind]) if opinion else doubt.log_odds
        scores.append(((doubt.log_odds + second) / 2, doubt.kind))
    highest, kind = max(scores)
    return _REASONS[kind] if highest > _BOTH_MODELS_CUTOFF else None


def _log_odds(probability: float) -> float:
    held = min(max(probability, _LEAST_PROBABILITY), 1 - _LEAST_PROBABILITY)
    return log(held / (1 - held))
