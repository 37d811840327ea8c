"""What one open cache object holds: its connections, its counters and its background tasks.

`SemanticCache` and `Caches` each make one `Backend`, and pass it to their operations. It has
nothing to do with the manual's "your own backend", which means a subclass of, say, `AnswerCache`.

A cache is *idle* a few seconds after its last call. It then writes what it has buffered, and sends
nothing more, so that a serverless database can sleep. So a task that queries even when it has
nothing to write must be registered with `when=backend.in_use`.
"""

import atexit
import math
import os
import time
import weakref
from collections.abc import Callable
from contextlib import suppress

from askonce.backend.counters import Counters
from askonce.backend.eviction import Budget, sweep
from askonce.backend.single_flight import CLAIM, RENEW_EVERY_S, SingleFlight
from askonce.db.database import Database
from askonce.db.url import Url
from askonce.errors import AskonceError
from askonce.keys import digest
from askonce.runtime.background import BackgroundTasks
from askonce.runtime.steps import Steps, run
from askonce.validation import checked_name, checked_number

_IDLE_AFTER_S = 5.0
_COUNT_EVERY_S = 5.0
_RECORD_USES_EVERY_S = 30.0  # rarely, since each use rewrites a row
_SWEEP_EVERY_S = 10.0
_REST_PER_SECOND_SWEPT = 50  # so a database that takes long to sweep is swept less often
_SWEEP_LEASE = digest("sweep")

_open: weakref.WeakSet["Backend"] = weakref.WeakSet()


class Backend:
    def __init__(
        self, url: Url | None, namespace: str, *, timeout_s: float, max_connections: int
    ) -> None:
        self.namespace = checked_name("namespace", namespace)
        self.database = Database(url, timeout_s=timeout_s, max_connections=max_connections)
        self.counters = Counters(self.database, namespace)
        self.single_flight = SingleFlight(self.database)
        self.background = BackgroundTasks()
        self._buffers = [self.counters.flush]
        self._budgets: list[Budget] = []
        self._called_at = -math.inf
        self.background.every(RENEW_EVERY_S, self.single_flight.renew)
        self.background.every(_COUNT_EVERY_S, self.counters.flush)
        self.background.every(_SWEEP_EVERY_S / 2, self._sweep_if_due, when=self.in_use)
        self.background.every(_IDLE_AFTER_S, self._write_buffers, when=lambda: not self.in_use())
        self.background.every(_IDLE_AFTER_S, self.database.disconnect_if_idle)
        _open.add(self)

    def wake(self) -> None:
        """Note a call, and start the background tasks. Any call may be the first after a fork."""
        self._called_at = time.monotonic()
        if not self.background.timer_running:
            self.background.start_timer()

    def in_use(self) -> bool:
        return time.monotonic() - self._called_at < _IDLE_AFTER_S

    def add_cache(
        self, name: str, max_mb: float, flush_usage: Callable[[], Steps[None]] | None = None
    ) -> Budget:
        """Keep a cache's rows within `max_mb`, and write its buffered hits regularly."""
        max_bytes = checked_number("the size budget in MB", max_mb, 0.001) * 2**20
        budget = Budget(self.database, name, self.namespace, max_bytes, flush_usage)
        self._budgets.append(budget)
        self.background.every(1, budget.enforce_if_due, when=self.in_use)
        if flush_usage:
            self._buffers.append(flush_usage)
            self.background.every(_RECORD_USES_EVERY_S, flush_usage)
        return budget

    def flush(self) -> Steps[None]:
        """Write all that is buffered, and wait for the background tasks that are running."""
        yield from self._write_buffers()
        yield from self.background.finish(self.database.timeout_s)

    def sweep(self) -> Steps[int]:
        """Remove what has expired or is over a budget, and return how many rows that was."""
        removed = yield from sweep(self.database)
        for budget in self._budgets:
            removed += yield from budget.enforce()
        return removed

    def close(self) -> Steps[None]:
        _open.discard(self)
        self.background.stop()
        try:
            with suppress(AskonceError):
                yield from self.flush()
        finally:
            self.database.close()

    def _write_buffers(self) -> Steps[None]:
        for flush in self._buffers:
            yield from flush()

    def _sweep_if_due(self) -> Steps[None]:
        """Sweep if no other process has lately. The one that gets the sweep's lease does it."""
        me, started = os.urandom(16), time.monotonic()
        [(holder,)] = yield from self.database.query(
            CLAIM, key=_SWEEP_LEASE, holder=me, seconds=_SWEEP_EVERY_S
        )
        if holder == me:
            yield from sweep(self.database)
            # Keeping the lease for a while makes every process wait before the next sweep.
            rest_s = min(_REST_PER_SECOND_SWEPT * (time.monotonic() - started), 120)
            yield from self.database.query(
                CLAIM, key=_SWEEP_LEASE, holder=me, seconds=max(rest_s, _SWEEP_EVERY_S)
            )


@atexit.register
def _close_all() -> None:
    for backend in list(_open):
        run(backend.close())
