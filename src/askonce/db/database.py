"""`Database`: how the caches run their statements, under a deadline and a circuit breaker.

Each `Backend` has one. Reads and writes use `query`, which gives up after `timeout_s`. Purges,
sweeps and evictions use `query_patiently`, which may take minutes.
"""

import inspect
import time
from collections.abc import Mapping
from contextlib import closing, suppress
from functools import partial
from typing import Any

import psycopg
from psycopg import errors
from sqlalchemy import select

from askonce.db.connection import WAKE_S, Connection, Row
from askonce.db.errors import UNAVAILABLE, BusyError, ReplyLostError, translate
from askonce.db.pool import Pool
from askonce.db.revision import SchemaBehindError
from askonce.db.statement import Statement
from askonce.db.url import CheckedUrl, Url, UrlFunction, given_url, start_local
from askonce.errors import AskonceError, OverloadedError, SetupError, UnavailableError
from askonce.runtime.breaker import Breaker, log
from askonce.runtime.semaphore import Semaphore
from askonce.runtime.steps import Sleep, Steps, run
from askonce.validation import checked_number

_PING = Statement(select(1))
_PATIENCE_S = 600
_LEAST_PATIENT_TIMEOUT_S = 2
_TRIES = 4
_RETRY_AFTER_S = 0.5
_DISCONNECT_AFTER_S = 120
_LOG_AGAIN_AFTER_S = 60


