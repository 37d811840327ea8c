"""Running a purge in the application's own transaction."""

from collections.abc import Mapping
from typing import Any

import psycopg
from psycopg.rows import tuple_row

from askonce.db.database import Database
from askonce.db.statement import Statement
from askonce.runtime.steps import Resolve, Steps


def count_purged(
    database: Database, connection: object, statement: Statement, values: Mapping[str, Any]
) -> Steps[int]:
    """Run a purge on the caller's connection, or on its own if there is none."""
    if connection is not None:
        return int((yield from _scalar_in(connection, statement, values)))
    return int((yield from database.query_patiently(statement, **values))[0][0])


def _scalar_in(connection: object, statement: Statement, values: Mapping[str, Any]) -> Steps[Any]:
    """Run a one-value statement on a psycopg connection, or a SQLAlchemy session or connection.

    The driver's errors pass through unchanged, since they abort the caller's transaction.
    """
    if isinstance(connection, psycopg.Connection | psycopg.AsyncConnection):
        cursor = connection.cursor(row_factory=tuple_row)
        yield Resolve(cursor.execute(statement.with_placeholders("%({})s".format).encode(), values))
        row = yield Resolve(cursor.fetchone())
        yield Resolve(cursor.close())
        return row[0]
    if not hasattr(connection, "scalar"):
        raise ValueError(
            "connection must be a psycopg connection, or a SQLAlchemy session or connection, "
            f"not {type(connection).__name__}"
        )
    from sqlalchemy import text

    sql = text(statement.with_placeholders(":{}".format))
    return (yield Resolve(connection.scalar(sql, values)))
