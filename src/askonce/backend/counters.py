"""Counting what the caches do, in memory, and adding that to the `counters` table in batches.

Every read and write counts one outcome, with a reason. `Backend` flushes the counts every few
seconds, and the views that operators read are sums over that table.
"""

import threading
import time
from collections import defaultdict
from collections.abc import Callable
from typing import Any, Literal, TypeAlias

from sqlalchemy import func, select
from sqlalchemy.dialects.postgresql import insert

from askonce.backend.prices import record_list_prices
from askonce.backend.snapshot import not_erased_since
from askonce.costs import Cost
from askonce.db.database import Database
from askonce.db.errors import ReplyLostError
from askonce.db.models import Counter
from askonce.db.statement import (
    FLOATS,
    INTEGERS,
    TEXTS,
    Statement,
    as_columns,
    param,
    seconds,
    unnested,
)
from askonce.errors import UnavailableError
from askonce.runtime import telemetry
from askonce.runtime.steps import Steps
from askonce.runtime.threads import reset_now_and_after_fork
from askonce.scope import Scope

Outcome: TypeAlias = Literal["hit", "miss", "stored", "skipped", "sample", "compared", "spent"]
_Key: TypeAlias = tuple[str, Scope, Outcome, str, str]  # the last two are the reason and the model

_SUMS: dict[str, Any] = {
    "calls": INTEGERS,
    "tokens_saved": INTEGERS,
    "seconds_saved": FLOATS,
    **dict.fromkeys(["input_tokens", "output_tokens", "cached_tokens"], INTEGERS),
}
_BATCH_COLUMNS: dict[str, Any] = {
    **dict.fromkeys(["tenant", "cache", "language", "prompt_version", "outcome", "reason"], TEXTS),
    "model": TEXTS,
    **_SUMS,
    "age_s": FLOATS,
}


def _add_statement() -> Statement:
    new = unnested(**_BATCH_COLUMNS).c
    *columns, age_s = new
    key, sums = columns[: -len(_SUMS)], columns[-len(_SUMS) :]
    # A row is dropped if its tenant was erased after the row's first count. A snapshot that is over
    # an hour old would refuse any write, which is why the age is capped.
    first_counted_at = func.now() - seconds(func.least(age_s, 3000))
    is_wanted = not_erased_since(new.tenant, func.pg_current_snapshot(), first_counted_at)
    hour = func.date_trunc("hour", func.now(), "UTC")
    # Every flush locks its rows in the same order, so that two flushes never deadlock.
    rows = select(param("namespace"), hour, *key, *sums).where(is_wanted).order_by(*key)
    add = insert(Counter).from_select(["namespace", "hour", *(c.name for c in key + sums)], rows)
    added = {c.name: Counter.__table__.c[c.name] + add.excluded[c.name] for c in sums}
    return Statement(
        add.on_conflict_do_update(constraint="counters_pkey", set_=added), repeatable=False
    )


_ADD = _add_statement()
_BATCH = 250


class Counters:
    def __init__(self, database: Database, namespace: str) -> None:
        self._database = database
        self._namespace = namespace
        # The server's metrics listen here, and are given the outcome, reason, calls and tokens.
        self.observer: Callable[[str, str, int, int], None] | None = None
        self._priced = {""}  # the models whose list price this process has recorded
        reset_now_and_after_fork(self)

    def reset(self) -> None:
        self._lock = threading.Lock()
        self._pending: dict[_Key, list[float]] = {}  # the sums, and since when
        self._totals: defaultdict[tuple[str, Outcome], int] = defaultdict(int)

    def count(
        self,
        cache: str,
        scope: Scope,
        outcome: Outcome,
        reason: str = "",
        calls: int = 1,
        tokens: int = 0,
        seconds: float = 0.0,
        cost: Cost | None = None,
    ) -> None:
        if telemetry.enabled():
            telemetry.count(self._namespace, cache, outcome, reason, calls, tokens, seconds)
        if self.observer:
            self.observer(outcome, reason, calls, tokens)
        key = (cache, scope, outcome, reason, cost.model if cost else "")
        with self._lock:
            self._totals[cache, outcome] += calls
            if not (sums := self._pending.get(key)):
                sums = self._pending[key] = [0, 0, 0.0, 0, 0, 0, time.monotonic()]
            sums[0] += calls
            sums[1] += tokens
            sums[2] += seconds
            if cost:
                sums[3] += cost.input_tokens
                sums[4] += cost.output_tokens
                sums[5] += cost.cached_tokens

    def hit_rate(self, cache: str) -> float:
        with self._lock:
            hits, misses = self._totals[cache, "hit"], self._totals[cache, "miss"]
        return hits / (hits + misses) if hits else 0.0

    def flush(self) -> Steps[None]:
        """Write what is pending. Counts that an outage holds up wait for the next flush."""
        with self._lock:
            pending, self._pending = list(self._pending.items()), {}
        for start in range(0, len(pending), _BATCH):
            try:
                yield from self._add(pending[start : start + _BATCH])
            except UnavailableError as error:
                # A batch whose reply was lost was most likely added, so it is not sent again.
                unwritten = start + _BATCH if isinstance(error, ReplyLostError) else start
                self._put_back(pending[unwritten:])
                raise
        new_models = {model for (*_, model), _ in pending} - self._priced
        yield from record_list_prices(self._database, self._namespace, sorted(new_models))
        self._priced |= new_models

    def _add(self, batch: list[tuple[_Key, list[float]]]) -> Steps[None]:
        # Ages are overstated rather than understated: the statement may arrive a timeout from now.
        latest_arrival = time.monotonic() + self._database.timeout_s
        rows = [
            (scope[0], cache, *scope[1:], *rest, *sums, latest_arrival - since)
            for (cache, scope, *rest), (*sums, since) in batch
        ]
        columns = as_columns(_BATCH_COLUMNS, rows)
        yield from self._database.query(_ADD, namespace=self._namespace, **columns)

    def _put_back(self, unwritten: list[tuple[_Key, list[float]]]) -> None:
        with self._lock:
            for key, sums in unwritten:
                for index, newer in enumerate(self._pending.get(key, [])[:-1]):
                    sums[index] += newer
                self._pending[key] = sums
