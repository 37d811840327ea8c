"""Sketches in numpy arrays, and the scan that finds those near a query's."""

from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from askonce.sketches import BITS, radius

_WORDS = BITS // 64
_SPARE = 1.2
_SCAN_WHOLE_UP_TO = 1_500
_BLOCK = 32_768  # rows whose scratch arrays still fit in a core's own cache


@dataclass(frozen=True, slots=True)
class SketchTable:
    """The first `size` ids, rising, with their sketches. Rows never change, so readers share."""

    ids: NDArray[np.int64]
    words: NDArray[np.uint64]  # one row for each 64 bits, so that a scan reads only those it needs
    size: int = 0
    last_id: int = 0

    @property
    def nbytes(self) -> int:
        return self.ids.nbytes + self.words.nbytes

    @staticmethod
    def rows_that_fit(max_bytes: float) -> int:
        return int(max_bytes / (_SPARE * (8 + BITS // 8)))

    def extended(self, ids: NDArray[np.int64], words: NDArray[np.uint64]) -> "SketchTable":
        old, size = self.size, self.size + len(ids)
        all_ids, all_words = self.ids, self.words
        if size > len(all_ids):
            capacity = int(size * _SPARE)
            all_ids, all_words = (
                np.empty(capacity, np.int64),
                np.empty((_WORDS, capacity), np.uint64),
            )
            all_ids[:old], all_words[:, :old] = self.ids[:old], self.words[:, :old]
        all_ids[old:size], all_words[:, old:size] = ids, words.T
        return SketchTable(all_ids, all_words, size, int(ids[-1]))

    def near(
        self, sketch: bytes, similarity: float
    ) -> tuple[NDArray[np.int64], NDArray[np.uint16]]:
        """The ids that could be this similar to the sketch's vector, and their bit distances."""
        query = np.frombuffer(sketch, np.uint64).reshape(_WORDS, 1)
        if self.size <= _SCAN_WHOLE_UP_TO:
            ids, words = self.ids, self.words[:, : self.size]
        else:
            rows = self._shortlist(query, similarity)
            ids, words = self.ids.take(rows), self.words.take(rows, axis=1)
        distances = np.add.reduce(np.bitwise_count(words ^ query), 0, np.uint16)
        [close] = (distances <= radius(similarity)).nonzero()
        return ids[close], distances[close]

    def _shortlist(self, query: NDArray[np.uint64], similarity: float) -> NDArray[np.intp]:
        """Rule out nearly every row on its first few words."""
        used, limit = _prefix(similarity)
        distances: NDArray[Any] = np.empty(self.size, np.uint8 if used < 4 else np.uint16)
        for start in range(0, self.size, _BLOCK):
            block = slice(start, min(start + _BLOCK, self.size))
            total = np.bitwise_count(self.words[0, block] ^ query[0], out=distances[block])
            for word in range(1, used):
                total += np.bitwise_count(self.words[word, block] ^ query[word])
        return (distances <= limit).nonzero()[0]


@lru_cache(maxsize=256)
def _prefix(similarity: float) -> tuple[int, int]:
    """The fewest words whose radius lies three deviations inside unrelated vectors' distance."""
    for used in range(1, _WORDS):
        bits = 64 * used
        if (limit := radius(similarity, bits)) < bits / 2 - 3.4 * bits**0.5 / 2:
            return used, limit
    return _WORDS, radius(similarity)


EMPTY = SketchTable(np.empty(0, np.int64), np.empty((_WORDS, 0), np.uint64))
