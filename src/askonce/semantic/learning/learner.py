"""`Learner`: the options of a cache with a wrong-hit budget, and its copies of what was learned.

`Engine` has one if the cache was given a budget. What is learned lives in the `examples` table.
A process keeps a `Memory` of each scope that it serves, reads the newer rows once a second, and
fits the scope's policy from them.
"""

import threading
import time
from collections import deque
from contextlib import suppress
from functools import partial
from random import Random

import numpy as np
from cachetools import TTLCache
from sqlalchemy import BigInteger, Text, Uuid, select

from askonce.backend.backend import Backend
from askonce.backend.eviction import EXAMPLES
from askonce.db.models import Example
from askonce.db.statement import Statement, equal_to_params, param
from askonce.errors import UnavailableError
from askonce.runtime.background import Task
from askonce.runtime.steps import Compute, Steps
from askonce.runtime.threads import reset_now_and_after_fork
from askonce.semantic.learning.memory import COLUMNS, COLUMNS_OF_TEXT, MOST_EXAMPLES, Memory
from askonce.semantic.learning.risk import OBSERVATION, fit_policy
from askonce.semantic.partition import Partition
from askonce.validation import checked_number

_FRESH_S = 1.0
_FORGET_AFTER_S = 900
_PRUNE_AFTER_S = 60
_ROWS_PER_READ = 1_000
_REFIT_AFTER = 20  # new observations
_SHARE_OF_SIZE = 0.25  # of `max_size_mb`, which examples may take on top of the entries

_ADOPT = Statement.calling(
    "adopt_entries", tenant=Text, scope_key=Uuid, after=BigInteger, most=BigInteger
)
_FIELDS = (*COLUMNS, *COLUMNS_OF_TEXT, *(OBSERVATION.names or ()))
_NEWER = Statement(
    select(*(getattr(Example, name) for name in _FIELDS))
    .where(equal_to_params(Example.tenant, Example.scope_key))
    .where(Example.version > param("version", BigInteger))
    .order_by(Example.version)
    .limit(_ROWS_PER_READ)
)
_IDS = Statement(select(Example.id).where(equal_to_params(Example.tenant, Example.scope_key)))


class Learner:
    def __init__(
        self,
        backend: Backend,
        wrong_hit_budget: float,
        comparisons_per_minute: float,
        max_size_mb: float,
        memory_mb: float,
    ) -> None:
        self.wrong_hit_budget = checked_number("wrong_hit_budget", wrong_hit_budget, 0.001, 0.5)
        self._per_minute = checked_number("comparisons_per_minute", comparisons_per_minute, 1, 1e9)
        self.size_budget = backend.add_cache(EXAMPLES, max(_SHARE_OF_SIZE * max_size_mb, 0.001))
        self._database, self._background = backend.database, backend.background
        self._memory_bytes = max(memory_mb * 2**20, 1)
        reset_now_and_after_fork(self)
        # A lesson that arrives just as the thread ends would otherwise wait for the next one.
        backend.background.every(1, self._teach)
        backend.background.every(60, self._forget_idle)

    def reset(self) -> None:
        self.lessons: deque[Task] = deque()  # from `teaching.py`
        self.random = Random()
        self.comparisons_left = self._per_minute
        self._topped_up_at = time.monotonic()
        self._lock = threading.Lock()
        # A scope that is too large for the limit still stays, at the cost of all the others.
        self._memories: TTLCache[bytes, Memory] = TTLCache(
            self._memory_bytes,
            _FORGET_AFTER_S,
            getsizeof=lambda memory: min(memory.nbytes, self._memory_bytes),
        )

    def start_teaching(self) -> None:
        if self.lessons:
            self._background.soon(self._teach)

    def finish_teaching(self) -> Steps[None]:
        """Wait for the lessons in hand, for up to the cache's timeout."""
        deadline = time.monotonic() + self._database.timeout_s
        while self._background.timer_running and time.monotonic() < deadline:
            self.start_teaching()
            yield from self._background.finish(deadline - time.monotonic())
            if not self.lessons:
                return

    def may_compare(self) -> bool:
        """Whether the rate limit allows another lesson. A comparison uses one of those left."""
        now = time.monotonic()
        earned = (now - self._topped_up_at) * self._per_minute / 60
        self.comparisons_left = min(self.comparisons_left + earned, self._per_minute)
        self._topped_up_at = now
        return self.comparisons_left >= 1

    def memory(self, partition: Partition, dimensions: int, *, now: bool = False) -> Steps[Memory]:
        """A scope's memory as of a second ago, or as of `now`."""
        key = partition.scope_key(dimensions)
        with self._lock:
            if (memory := self._memories.get(key)) is None:
                memory = self._memories[key] = Memory(dimensions, self.random)
        if now or time.monotonic() - memory.read_at > _FRESH_S:
            memory.read_at = time.monotonic()  # other requests go on with what it has
            yield from self._update(memory, **partition.scope_params(dimensions))
            with self._lock:
                self._memories[key] = memory  # which renews it, and counts its new size
        return memory

    def prune(self, memory: Memory, **scope: object) -> Steps[None]:
        """Now and then, drop the examples that expired or were deleted ahead of older ones.

        Otherwise fresh answers would go on joining a group that the database no longer has.
        """
        if time.monotonic() - memory.pruned_at > _PRUNE_AFTER_S:
            memory.pruned_at, known = time.monotonic(), memory.ids()
            rows = yield from self._database.query(_IDS, **scope)
            memory.forget(np.setdiff1d(known, [id for (id,) in rows]))

    def _update(self, memory: Memory, **scope: object) -> Steps[None]:
        known = memory.ids()
        [((memory.adopted_until, first_id),)] = yield from self._database.query(
            _ADOPT, **scope, after=memory.adopted_until, most=MOST_EXAMPLES
        )
        memory.forget(known if first_id is None else known[known < first_id])
        while first_id is not None:
            rows = yield from self._database.query(_NEWER, **scope, version=memory.version)
            memory.add(rows)
            if len(rows) < _ROWS_PER_READ:
                break
        if memory.not_fitted >= _REFIT_AFTER or memory.audit_disagreed:
            memory.not_fitted, memory.audit_disagreed = 0, False
            fit = partial(fit_policy, memory.observations(), self.wrong_hit_budget)
            memory.policy = yield Compute(fit)

    def _teach(self) -> Steps[None]:
        while self.lessons and self._background.timer_running:
            with suppress(UnavailableError):
                yield from self.lessons.popleft()()

    def _forget_idle(self) -> Steps[None]:
        with self._lock:
            self._memories.expire()
        yield from ()
