"""A least-recently-used mapping that is bounded in bytes, for the memory store and for L0.

cachetools' LRUCache is not used because it counts every look at a value as a use, so the scan
that a purge makes would reorder it.
"""

from collections import OrderedDict
from collections.abc import Callable
from typing import Generic, TypeAlias, TypeVar

from askonce.caches.keys import KeyPrefix
from askonce.caches.stores.protocol import StoredValue

T = TypeVar("T")

Key: TypeAlias = tuple[KeyPrefix, str]

_OBJECT_BYTES = 600  # the Python objects around an entry's value


class Lru(Generic[T]):
    """Holds each value with a note of type `T`, such as its dependencies. It is not thread-safe."""

    def __init__(self, max_mb: float) -> None:
        self._room = self._max_bytes = max_mb * 2**20
        self._entries: OrderedDict[Key, tuple[StoredValue, T]] = OrderedDict()

    def __contains__(self, key: Key) -> bool:
        return key in self._entries

    def get(self, key: Key, now: float) -> tuple[StoredValue, T] | None:
        if (entry := self._entries.get(key)) is None:
            return None
        if entry[0].expires_at <= now:
            self.discard(key)
            return None
        self._entries.move_to_end(key)
        return entry

    def put(self, key: Key, stored: StoredValue, note: T) -> None:
        self.discard(key)
        if (size := _size(key, stored)) <= self._max_bytes:
            self._entries[key] = stored, note
            self._room -= size
            while self._room < 0:
                self.discard(next(iter(self._entries)))

    def discard(self, key: Key) -> None:
        if entry := self._entries.pop(key, None):
            self._room += _size(key, entry[0])

    def discard_where(self, condition: Callable[[KeyPrefix, T], bool]) -> int:
        keys = [key for key, (_, note) in self._entries.items() if condition(key[0], note)]
        for key in keys:
            self.discard(key)
        return len(keys)


def _size(key: Key, stored: StoredValue) -> int:
    return _OBJECT_BYTES + len(key[1]) + len(stored.data)
