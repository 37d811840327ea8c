"""Scores a pair that no veto has ruled out. `MatchCheck.judge` calls this.

A score runs from 0 to nearly 1, and comes with the reason for it.

With the models, a score comes from a few measures of the pair and from the large model's *opinion*:
its log odds that the two ask the same. That opinion only counts within a range, which the small
model narrows for English. If the whole range gives the same verdict, the large model need not run.
"""

from collections import Counter
from math import inf, log

from rapidfuzz.distance import Indel

from askonce.matching.comparison import TOO_LONG, Comparison
from askonce.matching.english.features import describe_difference, measure_words
from askonce.matching.english.lexicon import is_mostly_english
from askonce.matching.english.order import reorders_only_a_list
from askonce.matching.model import cosine, guessed_log_odds, same_log_odds
from askonce.matching.symbols import numbers
from askonce.matching.text import words
from askonce.matching.weights import SAME_WORDS, load_weights

MOST_LOG_ODDS = 5.0
"""The most that the model's opinion counts for. Beyond this, surer is no more often right."""

_MOST_LOG_ODDS_IN_ENGLISH = 3.75
_SAME_LIST = 0.98

# The large model's opinion counts up to a ceiling, which rises with the small model's guess.
_CEILING_AT_ZERO = 2.5
_CEILING_SLOPE = 0.4
_LOWEST_CEILING = 2.0
# From this guess up, the small model can vouch for a pair, though for less than it guesses.
_SURE_GUESS = 3.5
_DISCOUNT = 2.0
_MOST_REARRANGED = 0.02


def obvious_score(comparison: Comparison) -> tuple[float, str] | None:
    """The score of English questions that differ too little to be weighed, or None."""
    pair = comparison.english
    if pair and pair.has_same_words:
        return SAME_WORDS, "the same words"
    if pair and pair.is_rearranged and reorders_only_a_list(pair.alignment):
        return _SAME_LIST, "the same list in another order"
    return None


def score_by_words(comparison: Comparison) -> tuple[float, str]:
    if (pair := comparison.english) is None:
        return 0.0, TOO_LONG
    return load_weights().words.score(measure_words(pair)), describe_difference(pair)


def score_by_models(
    comparison: Comparison, similarity: float | None, cutoff: float
) -> tuple[float, str]:
    if similarity is None or comparison.texts != comparison.whole:
        similarity = cosine(*comparison.texts, comparison.language)
    if similarity is None:
        return 0.0, TOO_LONG
    weights, is_english = load_weights(), comparison.language == "en"
    scorer = weights.english if is_english else weights.other_languages
    measures = measure_texts(comparison, similarity)

    def score_with(opinion: float) -> float:
        return scorer.score(measures | {"model": opinion})

    lowest, highest = -inf, _MOST_LOG_ODDS_IN_ENGLISH if is_english else MOST_LOG_ODDS
    if score_with(highest) < cutoff:
        return score_with(highest), f"too far apart to ask the model{_difference(comparison)}"
    if (guess := _guess(comparison)) is not None:
        lowest, highest = _narrowed(guess, measures)
        if score_with(highest) < cutoff:
            return score_with(highest), _reason("the small model doubts", comparison)
        # Calibration passes a cutoff of 0, and needs the exact score.
        if lowest > -inf and 0 < cutoff <= score_with(lowest):
            return score_with(lowest), _reason("the small model finds", comparison)
    opinion = same_log_odds(*comparison.texts)
    if opinion is None:
        return 0.0, TOO_LONG
    value = score_with(min(max(opinion, lowest), highest))
    return value, _reason("the model doubts" if value < cutoff else "the model finds", comparison)


def measure_texts(comparison: Comparison, similarity: float) -> dict[str, float]:
    """The measures that are weighed beside the model's opinion. They suit any language."""
    a, b = map(words, comparison.texts)
    count, shared = max(len(a) + len(b), 1), 2 * (Counter(a) & Counter(b)).total()
    is_reordered = Indel.similarity(a, b) < shared
    ours, theirs = (set(numbers(text, comparison.language)) for text in comparison.texts)
    is_message = not comparison.is_one_sentence
    is_chinese_or_japanese = comparison.language in ("zh", "ja")
    # This stretches the top of the scale, where a small step in the cosine says most. It is zero
    # at a cosine of 0.885. A message's cosine says little, since a signature lowers it and a
    # lead-in that changes the answer hardly does.
    closeness = 0.0 if is_message else -log(1.02 - min(similarity, 1)) - 2
    return {
        "closeness": closeness,
        "is_message": is_message,
        # Nearly the same words in another order often have other roles. The longer the texts are,
        # the more easily the model overlooks that.
        "rearranged": is_reordered * (shared / count) ** 6 * min(count / 40, 1),
        "number_added": ours != theirs,
        # The model is too sure of itself in these two languages, so the cosine counts for more.
        "zh_ja": is_chinese_or_japanese,
        "zh_ja_closeness": is_chinese_or_japanese * closeness,
    }


def _guess(comparison: Comparison) -> float | None:
    """The small model's guess, if the texts are English. A scope's language does not prove that."""
    pair = comparison.english
    if pair is None or not all(map(is_mostly_english, (pair.a, pair.b))):
        return None
    return guessed_log_odds(*comparison.texts)


def _narrowed(guess: float, measures: dict[str, float]) -> tuple[float, float]:
    """The least and the most that the large model's opinion counts for, given the small one's."""
    ceiling = _CEILING_AT_ZERO + _CEILING_SLOPE * guess
    highest = min(max(ceiling, _LOWEST_CEILING), _MOST_LOG_ODDS_IN_ENGLISH)
    # The small model overlooks a deciding lead-in, and words that have swapped their roles.
    is_simple = not measures["is_message"] and measures["rearranged"] <= _MOST_REARRANGED
    if is_simple and guess >= _SURE_GUESS:
        return min(guess - _DISCOUNT, highest), highest
    return -inf, highest


def _reason(finding: str, comparison: Comparison) -> str:
    return f"{finding} that they ask the same{_difference(comparison)}"


def _difference(comparison: Comparison) -> str:
    return f" ({describe_difference(comparison.english)})" if comparison.english else ""
