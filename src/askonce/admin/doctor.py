"""Checking an installation. It changes nothing, and starts no server and no download."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from importlib.metadata import version
from importlib.util import find_spec
from typing import Literal

from psycopg.sql import Identifier

from askonce.admin.grants import grants_sql, missing_rights
from askonce.admin.session import Session
from askonce.db.connection import REVISION, Connection, connect
from askonce.db.errors import translated_errors
from askonce.db.url import VARIABLE, given_url, local_server
from askonce.errors import SetupError, UnavailableError

_OLDEST_POSTGRES = 14
_MODEL_PACKAGES = ("huggingface_hub", "onnx", "onnxruntime", "safetensors", "tokenizers")
_MODEL_FILES = ("config.json", "tokenizer.json", "model.safetensors")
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
_UNSWEPT = "SELECT count(*) FROM askonce.entries WHERE expires_at < now() - interval '1 hour'"


@dataclass(frozen=True)
class Check:
    name: str
    status: Literal["ok", "warning", "failed", "unreachable"]
    found: str
    fix: str = ""


_SCHEMA_UNREADABLE = Check(
    "schema", "warning", "this role may not read it", "Grant it the rights, and check again."
)


def diagnose(url: str | None, role: str | None = None, *, read_only: bool = False) -> list[Check]:
    """Check all that can be checked. The grants are those of `role`, else of the URL's own."""
    checks: list[Check] = []
    try:
        with examining(url) as session:
            checks.extend(_database(session, role, read_only))
    except UnavailableError as error:
        fix = f"Start Postgres, or correct the host and port in --url or {VARIABLE}."
        checks.append(Check("connection", "unreachable", str(error), fix))
    except (SetupError, ValueError) as error:
        cause, fix = _cause_and_fix(error)
        checks.append(Check("connection", "failed", cause, fix or f"Check --url or {VARIABLE}."))
    return [*checks, _models()]


@contextmanager
def examining(url: str | None) -> Iterator[Session]:
    """A session on a database in whatever state it is."""
    if (url := given_url(url)) is None:
        if not (server := local_server()).running():
            raise SetupError(f"No database is set. Run: askonce db start, or set {VARIABLE}")
        url = server.url
    with translated_errors(), connect(url) as connection:
        yield Session(url, connection)


def _database(session: Session, role: str | None, read_only: bool) -> Iterator[Check]:
    started = time.perf_counter()
    own_role = session.value("SELECT current_user")
    info, took_ms = session.connection.info, (time.perf_counter() - started) * 1000
    where = f"{info.dbname} at {info.host}:{info.port} as {own_role}"
    yield Check("connection", "ok", f"{where}, {took_ms:.1f} ms a round trip")
    yield _versions(session)
    may_read = not missing_rights(session, own_role, read_only=True)
    yield (schema := _schema(session) if may_read else _SCHEMA_UNREADABLE)
    if schema.status != "failed":
        yield _grants(session, own_role if role is None else role, read_only)
    if schema.status == "ok":
        yield from list(_bloat(session)) or [Check("bloat", "ok", "vacuum and sweeps keep up")]


def _versions(session: Session) -> Check:
    [found] = session.rows(_VERSIONS)
    pgvector = found["installed"] or found["available"]
    versions = f"askonce {version('askonce')}, Postgres {found['postgres']}"
    if found["major"] < _OLDEST_POSTGRES:
        return Check("versions", "failed", versions, f"Use Postgres {_OLDEST_POSTGRES} or later.")
    if pgvector is None:
        fix = "Install pgvector on the database server, then run: askonce db upgrade"
        return Check("versions", "failed", f"{versions}, no pgvector", fix)
    return Check("versions", "ok", f"{versions}, pgvector {pgvector}")


def _schema(session: Session) -> Check:
    try:
        Connection(session.url, timeout_s=10).close()  # all that a cache checks when it opens
    except SetupError as error:
        return Check("schema", "failed", *_cause_and_fix(error))
    return Check("schema", "ok", f"at revision {REVISION}")


def _grants(session: Session, role: str, read_only: bool) -> Check:
    use = "read the cache" if read_only else "run the cache"
    if not session.value("SELECT true FROM pg_roles WHERE rolname = %(role)s", role=role):
        found = f"there is no role {role}"
        create = f"CREATE ROLE {Identifier(role).as_string()} LOGIN;  -- and set its password\n"
    elif missing := missing_rights(session, role, read_only=read_only):
        more = f" and {len(missing) - 3} more" if len(missing) > 3 else ""
        found, create = f"to {use}, {role} lacks {', '.join(missing[:3])}{more}", ""
    else:
        return Check("grants", "ok", f"{role} may {use}")
    grants = grants_sql(session, role, read_only=read_only)
    return Check("grants", "failed", found, f"Have an administrator run:\n{create}{grants}")


def _bloat(session: Session) -> Iterator[Check]:
    if session.value("SELECT current_setting('autovacuum')") == "off":
        fix = "Run: ALTER SYSTEM SET autovacuum = on; SELECT pg_reload_conf();"
        yield Check(
            "bloat", "warning", "autovacuum is off, so removed entries keep their room", fix
        )
    if pid := session.value(_HOLDING_BACK):
        found = "a transaction that began over an hour ago holds vacuum back"
        yield Check(
            "bloat", "warning", found, f"End it, or run: SELECT pg_terminate_backend({pid});"
        )
    for table in session.rows(_BLOATED):
        found = "{relname} has {n_dead_tup:,} dead rows and {n_live_tup:,} live ones".format(
            **table
        )
        yield Check("bloat", "warning", found, f"Run: VACUUM ANALYZE askonce.{table['relname']};")
    if unswept := session.value(_UNSWEPT):
        found = f"{unswept:,} entries expired over an hour ago, and no instance has swept them"
        yield Check("bloat", "warning", found, "Run: askonce sweep")


def _models() -> Check:
    if absent := [package for package in _MODEL_PACKAGES if not find_spec(package)]:
        found = f"{', '.join(absent)} not installed: no bundled embedder, and no model check"
        return Check("models", "warning", found, "Install askonce[models].")
    from huggingface_hub import try_to_load_from_cache

    from askonce.embedding.bundled import ENGLISH
    from askonce.matching.model import ENTAILMENT_MODEL

    models = [f"sentence-transformers/{ENGLISH}", ENTAILMENT_MODEL]
    absent = [
        model
        for model in models
        if not all(isinstance(try_to_load_from_cache(model, file), str) for file in _MODEL_FILES)
    ]
    if absent:
        found = f"the first question will wait for a download of {' and '.join(absent)}"
        return Check("models", "warning", found, f"Run: {_LOAD_MODELS}")
    return Check("models", "ok", f"{' and '.join(models)} are downloaded")


def _cause_and_fix(error: Exception) -> tuple[str, str]:
    """Our errors give the cause in their first sentence, and then what to do."""
    cause, _, fix = str(error).partition(". ")
    return cause, fix
