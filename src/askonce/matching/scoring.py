"""The stages that score two English questions, cheapest first."""

from math import exp

from askonce.matching.features import measure_words, unexplained
from askonce.matching.model import cosine, measure_entailment, measure_similarity
from askonce.matching.order import reorders_only_a_list
from askonce.matching.pair import Pair, read_pair
from askonce.matching.verdict import SAME_WORDS
from askonce.matching.vetoes import quoted, veto
from askonce.matching.weights import load_weights

_SAME_LIST = 0.98
SCREEN_MARGIN = 3.5
"""How far, in log odds, entailment may lift a pair above what its words and cosine suggest."""

_TOO_LONG = 0.0, "too long a stretch differs to be compared"


def score(
    question: str, candidate: str, model: bool, similarity: float | None, cutoff: float
) -> tuple[float, str]:
    """A score from 0, for a veto, to nearly 1, and the reason for it."""
    pair = read_pair(question, candidate)
    if pair is None:
        return _TOO_LONG
    if settled := settle(pair):
        return settled
    weights, measures = load_weights(), measure_words(pair)
    if not model:
        return _chance(weights.words.log_odds(measures)), _difference(pair)

    if similarity is None or pair.is_excerpt:
        similarity = cosine(*pair.typed)
    if similarity is None:
        return _TOO_LONG
    measures |= measure_similarity(similarity)
    ceiling = _chance(weights.screen.log_odds(measures) + SCREEN_MARGIN)
    if ceiling < cutoff:
        return ceiling, f"{_difference(pair)}, too much to ask the model"

    entailment = measure_entailment(pair.a, pair.b)
    if entailment is None:
        return _TOO_LONG
    chance = min(_chance(weights.model.log_odds(measures | entailment)), ceiling)
    finding = "doubts" if chance < cutoff else "finds"
    return chance, f"the model {finding} that they ask the same ({_difference(pair)})"


def settle(pair: Pair) -> tuple[float, str] | None:
    """The score and reason for a pair that rules alone decide."""
    if pair.has_same_words:
        return SAME_WORDS, "the same words"
    if reason := veto(pair):
        return 0.0, reason
    if pair.is_rearranged and reorders_only_a_list(pair.alignment):
        return _SAME_LIST, "the same list in another order"
    return None


def _chance(log_odds: float) -> float:
    return SAME_WORDS / (1 + exp(-max(log_odds, -50)))


def _difference(pair: Pair) -> str:
    a, b = pair.alignment.a, pair.alignment.b
    words = quoted(unexplained(a, b), unexplained(b, a)) or quoted(a.extra, b.extra)
    return f"words differ: {words}" if words else "the same words, put another way"
