"""What a miss carries from `get` to `put`."""

import time
from dataclasses import dataclass
from typing import Any, NamedTuple

from askonce.db.database import Database
from askonce.db.statement import Statement
from askonce.results import Reason
from askonce.runtime.steps import Steps
from askonce.semantic.partition import Partition
from askonce.vectors import Vector

_MOMENT = Statement("SELECT pg_current_snapshot()::text, date_part('epoch', now())")


class Snapshot(NamedTuple):
    """Where the database stood, which tells the purges that came later from the earlier ones."""

    snapshot: str
    database_time: float
    local_time: float  # only to reckon how long the answer took


def take_snapshot(database: Database) -> Steps[Snapshot]:
    [(snapshot, database_time)] = yield from database.query(_MOMENT)
    return Snapshot(snapshot, database_time, time.time())


class EntryRow(NamedTuple):
    """A stored entry, as the text statements select it."""

    distance: float
    id: int
    scope_key: bytes
    question: str
    answer: str
    sources: list[str]
    metadata: dict[str, Any] | None
    tokens: int
    seconds: float

    @property
    def similarity(self) -> float:
        return 1 - self.distance


ENTRY_COLUMNS = ", ".join(EntryRow._fields[2:])


@dataclass(slots=True)
class Miss:
    partition: Partition
    vector: Vector | None = None
    moment: Snapshot | None = None  # without one, the answer cannot be stored
    withheld: tuple[EntryRow, Reason] | None = None  # the hit that the sampler held back
