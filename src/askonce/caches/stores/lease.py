"""The right to serve from L0, which a process earns by reading the purge log.

A check lists the purges that committed since the last check's snapshot, and vouches for the rest of
L0 until LEASE_S after it began. So LEASE_S after a purge commits, every process either knows of it
or has stopped trusting its L0. Only a request that finds a copy checks, with one statement for all
tenants, and an idle process checks nothing.
"""

import threading
import time

from askonce.caches.shelves import ANSWER, EMBEDDING, RETRIEVAL
from askonce.caches.stores.history import PurgeHistory
from askonce.postgres.statement import Statement
from askonce.steps import Sleep, Steps
from askonce.threads import reset_now_and_after_fork
from askonce.upkeep.instance import Instance

LEASE_S = 0.1
_RENEW_AFTER_S = 0.8 * LEASE_S  # early, so that other requests go on hitting meanwhile
_CLOCK_DRIFT = 1.01
_LONGEST_GAP_S = 86_400  # the log is swept, so it cannot vouch for ever

_ALL_TABLES = (EMBEDDING.table, RETRIEVAL.table, ANSWER.table)
_TABLES_BY_PURGE = {
    "model": (EMBEDDING.table,),
    "corpus": (RETRIEVAL.table, ANSWER.table),
    "policy": (ANSWER.table,),
    "delete": _ALL_TABLES,
    "erase tenant": _ALL_TABLES,
}

# The transactions that the old snapshot could not see are the later ones and those it saw running.
# Any beyond the new snapshot came with a dump.
NEW_PURGES = Statement("""
    SELECT pg_current_snapshot()::text, date_part('epoch', pg_postmaster_start_time()), kind, tenant
    FROM (SELECT) AS always LEFT JOIN (
        SELECT kind, tenant FROM askonce.purges
        WHERE purged_by >= pg_snapshot_xmax({seen:text}::pg_snapshot)
            AND purged_by < pg_snapshot_xmax(pg_current_snapshot()) AND namespace = {namespace:text}
        UNION
        SELECT kind, tenant FROM askonce.purges
        WHERE purged_by = ANY (ARRAY(SELECT pg_snapshot_xip({seen:text}::pg_snapshot)))
            AND namespace = {namespace:text}
    ) AS new ON true
""")


def outlast_leases() -> Steps[None]:
    """Wait until no process can serve what a purge, already committed, removed."""
    yield Sleep(LEASE_S * _CLOCK_DRIFT)


class Lease:
    """`history` has the purges by table and tenant, and is complete until `valid_until`."""

    def __init__(self, instance: Instance) -> None:
        self._instance = instance
        reset_now_and_after_fork(self)

    def reset(self) -> None:
        self.history = PurgeHistory()
        self.valid_until = self.renew_at = -float("inf")
        self._lock = threading.Lock()
        self._snapshot: str | None = None
        self._server_started: float | None = None

    def epoch(self) -> Steps[int]:
        """What to stamp a copy with. Take it before the statement that reads or writes the row."""
        if self._snapshot is None:
            yield from self.renew()
        return self.history.epoch

    def renew(self) -> Steps[None]:
        started = time.monotonic()
        self.renew_at = started + _RENEW_AFTER_S
        seen, server_seen = self._snapshot, self._server_started
        rows = yield from self._instance.database.query(
            NEW_PURGES, seen=seen, namespace=self._instance.namespace
        )
        snapshot, server_started = rows[0][:2]
        with self._lock:
            if seen is None and self._snapshot is not None:
                return  # another request was first, and later checks start from its snapshot
            # Another server numbers its transactions differently.
            if server_started != server_seen or started > self.valid_until + _LONGEST_GAP_S:
                self.history.purge_all()
            for _, _, kind, tenant in rows:
                for table in _TABLES_BY_PURGE.get(kind, ()):
                    if tenant is None:
                        self.history.purge_all()
                    else:
                        self.history.purge((table, tenant))
            self._snapshot, self._server_started = snapshot, server_started
            self.valid_until = max(self.valid_until, started + LEASE_S)
