"""L1: one of the three tables, shared by every instance."""

import math
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from askonce.caches.shelves import Dependency, Kind, Shelf
from askonce.caches.stores.lease import outlast_leases
from askonce.caches.stores.protocol import ENTRY_BYTES, Held, Terms, V
from askonce.caches.stores.statements import PURGES, statements_for
from askonce.keys import digest
from askonce.postgres.database import BusyError
from askonce.postgres.statement import Statement
from askonce.postgres.transaction import count_purged
from askonce.semantic.miss import Moment, take_moment
from askonce.steps import Steps
from askonce.threads import reset_now_and_after_fork
from askonce.upkeep.instance import Instance

_READ_AT_ONCE = 1_000
_TOUCH_AT_ONCE = 200
_MOST_USES_BUFFERED = 100_000


class PostgresStore:
    def __init__(self, instance: Instance, kind: Kind[Any], max_mb: float) -> None:
        self.kind = kind
        self._instance = instance
        self._database = instance.database
        self._sql = statements_for(kind)
        self._budget = instance.add_cache(kind.table, max_mb, self._record_uses)
        reset_now_and_after_fork(self)

    def reset(self) -> None:
        self._used: dict[tuple[Shelf, str], float] = {}

    def read(self, shelf: Shelf, hashes: Sequence[str]) -> Steps[list[Held | None]]:
        found: list[Held | None] = [None] * len(hashes)
        for start in range(0, len(hashes), _READ_AT_ONCE):
            some, now = hashes[start : start + _READ_AT_ONCE], time.monotonic()
            statement = self._sql.read_one if len(some) == 1 else self._sql.read_many
            rows = yield from self._query(statement, shelf, hash=some[0], hashes=some)
            for place, data, seconds_left in rows:
                expires_at = math.inf if seconds_left is None else now + seconds_left
                found[start + place - 1] = Held(data, expires_at, "L1")
                self.note_use((shelf, some[place - 1]), now)
        return found

    def write(self, shelf: Shelf, values: Mapping[str, bytes], terms: Terms) -> Steps[str | None]:
        hashes = sorted(values)  # so that two batches lock their rows in the same order
        try:
            rows = yield from self._query(
                self._sql.write,
                shelf,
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

    def take_moment(self) -> Steps[Moment]:
        return take_moment(self._database)

    def share(
        self,
        key: bytes,
        find: Callable[[], Steps[V | None]],
        produce: Callable[[], Steps[tuple[V, bool]]],
    ) -> Steps[V]:
        lease_key = digest(self._instance.namespace, key.hex())
        return self._instance.flights.share(lease_key, find, produce)

    def purge(self, tenant: str, dependency: Dependency, connection: object) -> Steps[int]:
        """A corpus purge takes the retrievals and the answers, whichever store runs it."""
        names = dict(zip(("name", "version"), dependency.names, strict=False))
        return purge(self._instance, PURGES[dependency.rule], connection, tenant=tenant, **names)

    def note_use(self, key: tuple[Shelf, str], now: float) -> None:
        """Have eviction learn of a hit, off the request path."""
        if len(self._used) < _MOST_USES_BUFFERED:
            self._used[key] = now

    def _record_uses(self) -> Steps[None]:
        used, self._used = self._used, {}
        by_shelf: dict[Shelf, list[tuple[str, float]]] = {}
        for (shelf, hash), at in used.copy().items():  # a request may still be adding to it
            by_shelf.setdefault(shelf, []).append((hash, at))
        for shelf, uses in by_shelf.items():
            for start in range(0, len(uses), _TOUCH_AT_ONCE):
                yield from self._touch(shelf, uses[start : start + _TOUCH_AT_ONCE])

    def _touch(self, shelf: Shelf, uses: Iterable[tuple[str, float]]) -> Steps[None]:
        hashes, times = zip(*uses, strict=True)
        now = time.monotonic()
        yield from self._query(
            self._sql.touch, shelf, hashes=hashes, idle_s=[now - at for at in times]
        )

    def _query(self, statement: Statement, shelf: Shelf, /, **values: Any) -> Steps[list[Any]]:
        values.update(zip(self.kind.version_columns, shelf.versions, strict=True))
        return self._database.query(
            statement, namespace=self._instance.namespace, tenant=shelf.tenant, **values
        )


def purge(
    instance: Instance, statement: Statement, connection: object, **values: str
) -> Steps[int]:
    """Run a purge. Unless the caller is to commit it, also wait until it has reached every L0."""
    values["namespace"] = instance.namespace
    result = yield from count_purged(instance.database, connection, statement, values)
    if connection is None:
        yield from outlast_leases()
    return result
