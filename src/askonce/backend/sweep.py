"""Removing what has expired, and the bookkeeping that has outlived its use."""

from askonce.backend.eviction import BATCH, older_than, remove_all, remove_expired
from askonce.db.database import Database
from askonce.db.statement import Statement
from askonce.runtime.steps import Steps

CACHE_TABLES = ("entries", "embeddings", "retrievals", "answers")

_OLD_ROWS = {
    "samples": older_than("samples", "sampled_at", "30 days"),
    "counters": older_than("counters", "hour", "90 days"),
}
# Each handles one batch and returns how many rows that was.
_BOOKKEEPING = [
    Statement("SELECT askonce.sweep_marks({batch:int8})"),
    Statement("SELECT askonce.sweep_sources({batch:int8})"),
    *(
        Statement(f"""
            WITH removed AS (
                DELETE FROM askonce.{table} WHERE ctid = ANY (ARRAY(
                    SELECT ctid FROM askonce.{table} WHERE {condition}
                    LIMIT {{batch:int8}} FOR UPDATE SKIP LOCKED))
                RETURNING 1)
            SELECT count(*) FROM removed
        """)
        for table, condition in [
            ("leases", "expires_at < now()"),
            ("purges", "purged_at < now() - interval '90 days'"),
        ]
    ),
]


def sweep(database: Database) -> Steps[int]:
    """Sweep every namespace, in small batches. Returns how many expired rows the caches lost."""
    expired = 0
    for table in CACHE_TABLES:
        expired += yield from remove_expired(database, table)
    for table, old in _OLD_ROWS.items():
        yield from remove_all(database, table, old)
    for statement in _BOOKKEEPING:
        while (yield from database.query_patiently(statement, batch=BATCH))[0][0] >= BATCH:
            pass
    return expired
