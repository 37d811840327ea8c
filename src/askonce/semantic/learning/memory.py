"""One process's copy of a scope's examples, and the search for a question's neighbours in it.

`Learner` fills it from the `examples` table. It holds no answers: a hit always reads a live entry
from the database, so a copy that is out of date can never serve what was purged.
"""

import threading
import time
from collections import Counter
from random import Random
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from askonce.db.connection import Row
from askonce.semantic.learning.audits import Auditor
from askonce.semantic.learning.evidence import FEATURES, NEIGHBOURS, weigh
from askonce.semantic.learning.risk import MOST_OBSERVATIONS, OBSERVATION, Policy
from askonce.semantic.learning.wording import WORD_BYTES, word_bits
from askonce.semantic.search.sketches import sketch
from askonce.vectors import SKETCH_BITS, Vector

MOST_EXAMPLES = 10_000  # in one scope; the oldest are forgotten

COLUMNS = ("version", "id", "group_id", "expected_group", "answer_hash", "embedding", "sketch")
COLUMNS_OF_TEXT = ("question", "sources", "ttl_s")
"""The rows that `add` takes have these columns, and then the fields of an observation."""

_LINKS = np.dtype([(name, np.int64) for name in COLUMNS[1:5]])
_SHORTLIST = 5 * NEIGHBOURS  # how many of the nearest sketches have their vectors compared
_NEWEST_MEMBERS = 4
_BYTES_BESIDES_VECTOR = 750


class Member(NamedTuple):
    """An example, as seen from one question. Its entry has the same id, and may be gone."""

    id: int
    similarity: float
    question: str
    sources: list[str]
    ttl_s: float


class Neighbourhood(NamedTuple):
    groups: list[int]  # the likeliest first
    features: Vector  # of the likeliest group
    members: list[Member]  # of the likeliest group, nearest first


