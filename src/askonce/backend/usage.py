"""Remembering which rows were used, so that eviction spares them.

A hit writes nothing on the request path. Every cache notes its hits in a `UsageBuffer`, and
`Backend` flushes that in the background.
"""

import threading
import time
from collections.abc import Callable, Hashable
from typing import Generic, NamedTuple, TypeVar

from askonce.runtime.steps import Steps
from askonce.runtime.threads import reset_now_and_after_fork

K = TypeVar("K", bound=Hashable)

_MOST_BUFFERED = 100_000
_BATCH = 200


class Use(NamedTuple):
    hits: int
    added_bytes: int  # how much the row's size grew, as by a paraphrase that was stored for it
    idle_s: float  # how long ago the row was last used


class UsageBuffer(Generic[K]):
    """`write` is given the uses of up to a few hundred rows at a time, by their keys."""

    def __init__(self, write: Callable[[dict[K, Use]], Steps[None]]) -> None:
        self._write = write
        reset_now_and_after_fork(self)

    def reset(self) -> None:
        self._lock = threading.Lock()
        self._used: dict[K, tuple[int, int, float]] = {}  # hits, added bytes, time of last use

    def note(self, key: K, hits: int = 1, added_bytes: int = 0) -> None:
        now = time.monotonic()
        with self._lock:
            if earlier := self._used.get(key):
                self._used[key] = earlier[0] + hits, earlier[1] + added_bytes, now
            elif len(self._used) < _MOST_BUFFERED:
                self._used[key] = hits, added_bytes, now

    def flush(self) -> Steps[None]:
        with self._lock:
            used, self._used = list(self._used.items()), {}
        for start in range(0, len(used), _BATCH):
            batch, now = used[start : start + _BATCH], time.monotonic()
            yield from self._write({key: Use(n, size, now - at) for key, (n, size, at) in batch})
