"""An operator's connection. Unlike a request's, it has no deadline and every failure raises."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from typing import Any, TypeAlias

import psycopg
from psycopg.rows import dict_row

from askonce.db.connection import check_revision, connect
from askonce.db.database import ready_url
from askonce.db.errors import translated_errors
from askonce.validation import checked_name

Record: TypeAlias = dict[str, Any]

SELECTED = "namespace = %(namespace)s AND (%(tenant)s::text IS NULL OR tenant = %(tenant)s)"


@dataclass(frozen=True)
class Selection:
    """A namespace, or one tenant of it. Its fields are the parameters of `SELECTED`."""

    namespace: str = "default"
    tenant: str | None = None

    def __post_init__(self) -> None:
        checked_name("namespace", self.namespace)
        if self.tenant is not None:
            checked_name("tenant", self.tenant)


@dataclass(frozen=True)
class Session:
    url: str
    connection: psycopg.Connection[Any]

    def rows(self, sql: str, selection: Selection | None = None, **values: object) -> list[Record]:
        with self.connection.cursor(row_factory=dict_row) as cursor:
            cursor.execute(sql, {**(asdict(selection) if selection else {}), **values})
            return cursor.fetchall()

    def value(self, sql: str, selection: Selection | None = None, **values: object) -> Any:
        """The first column of the first row, or None if there is no row."""
        rows = self.rows(sql, selection, **values)
        return next(iter(rows[0].values())) if rows else None

    def check_schema(self) -> None:
        migrated = self.value("SELECT to_regclass('askonce.alembic_version')")
        check_revision(migrated and self.value("SELECT version_num FROM askonce.alembic_version"))


@contextmanager
def connected(url: str | None) -> Iterator[Session]:
    """A session in autocommit, on a database whose schema is the one this release needs."""
    url = ready_url(url)
    with translated_errors(), connect(url) as connection:
        session = Session(url, connection)
        session.check_schema()
        yield session


@contextmanager
def reading(url: str | None) -> Iterator[Session]:
    """A session that sees the database as of one moment, in UTC, and cannot change it."""
    with connected(url) as session, session.connection.transaction():
        session.connection.execute("""
            SET TRANSACTION ISOLATION LEVEL REPEATABLE READ READ ONLY;
            SET LOCAL TimeZone = 'UTC';
            SET LOCAL jit = off
        """)
        yield session
