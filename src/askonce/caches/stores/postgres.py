"""L1: the store that keeps a cache's values in its Postgres table, shared by every instance.

The three tables differ only in their keys, so their statements are built from the cache's model.
"""

import math
import time
from collections import defaultdict
from collections.abc import Sequence
from functools import cache
from typing import Any, NamedTuple

from sqlalchemy import (
    ARRAY,
    Boolean,
    Double,
    Grouping,
    LargeBinary,
    any_,
    case,
    func,
    select,
    true,
    update,
)
from sqlalchemy.dialects.postgresql import JSONB, insert

from askonce.backend import purges
from askonce.backend.backend import Backend
from askonce.backend.single_flight import Find, Produce
from askonce.backend.snapshot import SNAPSHOT_PARAMS, Snapshot, snapshot_values, take_snapshot
from askonce.backend.usage import UsageBuffer, Use
from askonce.caches.keys import CacheSpec, Dependency, KeyPrefix
from askonce.caches.stores.protocol import Batch, StoredValue, WriteConditions
from askonce.caches.values import V
from askonce.costs import Cost, cost_json
from askonce.db.errors import BusyError
from askonce.db.models import CACHES
from askonce.db.statement import (
    FLOATS,
    TEXTS,
    Statement,
    equal_to_params,
    param,
    params_for,
    seconds,
    unnested,
)
from askonce.keys import digest
from askonce.runtime.steps import Steps

_READ_AT_ONCE = 1_000
_ROW_BYTES = 300  # what a row takes besides its value and its hash


class PostgresStore:
    def __init__(self, backend: Backend, spec: CacheSpec[Any], max_mb: float) -> None:
        self.spec = spec
        self._backend = backend
        self._statements = statements_for(spec)
        self._usage = UsageBuffer(self._write_uses)
        self._budget = backend.add_cache(spec.name, max_mb, self._usage.flush)

    def read(self, prefix: KeyPrefix, hashes: Sequence[str]) -> Steps[list[StoredValue | None]]:
        found: list[StoredValue | None] = [None] * len(hashes)
        for start in range(0, len(hashes), _READ_AT_ONCE):
            some, now = hashes[start : start + _READ_AT_ONCE], time.monotonic()
            statement = self._statements.read_one if len(some) == 1 else self._statements.read_many
            rows = yield from self._query(statement, prefix, hash=some[0], hashes=some)
            for position, data, seconds_left, fields, took_s in rows:
                expires_at = math.inf if seconds_left is None else now + seconds_left
                cost = Cost(**fields) if fields else None
                found[start + position - 1] = StoredValue(data, expires_at, "L1", cost, took_s or 0)
                self._usage.note((prefix, some[position - 1]))
        return found

    def write(
        self, prefix: KeyPrefix, batch: Batch, conditions: WriteConditions
    ) -> Steps[str | None]:
        hashes = sorted(batch)  # so that two batches lock their rows in the same order
        needs, in_order = conditions.dependencies, [batch[hash] for hash in hashes]
        try:
            rows = yield from self._query(
                self._statements.write,
                prefix,
                hash=hashes,
                value=[each.value for each in in_order],
                cost=[cost_json(each.cost) for each in in_order],
                seconds=[each.seconds for each in in_order],
                dependencies=list(map(str, needs)),
                corpus_ids=[names[0] for rule, names in needs if rule == "corpus"],
                ttl_s=conditions.ttl_s,
                yields_to_newer=conditions.yields_to_newer,
                **snapshot_values(conditions.snapshot),
            )
        except BusyError:
            return "purge_in_progress"
        refusal: str | None = rows[0][0]
        if refusal is None:
            self._budget.written += sum([len(each.value) + _ROW_BYTES for each in in_order])
        return refusal

    def take_snapshot(self) -> Steps[Snapshot]:
        return take_snapshot(self._backend.database)

    def share(self, key: bytes, find: Find[V], produce: Produce[V]) -> Steps[V]:
        lease_key = digest(self._backend.namespace, key.hex())
        return self._backend.single_flight.share(lease_key, find, produce)

    def purge(self, tenant: str, dependency: Dependency, connection: object) -> Steps[int]:
        """A corpus purge removes both retrievals and answers, whichever cache's store runs it."""
        names = dict(zip(("name", "version"), dependency.names, strict=False))
        purge = purges.BY_RULE[dependency.rule]
        return purges.run_purge(self._backend, purge, connection, tenant=tenant, **names)

    def _write_uses(self, uses: dict[tuple[KeyPrefix, str], Use]) -> Steps[None]:
        idle_s: defaultdict[KeyPrefix, dict[str, float]] = defaultdict(dict)
        for (prefix, hash), use in uses.items():
            idle_s[prefix][hash] = use.idle_s
        for prefix, by_hash in idle_s.items():
            yield from self._query(
                self._statements.touch, prefix, hash=list(by_hash), idle_s=list(by_hash.values())
            )

    def _query(self, statement: Statement, prefix: KeyPrefix, /, **values: Any) -> Steps[list[Any]]:
        values.update(zip(self.spec.version_columns, prefix.versions, strict=True))
        return self._backend.database.query(
            statement, namespace=self._backend.namespace, tenant=prefix.tenant, **values
        )


