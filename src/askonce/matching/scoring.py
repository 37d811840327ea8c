"""Scores a pair that no veto has ruled out. `MatchCheck.judge` calls this."""

from askonce.matching.comparison import TOO_LONG, Comparison
from askonce.matching.english.features import describe_difference, measure_words
from askonce.matching.english.order import reorders_only_a_list
from askonce.matching.measures import measure_texts
from askonce.matching.model import cosine, same_log_odds
from askonce.matching.weights import SAME_WORDS, load_weights

MOST_LOG_ODDS = 5.0
"""The most that the model's opinion counts for. Beyond this, surer is no more often right."""

_SAME_LIST = 0.98


def score(
    comparison: Comparison, model: bool, similarity: float | None, cutoff: float
) -> tuple[float, str]:
    """A score from 0 to nearly 1, and the reason for it."""
    if settled := settle(comparison):
        return settled
    weights, pair = load_weights(), comparison.english
    if not model:
        if pair is None:
            return 0.0, TOO_LONG
        return weights.words.score(measure_words(pair)), describe_difference(pair)

    if similarity is None or comparison.texts != comparison.whole:
        similarity = cosine(*comparison.texts, comparison.language)
    if similarity is None:
        return 0.0, TOO_LONG
    scorer = weights.english if comparison.language == "en" else weights.other_languages
    measures = measure_texts(comparison, similarity)
    detail = f" ({describe_difference(pair)})" if pair else ""

    # The screen: if the model's highest opinion would not be enough, it need not run.
    ceiling = scorer.score(measures | {"model": MOST_LOG_ODDS})
    if ceiling < cutoff:
        return ceiling, f"too far apart to ask the model{detail}"
    log_odds = same_log_odds(*comparison.texts)
    if log_odds is None:
        return 0.0, TOO_LONG
    value = scorer.score(measures | {"model": min(log_odds, MOST_LOG_ODDS)})
    finding = "doubts" if value < cutoff else "finds"
    return value, f"the model {finding} that they ask the same{detail}"


def settle(comparison: Comparison) -> tuple[float, str] | None:
    """The score and reason for English questions that differ too little to need the model."""
    pair = comparison.english
    if pair and pair.has_same_words:
        return SAME_WORDS, "the same words"
    if pair and pair.is_rearranged and reorders_only_a_list(pair.alignment):
        return _SAME_LIST, "the same list in another order"
    return None
