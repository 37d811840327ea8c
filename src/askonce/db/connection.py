"""One connection: opening it, checking what is behind it, and running a statement on it."""

import time
from collections.abc import Mapping
from typing import Any

import psycopg
from psycopg import abc
from psycopg.adapt import AdaptersMap, Transformer
from psycopg.conninfo import conninfo_to_dict
from psycopg.errors import error_from_result
from psycopg.pq import ConnStatus, ExecStatus, Format, TransactionStatus
from psycopg.pq.abc import PGresult

from askonce.db.statement import Statement
from askonce.errors import SetupError
from askonce.runtime.steps import Socket, Steps, run

REVISION = "0001"  # the newest migration

Row = tuple[Any, ...]

_DEFAULTS = {
    "fallback_application_name": "askonce",
    "keepalives_idle": "30",  # notices a host that vanished, and keeps idle routes open
}
_FATAL_ERROR = int(ExecStatus.FATAL_ERROR)
_IDLE = int(TransactionStatus.IDLE)

_ADAPTERS = AdaptersMap(psycopg.adapters)
_ADAPTERS.register_loader("uuid", _ADAPTERS.get_loader(17, Format.BINARY))  # type: ignore[arg-type]

_DESCRIBE = Statement("""
    SELECT pg_backend_pid(), pg_is_in_recovery(), current_setting('transaction_isolation'),
        (SELECT extnamespace::regnamespace::text FROM pg_extension WHERE extname = 'vector'),
        to_regclass('askonce.alembic_version') IS NOT NULL
""")
_REVISION = Statement("SELECT version_num::text FROM askonce.alembic_version")

# A generic plan is made once, perhaps while the tables are empty, so it must not scan them.
# Citus cannot route a generic plan, and a server on Windows cannot check on its clients.
_TUNE = Statement("""
    SELECT set_config('default_transaction_isolation', 'read committed', false),
        set_config('jit', 'off', false),
        set_config('enable_seqscan', 'off', false),
        set_config('enable_bitmapscan', 'off', false),
        CASE WHEN NOT EXISTS (SELECT FROM pg_extension WHERE extname = 'citus')
            THEN set_config('plan_cache_mode', 'force_generic_plan', false) END,
        CASE WHEN version() !~* 'windows|visual|mingw'
            THEN set_config('client_connection_check_interval', '1s', false) END
""")


def connect(url: str, timeout_s: float = 10) -> psycopg.Connection[Row]:
    """An ordinary autocommit connection, and never to a standby: it may hold purged answers."""
    defaults = {**_DEFAULTS, "connect_timeout": str(max(2, round(timeout_s)))}
    required = {"target_session_attrs": "primary", "client_encoding": "UTF8"}
    settings: dict[str, Any] = {**defaults, **conninfo_to_dict(url), **required}
    return psycopg.connect(autocommit=True, prepare_threshold=None, **settings)


class Connection:
    """Runs statements without blocking, on libpq directly: a cursor would add a third."""

    def __init__(self, url: str, timeout_s: float) -> None:
        self._owner = connect(url, timeout_s)
        self._libpq = self._owner.pgconn
        self._readable = Socket(self._libpq.socket)
        self._writable = Socket(self._libpq.socket, writing=True)
        self._loaders: dict[bytes, abc.Transformer] = {}
        self._prepared: set[bytes] = set()
        self._pgvector_schema = ""
        self._direct = False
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

    def close(self) -> None:
        self._owner.close()

    def query(
        self, statement: Statement, values: Mapping[str, Any], deadline: float
    ) -> Steps[list[Row]]:
        """Run a statement as its own transaction. Raises psycopg's errors, or TimeoutError."""
        libpq, name, parameters = self._libpq, statement.name, statement.encode(values)
        if self._direct:
            if name not in self._prepared:
                libpq.send_prepare(
                    name, statement.for_server(self._pgvector_schema, libpq.server_version)
                )
                yield from self._result(deadline)
                self._prepared.add(name)
            libpq.send_query_prepared(name, parameters, statement.formats, 1)
        else:
            sql = statement.for_server(self._pgvector_schema, libpq.server_version)
            libpq.send_query_params(sql, parameters, None, statement.formats, 1)
        result = yield from self._result(deadline)
        if not (count := result.ntuples):
            return []
        if first := name not in self._loaders:
            self._loaders[name] = Transformer(_ADAPTERS)
        loader = self._loaders[name]
        loader.set_pgresult(result, set_loaders=first)
        rows: list[Row] = loader.load_rows(0, count, tuple)
        result.clear()
        return rows

    def _result(self, deadline: float) -> Steps[PGresult]:
        libpq = self._libpq
        self._readable.deadline = self._writable.deadline = deadline
        while libpq.flush():
            yield self._writable
            libpq.consume_input()
        result = None
        while True:
            while libpq.is_busy():
                yield self._readable
                libpq.consume_input()
            if (latest := libpq.get_result()) is None:
                break
            result = latest
        assert result is not None
        if result.status == _FATAL_ERROR:
            raise error_from_result(result)
        return result

    def _check(self, deadline: float) -> Steps[None]:
        [(pid, standby, isolation, self._pgvector_schema, migrated)] = yield from self.query(
            _DESCRIBE, {}, deadline
        )
        if standby:  # libpq cannot tell behind a pooler
            raise psycopg.OperationalError("the server is a standby")
        revisions = (yield from self.query(_REVISION, {}, deadline)) if migrated else []
        check_revision(revisions[0][0] if revisions else None)
        # A pooler makes up the process id that it reports. Behind one, the next statement may
        # reach another session, so nothing is prepared or set.
        if pid == self._libpq.backend_pid:
            yield from self.query(_TUNE, {}, deadline)
            self._direct = True
        elif isolation != "read committed":
            raise SetupError(
                "Behind a pooler, askonce's role must default to READ COMMITTED. Run: "
                "ALTER ROLE <role> SET default_transaction_isolation = 'read committed'"
            )


class SchemaBehindError(SetupError):
    """The schema is missing, or older than this release needs."""


def check_revision(found: str | None) -> None:
    if found is None or found < REVISION:
        state = "has no askonce schema" if found is None else f"is at askonce revision {found}"
        raise SchemaBehindError(f"The database {state}. Run: askonce db upgrade")
    if found > REVISION:
        raise SetupError(
            f"A newer askonce ran `askonce db upgrade` on this database: its schema is at revision "
            f"{found}, and this release knows {REVISION}. Install that release here too."
        )
