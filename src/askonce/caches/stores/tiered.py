"""L0 in front of L1: copies in this process, served only under a lease."""

import math
import threading
import time
from collections.abc import Mapping, Sequence
from typing import Any

from askonce.backend.backend import Backend
from askonce.caches.keys import CacheSpec, KeyPrefix
from askonce.caches.stores.lru import Lru
from askonce.caches.stores.postgres import PostgresStore
from askonce.caches.stores.protocol import StoredValue, WriteConditions
from askonce.caches.stores.purge_feed import PurgeFeed
from askonce.runtime.steps import Steps
from askonce.semantic.miss import Snapshot

COPY_LIFE_S = 10.0  # a put elsewhere is no purge, so only reading again shows a replaced value


class TieredStore(PostgresStore):
    """A purge drops all of its tenant's copies from this cache. L1 refills those that it left."""

    def __init__(
        self, backend: Backend, kind: CacheSpec[Any], max_mb: float, lease: PurgeFeed, l0_mb: float
    ) -> None:
        self._lease = lease
        self._l0_mb = l0_mb
        super().__init__(backend, kind, max_mb)

    def reset(self) -> None:
        super().reset()
        self._lock = threading.Lock()
        self._copies: Lru[int] = Lru(self._l0_mb)  # each with the epoch that it was made in

    def read(self, prefix: KeyPrefix, hashes: Sequence[str]) -> Steps[list[StoredValue | None]]:
        lease = self._lease
        if (now := time.monotonic()) >= lease.renew_at and self._has_copy(prefix, hashes, now):
            yield from lease.renew()
        found = self._trusted_copies(prefix, hashes)
        if all(found):
            return found
        missing = [place for place, held in enumerate(found) if held is None]
        epoch = yield from lease.epoch()
        rows = yield from super().read(prefix, [hashes[place] for place in missing])
        with self._lock:
            for place, held in zip(missing, rows, strict=True):
                found[place] = held
                # A copy that is there by now may come from a later write than this read saw.
                if held and (key := (prefix, hashes[place])) not in self._copies:
                    expires_at = min(held.expires_at, now + COPY_LIFE_S)
                    self._copies.put(key, StoredValue(held.data, expires_at, "L0"), epoch)
        return found

    def write(
        self, prefix: KeyPrefix, values: Mapping[str, bytes], terms: WriteConditions
    ) -> Steps[str | None]:
        expires_at = time.monotonic() + min(terms.ttl_s or math.inf, COPY_LIFE_S)
        epoch = yield from self._lease.epoch()
        if (refusal := (yield from super().write(prefix, values, terms))) is None:
            with self._lock:
                for hash, data in values.items():
                    self._copies.put((prefix, hash), StoredValue(data, expires_at, "L0"), epoch)
        return refusal

    def take_snapshot(self) -> Steps[Snapshot]:
        """Also brings L0 up to it, or an answer could be built from a retrieval purged before."""
        return self._lease.renew()

    def _has_copy(self, prefix: KeyPrefix, hashes: Sequence[str], now: float) -> bool:
        with self._lock:
            return any(self._copies.get((prefix, hash), now) for hash in hashes)

    def _trusted_copies(self, prefix: KeyPrefix, hashes: Sequence[str]) -> list[StoredValue | None]:
        found: list[StoredValue | None] = [None] * len(hashes)
        if (now := time.monotonic()) >= self._lease.valid_until:
            return found
        untouched, part = self._lease.history.untouched, (self.kind.table, prefix.tenant)
        with self._lock:
            for place, hash in enumerate(hashes):
                if copy := self._copies.get(key := (prefix, hash), now):
                    if untouched(part, copy[1]):
                        found[place] = copy[0]
                        self.note_use(key, now)
                    else:
                        self._copies.discard(key)
        return found
