"""The `memory` provider: a store in this process that forgets its least recently used values."""

import math
import threading
import time
from collections.abc import Sequence

from askonce.backend.single_flight import Find, Produce, in_this_process
from askonce.caches.keys import EVERY_CORPUS, Dependency, KeyPrefix
from askonce.caches.stores.lru import Lru
from askonce.caches.stores.protocol import Batch, StoredValue, WriteConditions
from askonce.caches.stores.purge_history import PurgeHistory
from askonce.caches.values import V
from askonce.runtime.steps import Steps, done
from askonce.runtime.threads import reset_now_and_after_fork


class MemoryStore:
    """A forked child starts empty, since the parent's purges would not reach it."""

    def __init__(self, max_mb: float) -> None:
        self._max_mb = max_mb
        reset_now_and_after_fork(self)

    def reset(self) -> None:
        self._lock = threading.Lock()
        self._entries: Lru[frozenset[Dependency]] = Lru(self._max_mb)
        self._history = PurgeHistory()

    def read(self, prefix: KeyPrefix, hashes: Sequence[str]) -> Steps[list[StoredValue | None]]:
        yield from ()
        now = time.monotonic()
        with self._lock:
            entries = [self._entries.get((prefix, hash), now) for hash in hashes]
        return [entry[0] if entry else None for entry in entries]

    def write(
        self, prefix: KeyPrefix, batch: Batch, conditions: WriteConditions
    ) -> Steps[str | None]:
        yield from ()
        expires_at = time.monotonic() + (conditions.ttl_s or math.inf)
        with self._lock:
            if conditions.snapshot is not None and not all(
                self._history.untouched((prefix.tenant, dependency), conditions.snapshot)
                for dependency in conditions.dependencies
            ):
                return "purged_since_miss"
            now = time.monotonic()
            if conditions.yields_to_newer and any(
                self._entries.get((prefix, hash), now) for hash in batch
            ):
                return "refreshed_since_miss"  # there was no value at the miss
            for hash, (data, cost, seconds) in batch.items():
                stored = StoredValue(data, expires_at, "memory", cost, seconds)
                self._entries.put((prefix, hash), stored, conditions.dependencies)
        return None

    def take_snapshot(self, *, read_at: float = math.inf) -> Steps[int]:
        return done(self._history.epoch)

    def share(self, key: bytes, find: Find[V], produce: Produce[V]) -> Steps[V]:
        return in_this_process.share((self, key), find, produce)

    def purge(self, tenant: str, dependency: Dependency, connection: object) -> Steps[int]:
        """Purge at once: memory cannot join a transaction."""
        yield from ()
        outdated = {dependency, EVERY_CORPUS} if dependency.rule == "corpus" else {dependency}
        with self._lock:
            for each in outdated:
                self._history.purge((tenant, each))
            return self._entries.discard_where(
                lambda prefix, needs: prefix.tenant == tenant and not outdated.isdisjoint(needs)
            )

    def erase(self, tenant: str) -> None:
        with self._lock:
            self._history.purge_all()
            self._entries.discard_where(lambda prefix, _: prefix.tenant == tenant)
