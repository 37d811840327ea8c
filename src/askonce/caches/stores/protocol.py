"""What `Operations` asks of a store, which is the place that holds one cache's bytes."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple, Protocol, TypeAlias

from askonce.backend.single_flight import Find, Produce
from askonce.caches.keys import Dependency, KeyPrefix
from askonce.caches.values import V
from askonce.costs import Cost, Costed
from askonce.runtime.steps import Steps, done

Batch: TypeAlias = dict[str, Costed[bytes]]  # packed values, by their hashes


class StoredValue(NamedTuple):
    data: bytes
    expires_at: float  # by time.monotonic(), and never later than the true expiry
    tier: str  # which one served it, for the counters
    cost: Cost | None = None  # what making it cost, and how long that took
    seconds: float = 0.0


class WriteConditions(NamedTuple):
    ttl_s: float | None  # None means for ever
    dependencies: frozenset[Dependency]
    snapshot: Any = None  # from `take_snapshot`. Any purge since then refuses the write
    yields_to_newer: bool = False  # whether a value that was stored since `snapshot` refuses it too


class Store(Protocol):
    """Any of these may raise UnavailableError."""

    def read(self, prefix: KeyPrefix, hashes: Sequence[str]) -> Steps[list[StoredValue | None]]: ...

    def write(
        self, prefix: KeyPrefix, batch: Batch, conditions: WriteConditions
    ) -> Steps[str | None]:
        """Store all the values or none. Returns None, or why it stored none."""

    def take_snapshot(self, *, read_at: float = math.inf) -> Steps[Any]:
        """Mark the present moment, so that `write` can refuse a value that was purged after it.

        `read_at` is when the `read` that missed began, by time.monotonic(). An earlier snapshot
        will do if no purge came between it and that time.
        """

    def share(self, key: bytes, find: Find[V], produce: Produce[V]) -> Steps[V]:
        """Let one of the callers that use this store produce a value, while the others wait."""

    def purge(self, tenant: str, dependency: Dependency, connection: object) -> Steps[int]: ...


class NoopStore:
    """A store that keeps nothing."""

    def read(self, prefix: KeyPrefix, hashes: Sequence[str]) -> Steps[list[StoredValue | None]]:
        return done([None] * len(hashes))

    def write(
        self, prefix: KeyPrefix, batch: Batch, conditions: WriteConditions
    ) -> Steps[str | None]:
        return done("noop")

    def take_snapshot(self, *, read_at: float = math.inf) -> Steps[None]:
        return done(None)

    def share(self, key: bytes, find: Find[V], produce: Produce[V]) -> Steps[V]:
        return (yield from produce())[0]

    def purge(self, tenant: str, dependency: Dependency, connection: object) -> Steps[int]:
        return done(0)
