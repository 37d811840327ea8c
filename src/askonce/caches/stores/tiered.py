"""L0 in front of L1: copies in this process, served only under a lease."""

import math
import threading
import time
from collections.abc import Mapping, Sequence
from typing import Any

from askonce.caches.shelves import Kind, Shelf
from askonce.caches.stores.lease import Lease
from askonce.caches.stores.lru import Lru
from askonce.caches.stores.postgres import PostgresStore
from askonce.caches.stores.protocol import Held, Terms
from askonce.semantic.miss import Moment
from askonce.steps import Steps
from askonce.upkeep.instance import Instance

COPY_LIFE_S = 10.0  # a put elsewhere is no purge, so only reading again shows a replaced value


class TieredStore(PostgresStore):
    """A purge drops all of its tenant's copies from this cache. L1 refills those that it left."""

    def __init__(
        self, instance: Instance, kind: Kind[Any], max_mb: float, lease: Lease, l0_mb: float
    ) -> None:
        self._lease = lease
        self._l0_mb = l0_mb
        super().__init__(instance, kind, max_mb)

    def reset(self) -> None:
        super().reset()
        self._lock = threading.Lock()
        self._copies: Lru[int] = Lru(self._l0_mb)  # each with the epoch that it was made in

    def read(self, shelf: Shelf, hashes: Sequence[str]) -> Steps[list[Held | None]]:
        lease = self._lease
        if (now := time.monotonic()) >= lease.renew_at and self._has_copy(shelf, hashes, now):
            yield from lease.renew()
        found = self._trusted_copies(shelf, hashes)
        if all(found):
            return found
        missing = [place for place, held in enumerate(found) if held is None]
        epoch = yield from lease.epoch()
        rows = yield from super().read(shelf, [hashes[place] for place in missing])
        with self._lock:
            for place, held in zip(missing, rows, strict=True):
                found[place] = held
                # A copy that is there by now may come from a later write than this read saw.
                if held and (key := (shelf, hashes[place])) not in self._copies:
                    expires_at = min(held.expires_at, now + COPY_LIFE_S)
                    self._copies.put(key, Held(held.data, expires_at, "L0"), epoch)
        return found

    def write(self, shelf: Shelf, values: Mapping[str, bytes], terms: Terms) -> Steps[str | None]:
        expires_at = time.monotonic() + min(terms.ttl_s or math.inf, COPY_LIFE_S)
        epoch = yield from self._lease.epoch()
        if (refusal := (yield from super().write(shelf, values, terms))) is None:
            with self._lock:
                for hash, data in values.items():
                    self._copies.put((shelf, hash), Held(data, expires_at, "L0"), epoch)
        return refusal

    def take_moment(self) -> Steps[Moment]:
        """Also brings L0 up to it, or an answer could be built from a retrieval purged before."""
        return self._lease.renew()

    def _has_copy(self, shelf: Shelf, hashes: Sequence[str], now: float) -> bool:
        with self._lock:
            return any(self._copies.get((shelf, hash), now) for hash in hashes)

    def _trusted_copies(self, shelf: Shelf, hashes: Sequence[str]) -> list[Held | None]:
        found: list[Held | None] = [None] * len(hashes)
        if (now := time.monotonic()) >= self._lease.valid_until:
            return found
        untouched, part = self._lease.history.untouched, (self.kind.table, shelf.tenant)
        with self._lock:
            for place, hash in enumerate(hashes):
                if copy := self._copies.get(key := (shelf, hash), now):
                    if untouched(part, copy[1]):
                        found[place] = copy[0]
                        self.note_use(key, now)
                    else:
                        self._copies.discard(key)
        return found
