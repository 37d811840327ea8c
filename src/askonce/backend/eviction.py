"""Keeping a cache's table within its time and size limits.

Such a table has the columns `tenant`, `namespace`, `size`, `used_at` and `expires_at`.
"""

import time
from collections.abc import Callable, Sequence

from askonce.db.connection import Row
from askonce.db.database import Database
from askonce.db.statement import Statement
from askonce.runtime.steps import Steps

BATCH = 1_000

_DISCARD = Statement("""
    SELECT askonce.discard({table:text}::regclass, {tenants:text[]}, {places:text[]})
""")
_FILL_AFTER_EVICTION = 0.9  # so that one look at the whole table pays for many writes
_MEASURE_EVERY_S = 300
_WRITERS = 32  # a process looks again when it has used this share of the room that was left


def remove_all(database: Database, table: str, which: Statement, **values: object) -> Steps[int]:
    """Remove, a batch at a time, the rows whose tenant and ctid `which` selects."""
    total = 0
    while True:
        rows = yield from database.query_patiently(which, batch=BATCH, **values)
        removed = yield from _discard(database, table, rows)
        total += removed
        if len(rows) < BATCH or not removed:
            return total


def remove_expired(database: Database, table: str) -> Steps[int]:
    """Remove what database time has expired, in every namespace."""
    return remove_all(database, table, older_than(table, "expires_at", "0"))


def older_than(table: str, column: str, age: str) -> Statement:
    return Statement(f"""
        SELECT tenant, ctid::text FROM askonce.{table}
        WHERE {column} <= now() - interval '{age}' LIMIT {{batch:int8}}
    """)


def _discard(database: Database, table: str, rows: Sequence[Row]) -> Steps[int]:
    total = 0
    for start in range(0, len(rows), BATCH):
        tenants, places = zip(*rows[start : start + BATCH], strict=True)
        [(removed,)] = yield from database.query_patiently(
            _DISCARD, table=f"askonce.{table}", tenants=tenants, places=places
        )
        total += removed
    return total


def fair_share(sizes: Sequence[int], budget: float) -> float:
    """The size to cut the largest tenants down to, so that all of them fit in the budget."""
    for smaller, size in enumerate(sorted(sizes)):
        if size > (share := budget / (len(sizes) - smaller)):
            return share
        budget -= size
    return float("inf")


class Budget:
    """A namespace's byte budget in one table. The largest tenants lose their least recently used.

    `record_uses` writes this process's recent hits, so that eviction knows of them.
    """

    def __init__(
        self,
        database: Database,
        table: str,
        namespace: str,
        max_bytes: float,
        record_uses: Callable[[], Steps[None]],
    ) -> None:
        self.written = 0  # bytes, by this process since it last measured
        self._database = database
        self._table = table
        self._namespace = namespace
        self._max_bytes = max_bytes
        self._record_uses = record_uses
        self._allowance = 0.0
        self._measured_at = 0.0
        self._sizes = Statement(f"""
            SELECT tenant, sum(size)::int8 FROM askonce.{table}
            WHERE namespace = {{namespace:text}} GROUP BY tenant
        """)
        self._least_used = Statement(f"""
            SELECT tenant, place::text FROM (
                SELECT tenant, ctid AS place,
                    sum(size) OVER (ORDER BY used_at DESC, ctid DESC) AS kept
                FROM askonce.{table}
                WHERE tenant = {{tenant:text}} AND namespace = {{namespace:text}}
            ) AS ranked WHERE kept > {{share:float8}}
        """)

    def enforce_if_due(self) -> Steps[None]:
        stale = time.monotonic() - self._measured_at > _MEASURE_EVERY_S
        if self.written > (0 if stale else self._allowance):
            yield from self.enforce()

    def enforce(self) -> Steps[int]:
        """Evict until the namespace fits, and return how many rows went."""
        self.written, self._measured_at = 0, time.monotonic()
        database, namespace = self._database, self._namespace
        rows = yield from database.query_patiently(self._sizes, namespace=namespace)
        sizes: dict[str, int] = dict(rows)
        room = self._max_bytes - sum(sizes.values())
        self._allowance = max(room / _WRITERS, self._max_bytes / 100)
        if room >= 0:
            return 0
        yield from self._record_uses()
        share, evicted = fair_share(list(sizes.values()), self._max_bytes * _FILL_AFTER_EVICTION), 0
        for tenant in [tenant for tenant, size in sizes.items() if size > share]:
            rows = yield from database.query_patiently(
                self._least_used, tenant=tenant, namespace=namespace, share=share
            )
            evicted += yield from _discard(database, self._table, rows)
        return evicted
