"""The SQL of the three tables, which differ only in their keys."""

from functools import cache
from typing import Any, NamedTuple

from askonce.caches.keys import EMBEDDING, CacheSpec
from askonce.db.statement import Statement

PURGES = {
    "model": Statement("""
        SELECT askonce.purge_model({namespace:text}, {tenant:text}, {name:text}, {version:text})
    """),
    "corpus": Statement("""
        SELECT askonce.purge_corpus({namespace:text}, {tenant:text}, {name:text})
    """),
    "policy": Statement("""
        SELECT askonce.purge_policy({namespace:text}, {tenant:text}, {name:text})
    """),
}


class Statements(NamedTuple):
    read_one: Statement
    read_many: Statement
    write: Statement
    touch: Statement


@cache
def statements_for(kind: CacheSpec[Any]) -> Statements:
    table, hash = f"askonce.{kind.table}", kind.hash_column
    prefix = {
        column: f"{{{column}:{'int8' if column == 'corpus_version' else 'text'}}}"
        for column in ("tenant", "namespace", *kind.version_columns)
    }
    on_shelf = " AND ".join(f"{column} = {parameter}" for column, parameter in prefix.items())
    # Written so that no plan can prefer the index on expires_at.
    live = "(expires_at <= now()) IS NOT TRUE"
    found = "value, date_part('epoch', expires_at - now()) AS seconds_left"
    content = {
        "value": "new.value",
        "size": "length(new.value) + length(new.hash) + {entry_bytes:int8}",
        "expires_at": "now() + make_interval(secs => {ttl_s:float8})",
        "stored_at": "now()",
        "used_at": "now()",
        **({} if kind is EMBEDDING else {"corpus_ids": "{corpus_ids:text[]}"}),
    }
    row = {**prefix, hash: "new.hash", **content}

    read_one = f"""
        SELECT 1, {found} FROM {table} WHERE {on_shelf} AND {hash} = {{hash:text}} AND {live}
    """
    # The LIMIT keeps this a probe of the whole key for each hash, whatever the statistics say.
    read_many = f"""
        SELECT place, value, seconds_left
        FROM unnest({{hashes:text[]}}) WITH ORDINALITY AS wanted (hash, place), LATERAL (
            SELECT {found} FROM {table}
            WHERE {on_shelf} AND {hash} = wanted.hash AND {live} LIMIT 1
        ) AS found
    """
    write = f"""
        WITH gate AS MATERIALIZED (
            SELECT askonce.admit_cached({{namespace:text}}, {{tenant:text}}, {{needs:text[]}},
                {{snapshot:text}}::pg_snapshot, to_timestamp({{missed_at:float8}})) AS refusal
        ), written AS (
            INSERT INTO {table} ({", ".join(row)})
            SELECT {", ".join(row.values())}
            FROM unnest({{hashes:text[]}}, {{values:bytea[]}}) AS new (hash, value)
            WHERE (SELECT refusal FROM gate) IS NULL
            ON CONFLICT ({", ".join(prefix)}, {hash}) DO UPDATE
            SET {", ".join(f"{column} = excluded.{column}" for column in content)}
        )
        SELECT refusal FROM gate
    """
    # It never waits for a row, so it cannot deadlock with a purge.
    touch = f"""
        UPDATE {table} SET used_at = greatest(used_at, to_timestamp(date_part('epoch', now())
            - ({{idle_s:float8[]}})[array_position({{hashes:text[]}}, {hash})]))
        WHERE {on_shelf} AND {hash} = ANY (ARRAY(
            SELECT locked.{hash} FROM unnest({{hashes:text[]}}) AS used (hash), LATERAL (
                SELECT {hash} FROM {table} WHERE {on_shelf} AND {hash} = used.hash
                FOR NO KEY UPDATE SKIP LOCKED
            ) AS locked))
    """
    return Statements(*map(Statement, [read_one, read_many, write, touch]))
