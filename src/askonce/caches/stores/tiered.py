"""L0 in front of L1: copies of values in this process, over the table in Postgres.

A copy is served only while the `PurgeFeed` is up to date and knows of no purge that came after the
copy was made. Each copy is stamped with an *epoch* for that: see `purge_history.py`.
"""

import math
import threading
import time
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from askonce.backend.backend import Backend
from askonce.backend.snapshot import Snapshot
from askonce.caches.keys import CacheSpec, KeyPrefix
from askonce.caches.stores.lru import Lru
from askonce.caches.stores.postgres import PostgresStore
from askonce.caches.stores.protocol import Batch, StoredValue, WriteConditions
from askonce.caches.stores.purge_feed import PurgeFeed
from askonce.runtime.steps import Steps
from askonce.runtime.threads import reset_now_and_after_fork

# An operator's plain UPDATE is in no log, so every copy is read again from L1 after this long.
COPY_LIFE_S = 10.0
_REUSE_FOR_S = 10.0  # how long later misses may use the snapshot of an earlier one
_REUSE_FOR_READS = 10  # looking for a purge slows a hit a little, so it stops when misses are rare


@dataclass(slots=True)
class _LastSnapshot:
    """The snapshot of a recent miss. Its times are by time.monotonic()."""

    snapshot: Snapshot
    expires_at: float
    no_purge_until: float  # no purge came between the snapshot and this time


class TieredStore(PostgresStore):
    """A purge drops all of its tenant's copies. Those that it spared in L1 are copied again."""

    def __init__(
        self, backend: Backend, spec: CacheSpec[Any], max_mb: float, feed: PurgeFeed, l0_mb: float
    ) -> None:
        self._feed = feed
        self._l0_mb = l0_mb
        super().__init__(backend, spec, max_mb)
        reset_now_and_after_fork(self)

    def reset(self) -> None:
        self._lock = threading.Lock()
        self._copies: Lru[int] = Lru(self._l0_mb)  # each with the epoch that it was made in
        self._reusable: _LastSnapshot | None = None
        self._reads_since_miss = 0

    def read(self, prefix: KeyPrefix, hashes: Sequence[str]) -> Steps[list[StoredValue | None]]:
        feed = self._feed
        if (now := time.monotonic()) >= feed.renew_at and self._has_copy(prefix, hashes, now):
            yield from feed.renew()
        found = self._trusted_copies(prefix, hashes)
        if all(found):
            return found
        missing = [position for position, stored in enumerate(found) if stored is None]
        epoch = yield from feed.epoch()
        rows = yield from super().read(prefix, [hashes[position] for position in missing])
        with self._lock:
            for position, stored in zip(missing, rows, strict=True):
                found[position] = stored
                # A copy that is there by now may come from a later write than this read saw.
                if stored and (key := (prefix, hashes[position])) not in self._copies:
                    expires_at = min(stored.expires_at, now + COPY_LIFE_S)
                    copy = StoredValue(stored.data, expires_at, "L0", stored.cost, stored.seconds)
                    self._copies.put(key, copy, epoch)
        return found

    def write(
        self, prefix: KeyPrefix, batch: Batch, conditions: WriteConditions
    ) -> Steps[str | None]:
        expires_at = time.monotonic() + min(conditions.ttl_s or math.inf, COPY_LIFE_S)
        epoch = yield from self._feed.epoch()
        if (refusal := (yield from super().write(prefix, batch, conditions))) is None:
            with self._lock:
                for hash, (data, cost, seconds) in batch.items():
                    copy = StoredValue(data, expires_at, "L0", cost, seconds)
                    self._copies.put((prefix, hash), copy, epoch)
        return refusal

    def take_snapshot(self, *, read_at: float = math.inf) -> Steps[Snapshot]:
        """Update L0 too, so that the answer to this miss is not built from a purged copy.

        Reusing the last snapshot saves a round trip. That is always safe, since an older snapshot
        only refuses more writes. So that it refuses none for a purge before the miss, it is reused
        only if `_select` has ruled such a purge out.
        """
        self._reads_since_miss = 0
        now, last = time.monotonic(), self._reusable
        if last and read_at <= last.no_purge_until and now < last.expires_at:
            return last.snapshot
        snapshot = yield from self._feed.renew()
        self._reusable = _LastSnapshot(snapshot, now + _REUSE_FOR_S, no_purge_until=now)
        return snapshot

    def _select(self, prefix: KeyPrefix, hashes: Sequence[str]) -> Steps[list[Any]]:
        """Read L1. At a miss, also learn whether a purge has followed the last snapshot."""
        self._reads_since_miss += 1
        last = self._reusable
        if (
            last is None
            or len(hashes) > 1
            or self._reads_since_miss > _REUSE_FOR_READS
            or self._backend.database.has_citus  # its purge log is not on the value's node
        ):
            self._reusable = None
            return (yield from super()._select(prefix, hashes))
        statement, now = self._statements.read_one_or_purge, time.monotonic()
        seen = last.snapshot.transactions
        rows = yield from self._query(statement, prefix, hash=hashes[0], seen=seen)
        if not rows:
            last.no_purge_until = max(last.no_purge_until, now)
        elif rows[0][0] is None:  # no value, but a purge
            self._reusable = None
            return []
        return rows

    def _has_copy(self, prefix: KeyPrefix, hashes: Sequence[str], now: float) -> bool:
        with self._lock:
            return any(self._copies.get((prefix, hash), now) for hash in hashes)

    def _trusted_copies(self, prefix: KeyPrefix, hashes: Sequence[str]) -> list[StoredValue | None]:
        found: list[StoredValue | None] = [None] * len(hashes)
        if (now := time.monotonic()) >= self._feed.valid_until:
            return found
        untouched, of_tenant = self._feed.history.untouched, (self.spec.name, prefix.tenant)
        with self._lock:
            for position, hash in enumerate(hashes):
                if entry := self._copies.get(key := (prefix, hash), now):
                    copy, epoch = entry
                    if untouched(of_tenant, epoch) and untouched((*of_tenant, hash), epoch):
                        found[position] = copy
                        self._usage.note(key)
                    else:
                        self._copies.discard(key)
        return found
