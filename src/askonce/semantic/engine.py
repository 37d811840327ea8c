"""The state of one semantic cache: its options, models, search and buffers.

Every operation in this package takes an `Engine` as its first argument. `SemanticCache` makes one,
and so do the three caches' similarity tier and the import command.
"""

import os
from collections.abc import Callable
from functools import partial
from typing import Protocol, TypeAlias

from sqlalchemy import Double

from askonce.backend.backend import Backend
from askonce.backend.eviction import Removal
from askonce.backend.recent_misses import RecentMisses
from askonce.comparators import costs_reported_to
from askonce.costs import Cost
from askonce.db.models import Entry
from askonce.db.statement import equal_to_params, param
from askonce.matching import SIMILARITY_FLOOR
from askonce.runtime.breaker import Breaker
from askonce.runtime.steps import Call, Steps
from askonce.scope import Scope, checked_scope
from askonce.semantic.hit_log import HitLog
from askonce.semantic.learning.learner import Learner
from askonce.semantic.matcher import Judge, Matcher, yes_or_no
from askonce.semantic.partition import Partition, hash_context
from askonce.semantic.restrictions.tenants import Restrictions
from askonce.semantic.search.nearest import Search
from askonce.semantic.search.sketches import radius
from askonce.semantic.settings import AppliedSettings
from askonce.semantic.sharing_gate import SharingGate
from askonce.validation import checked_flag, checked_number

CACHE = "semantic"  # its name in the counters

_EXPIRED_BY_CLOCK = Removal(
    Entry,
    Entry.expires_at.is_(None),
    equal_to_params(Entry.clock_id),
    param("now", Double) - Entry.clock_stored_at >= Entry.ttl_s,
)


Count: TypeAlias = Callable[..., None]
"""Takes the arguments of `Counters.count` that follow the cache's name."""


class Clock(Protocol):
    """A stand-in for the database's time, for tests.

    Entries that were stored under a clock are judged by the reader's clock, and a cache without one
    does not serve them. Nothing shows that two clocks agree, so only the cache object that stored
    them sweeps them by age.
    """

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
        wrong_hit_budget: float | None = None,
        comparisons_per_minute: float = 1,
        max_size_mb: float,
        hint_memory_mb: float = 256,
        durable_writes: bool = False,
        count: Count | None = None,
        budget_name: str = CACHE,
    ) -> None:
        if clock is not None and not callable(getattr(clock, "now", None)):
            raise ValueError("clock must have a now() method that returns seconds")
        if comparator is not None and not callable(comparator):
            raise ValueError("comparator must be a function of two answers that returns a bool")
        if wrong_hit_budget is not None and comparator is None:
            raise ValueError(
                "wrong_hit_budget needs a comparator, to tell whether two answers agree: "
                "see askonce.comparators"
            )
        self.ttl_s = checked_number("ttl_s", ttl_s, 0)
        self.sample_rate = checked_number("sample_rate", sample_rate, 0, 1)
        self.durable_writes = checked_flag("durable_writes", durable_writes)
        self.comparator = comparator
        self.comparing = Breaker("comparator", meanwhile="Nothing is sampled or learned")
        self.backend = backend
        self.database = backend.database
        self.count: Count = count or partial(backend.counters.count, CACHE)
        self.matcher = matcher
        self.settings = AppliedSettings(backend, matcher)
        self.restrictions = Restrictions(backend, matcher, self.settings)
        self.search = Search(
            backend, checked_number("hint_memory_mb", hint_memory_mb, 0, 1e6) * 2**20
        )
        self.recent_misses = RecentMisses()
        self.sharing_gate = SharingGate(
            model=matcher.checks_with_model, timeout_s=self.database.timeout_s
        )
        # A refresh holds up the older answers whose sketches are within this many bits of its own.
        self.refresh_radius = radius(
            SIMILARITY_FLOOR if matcher.threshold is None else matcher.threshold
        )
        self.hit_log = HitLog(backend, budget_name, max_size_mb)
        self.budget = self.hit_log.budget
        self.learner: Learner | None = None
        if wrong_hit_budget is not None:
            self.learner = Learner(
                backend, wrong_hit_budget, comparisons_per_minute, max_size_mb, hint_memory_mb
            )
        self._clock = clock
        # Two objects' clocks may disagree, so each sweeps only the entries that it stored itself.
        self.clock_id = None if clock is None else os.urandom(16)
        if clock is not None:
            backend.background.every(60, self.remove_expired_by_clock, when=backend.in_use)

    def partition(self, scope: object, context: object, *, vectors_given: bool) -> Partition:
        """Check a request's scope and context. Every request begins here."""
        self.backend.wake()
        scope = checked_scope(scope)
        embedder = self.matcher.embedders.name_for(scope[1], vectors_given=vectors_given)
        return Partition(self.backend.namespace, scope, hash_context(context), embedder)

    def compare(self, scope: Scope, comparator_call: Call) -> Steps[bool]:
        """Whether the comparator says that two answers agree. What that costs is counted."""
        with costs_reported_to(partial(self.count_spent, scope, "judge")):
            return (yield from self.comparing.call(comparator_call, yes_or_no))

    def count_spent(self, scope: Scope, purpose: str, cost: Cost) -> None:
        """Count a call to a model that was made for an "audit" or by the "judge"."""
        self.count(scope, "spent", purpose, 1, 0, 0.0, cost)

    def now(self) -> float | None:
        """The caller's clock, or None when database time rules."""
        if self._clock is None:
            return None
        return checked_number("clock.now()", self._clock.now(), -1e300, 1e300)

    def remove_expired_by_clock(self) -> Steps[int]:
        if self._clock is None:
            return 0
        clock = {"clock_id": self.clock_id, "now": self.now()}
        return (yield from _EXPIRED_BY_CLOCK.run(self.database, **clock))
