"""L1: the store that keeps a cache's values in its Postgres table, shared by every instance."""

import math
import time
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from askonce.backend import purges
from askonce.backend.backend import Backend
from askonce.backend.single_flight import Find, Produce
from askonce.backend.snapshot import Snapshot, snapshot_values, take_snapshot
from askonce.backend.usage import UsageBuffer, Use
from askonce.caches.keys import CacheSpec, Dependency, KeyPrefix
from askonce.caches.stores.protocol import Batch, StoredValue, WriteConditions
from askonce.caches.stores.statements import NEW_ROW, ROW_BYTES, statements_for
from askonce.caches.values import V
from askonce.costs import Cost, cost_json
from askonce.db.errors import BusyError
from askonce.db.statement import Statement, as_columns
from askonce.keys import digest
from askonce.runtime.steps import Steps

_READ_AT_ONCE = 1_000


class PostgresStore:
    def __init__(self, backend: Backend, spec: CacheSpec[Any], max_mb: float) -> None:
        self.spec = spec
        self._backend = backend
        self._statements = statements_for(spec)
        self._usage = UsageBuffer(self._write_uses)
        self._budget = backend.add_cache(spec.name, max_mb, self._usage.flush)

    def read(self, prefix: KeyPrefix, hashes: Sequence[str]) -> Steps[list[StoredValue | None]]:
        found: list[StoredValue | None] = [None] * len(hashes)
        for start in range(0, len(hashes), _READ_AT_ONCE):
            some, now = hashes[start : start + _READ_AT_ONCE], time.monotonic()
            rows = yield from self._select(prefix, some)
            for position, data, seconds_left, fields, took_s in rows:
                expires_at = math.inf if seconds_left is None else now + seconds_left
                cost = Cost(**fields) if fields else None
                found[start + position - 1] = StoredValue(data, expires_at, "L1", cost, took_s or 0)
                self._usage.note((prefix, some[position - 1]))
        return found

    def write(
        self, prefix: KeyPrefix, batch: Batch, conditions: WriteConditions
    ) -> Steps[str | None]:
        # Sorted, so that two batches lock their rows in the same order.
        rows: list[tuple[Any, ...]] = [
            (hash, data, cost_json(cost), seconds)
            for hash, (data, cost, seconds) in sorted(batch.items())
        ]
        if len(rows) == 1:
            statement, new = self._statements.write_one, dict(zip(NEW_ROW, rows[0], strict=True))
        else:
            statement, new = self._statements.write_many, as_columns(NEW_ROW, rows)
        needs = conditions.dependencies
        try:
            reply = yield from self._query(
                statement,
                prefix,
                **new,
                dependencies=list(map(str, needs)),
                corpus_ids=[names[0] for rule, names in needs if rule == "corpus"],
                ttl_s=conditions.ttl_s,
                yields_to_newer=conditions.yields_to_newer,
                **snapshot_values(conditions.snapshot),
            )
        except BusyError:
            return "purge_in_progress"
        refusal: str | None = reply[0][0]
        if refusal is None:
            self._budget.written += sum(len(each.value) + ROW_BYTES for each in batch.values())
        return refusal

    def take_snapshot(self, *, read_at: float = math.inf) -> Steps[Snapshot]:
        return take_snapshot(self._backend.database)

    def share(self, key: bytes, find: Find[V], produce: Produce[V]) -> Steps[V]:
        lease_key = digest(self._backend.namespace, key.hex())
        return self._backend.single_flight.share(lease_key, find, produce)

    def purge(self, tenant: str, dependency: Dependency, connection: object) -> Steps[int]:
        """A corpus purge removes both retrievals and answers, whichever cache's store runs it."""
        names = dict(zip(("name", "version"), dependency.names, strict=False))
        purge = purges.BY_RULE[dependency.rule]
        return purges.run_purge(self._backend, purge, connection, tenant=tenant, **names)

    def _select(self, prefix: KeyPrefix, hashes: Sequence[str]) -> Steps[list[Any]]:
        if len(hashes) == 1:
            return self._query(self._statements.read_one, prefix, hash=hashes[0])
        return self._query(self._statements.read_many, prefix, hashes=hashes)

    def _write_uses(self, uses: dict[tuple[KeyPrefix, str], Use]) -> Steps[None]:
        idle_s: defaultdict[KeyPrefix, dict[str, float]] = defaultdict(dict)
        for (prefix, hash), use in uses.items():
            idle_s[prefix][hash] = use.idle_s
        for prefix, by_hash in idle_s.items():
            yield from self._query(
                self._statements.touch, prefix, hash=list(by_hash), idle_s=list(by_hash.values())
            )

    def _query(self, statement: Statement, prefix: KeyPrefix, /, **values: Any) -> Steps[list[Any]]:
        values.update(zip(self.spec.version_columns, prefix.versions, strict=True))
        return self._backend.database.query(
            statement, namespace=self._backend.namespace, tenant=prefix.tenant, **values
        )
