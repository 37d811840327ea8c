"""Measures of a pair that need no knowledge of its language, for `scoring` to weigh."""

import unicodedata
from collections import Counter
from math import log

from rapidfuzz.distance import Indel

from askonce.matching.comparison import Comparison
from askonce.matching.material import WORD
from askonce.matching.symbols import numbers


def measure_texts(comparison: Comparison) -> dict[str, float]:
    """How alike the two texts look, in the ways that an embedder overlooks."""
    a, b = (WORD.findall(_without_marks(text.lower())) for text in comparison.texts)
    total = max(len(a) + len(b), 1)
    shared = 2 * (Counter(a) & Counter(b)).total() / total
    in_order = Indel.similarity(a, b) / total
    shorter, longer = sorted((len(a) + 1, len(b) + 1))
    ours, theirs = (set(numbers(text, comparison.language)) for text in comparison.texts)
    return {
        "shared_words": shared,
        # The same words in another order often have other roles, and their cosine is near 1.
        "rearranged": shared**6 * (in_order < shared),
        "length": log(shorter),
        "length_ratio": log(longer / shorter),
        "number_added": ours != theirs,
        "is_message": not comparison.is_one_sentence,
    }


def measure_similarity(similarity: float) -> dict[str, float]:
    """`closeness` stretches the top of the scale, where a small step in the cosine says most."""
    return {"cosine": similarity, "closeness": -log(1.02 - min(similarity, 1))}


def _without_marks(text: str) -> str:
    return "".join(
        c for c in unicodedata.normalize("NFD", text) if not unicodedata.category(c).startswith("M")
    )
