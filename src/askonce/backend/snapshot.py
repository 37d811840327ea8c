"""A *snapshot* records which transactions had committed when a read missed, and the time.

Both kinds of cache take a snapshot when a read misses, and send it along with the write that
follows. The database refuses that write if a purge that covers it came after the snapshot.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, Double, Text, cast, func, literal_column, select
from sqlalchemy.dialects.postgresql import array

from askonce.db.database import Database
from askonce.db.statement import Statement, param
from askonce.runtime.steps import Steps


class Snapshot(NamedTuple):
    transactions: str  # as `pg_current_snapshot()` prints them
    database_time: float  # in seconds since 1970


UNKNOWN_SNAPSHOT = Snapshot("1:1:", 0)
"""For a miss during an outage. It is so old that it refuses any write."""

SNAPSHOT_COLUMNS = (cast(func.pg_current_snapshot(), Text), func.date_part("epoch", func.now()))
"""Select these to get a snapshot's fields."""


def as_pg_snapshot(transactions: ColumnElement[Any]) -> ColumnElement[Any]:
    return transactions.op("::")(literal_column("pg_snapshot"))


SNAPSHOT_PARAMS = (
    as_pg_snapshot(param("transactions")),
    func.to_timestamp(param("database_time", Double)),
)
"""Pass these to a SQL function that takes a snapshot, and fill them in with `snapshot_values`."""


def not_erased_since(
    tenant: ColumnElement[Any], *snapshot: ColumnElement[Any]
) -> ColumnElement[bool]:
    """The condition for a write that must not bring the name of an erased tenant back.

    It takes the parameter `namespace`, and holds off the tenant's erasure until the write commits.
    """
    erased = func.askonce.mark_key("erased", param("namespace"), tenant)
    return func.askonce.refusal(array([erased]), *snapshot).is_(None)


_TAKE = Statement(select(*SNAPSHOT_COLUMNS))


def take_snapshot(database: Database, selected: Sequence[Any] | None = None) -> Steps[Snapshot]:
    """Take a snapshot, or use the `SNAPSHOT_COLUMNS` that a read of a cache's table has `selected`.

    Those are no use on Citus. It runs such a read on a worker, whose transaction ids say nothing
    about the purges on the coordinator.
    """
    if selected is None or database.has_citus:
        [selected] = yield from database.query(_TAKE)
    return Snapshot(*selected)


def snapshot_values(snapshot: Snapshot | None) -> dict[str, object]:
    transactions, database_time = snapshot or (None, None)
    return {"transactions": transactions, "database_time": database_time}
