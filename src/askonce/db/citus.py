"""Sharding the tables by tenant on Citus, for `askonce db distribute`. No query needs to change.

Only the tables that grow with the cache are sharded. The others stay on the coordinator, where
every function runs, so purges and writes are still ordered by one server's snapshots and locks.
"""

from askonce.db.connection import Connection, connect
from askonce.db.errors import translated_errors
from askonce.db.url import Url, given_url, start_local

SHARDED = (
    *("entries", "entry_sources", "paraphrases", "samples", "wrong_pairs", "distinct_terms"),
    *("embeddings", "retrievals", "answers", "examples"),
)

_PREPARE = """
    SET TRANSACTION ISOLATION LEVEL READ COMMITTED;
    SELECT pg_advisory_xact_lock(hashtext('askonce'), hashtext('upgrade'));
    DO $$ BEGIN
        IF NOT EXISTS (SELECT FROM pg_extension WHERE extname = 'citus') THEN
            RAISE 'this database has no Citus' USING HINT =
                'On a Citus coordinator with its workers added, run: CREATE EXTENSION citus;';
        END IF;
    END $$;
    SET LOCAL citus.multi_shard_modify_mode = sequential
"""
# Citus must shard a table before those that refer to it, and ordering by age does that.
_NOT_YET_SHARDED = """
    SELECT 'askonce.' || relname FROM pg_class
    WHERE relnamespace = 'askonce'::regnamespace AND relname = ANY (%s)
        AND oid NOT IN (SELECT logicalrelid FROM pg_dist_partition WHERE partmethod = 'h')
    ORDER BY oid
"""
# A sharded table cannot keep a foreign key to `sources`, which stays on the coordinator. A DELETE
# there still purges through its own trigger. TRUNCATE relied on the key, and so gets a trigger.
_DETACH = """
    ALTER TABLE askonce.entry_sources DROP CONSTRAINT entry_sources_source;
    CREATE TRIGGER sources_truncated BEFORE TRUNCATE ON askonce.sources
    EXECUTE FUNCTION askonce.links_truncated()
"""
# Our triggers write marks, which a shard cannot reach.
_DROP_TRIGGERS = """
    SELECT format('DROP TRIGGER %%I ON %%s', tgname, tgrelid::regclass)
    FROM pg_trigger JOIN pg_proc ON pg_proc.oid = tgfoid
    WHERE tgrelid = ANY (%s::regclass[]) AND pronamespace = 'askonce'::regnamespace
"""
_SHARD = "SELECT create_distributed_table(%s, 'tenant', colocate_with => %s)"
# Citus copies the rows and hides the originals, where no purge or erasure would reach them.
_DROP_ORIGINALS = "SELECT truncate_local_data_after_distributing_table(%s)"


def distribute(url: Url | None = None) -> None:
    """Shard a migrated database by tenant, keeping its rows. Running it again changes nothing."""
    url = given_url(url) or start_local()
    with translated_errors():
        Connection(url, timeout_s=10).close()  # checks the schema
        with connect(url) as connection, connection.transaction():
            connection.execute(_PREPARE)
            tables = [table for (table,) in connection.execute(_NOT_YET_SHARDED, [list(SHARDED)])]
            if "askonce.entries" in tables:
                connection.execute(_DETACH)
            for (drop,) in connection.execute(_DROP_TRIGGERS, [tables]).fetchall():
                connection.execute(drop)
            for table in tables:
                beside = "none" if table == "askonce.entries" else "askonce.entries"
                connection.execute(_SHARD, [table, beside])
            for table in tables:
                connection.execute(_DROP_ORIGINALS, [table])
