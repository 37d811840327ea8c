"""Finding texts by the Jaccard similarity of their words, for `SemanticEmbeddingCache`.

That similarity is the number of words that two texts share, divided by the number that either has.
"""

import re
import sys
from array import array
from collections import OrderedDict

import numpy as np

_WORD = re.compile(r"\w+")


def tokens_of(text: str) -> frozenset[str]:
    if not isinstance(text, str):
        raise ValueError(f"text must be a string, not {type(text).__name__}")
    return frozenset(_WORD.findall(text.casefold()))


class TokenIndex:
    """An inverted index of at most `capacity` texts, which forgets the least recently used.

    Each text has a numbered slot, and each token lists the slots that hold it. Counting the slots
    in a query's lists gives its overlap with every text at once. It is not thread-safe.
    """

    def __init__(self, capacity: int) -> None:
        self._capacity = capacity
        self._texts: OrderedDict[str, tuple[int, tuple[str, ...]]] = OrderedDict()  # by hash
        self._slots_by_token: dict[str, array[int]] = {}
        self._hashes: list[str] = []  # by slot
        self._sizes = array("i")  # by slot
        self._free: list[int] = []

    def add(self, hash: str, tokens: frozenset[str]) -> None:
        if self.note_use(hash) or not tokens:
            return
        if len(self._texts) == self._capacity:
            self.discard(next(iter(self._texts)))
        if self._free:
            slot = self._free.pop()
            self._hashes[slot], self._sizes[slot] = hash, len(tokens)
        else:
            slot = len(self._hashes)
            self._hashes.append(hash)
            self._sizes.append(len(tokens))
        self._texts[hash] = slot, (interned := tuple(map(sys.intern, tokens)))
        for token in interned:
            self._slots_by_token.setdefault(token, array("i")).append(slot)

    def note_use(self, hash: str) -> bool:
        """Keep a text for longer, and say whether it is here."""
        if known := hash in self._texts:
            self._texts.move_to_end(hash)
        return known

    def discard(self, hash: str) -> None:
        if hash not in self._texts:
            return
        slot, tokens = self._texts.pop(hash)
        self._free.append(slot)
        for token in tokens:
            slots = self._slots_by_token[token]
            place = int((np.frombuffer(slots, np.intc) == slot).argmax())
            slots[place] = slots[-1]
            slots.pop()
            if not slots:
                del self._slots_by_token[token]

    def nearest(self, tokens: frozenset[str], threshold: float, limit: int) -> list[str]:
        """The hashes of the texts that are at least this similar, the most similar first."""
        lists = [self._slots_by_token[token] for token in tokens if token in self._slots_by_token]
        if not lists:
            return []
        overlaps = np.bincount(np.frombuffer(b"".join(lists), np.intc))
        # A text must share at least `threshold` of the query's words. That rules out nearly all.
        slots = np.flatnonzero(overlaps >= max(int(threshold * len(tokens)), 1))
        shared = overlaps[slots]
        similarity = shared / (len(tokens) + np.frombuffer(self._sizes, np.intc)[slots] - shared)
        passed = np.flatnonzero(similarity >= threshold)
        best = passed[np.argsort(-similarity[passed], kind="stable")[:limit]]
        return [self._hashes[slot] for slot in slots[best].tolist()]
