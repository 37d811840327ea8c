"""`Database`: how the caches run their statements, under a deadline and a circuit breaker.

Requests use `query`. Purges and upkeep use `query_patiently`, which may take minutes.
"""

import time
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import psycopg
from psycopg import errors
from sqlalchemy import select

from askonce.db.connection import Connection, Row, SchemaBehindError
from askonce.db.errors import BusyError, translate
from askonce.db.pool import Pool
from askonce.db.statement import Statement
from askonce.db.url import given_url, start_local
from askonce.errors import AskonceError, SetupError, UnavailableError
from askonce.runtime.breaker import Breaker
from askonce.runtime.steps import Steps, run
from askonce.validation import checked_number

_PING = Statement(select(1))
_PATIENCE_S = 600
_TRIES = 4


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
                    raise self._failure(error, started) from None
            else:
                self._has_worked = True
                if self._breaker.failures:
                    self._breaker.succeeded()
                return rows
            finally:
                if connection is not None:
                    pool.give_back(connection)

    def _failure(self, error: Exception, started: float) -> AskonceError:
        """Decide what a failed statement raises, and tell the breaker if it is an outage."""
        if isinstance(error, TimeoutError):
            return self._breaker.failed(f"no answer in {time.monotonic() - started:.1f} s", started)
        # Once the cache has worked, a changed password or schema must not take its host down.
        ours = translate(error) if isinstance(error, psycopg.Error) else error
        if isinstance(ours, BusyError):
            return ours
        if isinstance(ours, SetupError) and (
            not self._has_worked or isinstance(error, errors.InsufficientPrivilege)
        ):
            return ours
        return self._breaker.failed(str(ours), started)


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
