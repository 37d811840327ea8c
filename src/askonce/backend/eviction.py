"""Keeping the tables small: removing what has expired, and evicting down to a size budget.

A sweep removes expired rows and old bookkeeping in every namespace. A `Budget` evicts one cache's
least recently used rows. `Backend` runs both in the background. Neither ever waits for a row, so
neither can deadlock with a purge.
"""

import time
from collections.abc import Callable, Sequence
from datetime import timedelta
from typing import Any

from sqlalchemy import (
    BigInteger,
    ColumnElement,
    Double,
    Text,
    any_,
    cast,
    column,
    delete,
    func,
    select,
)
from sqlalchemy.dialects.postgresql import REGCLASS

from askonce.db import models
from askonce.db.connection import Row
from askonce.db.database import Database
from askonce.db.statement import TEXTS, Statement, as_columns, equal_to_params, param
from askonce.runtime.steps import Steps
from askonce.validation import DAYS_KEPT

BATCH = 1_000
SIMILARITY_TIER = "similarity"
"""Names the budget of the three caches' rows in `entries`. Other budgets go by their cache."""
EXAMPLES = "examples"
"""Names the budget of what a cache with a wrong-hit budget has learned."""

_FILL_AFTER_EVICTION = 0.9  # evicting a little extra means that it is needed less often
_MEASURE_EVERY_S = 300
_ASSUMED_WRITERS = 32  # a process measures the size again after writing 1/32 of the free room

_CTID: ColumnElement[Any] = column("ctid")  # a row's position on disk
_LIMIT = param("batch", BigInteger)
_DISCARD = Statement(
    select(
        func.askonce.discard(
            cast(param("table"), REGCLASS), param("tenants", TEXTS), param("ctids", TEXTS)
        )
    )
)


class Removal:
    """Removes the rows of a table with a `tenant` column that meet some conditions."""

    def __init__(self, model: Any, *conditions: ColumnElement[bool]) -> None:
        self._table = model.__table__.fullname
        self._find = Statement(
            select(model.tenant, cast(_CTID, Text)).where(*conditions).limit(_LIMIT)
        )

    def run(self, database: Database, **values: object) -> Steps[int]:
        total = 0
        while True:
            rows = yield from database.query_patiently(self._find, batch=BATCH, **values)
            removed = yield from _discard(database, self._table, rows)
            total += removed
            if len(rows) < BATCH or not removed:
                return total


def _discard(database: Database, table: str, rows: Sequence[Row]) -> Steps[int]:
    """Delete rows by their tenant and ctid, passing over locked ones. Returns how many went."""
    total = 0
    for start in range(0, len(rows), BATCH):
        columns = as_columns(["tenants", "ctids"], rows[start : start + BATCH])
        [(removed,)] = yield from database.query_patiently(_DISCARD, table=table, **columns)
        total += removed
    return total


def _older_than(time_column: Any, **age: float) -> ColumnElement[bool]:
    condition: ColumnElement[bool] = time_column <= func.now() - timedelta(**age)
    return condition


def _delete_batch(model: Any, condition: ColumnElement[bool]) -> Statement:
    """Like `Removal`, for the small tables that are never sharded."""
    batch = select(_CTID).select_from(model).where(condition).limit(_LIMIT)
    unlocked = batch.with_for_update(skip_locked=True).correlate(None).scalar_subquery()
    removed = delete(model).where(any_(func.array(unlocked)) == _CTID).returning(_CTID).cte()
    return Statement(select(func.count()).select_from(removed))


_EXPIRED = [Removal(model, model.expires_at <= func.now()) for model in models.CACHES.values()]
_OLD_RECORDS = [
    Removal(models.Example, models.Example.expires_at <= func.now()),
    Removal(models.Sample, _older_than(models.Sample.sampled_at, days=30)),
    Removal(models.Counter, _older_than(models.Counter.hour, days=DAYS_KEPT)),
]
# Each handles one batch and returns how many rows that was.
_BOOKKEEPING = [
    Statement.calling("sweep_marks", batch=BigInteger),
    Statement.calling("sweep_sources", batch=BigInteger),
    _delete_batch(models.Lease, models.Lease.expires_at < func.now()),
    _delete_batch(models.Purge, _older_than(models.Purge.purged_at, days=DAYS_KEPT)),
    _delete_batch(models.Refresh, _older_than(models.Refresh.announced_at, minutes=75)),
    _delete_batch(models.Replacement, _older_than(models.Replacement.replaced_at, minutes=75)),
]
_LOG_REPLACED = Statement.calling(
    "log_replaced", namespace=Text, tenant=Text, cache=Text, hashes=TEXTS
)


