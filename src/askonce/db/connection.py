"""One connection to Postgres: opening it, checking the server, and running statements on it.

`Pool` opens these for `Database`. Operators' tasks and migrations use the plain `connect`.
"""

import time
from collections.abc import Mapping, Sequence
from typing import Any

import psycopg
from psycopg.abc import Buffer
from psycopg.adapt import PyFormat, Transformer
from psycopg.conninfo import conninfo_attempts, conninfo_to_dict
from psycopg.errors import error_from_result
from psycopg.pq import ConnStatus, ExecStatus, Format, TransactionStatus
from psycopg.pq.abc import PGconn, PGresult
from sqlalchemy import Engine, NullPool, create_engine, text

from askonce.db import revision
from askonce.db.adapters import ADAPTERS
from askonce.db.statement import Statement
from askonce.db.url import CheckedUrl
from askonce.errors import SetupError
from askonce.runtime.steps import Socket, Steps, run

Row = tuple[Any, ...]

WAKE_S = 30.0
"""How long we allow a serverless database to wake."""

_DEFAULTS = {
    "fallback_application_name": "askonce",
    "keepalives_idle": "30",  # notices a host that vanished, and keeps idle routes open
}
_FATAL_ERROR = int(ExecStatus.FATAL_ERROR)
_IDLE = int(TransactionStatus.IDLE)

_DESCRIBE = Statement(
    text("""
    SELECT pg_backend_pid(), current_setting('transaction_isolation'),
        (SELECT extnamespace::regnamespace::text FROM pg_extension WHERE extname = 'vector'),
        to_regclass('askonce.alembic_version') IS NOT NULL,
        EXISTS (SELECT FROM pg_extension WHERE extname = 'citus')
""")
)

# Each statement is planned once, perhaps while the tables are still empty. Turning scans off keeps
# that plan on its index when they grow. Two settings have exceptions. Citus must plan each call
# afresh to pick its shard, and a server on Windows cannot check whether its client is still there.
_TUNE = Statement(
    text("""
    SELECT set_config('default_transaction_isolation', 'read committed', false),
        set_config('jit', 'off', false),
        set_config('enable_seqscan', 'off', false),
        set_config('enable_bitmapscan', 'off', false),
        CASE WHEN NOT EXISTS (SELECT FROM pg_extension WHERE extname = 'citus')
            THEN set_config('plan_cache_mode', 'force_generic_plan', false) END,
        CASE WHEN version() !~* 'windows|visual|mingw'
            THEN set_config('client_connection_check_interval', '1s', false) END
""")
)


# This begins each transaction of `Database.query_patiently`, which may outlast the role's timeout.
# Postgres looks for a deadlock after one second of waiting, and then aborts one side. We stop
# waiting for a lock just before that, so that the side which is aborted is not the application's.
_BEGIN = b"""BEGIN ISOLATION LEVEL READ COMMITTED; SET LOCAL statement_timeout = 0;
    SET LOCAL lock_timeout = '900ms'; SET LOCAL idle_in_transaction_session_timeout = '60s'"""


def connect(url: CheckedUrl, timeout_s: float = 10) -> psycopg.Connection[Row]:
    """An ordinary autocommit connection to the primary. A standby may hold purged answers.

    Each of the URL's hosts is asked whether it is a standby. libpq would go by what the server said
    at login, which PgBouncer goes on repeating after a promotion.

    A serverless database holds the connection while it wakes. So if the URL names only one host,
    the last of its addresses gets `WAKE_S` to answer.
    """
    given = conninfo_to_dict(url if isinstance(url, str) else url())
    required = {"target_session_attrs": "any", "client_encoding": "UTF8"}
    attempts: list[Any] = conninfo_attempts({**_DEFAULTS, **given, **required})
    has_one_host = len({settings.get("host") for settings in attempts}) == 1
    for settings in attempts:
        may_be_waking = has_one_host and settings is attempts[-1]
        wait_s = max(timeout_s, WAKE_S if may_be_waking else 0, 2)
        settings.setdefault("connect_timeout", round(wait_s))
        try:
            connection = psycopg.connect(autocommit=True, prepare_threshold=None, **settings)
            if not _is_standby(connection, time.monotonic() + wait_s):
                return connection
            failure = psycopg.OperationalError("the server is a standby")
        except psycopg.OperationalError as error:
            failure = error
    raise failure


def sqlalchemy_engine(url: CheckedUrl) -> Engine:
    """An engine that makes its connections with `connect`, and keeps no pool."""
    return create_engine(
        "postgresql+psycopg://",
        creator=lambda: connect(url),
        poolclass=NullPool,
        isolation_level="READ COMMITTED",  # an upgrade that waited must see what the other did
    )


def _is_standby(connection: psycopg.Connection[Row], deadline: float) -> bool:
    """Closes the connection unless it is to the primary."""
    libpq, standby = connection.pgconn, True
    try:
        libpq.send_query(b"SELECT pg_is_in_recovery()")
        standby = run(_Replies(libpq).read(deadline)).get_value(0, 0) == b"t"
    except TimeoutError:
        raise psycopg.OperationalError("the server does not answer") from None
    finally:
        if standby:
            connection.close()
    return standby


