"""The right to serve from L0, which a process earns by reading the purge log.

A check lists the purges that committed since the last check's snapshot, and vouches for the rest of
L0 until LEASE_S after it began. So LEASE_S after a purge commits, every process either knows of it
or has stopped trusting its L0. Only a request that finds a copy checks, with one statement for all
tenants, and an idle process checks nothing.
"""

import threading
import time

from askonce.backend.backend import Backend
from askonce.caches.keys import ANSWER, EMBEDDING, RETRIEVAL
from askonce.caches.stores.history import PurgeHistory
from askonce.db.statement import Statement
from askonce.runtime.steps import Sleep, Steps
from askonce.runtime.threads import reset_now_and_after_fork
from askonce.semantic.miss import Snapshot

LEASE_S = 0.1
_RENEW_AFTER_S = 0.8 * LEASE_S  # early, so that other requests go on hitting meanwhile
_CLOCK_DRIFT = 1.01
_LONGEST_GAP_S = 86_400  # the log is swept, so it cannot vouch for ever
_MOST_PURGES = 2_000  # past this, dropping all of L0 is quicker than reading on

_ALL_TABLES = (EMBEDDING.table, RETRIEVAL.table, ANSWER.table)
_TABLES_BY_PURGE = {
    "model": (EMBEDDING.table,),
    "corpus": (RETRIEVAL.table, ANSWER.table),
    "policy": (ANSWER.table,),
    "delete": _ALL_TABLES,
    "erase tenant": _ALL_TABLES,
}

# The transactions that the old snapshot could not see are the later ones and those it saw running.
# Any beyond the new snapshot came with a dump. Each lock is let go at once: there may be thousands.
NEW_PURGES = Statement("""
    SELECT pg_current_snapshot()::text, date_part('epoch', now()),
        date_part('epoch', pg_postmaster_start_time()), kind, tenant,
        NOT (pg_try_advisory_lock_shared(askonce.unfinished_key(purged_by))
            AND pg_advisory_unlock_shared(askonce.unfinished_key(purged_by)))
    FROM (SELECT) AS always LEFT JOIN (
        SELECT kind, tenant, purged_by FROM askonce.purges
        WHERE purged_by >= pg_snapshot_xmax({seen:text}::pg_snapshot)
            AND purged_by < pg_snapshot_xmax(pg_current_snapshot()) AND namespace = {namespace:text}
        UNION ALL
        SELECT kind, tenant, purged_by FROM askonce.purges
        WHERE purged_by = ANY (ARRAY(SELECT pg_snapshot_xip({seen:text}::pg_snapshot)))
            AND namespace = {namespace:text}
        LIMIT {most:int8}
    ) AS new ON true
""")


def outlast_leases() -> Steps[None]:
    """Wait until no process can serve what a purge, already committed, removed."""
    yield Sleep(LEASE_S * _CLOCK_DRIFT)


class PurgeFeed:
    """`history` has the purges by table and tenant, and is complete until `valid_until`."""

    def __init__(self, backend: Backend) -> None:
        self._backend = backend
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

    def renew(self) -> Steps[Snapshot]:
        """Learn of every purge so far, and return that moment."""
        started = time.monotonic()
        self.renew_at = started + _RENEW_AFTER_S
        seen, server_seen = self._snapshot, self._server_started
        rows = yield from self._backend.database.query(
            NEW_PURGES, seen=seen, namespace=self._backend.namespace, most=_MOST_PURGES
        )
        snapshot, database_time, server_started = rows[0][:3]
        with self._lock:
            # A first check vouches for nothing older, and nor does one on another server.
            too_far_behind = (
                len(rows) == _MOST_PURGES or started > self.valid_until + _LONGEST_GAP_S
            )
            if server_started != server_seen or too_far_behind:
                self.history.purge_all()
            for *_, kind, tenant, _ in rows:
                for table in _TABLES_BY_PURGE.get(kind, ()):
                    if tenant is None:
                        self.history.purge_all()
                    else:
                        self.history.purge((table, tenant))
            unfinished = any(row[-1] for row in rows)  # so the next check must list it again
            self._snapshot = seen if unfinished else snapshot
            self._server_started = server_started
            self.valid_until = max(self.valid_until, started + LEASE_S)
        return Snapshot(snapshot, database_time, time.time())