class Database:
    """The connections of one cache. Opening it checks the schema and changes nothing.

    It opens even if the database is down. A wrong set-up, such as a missing schema, raises
    SetupError. Once any statement has worked, `query` raises only UnavailableError, so that a
    running application's calls miss instead of failing.
    """

    def __init__(self, url: Url | None, *, timeout_s: float, max_connections: int) -> None:
        self.timeout_s = checked_number("timeout_s", timeout_s, 0.001, _PATIENCE_S)
        size = int(checked_number("max_connections", max_connections, 1, 10_000))
        self.url = ready_url(url)
        self.has_citus = False
        self._breaker = Breaker("database")
        self._pool = Pool(partial(self._connect, timeout_s), size)
        self._patient_slots = Semaphore(max(size // 2, 1))  # the other half is kept for requests
        self._answered_at: float | None = None
        self._logged_at: dict[str, float] = {}
        self._closed = False
        # An async function may need the event loop, which this constructor would be blocking.
        if isinstance(self.url, str) or not inspect.iscoroutinefunction(self.url.function):
            with suppress(UnavailableError):
                run(self.query(_PING))

    def query(self, statement: Statement, /, **values: Any) -> Steps[list[Row]]:
        """Run a statement on the request path: within the deadline, and not during an outage."""
        return self.query_with(statement, values)

    def query_with(self, statement: Statement, values: Mapping[str, Any]) -> Steps[list[Row]]:
        """`query` for a caller that has many parameters in a dict, which this does not copy."""
        if self._breaker.failures:
            self._breaker.admit()
        return self._query(statement, values, self.timeout_s, patient=False)

    def query_patiently(self, statement: Statement, /, **values: Any) -> Steps[list[Row]]:
        """Run a statement that may take long, if the server first shows that it is alive.

        A database that cannot be reached may be waking, so it is tried for `WAKE_S`.

        While another transaction holds a lock that it needs, it gives its connection back every
        second and queues again. So purges that are blocked do not hold up those that are not.
        """
        started = time.monotonic()
        deadline = started + _PATIENCE_S
        while True:
            try:
                yield from self._patient_slots.acquire(deadline)
            except TimeoutError:
                raise BusyError("other purges held every connection for too long") from None
            try:
                timeout_s = max(self.timeout_s, _LEAST_PATIENT_TIMEOUT_S)
                return (yield from self._query(statement, values, timeout_s, patient=True))
            except (BusyError, OverloadedError):
                if time.monotonic() > deadline:
                    raise
                continue
            except UnavailableError as error:
                gave_up = time.monotonic() > started + WAKE_S
                if gave_up or self._closed or isinstance(error, ReplyLostError):
                    raise
            finally:
                self._patient_slots.release()
            yield Sleep(_RETRY_AFTER_S)

    def disconnect_if_idle(self) -> Steps[None]:
        """Some serverless databases only sleep once their last connection has closed."""
        if not self._answered_since(time.monotonic() - _DISCONNECT_AFTER_S):
            self._pool.drop_idle()
        yield from ()

    def close(self) -> None:
        self._closed = True
        self._pool.close()

    def _query(
        self, statement: Statement, values: Mapping[str, Any], timeout_s: float, patient: bool
    ) -> Steps[list[Row]]:
        if self._closed:
            raise UnavailableError("the cache is closed")  # a call in flight ends as a miss
        pool, started, tries = self._pool, time.monotonic(), 0
        deadline = started + timeout_s
        while True:
            tries += 1
            connection, sent = None, False
            try:
                connection = pool.take_idle() or (yield from self._connection(deadline))
                if not statement.repeatable:
                    connection.check_still_open()
                sent = True
                if patient:
                    rows = yield from connection.transact(statement, values, deadline, _PATIENCE_S)
                else:
                    rows = yield from connection.query(statement, values, deadline)
            except (psycopg.Error, TimeoutError, SetupError) as error:
                lost = connection is not None and connection.broken()
                unanswered = sent and (lost or isinstance(error, TimeoutError))
                if connection and isinstance(error, errors.ReadOnlySqlTransaction):
                    connection.close()  # a failover made this server a standby
                    pool.drop_idle()
                elif lost or (unanswered and not self._answered_since(started)):
                    pool.drop_idle()  # the server is gone or hangs, so these are useless too
                may_have_run = unanswered and not statement.repeatable
                if tries < _TRIES and not may_have_run and _worth_retrying(error, lost, deadline):
                    continue
                failure = self._failure(error, started, patient)
                raise (ReplyLostError(str(failure)) if may_have_run else failure) from None
            else:
                self._answered_at = time.monotonic()
                if self._breaker.failures:
                    self._breaker.succeeded()
                return rows
            finally:
                if connection is not None:
                    pool.give_back(connection)

    def _connect(self, timeout_s: float) -> Connection:
        connection = Connection(self.url, timeout_s)
        self.has_citus = connection.has_citus
        return connection

    def _connection(self, deadline: float) -> Steps[Connection]:
        if isinstance(self.url, UrlFunction):
            yield self.url  # which tells it the caller's event loop
        return (yield from self._pool.take(deadline))

    def _answered_since(self, moment: float) -> bool:
        return self._answered_at is not None and self._answered_at > moment

    def _failure(self, error: Exception, started: float, patient: bool) -> AskonceError:
        """Decide what a failed statement raises. Only an outage is reported to the breaker."""
        if isinstance(error, TimeoutError):
            # If others got answers in the second half of this wait, the database is still there.
            # A patient statement then queues again, unless it has used up all of its time.
            waited_s = time.monotonic() - started
            if waited_s < _PATIENCE_S and self._answered_since(started + self.timeout_s / 2):
                return OverloadedError("too many calls are waiting for the database")
            return self._breaker.failed(f"no answer in {waited_s:.1f} s", started)
        ours = translate(error) if isinstance(error, psycopg.Error) else error
        if isinstance(ours, BusyError):
            return ours
        if isinstance(ours, SetupError):
            if patient or self._answered_at is None:
                return ours
            # The server turned this one statement down, say for a revoked grant. Others may work.
            if isinstance(error, psycopg.Error) and error.sqlstate:
                self._log_now_and_then(str(ours))
                return UnavailableError(str(ours))
        return self._breaker.failed(str(ours).removeprefix(UNAVAILABLE), started)

    def _log_now_and_then(self, message: str) -> None:
        now = time.monotonic()
        recent = {m: at for m, at in self._logged_at.items() if at > now - _LOG_AGAIN_AFTER_S}
        if message not in recent:
            self._logged_at = recent | {message: now}
            log.error(
                "The database refused a statement, so the call missed or skipped: %s", message
            )


def _worth_retrying(error: Exception, connection_lost: bool, deadline: float) -> bool:
    """Retry after a lost connection, and after a lock conflict if there is time to wait again.

    A write waits only half a second for a lock, which other writers may hold that long.
    """
    met_a_lock = isinstance(error, errors.DeadlockDetected | errors.LockNotAvailable)
    return connection_lost or (met_a_lock and deadline - time.monotonic() > 1.2)


def ready_url(url: Url | None) -> CheckedUrl:
    """The URL to use. With none set, that of the local Postgres, started and migrated."""
    return given_url(url) or ready_local_url()


def wait_until_awake(url: Url | None) -> None:
    """Return once the database answers. Raises UnavailableError if it does not within `WAKE_S`."""
    with closing(Database(url, timeout_s=2, max_connections=1)) as database:
        run(database.query_patiently(_PING))


def ready_local_url() -> str:
    """Start the local Postgres, migrate it if its schema is behind, and return its URL."""
    url = start_local()
    try:
        Connection(url, timeout_s=10).close()
    except SchemaBehindError:
        from askonce.db.migrate import upgrade

        upgrade(url)
    return url