class Memory:
    """Safe across threads. Each array has room to spare, and its first `size` rows are in use."""

    def __init__(self, dimensions: int, random: Random) -> None:
        self.auditor = Auditor(random)
        self.size = 0
        self.version = 0  # of the newest row that has been read
        self.adopted_until = 0  # the newest entry that `askonce.adopt_entries` has looked at
        self.read_at = -np.inf
        self.pruned_at = time.monotonic()  # when it last dropped all the deleted examples
        self.policy: Policy | None = None
        self.observed = 0  # how many observations there are
        self.not_fitted = 0  # how many of them the policy has not seen
        self.audit_disagreed = False  # whether one of those is an audit that found a wrong hit
        self.told_apart: Counter[frozenset[int]] = Counter()  # pairs of groups, by this process
        self.yields: dict[str, float] = {}  # how often each kind of comparison agreed lately
        self._lock = threading.Lock()
        self._row_of: dict[int, int] = {}
        self._group_sizes: Counter[int] = Counter()
        self._texts: list[tuple[str, list[str], float]] = []
        self._links = np.zeros(0, _LINKS)
        self._observations = np.zeros(0, OBSERVATION)
        self._vectors = np.zeros((0, dimensions), np.float32)
        self._words = np.zeros((0, WORD_BYTES), np.uint8)
        self._sketches = np.zeros((SKETCH_BITS // 64, 0), np.uint64)

    @property
    def nbytes(self) -> int:
        return self._vectors.nbytes + _BYTES_BESIDES_VECTOR * (len(self._links) + 5)

    def add(self, rows: list[Row]) -> None:
        """Take in new and changed examples, in the order of their versions."""
        with self._lock:
            if self.size + len(rows) > len(self._links):
                self._keep(np.arange(self.size), room=len(rows) + self.size // 4)
            known_until = self.version
            for row in rows:
                if row[0] > known_until:  # another thread may have read the same rows
                    self._add(*row)

    def ids(self) -> NDArray[np.int64]:
        with self._lock:
            return self._links["id"][: self.size].copy()

    def forget(self, gone: NDArray[np.int64]) -> None:
        """Drop the examples with these ids, which the database no longer has."""
        if not len(gone):
            return
        with self._lock:
            self._keep(np.flatnonzero(~np.isin(self._links["id"][: self.size], gone)), room=0)
            observed = len(self._observed_rows())
            self.not_fitted += self.observed - observed
            self.observed = observed
            if not self.size:
                self.policy, self.yields = None, {}

    def first_id_to_keep(self) -> int:
        """Examples are forgotten a few hundred at a time, since each time costs a copy."""
        ids = self.ids()
        return 0 if len(ids) < 1.03 * MOST_EXAMPLES else int(np.sort(ids)[-MOST_EXAMPLES])

    def observations(self) -> NDArray[np.void]:
        """The latest observations, oldest first."""
        with self._lock:
            rows = self._observed_rows()
            return self._observations[rows[self._links["id"][rows].argsort()[-MOST_OBSERVATIONS:]]]

    def neighbourhood(self, question: str, vector: Vector, floor: float) -> Neighbourhood | None:
        """What the examples say about a question, or None if none is as similar as `floor`."""
        query = np.frombuffer(sketch(vector), np.uint64)[:, None]
        words = word_bits(question)
        with self._lock:
            rows = np.arange(self.size)
            if self.size > _SHORTLIST:
                differing = np.bitwise_count(self._sketches[:, : self.size] ^ query)
                rows = differing.sum(0, np.int16).argpartition(_SHORTLIST)[:_SHORTLIST]
            similarities = self._vectors[rows] @ vector
            if not self.size or similarities.max() < floor:
                return None
            rows = rows[(-similarities).argsort()[:NEIGHBOURS]]
            groups = self._links["group_id"][rows]
            ranked, features = weigh(
                np.vstack([vector, self._vectors[rows]]),
                np.vstack([words, self._words[rows]]),
                groups,
                self._group_sizes,
            )
            near = rows[groups == ranked[0]]
            members = self._members(vector, near, self._rows_where("group_id", ranked[0]))
        return Neighbourhood(ranked, features, members)

    def members(self, group: int, vector: Vector) -> list[Member]:
        """A group's members nearest to a question, and its newest, which are likeliest to live."""
        with self._lock:
            rows = self._rows_where("group_id", group)
            some = rows[-_SHORTLIST:]
            return self._members(vector, some[(self._vectors[some] @ vector).argsort()[-8:]], rows)

    def groups_where(self, column: str, value: int) -> list[int]:
        """The groups of the examples with this `answer_hash` or `expected_group`, largest first."""
        with self._lock:
            groups = set(self._links["group_id"][self._rows_where(column, value)].tolist())
            return sorted(groups, key=lambda group: -self._group_sizes[group])

    def unrelated_ids(self, vector: Vector, group: int | None, answer_hash: int) -> list[int]:
        """Recent examples with another answer: those of other groups first, and the farthest."""
        with self._lock:
            rows = np.arange(max(self.size - NEIGHBOURS, 0), self.size)
            rows = rows[self._links["answer_hash"][rows] != answer_hash]
            order = np.lexsort(
                (self._vectors[rows] @ vector, self._links["group_id"][rows] == group)
            )
            ids: list[int] = self._links["id"][rows[order]].tolist()
            return ids

    def _members(self, vector: Vector, near: NDArray[Any], every: NDArray[Any]) -> list[Member]:
        rows = np.union1d(near, every[-_NEWEST_MEMBERS:])
        similarities = np.minimum(self._vectors[rows] @ vector, 1).tolist()
        found = zip(rows.tolist(), self._links["id"][rows].tolist(), similarities, strict=True)
        members = [Member(id, similarity, *self._texts[row]) for row, id, similarity in found]
        return sorted(members, key=lambda member: (-member.similarity, -member.id))

    def _rows_where(self, column: str, value: int) -> NDArray[np.intp]:
        return np.flatnonzero(self._links[column][: self.size] == value)

    def _observed_rows(self) -> NDArray[np.intp]:
        used = self._observations[: self.size]
        return np.flatnonzero(used["agreed"] + used["differed"])

    def _add(
        self, version: int, id: int, group: int, expected: int | None, answer_hash: int, *rest: Any
    ) -> None:
        self.version = version
        self._group_sizes[group] += 1
        if (row := self._row_of.get(id)) is not None:  # its group was merged into another
            self._group_sizes[int(self._links["group_id"][row])] -= 1
            self._links["group_id"][row] = group
            return
        vector, bits, question, sources, ttl_s, features, *observed = rest
        row = self._row_of[id] = self.size
        self._links[row] = id, group, expected or 0, answer_hash
        # Both come in Postgres's binary format, which starts with four bytes for the length.
        self._vectors[row] = np.frombuffer(vector, ">f4", offset=4)
        self._sketches[:, row] = np.frombuffer(bits, np.uint64, offset=4)
        self._words[row] = word_bits(question)
        self._texts.append((question, sources, ttl_s))
        if features is not None and len(features) == FEATURES:
            self._observations[row] = features, *(np.nan if x is None else x for x in observed)
            self.observed += 1
            self.not_fitted += 1
            new = self._observations[row]
            self.audit_disagreed |= bool(new["requests"] > 1 and new["differed"] >= new["agreed"])
        self.size += 1

    def _keep(self, rows: NDArray[np.intp], room: int) -> None:
        """Copy these rows into new arrays, with room for so many more."""

        def copied(array: NDArray[Any]) -> NDArray[Any]:
            copy = np.zeros((len(rows) + room, *array.shape[1:]), array.dtype)
            copy[: len(rows)] = array[rows]
            return copy

        self.size = len(rows)
        self._links, self._observations = copied(self._links), copied(self._observations)
        self._vectors, self._sketches = copied(self._vectors), copied(self._sketches.T).T.copy()
        self._words = copied(self._words)
        self._texts = [self._texts[row] for row in rows.tolist()]
        used = self._links[: self.size]
        self._row_of = {id: row for row, id in enumerate(used["id"].tolist())}
        self._group_sizes = Counter(used["group_id"].tolist())
