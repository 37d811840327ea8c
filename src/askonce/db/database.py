"""Running statements under a deadline. Every driver error is caught here and nowhere else."""

import re
import time
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import psycopg
from psycopg import errors

from askonce.db.connection import Connection, Row, SchemaBehindError
from askonce.db.pool import Pool
from askonce.db.statement import Statement
from askonce.db.url import given_url, start_local
from askonce.errors import AskonceError, SetupError, UnavailableError
from askonce.runtime.breaker import Breaker
from askonce.runtime.steps import Steps, run
from askonce.validation import checked_number

_PING = Statement("SELECT 1")
_PATIENCE_S = 600
_TRIES = 4
WRONG_ADDRESS = re.compile(
    r"authentication failed|no password supplied|does not exist|pg_hba\.conf|no such database"
)


class BusyError(UnavailableError):
    """Another transaction holds a lock that the statement needs. This is no outage."""


class Database:
    """The connections of one cache. Opening it checks the schema and changes nothing.

    A wrong set-up raises SetupError, and any other failure UnavailableError. A database that is
    merely down does not stop it from opening.
    """

    def __init__(self, url: str | None, *, timeout_s: float, max_connections: int) -> None:
        self.timeout_s = checked_number("timeout_s", timeout_s, 0.001, _PATIENCE_S)
        size = int(checked_number("max_connections", max_connections, 1, 10_000))
        self.url = ready_url(url)
        self._breaker = Breaker("database")
        self._pool = Pool(lambda url=self.url: Connection(url, timeout_s), size)  # type: ignore[misc]
        self._has_worked = False
        self._closed = False
        with suppress(UnavailableError):
            run(self.query(_PING))

    def query(self, statement: Statement, /, **values: Any) -> Steps[list[Row]]:
        """Run a statement on the request path: within the deadline, and not during an outage."""
        if self._breaker.failures:
            self._breaker.admit()
        return self._query(statement, values, self.timeout_s)

    def query_patiently(self, statement: Statement, /, **values: Any) -> Steps[list[Row]]:
        """Run a statement that may take long, if the server first shows that it is alive."""
        yield from self._query(_PING, {}, max(self.timeout_s, 2))
        return (yield from self._query(statement, values, _PATIENCE_S))

    def close(self) -> None:
        self._closed = True
        self._pool.close()

    def _query(
        self, statement: Statement, values: Mapping[str, Any], timeout_s: float
    ) -> Steps[list[Row]]:
        if self._closed:
            raise UnavailableError("the cache is closed")  # a call in flight ends as a miss
        pool, started, tries = self._pool, time.monotonic(), 0
        while True:
            tries += 1
            connection = None
            try:
                connection = pool.take_idle() or (yield from pool.take(started + timeout_s))
                rows = yield from connection.query(statement, values, started + timeout_s)
            except (psycopg.Error, TimeoutError, SetupError) as error:
                lost = connection is not None and connection.broken()
                if connection and isinstance(error, errors.ReadOnlySqlTransaction):
                    connection.close()  # a failover made this server a standby
                    pool.drop_idle()
                elif lost or (connection and isinstance(error, TimeoutError)):
                    pool.drop_idle()
                # Running any of our statements twice is harmless.
                if tries == _TRIES or not (lost or isinstance(error, errors.DeadlockDetected)):
                    raise self._translated(error, started) from None
            else:
                self._has_worked = True
                if self._breaker.failures:
                    self._breaker.succeeded()
                return rows
            finally:
                if connection is not None:
                    pool.give_back(connection)

    def _translated(self, error: Exception, started: float) -> AskonceError:
        message = " ".join(str(error).split())
        if isinstance(error, TimeoutError):
            message = f"no answer in {time.monotonic() - started:.1f} s"
        elif isinstance(error, psycopg.Error) and error.diag.message_primary:
            message = error.diag.message_primary  # its details may quote a user's text
        if isinstance(error, errors.LockNotAvailable | errors.DeadlockDetected):
            return BusyError(message)
        if isinstance(error, errors.InsufficientPrivilege):
            return SetupError(f"{message}. `askonce doctor` prints the grants that it needs.")
        # Once the cache has worked, a changed password or schema must not take its host down.
        if not self._has_worked:
            if isinstance(error, SetupError):
                return error
            if WRONG_ADDRESS.search(message):
                return SetupError(f"The database URL is wrong: {message}")
        return self._breaker.failed(message, started)


def ready_url(url: str | None) -> str:
    """The URL to use. With none set, that of the local Postgres, started and migrated."""
    return given_url(url) or ready_local_url()


def ready_local_url() -> str:
    url = start_local()
    try:
        Connection(url, timeout_s=10).close()
    except SchemaBehindError:
        from askonce.db.migrate import upgrade

        upgrade(url)
    return url
