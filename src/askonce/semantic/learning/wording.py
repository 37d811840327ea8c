"""What the words of two questions say, in any language, with no rule and no model.

`guards.py` asks here whether a question is a small edit of a stored one. `evidence.py` adds the
distance between wordings to that between vectors, since an embedder blurs rare words.
"""

import zlib
from collections import Counter
from collections.abc import Iterable
from itertools import product

import numpy as np
import regex
from numpy.typing import NDArray

from askonce.vectors import Vector

WORD_BYTES = 128

_MOST_WORDS_CHANGED = 2
_MOST_SHARE_CHANGED = 0.15
_STEM = 5  # letters
# In a script that has no spaces, each character counts as a word.
_WORD = regex.compile(r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}]|[\p{Latin}\d]+|\w+")


def is_near_copy(question: str, other: str) -> bool:
    """Whether each has at most two words that the other lacks, or a small share of a long text."""
    ours, theirs = Counter(_words(question)), Counter(_words(other))
    changed = max((ours - theirs).total(), (theirs - ours).total())
    return changed <= max(_MOST_WORDS_CHANGED, _MOST_SHARE_CHANGED * ours.total())


def is_known_edit(question: str, copy: str, same_answer: Iterable[str]) -> bool:
    """Whether questions with the same answer as `copy` have already made each change to it.

    "Get an account" is a known edit of "open an account" if one of them has "get" and not "open".
    A change of order alone is never known.
    """
    ours, theirs = set(_words(question)), set(_words(copy))
    others = [set(_words(other)) for other in same_answer]
    added = [{word} for word in ours - theirs] or [set()]
    removed = [{word} for word in theirs - ours] or [set()]
    return ours != theirs and all(
        any(new <= other and old.isdisjoint(other) for other in others)
        for new, old in product(added, removed)
    )


def word_bits(question: str) -> NDArray[np.uint8]:
    """One bit for the stem of each word, at a place given by its hash."""
    bits = np.zeros(8 * WORD_BYTES, bool)
    bits[[zlib.crc32(word[:_STEM].encode()) % len(bits) for word in _words(question)]] = True
    return np.packbits(bits)


def word_similarities(packed: NDArray[np.uint8]) -> Vector:
    """The cosine of each two rows of `word_bits`. A word that most rows have counts for little."""
    bits = np.unpackbits(packed, axis=1)
    counts = bits.sum(0, np.int16)
    used = np.flatnonzero(counts)
    weighted = bits[:, used] * np.log((len(bits) + 2) / (counts[used] + 0.5), dtype=np.float32)
    weighted /= np.linalg.norm(weighted, axis=1, keepdims=True) + 1e-9
    similarities: Vector = weighted @ weighted.T
    np.fill_diagonal(similarities, 1)  # also for a question with no words
    return similarities


def _words(text: str) -> list[str]:
    return _WORD.findall(text.lower())
