"""The checks that `askonce doctor` runs. They change nothing, and start no server or download."""

import time
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import timedelta
from functools import partial
from importlib.metadata import version
from typing import Literal

from psycopg.sql import Identifier
from sqlalchemy import Connection, func, select, text

from askonce.admin.connection import opened
from askonce.admin.grants import grants_sql, missing_rights
from askonce.admin.models import ALL_MODELS, ENGLISH_MODELS
from askonce.db import connection as cache_connection
from askonce.db.models import Entry
from askonce.db.revision import REVISION
from askonce.db.url import VARIABLE, CheckedUrl, Url, given_url, local_server
from askonce.errors import SetupError, UnavailableError
from askonce.inference import folders, models_installed

_OLDEST_POSTGRES = 14
_LOAD_MODELS = 'python -c "import askonce; askonce.SemanticCache().load_models()"'

_VERSIONS = """
    SELECT split_part(current_setting('server_version'), ' ', 1) AS postgres,
        current_setting('server_version_num')::int / 10000 AS major,
        (SELECT default_version FROM pg_available_extensions WHERE name = 'vector') AS available,
        (SELECT extversion FROM pg_extension WHERE extname = 'vector') AS installed
"""
# Autovacuum starts long before a table gets this far.
_BLOATED = """
    SELECT relname, n_dead_tup, n_live_tup FROM pg_stat_user_tables
    WHERE schemaname = 'askonce' AND n_dead_tup > 10000 AND n_dead_tup > n_live_tup ORDER BY relname
"""
_HOLDING_BACK = """
    SELECT pid FROM pg_stat_activity
    WHERE datname = current_database() AND backend_type = 'client backend'
        AND xact_start < now() - interval '1 hour' ORDER BY xact_start LIMIT 1
"""
_UNSWEPT = select(func.count()).where(Entry.expires_at < func.now() - timedelta(hours=1))


@dataclass(frozen=True)
class Check:
    name: str
    status: Literal["ok", "warning", "failed", "unreachable"]
    found: str
    fix: str = ""


_SCHEMA_UNREADABLE = Check(
    "schema", "warning", "this role may not read it", "Grant it the rights, and check again."
)


def diagnose(url: Url | None, role: str | None = None, *, read_only: bool = False) -> list[Check]:
    """Check all that can be checked. The grants are those of `role`, else of the URL's own."""
    checks: list[Check] = []
    try:
        with opened(url := running_url(url)) as connection:
            checks.extend(_database(url, connection, role, read_only))
    except UnavailableError as error:
        fix = f"Start Postgres, or correct the host and port in --url or {VARIABLE}."
        checks.append(Check("connection", "unreachable", str(error), fix))
    except (SetupError, ValueError) as error:
        cause, fix = _cause_and_fix(error)
        checks.append(Check("connection", "failed", cause, fix or f"Check --url or {VARIABLE}."))
    return [*checks, _models()]


def running_url(url: Url | None) -> CheckedUrl:
    """The URL that is set, or else that of the local Postgres if it is running already."""
    if given := given_url(url):
        return given
    if not (server := local_server()).running():
        raise SetupError(f"No database is set. Run: askonce db start, or set {VARIABLE}")
    return server.url


def _database(
    url: CheckedUrl, connection: Connection, role: str | None, read_only: bool
) -> Iterator[Check]:
    started = time.perf_counter()
    own_role = connection.execute(select(func.current_user())).scalar_one()
    took_ms = (time.perf_counter() - started) * 1000
    info = connection.connection.cursor().connection.info  # The driver knows the address.
    where = f"{info.dbname} at {info.host}:{info.port} as {own_role}"
    yield Check("connection", "ok", f"{where}, {took_ms:.1f} ms a round trip")
    yield _versions(connection)
    may_read = not missing_rights(connection, own_role, read_only=True)
    schema = _schema(url) if may_read else _SCHEMA_UNREADABLE
    yield schema
    if schema.status != "failed":
        yield _grants(connection, own_role if role is None else role, read_only)
    if schema.status == "ok":
        yield from list(_bloat(connection)) or [Check("bloat", "ok", "vacuum and sweeps keep up")]


