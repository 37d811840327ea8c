"""Following the purge log, so that L0 never serves what was purged or replaced.

L0 is trusted under a *lease*. To renew it, a process lists the purges that committed since its
last check, and the lease then lasts for `L0_LEASE_S` from when that check began. So once a purge
is `L0_LEASE_S` old, every process either knows of it or has stopped trusting its L0.

`TieredStore` renews the lease only when a request finds a copy, with one statement for all
tenants. An idle process sends nothing.
"""

import threading
import time
from typing import Any

from sqlalchemy import and_, any_, case, cast, func, null, select, true, union_all

from askonce.backend import purges
from askonce.backend.backend import Backend
from askonce.backend.snapshot import SNAPSHOT_COLUMNS, Snapshot, as_pg_snapshot
from askonce.caches.keys import ANSWER, EMBEDDING, RETRIEVAL
from askonce.caches.stores.purge_history import PurgeHistory
from askonce.db.models import Purge, Replacement
from askonce.db.statement import TEXTS, Statement, equal_to_params, param
from askonce.runtime.steps import Steps
from askonce.runtime.threads import reset_now_and_after_fork

_RENEW_AFTER_S = 0.8 * purges.L0_LEASE_S  # early, so that other requests go on hitting meanwhile
_LONGEST_GAP_S = 86_400  # old purges leave the log, so after a long pause all of L0 is dropped
_MOST_PURGES = 2_000  # past this, dropping all of L0 is quicker than reading on

_ALL_CACHES = (EMBEDDING.name, RETRIEVAL.name, ANSWER.name)
# The caches that each `kind` in the purge log affects. Any other kind leaves L0 alone.
_CACHES_BY_PURGE = {
    "model": (EMBEDDING.name,),
    "corpus": (RETRIEVAL.name, ANSWER.name),
    "policy": (ANSWER.name,),
    "tenant": (RETRIEVAL.name, ANSWER.name),
    "delete": _ALL_CACHES,
    "erase tenant": _ALL_CACHES,
    **{name: (name,) for name in _ALL_CACHES},  # a replacement goes by the name of its cache
}


def _new_purges_statement() -> Statement:
    """What was purged or replaced since the last check, with one row even if nothing was."""
    seen, present = as_pg_snapshot(param("seen")), func.pg_current_snapshot()

    def since_last_check(logged: Any, by: Any) -> list[Any]:
        # A transaction id that is beyond even the present snapshot came from a restored dump.
        begun_since = (by >= func.pg_snapshot_xmax(seen)) & (by < func.pg_snapshot_xmax(present))
        running_then = by == any_(func.array(select(func.pg_snapshot_xip(seen)).scalar_subquery()))
        return [logged.where(begun_since), logged.where(running_then)]

    whole_tenant = (Purge.kind == "scope") & (Purge.target == "* / *")
    kind = case((whole_tenant, "tenant"), else_=Purge.kind).label("kind")
    purged = select(kind, Purge.tenant, cast(null(), TEXTS).label("hashes"), Purge.purged_by)
    replaced = select(
        Replacement.cache, Replacement.tenant, Replacement.hashes, Replacement.replaced_by
    )
    new = union_all(
        *since_last_check(purged.where(equal_to_params(Purge.namespace)), Purge.purged_by),
        *since_last_check(
            replaced.where(equal_to_params(Replacement.namespace)), Replacement.replaced_by
        ),
    )
    purge = new.limit(_MOST_PURGES).subquery()
    # A purge holds this lock until its rows are gone, so getting the lock shows that it has
    # finished. We release each at once, since Postgres has room for only so many locks.
    lock = func.askonce.unfinished_key(purge.c.purged_by)
    finished = and_(func.pg_try_advisory_lock_shared(lock), func.pg_advisory_unlock_shared(lock))
    server_started = func.date_part("epoch", func.askonce.server_started())
    query = select(
        *SNAPSHOT_COLUMNS, server_started, purge.c.kind, purge.c.tenant, purge.c.hashes, ~finished
    )
    return Statement(query.select_from(select(1).subquery().outerjoin(purge, true())))


NEW_PURGES = _new_purges_statement()


class PurgeFeed:
    """`history` has the purges by cache, tenant and hash, and is complete until `valid_until`."""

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
        """Learn of every purge so far, and return that snapshot."""
        started = time.monotonic()
        self.renew_at = started + _RENEW_AFTER_S
        seen, server_seen = self._snapshot, self._server_started
        rows = yield from self._backend.database.query(
            NEW_PURGES, seen=seen, namespace=self._backend.namespace
        )
        snapshot, database_time, server_started = rows[0][:3]
        with self._lock:
            # After a crash or a failover, the log cannot say what was purged in between.
            too_far_behind = (
                len(rows) == _MOST_PURGES or started > self.valid_until + _LONGEST_GAP_S
            )
            if server_started != server_seen or too_far_behind:
                self.history.purge_all()
            for *_, kind, tenant, hashes, _ in rows:
                for cache in _CACHES_BY_PURGE.get(kind, ()):
                    if tenant is None:
                        self.history.purge_all()
                    elif hashes is None:
                        self.history.purge((cache, tenant))
                    else:
                        for hash in hashes:
                            self.history.purge((cache, tenant, hash))
            unfinished = any(row[-1] for row in rows)  # so the next check must list it again
            self._snapshot, self._server_started = (
                (seen, server_seen) if unfinished else (snapshot, server_started)
            )
            self.valid_until = max(self.valid_until, started + purges.L0_LEASE_S)
        return Snapshot(snapshot, database_time)
