"""L1: one of the three tables, shared by every instance."""

import math
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from askonce.backend.backend import Backend
from askonce.caches.keys import CacheSpec, Dependency, KeyPrefix
from askonce.caches.stores.protocol import ENTRY_BYTES, StoredValue, V, WriteConditions
from askonce.caches.stores.purge_feed import outlast_leases
from askonce.caches.stores.statements import PURGES, statements_for
from askonce.db.database import BusyError
from askonce.db.statement import Statement
from askonce.db.transaction import count_purged
from askonce.keys import digest
from askonce.runtime.steps import Steps
from askonce.runtime.threads import reset_now_and_after_fork
from askonce.semantic.miss import Snapshot, take_snapshot

_READ_AT_ONCE = 1_000
_TOUCH_AT_ONCE = 200
_MOST_USES_BUFFERED = 100_000


class PostgresStore:
    def __init__(self, backend: Backend, kind: CacheSpec[Any], max_mb: float) -> None:
        self.kind = kind
        self._backend = backend
        self._database = backend.database
        self._sql = statements_for(kind)
        self._budget = backend.add_cache(kind.table, max_mb, self._record_uses)
        reset_now_and_after_fork(self)

    def reset(self) -> None:
        self._used: dict[tuple[KeyPrefix, str], float] = {}

    def read(self, prefix: KeyPrefix, hashes: Sequence[str]) -> Steps[list[StoredValue | None]]:
        found: list[StoredValue | None] = [None] * len(hashes)
        for start in range(0, len(hashes), _READ_AT_ONCE):
            some, now = hashes[start : start + _READ_AT_ONCE], time.monotonic()
            statement = self._sql.read_one if len(some) == 1 else self._sql.read_many
            rows = yield from self._query(statement, prefix, hash=some[0], hashes=some)
            for place, data, seconds_left in rows:
                expires_at = math.inf if seconds_left is None else now + seconds_left
                found[start + place - 1] = StoredValue(data, expires_at, "L1")
                self.note_use((prefix, some[place - 1]), now)
        return found

    def write(
        self, prefix: KeyPrefix, values: Mapping[str, bytes], terms: WriteConditions
    ) -> Steps[str | None]:
        hashes = sorted(values)  # so that two batches lock their rows in the same order
        try:
            rows = yield from self._query(
                self._sql.write,
                prefix,
                hashes=hashes,
                values=[values[hash] for hash in hashes],
                needs=map(str, terms.dependencies),
                corpus_ids=[names[0] for rule, names in terms.dependencies if rule == "corpus"],
                ttl_s=terms.ttl_s,
                entry_bytes=ENTRY_BYTES,
                snapshot=terms.moment and terms.moment.snapshot,
                missed_at=terms.moment and terms.moment.database_time,
            )
        except BusyError:
            return "purge_in_progress"
        refusal: str | None = rows[0][0]
        if refusal is None:
            self._budget.written += sum(map(len, values.values())) + ENTRY_BYTES * len(values)
        return refusal

    def take_snapshot(self) -> Steps[Snapshot]:
        return take_snapshot(self._database)

    def share(
        self,
        key: bytes,
        find: Callable[[], Steps[V | None]],
        produce: Callable[[], Steps[tuple[V, bool]]],
    ) -> Steps[V]:
        lease_key = digest(self._backend.namespace, key.hex())
        return self._backend.flights.share(lease_key, find, produce)

    def purge(self, tenant: str, dependency: Dependency, connection: object) -> Steps[int]:
        """A corpus purge takes the retrievals and the answers, whichever store runs it."""
        names = dict(zip(("name", "version"), dependency.names, strict=False))
        return purge(self._backend, PURGES[dependency.rule], connection, tenant=tenant, **names)

    def note_use(self, key: tuple[KeyPrefix, str], now: float) -> None:
        """Have eviction learn of a hit, off the request path."""
        if len(self._used) < _MOST_USES_BUFFERED:
            self._used[key] = now

    def _record_uses(self) -> Steps[None]:
        used, self._used = self._used, {}
        by_shelf: dict[KeyPrefix, list[tuple[str, float]]] = {}
        for (prefix, hash), at in used.copy().items():  # a request may still be adding to it
            by_shelf.setdefault(prefix, []).append((hash, at))
        for prefix, uses in by_shelf.items():
            for start in range(0, len(uses), _TOUCH_AT_ONCE):
                yield from self._touch(prefix, uses[start : start + _TOUCH_AT_ONCE])

    def _touch(self, prefix: KeyPrefix, uses: Iterable[tuple[str, float]]) -> Steps[None]:
        hashes, times = zip(*uses, strict=True)
        now = time.monotonic()
        yield from self._query(
            self._sql.touch, prefix, hashes=hashes, idle_s=[now - at for at in times]
        )

    def _query(self, statement: Statement, prefix: KeyPrefix, /, **values: Any) -> Steps[list[Any]]:
        values.update(zip(self.kind.version_columns, prefix.versions, strict=True))
        return self._database.query(
            statement, namespace=self._backend.namespace, tenant=prefix.tenant, **values
        )


def purge(backend: Backend, statement: Statement, connection: object, **values: str) -> Steps[int]:
    """Run a purge. Unless the caller is to commit it, also wait until it has reached every L0."""
    values["namespace"] = backend.namespace
    result = yield from count_purged(backend.database, connection, statement, values)
    if connection is None:
        yield from outlast_leases()
    return result
