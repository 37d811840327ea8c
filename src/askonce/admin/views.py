"""The columns of the SQL views that this package queries. docs/operations.md explains each view."""

from typing import Any

from sqlalchemy import column, table

from askonce.db.models import SCHEMA


def _columns(view: str, names: str) -> Any:
    every_name = ["namespace", "tenant", *names.split()]
    return table(view, *map(column, every_name), schema=SCHEMA).columns


LIVE_ENTRIES = _columns(
    "live_entries",
    "language prompt_version id question answer sources metadata hits tokens seconds size "
    "stored_at used_at expires_at embedder dimensions context_hash scope_key cost",
)
LEARNING = _columns(
    "learning", "language prompt_version examples groups audits audits_disagreed risk_limit"
)
NEAR_MISSES = _columns(
    "near_misses", "stored_at question nearest_question similarity reason same_answer"
)
SAVINGS = _columns(
    "savings_by_model",
    "cache hour model calls hits tokens_saved seconds_saved "
    "dollars_gross dollars_on_audits dollars_on_judge dollars_saved",
)
SIZES = _columns("sizes", "cache entries bytes")
