"""Recent misses, kept so that the write which follows one can be checked against purges.

`store` is not given the result of its `lookup`, nor a three-caches `put` that of its `get`. So the
cache object notes the snapshot of each miss here, by its key. The write then takes a snapshot back,
and is refused if a purge came after it.

Several callers can miss the same key, and a write may come from another thread or task than its
miss. So a write is judged by the oldest miss of its key that is still unanswered.
"""

import asyncio
import threading
import time
import weakref
from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

from askonce.runtime.threads import reset_now_and_after_fork

# Misses are kept in two generations. When the newer one is this old or this large, the older goes.
_GENERATION_S = 600
_GENERATION_SIZE = 50_000
# A miss may never be answered, say because its request failed. So after this long it no longer
# counts against a caller that has a miss of its own.
_OTHERS_COUNT_FOR_S = 60


@dataclass(slots=True)
class _NotedMiss:
    snapshot: Any
    noted_at: float
    answered: bool = False  # whether another caller's write has been taken as its answer


_ByCaller = dict[object, _NotedMiss]  # oldest first


class RecentMisses:
    def __init__(self) -> None:
        reset_now_and_after_fork(self)

    def reset(self) -> None:
        self._lock = threading.Lock()
        self._older: dict[Hashable, _ByCaller] = {}
        self._newer: dict[Hashable, _ByCaller] = {}
        self._room = _GENERATION_SIZE
        self._ends_at = time.monotonic() + _GENERATION_S

    def note(self, key: Hashable, snapshot: Any) -> None:
        """Remember a miss. It takes the place of this caller's earlier miss of the same key."""
        caller, now = _caller(), time.monotonic()
        with self._lock:
            self._age(now)
            self._room -= 1
            for generation in self._older, self._newer:
                if key in generation:
                    generation[key].pop(caller, None)
            self._newer.setdefault(key, {})[caller] = _NotedMiss(snapshot, now)

    def take(self, key: Hashable) -> Any:
        """The snapshot to judge a write of this key by, or None if it follows no miss."""
        with self._lock:
            if key not in self._newer and key not in self._older:
                return None
            caller, now = _caller(), time.monotonic()
            self._age(now)
            generations = self._older.get(key, {}), self._newer.get(key, {})
            open_misses = [
                miss
                for misses in generations
                for missed_by, miss in misses.items()
                if not miss.answered or missed_by == caller
            ]
            own = [misses.pop(caller) for misses in generations if caller in misses]
            if own:
                long_ago = now - _OTHERS_COUNT_FOR_S
                open_misses = [m for m in open_misses if m is own[0] or m.noted_at > long_ago]
            elif open_misses:
                # We cannot tell whose miss this write answers. Assuming the newest is safe, since
                # later writes are then still judged by the oldest.
                open_misses[-1].answered = True
            return open_misses[0].snapshot if open_misses else None

    def _age(self, now: float) -> None:
        if now > self._ends_at or not self._room:
            long_idle = now > self._ends_at + _GENERATION_S
            self._older, self._newer = {} if long_idle else self._newer, {}
            self._room, self._ends_at = _GENERATION_SIZE, now + _GENERATION_S


def _caller() -> object:
    """Stands for the current task or thread, without keeping it alive."""
    loop = asyncio._get_running_loop()  # unlike `get_running_loop`, it does not raise
    return weakref.ref((loop and asyncio.current_task(loop)) or threading.current_thread())
