"""Whether a pair of questions makes the same mistake as a reported pair. `tenants.py` asks.

Being near a reported question proves nothing, since the two reported ones were near each other.
What counts is which of the two a question is nearer to. Its *lean* says so: 1 at the first, -1 at
the second, and 0 halfway. A pair rewords a report if its two questions lean opposite ways. A true
rewording of the stored question leans the same way as that question, and so still hits.
"""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

from askonce.semantic.restrictions.reports import is_repeat
from askonce.semantic.restrictions.words import words
from askonce.vectors import Vector

_LEAST_GAP = 0.6  # two questions that are both about halfway say nothing about the report
_LEAST_SIMILARITY = 0.5
_SAME_VECTOR = 1e-4  # below this cosine distance, the embedder does not see the difference


@dataclass
class Question:
    """A question, with its vector if the embedder could give one."""

    text: str
    vector: Vector | None

    @cached_property
    def words(self) -> frozenset[object]:
        return frozenset(words(self.text))

    @cached_property
    def without_courtesy(self) -> str:
        """The text without an English greeting, "please" or "thanks"."""
        from askonce.matching.english.tokenize import tidy  # its word lists are slow to import

        return tidy(self.text)

    @cached_property
    def word_pairs(self) -> frozenset[object]:
        return frozenset(pairwise(words(self.text)))

    @cached_property
    def spellings(self) -> frozenset[object]:
        return frozenset(self.text.rstrip("?!. ").split())

    def is_near(self, other: "Question", threshold: float) -> bool:
        """Whether both are on one subject: within three times the distance that a hit may have."""
        if self.vector is None or other.vector is None:
            return 3 * len(self.words & other.words) >= max(len(self.words), len(other.words))
        least = min(threshold, max(1 - 3 * (1 - threshold), _LEAST_SIMILARITY))
        return float(self.vector @ other.vector) >= least


def rewords(
    pair: tuple[Question, Question], reported: tuple[Question, Question], threshold: float
) -> bool:
    """Whether one question of the pair stands for each of the reported ones."""
    (first, second), (one, another) = reported, pair
    if is_repeat(first.without_courtesy, second.without_courtesy):
        return False  # the two ask the same, so that report was about the answer
    lean, other_lean = _lean(one, first, second), _lean(another, first, second)
    if lean < other_lean:
        one, another, lean, other_lean = another, one, other_lean, lean
    return (
        lean > 0 > other_lean
        and lean - other_lean >= _LEAST_GAP
        and one.is_near(first, threshold)
        and another.is_near(second, threshold)
    )


def _lean(question: Question, first: Question, second: Question) -> float:
    """The words decide where they are plain, as an embedder may hardly tell two names apart."""
    if question.text in (first.text, second.text):
        return 1 if question.text == first.text else -1
    # The two may have the same words in another order, or differ only as `-d` and `-D` do.
    for parts in ("words", "word_pairs", "spellings"):
        own, only_first, only_second = (getattr(each, parts) for each in (question, first, second))
        only_first, only_second = only_first - only_second, only_second - only_first
        if differences := len(only_first) + len(only_second):
            break
    else:
        return 0
    like_first = len(only_first & own) + len(only_second - own)
    by_words = 2 * like_first / differences - 1
    # That a word is missing is not plain, since a synonym may stand in for it.
    is_plain = abs(by_words) == 1 and own & (only_first | only_second)
    if is_plain or question.vector is None or first.vector is None or second.vector is None:
        return by_words
    distance = 1 - float(first.vector @ second.vector)
    if distance < _SAME_VECTOR:
        return by_words
    return float(question.vector @ (first.vector - second.vector)) / distance
