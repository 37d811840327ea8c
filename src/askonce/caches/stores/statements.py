"""The SQL that `PostgresStore` runs. The three tables differ only in their keys.

A single value has statements of its own, which are quicker than those that take arrays.
"""

from functools import cache
from typing import Any, NamedTuple

from sqlalchemy import (
    ARRAY,
    Boolean,
    Double,
    Grouping,
    LargeBinary,
    Text,
    any_,
    case,
    func,
    null,
    select,
    true,
    union_all,
    update,
)
from sqlalchemy.dialects.postgresql import JSONB, insert

from askonce.backend.snapshot import SNAPSHOT_PARAMS, as_pg_snapshot
from askonce.caches.keys import CacheSpec
from askonce.db.models import CACHES, Purge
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

ROW_BYTES = 300  # what a row takes besides its value and its hash
NEW_ROW: dict[str, Any] = {"hash": Text, "value": LargeBinary, "cost": JSONB, "seconds": Double}


class Statements(NamedTuple):
    read_one: Statement
    read_many: Statement
    read_one_or_purge: Statement
    write_one: Statement
    write_many: Statement
    touch: Statement


@cache
def statements_for(spec: CacheSpec[Any]) -> Statements:
    table: Any = CACHES[spec.name].__table__  # type: ignore[union-attr]
    prefix = [table.c[name] for name in ("tenant", "namespace", *spec.version_columns)]
    hash = table.c[spec.hash_column]
    one = select(*(param(name, type_).label(name) for name, type_ in NEW_ROW.items())).subquery()
    many = unnested(**{name: ARRAY(type_) for name, type_ in NEW_ROW.items()})
    return Statements(
        *_reads(table, prefix, hash),
        _write(table, prefix, hash, one.c, spec.name),
        _write(table, prefix, hash, many.c, spec.name),
        _touch(table, prefix, hash),
    )


def _reads(table: Any, prefix: list[Any], hash: Any) -> tuple[Statement, Statement, Statement]:
    """Each selects a value's position among the hashes, its bytes, time left and cost.

    If the third finds no value, but a purge since the snapshot `seen`, it selects a row of NULLs.
    """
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
    seen = as_pg_snapshot(param("seen"))
    purge = select(*(null() for _ in one.selected_columns)).where(
        equal_to_params(Purge.namespace),
        Purge.purged_by >= func.pg_snapshot_xmin(seen),  # for the index
        ~func.pg_visible_in_snapshot(Purge.purged_by, seen),
    )
    return Statement(one), Statement(many), Statement(union_all(one, purge).limit(1))


def _write(table: Any, prefix: list[Any], hash: Any, new: Any, cache_name: str) -> Statement:
    """Insert or replace the `new` rows, unless `admit_cached` refuses. Selects why, or NULL.

    The values that it changes are logged, so that other processes drop their copies.
    """
    admit = func.askonce.admit_cached(
        param("namespace"), param("tenant"), param("dependencies", TEXTS), *SNAPSHOT_PARAMS
    )
    gate = select(admit.label("refusal")).cte("gate").prefix_with("MATERIALIZED")
    content = {
        "value": new.value,
        "cost": new.cost,
        "seconds": new.seconds,
        "size": func.length(new.value) + func.length(new.hash) + ROW_BYTES,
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
