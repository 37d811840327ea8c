"""How every task in this package reaches the database, and picks the rows that it works on.

A task uses an ordinary SQLAlchemy connection. Unlike an application's request, it has no
deadline, and every failure raises, as does a schema that this release cannot use.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, TypeAlias

from sqlalchemy import ColumnElement, Connection, Executable, func, select, text

from askonce.backend.backend import Backend
from askonce.db.connection import sqlalchemy_engine
from askonce.db.database import ready_url
from askonce.db.errors import translated_errors
from askonce.db.revision import CURRENT, check_revision, is_ahead
from askonce.db.url import CheckedUrl, Url
from askonce.runtime.steps import run
from askonce.validation import checked_name

Record: TypeAlias = dict[str, Any]

TIMEOUT_S = 60  # The tasks that open a cache give each statement or embedding this long.


@dataclass(frozen=True)
class Selection:
    """A namespace, or one tenant of it."""

    namespace: str = "default"
    tenant: str | None = None

    def __post_init__(self) -> None:
        checked_name("namespace", self.namespace)
        if self.tenant is not None:
            checked_name("tenant", self.tenant)

    def of(self, table: Any) -> ColumnElement[bool]:
        """The condition that picks this selection's rows of a model, or of a view's columns."""
        in_namespace: ColumnElement[bool] = table.namespace == self.namespace
        return in_namespace & (table.tenant == self.tenant) if self.tenant else in_namespace


def records(connection: Connection, query: Executable) -> list[Record]:
    return [dict(row) for row in connection.execute(query).mappings()]


@contextmanager
def opened(url: CheckedUrl) -> Iterator[Connection]:
    """A connection in autocommit, whatever state the database's schema is in."""
    with translated_errors(), sqlalchemy_engine(url).connect() as connection:
        yield connection.execution_options(isolation_level="AUTOCOMMIT")


@contextmanager
def reading(url: Url | None) -> Iterator[Connection]:
    """A connection that sees the database as of one moment, in UTC, and cannot change it."""
    with opened(ready_url(url)) as connection:
        connection.execution_options(isolation_level="REPEATABLE READ", postgresql_readonly=True)
        connection.execute(text("SET LOCAL TimeZone = 'UTC'; SET LOCAL jit = off"))
        _check_schema(connection)
        yield connection


@contextmanager
def writing(url: Url | None) -> Iterator[Connection]:
    """A connection that commits each statement."""
    with opened(ready_url(url)) as connection:
        _check_schema(connection)
        yield connection


def verified_url(url: Url | None) -> CheckedUrl:
    """The URL to open a cache on. Raises if the database is down, which a cache would not."""
    with writing(url := ready_url(url)):
        return url


@contextmanager
def open_backend(url: Url | None, namespace: str) -> Iterator[Backend]:
    """A cache's own connections, for the tasks that store or remove rows as a cache would."""
    backend = Backend(verified_url(url), namespace, timeout_s=TIMEOUT_S, max_connections=2)
    try:
        yield backend
    finally:
        run(backend.close())


def _check_schema(connection: Connection) -> None:
    migrated = connection.scalar(select(func.to_regclass("askonce.alembic_version")))
    found = connection.scalar(CURRENT.query) if migrated else None
    if not is_ahead(connection, found):
        check_revision(found)