def _versions(connection: Connection) -> Check:
    found = connection.execute(text(_VERSIONS)).one()
    pgvector = found.installed or found.available
    versions = f"askonce {version('askonce')}, Postgres {found.postgres}"
    if found.major < _OLDEST_POSTGRES:
        return Check("versions", "failed", versions, f"Use Postgres {_OLDEST_POSTGRES} or later.")
    if pgvector is None:
        fix = "Install pgvector on the database server, then run: askonce db upgrade"
        return Check("versions", "failed", f"{versions}, no pgvector", fix)
    return Check("versions", "ok", f"{versions}, pgvector {pgvector}")


def _schema(url: CheckedUrl) -> Check:
    try:  # Opening one of a cache's own connections runs all of its checks.
        cache_connection.Connection(url, timeout_s=10).close()
    except SetupError as error:
        return Check("schema", "failed", *_cause_and_fix(error))
    return Check("schema", "ok", f"usable by this release, which knows revision {REVISION}")


def _grants(connection: Connection, role: str, read_only: bool) -> Check:
    use = "read the cache" if read_only else "run the cache"
    if not connection.scalar(text("SELECT true FROM pg_roles WHERE rolname = :r"), {"r": role}):
        found = f"there is no role {role}"
        create = f"CREATE ROLE {Identifier(role).as_string()} LOGIN;  -- and set its password\n"
    elif missing := missing_rights(connection, role, read_only=read_only):
        more = f" and {len(missing) - 3} more" if len(missing) > 3 else ""
        found, create = f"to {use}, {role} lacks {', '.join(missing[:3])}{more}", ""
    else:
        return Check("grants", "ok", f"{role} may {use}")
    grants = grants_sql(connection, role, read_only=read_only)
    return Check("grants", "failed", found, f"Have an administrator run:\n{create}{grants}")


def _bloat(connection: Connection) -> Iterator[Check]:
    """A warning for each reason why removed or expired rows still take room."""
    warning = partial(Check, "bloat", "warning")
    if connection.scalar(select(func.current_setting("autovacuum"))) == "off":
        fix = "Run: ALTER SYSTEM SET autovacuum = on; SELECT pg_reload_conf();"
        yield warning("autovacuum is off, so removed entries keep their room", fix)
    if pid := connection.scalar(text(_HOLDING_BACK)):
        found = "a transaction that began over an hour ago holds vacuum back"
        yield warning(found, f"End it, or run: SELECT pg_terminate_backend({pid});")
    for table, dead, live in connection.execute(text(_BLOATED)):
        found = f"{table} has {dead:,} dead rows and {live:,} live ones"
        yield warning(found, f"Run: VACUUM ANALYZE askonce.{table};")
    if unswept := connection.scalar(_UNSWEPT):
        found = f"{unswept:,} entries expired over an hour ago, and no instance has swept them"
        yield warning(found, "Run: askonce sweep")


def _models() -> Check:
    if not models_installed():
        found = "the models extra is not installed: no bundled embedder, and no model check"
        return Check("models", "warning", found, "Install askonce[models].")
    names = {model.repo_id: folders.folder_name(model, adapter) for model, adapter in ALL_MODELS}
    if given := folders.given_folder():
        if bad := [id for id, name in names.items() if not folders.is_intact(given / name)]:
            found = f"{given} has no intact copy, at the pinned revision, of {', '.join(bad)}"
            return Check("models", "failed", found, f"Run: askonce models download {given}")
        found = f"{given} has all {len(names)}, at their pinned revisions and checksums"
        return Check("models", "ok", found)
    ready = [id for id, name in names.items() if (folders.cache_folder() / name).exists()]
    if absent := [model.repo_id for model, _ in ENGLISH_MODELS if model.repo_id not in ready]:
        found = f"the first question will wait for a download of {', '.join(absent)}"
        return Check("models", "warning", found, f"Run: {_LOAD_MODELS}")
    return Check("models", "ok", f"{', '.join(ready)} are ready, at their pinned revisions")


def _cause_and_fix(error: Exception) -> tuple[str, str]:
    """Our errors give the cause in their first sentence, and then what to do."""
    cause, _, fix = str(error).partition(". ")
    return cause, fix