class Statements(NamedTuple):
    read_one: Statement
    read_many: Statement
    write: Statement
    touch: Statement


@cache
def statements_for(spec: CacheSpec[Any]) -> Statements:
    table: Any = CACHES[spec.name].__table__  # type: ignore[union-attr]
    prefix = [table.c[name] for name in ("tenant", "namespace", *spec.version_columns)]
    hash = table.c[spec.hash_column]
    return Statements(
        *_reads(table, prefix, hash),
        _write(table, prefix, hash, spec.name),
        _touch(table, prefix, hash),
    )


def _reads(table: Any, prefix: list[Any], hash: Any) -> tuple[Statement, Statement]:
    """Each selects a value's position among the hashes, its bytes, time left and cost."""
    seconds_left = func.date_part("epoch", table.c.expires_at - func.now()).label("seconds_left")
    # Written this way round, the condition cannot lead the planner to the index on expires_at.
    is_live = (table.c.expires_at <= func.now()).is_not(true())
    columns = table.c.value, seconds_left, table.c.cost, table.c.seconds
    live = select(*columns).where(equal_to_params(*prefix), is_live)
    one = live.with_only_columns(1, *live.selected_columns).where(hash == param("hash"))
    wanted = func.unnest(param("hashes", TEXTS)).table_valued("hash", with_ordinality="number")
    wanted = wanted.render_derived()
    # The LIMIT makes this one probe of the whole key for each hash, whatever the statistics say.
    found = live.where(hash == wanted.c.hash).limit(1).lateral()
    many = select(wanted.c.number, found).select_from(wanted.join(found, true()))
    return Statement(one), Statement(many)


def _write(table: Any, prefix: list[Any], hash: Any, cache_name: str) -> Statement:
    """Insert or replace a batch, unless `admit_cached` refuses it. Selects its refusal, or NULL.

    The values that it changes are logged, so that other processes drop their copies.
    """
    admit = func.askonce.admit_cached(
        param("namespace"), param("tenant"), param("dependencies", TEXTS), *SNAPSHOT_PARAMS
    )
    gate = select(admit.label("refusal")).cte("gate").prefix_with("MATERIALIZED")
    new = unnested(hash=TEXTS, value=ARRAY(LargeBinary), cost=ARRAY(JSONB), seconds=FLOATS).c
    content = {
        "value": new.value,
        "cost": new.cost,
        "seconds": new.seconds,
        "size": func.length(new.value) + func.length(new.hash) + _ROW_BYTES,
        "expires_at": func.now() + seconds(param("ttl_s", Double)),
        "stored_at": func.now(),
        "used_at": func.now(),
        **({"corpus_ids": param("corpus_ids", TEXTS)} if "corpus_ids" in table.c else {}),
    }
    admitted = select(gate.c.refusal).scalar_subquery().is_(None)
    rows = select(*params_for(*prefix), new.hash, *content.values()).where(admitted)
    add = insert(table).from_select([*prefix, hash, *content], rows)
    replace: dict[str, Any] = {name: add.excluded[name] for name in content}
    changed = table.c.value != add.excluded.value
    # `stored_at` is now(), which Citus does not allow in this clause.
    replace["replaced_at"] = case((changed, add.excluded.stored_at), else_=table.c.replaced_at)
    _, missed_at = SNAPSHOT_PARAMS
    gives_way = param("yields_to_newer", Boolean) & (table.c.stored_at > missed_at)
    upsert = add.on_conflict_do_update(
        index_elements=[*prefix, hash], set_=replace, where=~gives_way
    )
    written = upsert.returning(hash.label("hash"), table.c.replaced_at).cte("written").c
    replaced = func.array(
        select(written.hash).where(written.replaced_at == func.now()).scalar_subquery()
    )
    log = func.askonce.log_replaced(param("namespace"), param("tenant"), cache_name, replaced)
    gave_way = case((~select(written.hash).exists(), "refreshed_since_miss"))
    return Statement(select(func.coalesce(gate.c.refusal, gave_way), log))


def _touch(table: Any, prefix: list[Any], hash: Any) -> Statement:
    """Set the time of last use. It never waits for a row, so it cannot deadlock with a purge."""
    used = unnested(hash=TEXTS)
    row = select(hash).where(equal_to_params(*prefix), hash == used.c.hash).correlate(used)
    locked = row.with_for_update(key_share=True, skip_locked=True).lateral()
    unlocked = select(locked).select_from(used.join(locked, true())).scalar_subquery()
    idle_s = Grouping(param("idle_s", FLOATS))[func.array_position(param("hash", TEXTS), hash)]
    used_at = func.to_timestamp(func.date_part("epoch", func.now()) - idle_s)
    return Statement(
        update(table)
        .values(used_at=func.greatest(table.c.used_at, used_at))
        .where(equal_to_params(*prefix), hash == any_(func.array(unlocked)))
    )
