"""The parts that the semantic cache's operations work with."""

import os
from typing import Protocol

from askonce.backend.backend import Backend
from askonce.backend.eviction import remove_all
from askonce.db.statement import Statement
from askonce.runtime.breaker import Breaker
from askonce.runtime.steps import Steps
from askonce.scope import checked_scope
from askonce.semantic.matcher import Judge, Matcher
from askonce.semantic.partition import Partition, hash_context
from askonce.semantic.search.nearest import Search
from askonce.semantic.settings import Settings
from askonce.semantic.usage import Usage
from askonce.validation import checked_flag, checked_number

CACHE = "semantic"  # its name in the counters

_EXPIRED_BY_CLOCK = Statement("""
    SELECT tenant, ctid::text FROM askonce.entries
    WHERE expires_at IS NULL AND clock_id = {clock_id:uuid}
        AND {now:float8} - clock_stored_at >= ttl_s
    LIMIT {batch:int8}
""")


class Clock(Protocol):
    def now(self) -> float:
        """The time in seconds, from any origin."""


class Engine:
    def __init__(
        self,
        backend: Backend,
        matcher: Matcher,
        *,
        ttl_s: float,
        clock: Clock | None = None,
        sample_rate: float = 0.0,
        comparator: Judge | None = None,
        max_size_mb: float,
        hint_memory_mb: float = 256,
        durable_writes: bool = False,
    ) -> None:
        if clock is not None and not callable(getattr(clock, "now", None)):
            raise ValueError("clock must have a now() method that returns seconds")
        if comparator is not None and not callable(comparator):
            raise ValueError("comparator must be a function of two answers that returns a bool")
        self.ttl_s = checked_number("ttl_s", ttl_s, 0)
        self.sample_rate = checked_number("sample_rate", sample_rate, 0, 1)
        self.durable_writes = checked_flag("durable_writes", durable_writes)
        self.comparator = comparator
        self.comparing = Breaker("comparator")
        self.backend = backend
        self.database = backend.database
        self.count = backend.counters.count
        self.matcher = matcher
        self.settings = Settings(backend, matcher)
        self.search = Search(
            backend, checked_number("hint_memory_mb", hint_memory_mb, 0, 1e6) * 2**20
        )
        self.usage = Usage(backend)
        self.budget = backend.add_cache("entries", max_size_mb, self.usage.flush)
        self._clock = clock
        # Nothing shows that two objects' clocks agree, so each sweeps only what it stored itself.
        self.clock_id = None if clock is None else os.urandom(16)
        if clock is not None:
            backend.background.every(60, self.remove_expired_by_clock)

    def place(self, scope: object, context: object, *, vectors_given: bool) -> Partition:
        """Check a request's scope and context. Every request begins here."""
        self.backend.wake()
        scope = checked_scope(scope)
        embedder = self.matcher.embedder_name(scope[1], vectors_given=vectors_given)
        return Partition(self.backend.namespace, scope, hash_context(context), embedder)

    def now(self) -> float | None:
        """The caller's clock, or None when database time rules."""
        if self._clock is None:
            return None
        return checked_number("clock.now()", self._clock.now(), -1e300, 1e300)

    def remove_expired_by_clock(self) -> Steps[int]:
        if self._clock is None:
            return 0
        return (
            yield from remove_all(
                self.database, "entries", _EXPIRED_BY_CLOCK, clock_id=self.clock_id, now=self.now()
            )
        )
