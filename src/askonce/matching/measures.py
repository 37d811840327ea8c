"""Measures of a pair that need no rules about its language, for `scoring` to weigh."""

from collections import Counter
from math import log

from rapidfuzz.distance import Indel

from askonce.matching.comparison import Comparison
from askonce.matching.symbols import numbers
from askonce.matching.text import words


def measure_texts(comparison: Comparison, similarity: float) -> dict[str, float]:
    """Each measure is described where it is computed."""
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
