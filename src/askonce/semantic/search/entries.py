"""What the statements that read `entries` have in common: their conditions, and a hit's columns."""

from typing import Any, NamedTuple

from sqlalchemy import Double, func, not_, or_

from askonce.db.models import Entry
from askonce.db.statement import equal_to_params, param
from askonce.results import Candidate

IN_SCOPE = equal_to_params(Entry.tenant, Entry.scope_key)
"""The start of the primary key. `Partition.scope_params` gives the values."""

UNINDEXED_TENANT = param("tenant").collate("default")
"""The parameter `tenant`, for a statement that means to use another index than the primary key.

No index has this collation. A planner that sees a small table might otherwise read the whole tenant
through the primary key, and go on doing so when the table has grown.
"""


def is_live(entry: Any = Entry) -> Any:
    """The condition that an entry has not expired, given the caller's clock as `now`, if any."""
    # An entry has either an expiry in database time or a time on the caller's clock, and the other
    # side of the OR is NULL. Nothing counts as live on a standby, which may still hold purged
    # entries, and which a pooler can move us to without our noticing.
    by_clock = param("now", Double) - entry.clock_stored_at < entry.ttl_s
    return or_(entry.expires_at > func.now(), by_clock) & not_(func.pg_is_in_recovery())


class EntryRow(NamedTuple):
    """A stored entry, as seen from one question."""

    distance: float
    id: int
    scope_key: bytes
    question: str
    answer: str
    sources: list[str]
    metadata_: dict[str, Any] | None
    tokens: int
    seconds: float
    cost: dict[str, Any] | None

    @property
    def similarity(self) -> float:
        return 1 - self.distance

    def as_candidate(self, score: float | None, passed: bool, reason: str) -> Candidate:
        return Candidate(
            self.id, self.question, self.answer, self.similarity, score, passed, reason
        )


ENTRY_COLUMNS = [getattr(Entry, field) for field in EntryRow._fields[1:]]
"""The columns of an `EntryRow` that follow its distance."""