class Connection:
    """Runs statements on libpq without blocking. A psycopg cursor would be a third slower."""

    def __init__(self, url: CheckedUrl, timeout_s: float) -> None:
        self._owner = connect(url, timeout_s)
        self._libpq = self._owner.pgconn
        self._replies = _Replies(self._libpq)
        self._adapters: dict[bytes, _Adapter] = {}
        self._prepared: set[bytes] = set()
        self._pgvector_schema = ""
        self.has_citus = False
        self._direct = False  # whether we reach Postgres itself, and not a pooler
        try:
            run(self._check(time.monotonic() + max(timeout_s, 2)))
        except BaseException:
            self.close()
            raise

    def reusable(self) -> bool:
        """False after a statement was abandoned or the connection broke."""
        return self._libpq.transaction_status == _IDLE

    def broken(self) -> bool:
        return self._libpq.status == ConnStatus.BAD

    def check_still_open(self) -> None:
        """Raise, before anything is sent, if the server has hung up since the last statement."""
        while self._replies.readable.is_ready():
            self._libpq.consume_input()

    def close(self) -> None:
        self._owner.close()

    def query(
        self, statement: Statement, values: Mapping[str, Any], deadline: float
    ) -> Steps[list[Row]]:
        """Run a statement as its own transaction. Raises psycopg's errors, or TimeoutError."""
        libpq, name = self._libpq, statement.name
        if (adapter := self._adapters.get(name)) is None:
            adapter = self._adapters[name] = _Adapter(statement)
        parameters = adapter.encode(values)
        if not self._direct:
            libpq.send_query_params(self._sql(statement), parameters, None, adapter.formats, 1)
        else:
            if name not in self._prepared:
                libpq.send_prepare(name, self._sql(statement))
                yield from self._replies.read(deadline)
                self._prepared.add(name)
            libpq.send_query_prepared(name, parameters, adapter.formats, 1)
        return adapter.decode((yield from self._replies.read(deadline)))

    def transact(
        self, statement: Statement, values: Mapping[str, Any], deadline: float, patience_s: float
    ) -> Steps[list[Row]]:
        """Like `query`, but only BEGIN must meet the deadline. The rest gets `patience_s` more."""
        self._libpq.send_query(_BEGIN)
        yield from self._replies.read(deadline)
        deadline += patience_s
        rows = yield from self.query(statement, values, deadline)
        self._libpq.send_query(b"COMMIT")
        yield from self._replies.read(deadline)
        return rows

    def _value(self, statement: Statement, deadline: float) -> Steps[Any]:
        rows = yield from self.query(statement, {}, deadline)
        return rows[0][0] if rows else None

    def _sql(self, statement: Statement) -> bytes:
        return statement.sql(self._pgvector_schema, self._libpq.server_version)

    def _check(self, deadline: float) -> Steps[None]:
        """Check the schema's revision, and set the session up if it is ours alone."""
        [(pid, isolation, self._pgvector_schema, migrated, self.has_citus)] = yield from self.query(
            _DESCRIBE, {}, deadline
        )
        found = (yield from self._value(revision.CURRENT, deadline)) if migrated else None
        oldest_usable_by = None
        if found is not None and found > revision.REVISION:
            oldest_usable_by = yield from self._value(revision.OLDEST_USABLE_BY, deadline)
        revision.check_revision(found, oldest_usable_by)
        # A pooler such as PgBouncer makes up the process id that it reports, which is how we notice
        # it. Behind one, each statement may reach another session, so we prepare and set nothing.
        if pid == self._libpq.backend_pid:
            yield from self.query(_TUNE, {}, deadline)
            self._direct = True
        elif isolation != "read committed":
            raise SetupError(
                "Behind a pooler, askonce's role must default to READ COMMITTED. Run: "
                "ALTER ROLE <role> SET default_transaction_isolation = 'read committed'"
            )


class _Replies:
    """Waits for a connection's replies without blocking."""

    def __init__(self, libpq: PGconn) -> None:
        self._libpq = libpq
        self.readable = Socket(libpq.socket)
        self._writable = Socket(libpq.socket, writing=True)

    def read(self, deadline: float) -> Steps[PGresult]:
        """Send what is queued, and return the last result. Raises its error, or TimeoutError."""
        libpq = self._libpq
        self.readable.deadline = self._writable.deadline = deadline
        while libpq.flush():
            yield self._writable
            libpq.consume_input()
        result = None
        while True:
            while libpq.is_busy():
                yield self.readable
                libpq.consume_input()
            if (latest := libpq.get_result()) is None:
                break
            result = latest
        assert result is not None
        if result.status == _FATAL_ERROR:
            raise error_from_result(result)
        return result


class _Adapter:
    """Encodes one statement's parameters and decodes its rows, on one connection."""

    def __init__(self, statement: Statement) -> None:
        self._names = statement.parameter_names
        self.formats = [Format.BINARY] * len(self._names)
        self._python_formats = [PyFormat.BINARY] * len(self._names)
        self._transformer = Transformer(ADAPTERS)
        self._transformer.set_dumper_types(statement.parameter_type_ids, Format.BINARY)
        self._knows_columns = False

    def encode(self, values: Mapping[str, Any]) -> Sequence[Buffer | None]:
        parameters = list(map(values.__getitem__, self._names))
        return self._transformer.dump_sequence(parameters, self._python_formats)

    def decode(self, result: PGresult) -> list[Row]:
        if not (count := result.ntuples):
            return []
        self._transformer.set_pgresult(result, set_loaders=not self._knows_columns)
        self._knows_columns = True
        rows: list[Row] = self._transformer.load_rows(0, count, tuple)
        result.clear()
        return rows
