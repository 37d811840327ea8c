"""A scope's sketches in numpy arrays, and the scans that find those near a query's sketch.

Each hint in `hints.py` holds one `SketchTable`. A scan first rules out most rows cheaply, and then
compares whole sketches. In a small table, the first pass compares the leading bits of every sketch.
In a large one, it compares only the query's *surest* bits: those whose rotated values are farthest
from zero, and so least likely to differ in a similar vector.
"""

import math
import mmap
from dataclasses import dataclass
from functools import lru_cache
from statistics import NormalDist
from typing import Any

import numpy as np
from numpy.typing import NDArray

from askonce.semantic.search.sketches import RISK, radius
from askonce.vectors import SKETCH_BITS, Vector

_WORDS = SKETCH_BITS // 64
_PLANES = 128  # how many leading bits are also kept as bit planes, for the scan by surest bits
_GROUP = 12  # surest bits are compared in groups of this many
_SPARE = 1.08  # the arrays grow to this multiple of the size that is needed
_PLANES_FROM = 8_000  # a table with this many rows is scanned by surest bits
_OWN_PAGES_FROM = 2**20  # an array of this many bytes is allocated with mmap
_BLOCK = 32_768  # rows whose scratch arrays still fit in a core's own cache


@dataclass(frozen=True, slots=True)
class SketchTable:
    """Entry ids in rising order, with their sketches. Only the first `size` of each array count.

    `extended` appends to the same arrays and returns a new table, so readers need no lock.
    """

    ids: NDArray[np.int64]
    words: NDArray[np.uint64]  # a row for each 64 bits, so that a scan reads only those it needs
    planes: NDArray[np.uint8]  # row n holds bit n of every sketch, packed eight to a byte
    size: int = 0
    last_id: int = 0

    @classmethod
    def with_room_for(cls, rows: int) -> "SketchTable":
        words, planes = _empty(np.uint64, _WORDS, rows), _empty(np.uint8, _PLANES, _bytes(rows))
        return cls(_empty(np.int64, rows), words, planes)

    @staticmethod
    def rows_that_fit(max_bytes: float) -> int:
        return int((max_bytes - _PLANES) / (_SPARE * (64 + SKETCH_BITS + _PLANES) / 8))

    @property
    def nbytes(self) -> int:
        return self.ids.nbytes + self.words.nbytes + self.planes.nbytes

    def extended(self, ids: NDArray[np.int64], words: NDArray[np.uint64]) -> "SketchTable":
        old, size, into = self.size, self.size + len(ids), self
        if size > len(self.ids):
            into = self.with_room_for(int(size * _SPARE))
            into.ids[:old], into.words[:, :old] = self.ids[:old], self.words[:, :old]
            into.planes[:, : old // 8] = self.planes[:, : old // 8]
        into.ids[old:size], into.words[:, old:size] = ids, words.T
        newest = into.words[: _PLANES // 64, old // 8 * 8 : size].T.copy().view(np.uint8)
        into.planes[:, old // 8 : _bytes(size)] = np.packbits(np.unpackbits(newest, 1).T, 1)
        return SketchTable(into.ids, into.words, into.planes, size, int(ids[-1]))

    def near(
        self, rotated: Vector, sketch: bytes, similarity: float
    ) -> tuple[list[int], list[int]]:
        """The ids that could be this similar to a vector, nearest first, and their distances."""
        if not self.size:
            return [], []
        query = np.frombuffer(sketch, np.uint64)
        if self.size >= _PLANES_FROM and (groups := _groups_needed(similarity)):
            rows = self._with_surest_bits(rotated, groups)
        else:
            rows = self._with_near_prefix(query, *_prefix_needed(similarity))
        if not len(rows):
            return [], []
        if len(rows) == 1:  # the database checks a single row as quickly as we could
            return [self.ids.item(rows.item())], [0]
        distances = _differing(self.words.take(rows, 1), query)
        [close] = (distances <= radius(similarity)).nonzero()
        close = close[distances[close].argsort()]
        return self.ids[rows[close]].tolist(), distances[close].tolist()

    def _with_near_prefix(
        self, query: NDArray[np.uint64], used: int, limit: int
    ) -> NDArray[np.intp]:
        """The rows that differ in at most `limit` bits of their first `used` words."""
        words = self.words[:used, : self.size]
        if self.size <= (step := _BLOCK // used):
            return (_differing(words, query) <= limit).nonzero()[0]
        blocks = [_differing(words[:, at : at + step], query) for at in range(0, self.size, step)]
        return np.flatnonzero(np.concatenate(blocks) <= limit)

    def _with_surest_bits(self, rotated: Vector, groups: int) -> NDArray[np.intp]:
        """The rows that agree with the query on every bit of at least one group of surest bits.

        This reads 24 to 48 bits of each row, where the scan by leading bits reads over a hundred.
        """
        surest = np.abs(rotated[:_PLANES]).argsort()[: -groups * _GROUP - 1 : -1]
        differs = self.planes.take(surest, 0)
        differs ^= (np.signbit(rotated[surest]) * np.uint8(255))[:, None]
        in_each = np.bitwise_or.reduce(differs.reshape(groups, _GROUP, -1), 1)
        in_all = np.bitwise_and.reduce(in_each, 0)
        return np.unpackbits(~in_all, count=self.size).view(bool).nonzero()[0]


def _empty(dtype: type[np.generic], *shape: int) -> NDArray[Any]:
    """A large array gets pages of its own, since malloc would keep those of each outgrown one."""
    if (size := math.prod(shape) * np.dtype(dtype).itemsize) < _OWN_PAGES_FROM:
        return np.empty(shape, dtype)
    return np.frombuffer(mmap.mmap(-1, size, flags=mmap.MAP_PRIVATE), dtype).reshape(shape)


def _bytes(bits: int) -> int:
    return -(-bits // 8)


def _differing(words: NDArray[np.uint64], query: NDArray[np.uint64]) -> NDArray[Any]:
    """For each column of `words`, in how many bits it differs from the start of the query."""
    if len(words) == 2:  # the usual prefix, where broadcasting and summing cost more to set up
        counts: NDArray[Any] = np.bitwise_count(words[0] ^ query[0])
        counts += np.bitwise_count(words[1] ^ query[1])
    else:
        counts = np.bitwise_count(words ^ query[: len(words), None])
        counts = np.add.reduce(counts, 0, np.uint8 if len(words) < 4 else np.uint16)
    return counts


@lru_cache(maxsize=256)
def _prefix_needed(similarity: float) -> tuple[int, int]:
    """The fewest words whose radius rules out unrelated vectors, and that radius."""
    for used in range(1, _WORDS):
        bits = 64 * used
        if (limit := radius(similarity, bits)) < bits / 2 - 3.4 * math.sqrt(bits) / 2:
            return used, limit
    return _WORDS, radius(similarity)


@lru_cache(maxsize=256)
def _groups_needed(similarity: float) -> int | None:
    """How many groups it takes until a similar vector almost surely agrees on one, or None."""
    normal, risk = NormalDist(), 1.0
    slope = similarity / math.sqrt(max(1 - similarity**2, 1e-6))
    for groups in range(1, 5):
        ranks = range((groups - 1) * _GROUP, groups * _GROUP)
        values = (-normal.inv_cdf((rank + 1) / _PLANES / 2) for rank in ranks)
        risk *= 1 - math.prod(normal.cdf(slope * value) for value in values)
        if groups > 1 and risk < 2 * RISK:
            return groups
    return None


EMPTY = SketchTable.with_room_for(0)
