"""What a miss carries from `get` to `put`."""

import time
from dataclasses import dataclass
from typing import Any, NamedTuple

from askonce.postgres.database import Database
from askonce.postgres.statement import Statement
from askonce.results import Reason
from askonce.semantic.place import Place
from askonce.steps import Steps
from askonce.vectors import Vector

_MOMENT = Statement("SELECT pg_current_snapshot()::text, date_part('epoch', now())")


class Moment(NamedTuple):
    """Where the database stood, which tells the purges that came later from the earlier ones."""

    snapshot: str
    database_time: float
    local_time: float  # only to reckon how long the answer took


def take_moment(database: Database) -> Steps[Moment]:
    [(snapshot, database_time)] = yield from database.query(_MOMENT)
    return Moment(snapshot, database_time, time.time())


class Found(NamedTuple):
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


FOUND_COLUMNS = ", ".join(Found._fields[2:])


@dataclass(slots=True)
class Miss:
    place: Place
    vector: Vector | None = None
    moment: Moment | None = None  # without one, the answer cannot be stored
    withheld: tuple[Found, Reason] | None = None  # the hit that the sampler held back