def sweep(database: Database) -> Steps[int]:
    """Sweep every namespace, in small batches. Returns how many expired rows the caches lost."""
    expired = 0
    for removal in _EXPIRED:
        expired += yield from removal.run(database)
    for removal in _OLD_RECORDS:
        yield from removal.run(database)
    for statement in _BOOKKEEPING:
        while (yield from database.query_patiently(statement, batch=BATCH))[0][0] >= BATCH:
            pass
    return expired


def fair_share(sizes: Sequence[int], budget: float) -> float:
    """The size to cut the largest tenants down to, so that all of them fit in the budget."""
    for smaller, size in enumerate(sorted(sizes)):
        if size > (share := budget / (len(sizes) - smaller)):
            return share
        budget -= size
    return float("inf")


class Budget:
    """The bytes that one cache may take in a namespace. The largest tenants lose rows first.

    `flush_usage` writes this process's recent hits, so that eviction knows of them.
    """

    def __init__(
        self,
        database: Database,
        cache: str,
        namespace: str,
        max_bytes: float,
        flush_usage: Callable[[], Steps[None]] | None,
    ) -> None:
        self.written = 0  # the bytes that this process has written since it last measured the size
        self._database = database
        self._cache = cache
        model: Any = models.Example if cache == EXAMPLES else models.CACHES.get(cache, models.Entry)
        self._table = model.__table__.fullname
        self._namespace = namespace
        self._max_bytes = max_bytes
        self._flush_usage = flush_usage
        self._allowance = 0.0  # how much it may write before it measures again
        self._measured_at = 0.0

        rows = select(model.tenant).where(equal_to_params(model.namespace))
        if model is models.Entry:
            is_semantic = model.kind == "semantic"
            rows = rows.where(~is_semantic if cache == SIMILARITY_TIER else is_semantic)
        total = cast(func.sum(model.size), BigInteger)
        self._sizes = Statement(rows.add_columns(total).group_by(model.tenant))
        size_so_far = func.sum(model.size).over(order_by=[model.used_at.desc(), _CTID.desc()])
        newest_first = (
            rows.add_columns(_CTID.label("position"), size_so_far.label("size_so_far"))
            .where(equal_to_params(model.tenant))
            .subquery()
            .c
        )
        self._beyond_share = Statement(
            select(newest_first.tenant, cast(newest_first.position, Text)).where(
                newest_first.size_so_far > param("share", Double)
            )
        )

    def enforce_if_due(self) -> Steps[None]:
        measured_long_ago = time.monotonic() - self._measured_at > _MEASURE_EVERY_S
        if self.written > (0 if measured_long_ago else self._allowance):
            yield from self.enforce()

    def enforce(self) -> Steps[int]:
        """Evict until the namespace fits, and return how many rows went."""
        self.written, self._measured_at = 0, time.monotonic()
        database, namespace = self._database, self._namespace
        rows = yield from database.query_patiently(self._sizes, namespace=namespace)
        sizes: dict[str, int] = dict(rows)
        room = self._max_bytes - sum(sizes.values())
        self._allowance = max(room / _ASSUMED_WRITERS, self._max_bytes / 100)
        if room >= 0:
            return 0
        if self._flush_usage:
            yield from self._flush_usage()
        share, evicted = fair_share(list(sizes.values()), self._max_bytes * _FILL_AFTER_EVICTION), 0
        for tenant in [tenant for tenant, size in sizes.items() if size > share]:
            rows = yield from database.query_patiently(
                self._beyond_share, tenant=tenant, namespace=namespace, share=share
            )
            evicted += yield from _discard(database, self._table, rows)
            if self._cache not in ("semantic", SIMILARITY_TIER, EXAMPLES):
                # Processes may hold copies of the evicted values in L0. A later put would find no
                # row to replace, and so would not tell them. So have them drop those copies now.
                yield from database.query_patiently(
                    _LOG_REPLACED,
                    namespace=namespace,
                    tenant=tenant,
                    cache=self._cache,
                    hashes=None,
                )
        return evicted
