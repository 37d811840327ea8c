"""Running a statement inside the application's own transaction.

`backend/purges.py` does that for a purge that was given `connection=`.
"""

from collections.abc import Mapping
from typing import Any

import psycopg
from psycopg.rows import tuple_row

from askonce.db.statement import Statement
from askonce.runtime.steps import Resolve, Steps


def scalar_in(connection: object, statement: Statement, values: Mapping[str, Any]) -> Steps[Any]:
    """Run a one-value statement on a psycopg connection, or a SQLAlchemy session or connection.

    The driver's errors pass through unchanged, since they abort the caller's transaction.
    """
    cursor: Any
    if isinstance(connection, psycopg.Connection):
        cursor = psycopg.RawCursor(connection, row_factory=tuple_row)
    elif isinstance(connection, psycopg.AsyncConnection):
        cursor = psycopg.AsyncRawCursor(connection, row_factory=tuple_row)
    elif hasattr(connection, "scalar"):
        return (yield Resolve(connection.scalar(statement.query, values)))
    else:
        raise ValueError(
            "connection must be a psycopg connection, or a SQLAlchemy session or connection, "
            f"not {type(connection).__name__}"
        )
    parameters = [values[name] for name in statement.parameter_names]
    yield Resolve(cursor.execute(statement.sql(), parameters))
    [value] = yield Resolve(cursor.fetchone())
    yield Resolve(cursor.close())
    return value
