"""What a cache asks of the place that holds its entries."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple, Protocol, TypeVar

from askonce.caches.keys import Dependency, KeyPrefix
from askonce.runtime.steps import Steps

V = TypeVar("V")

ENTRY_BYTES = 300  # what an entry costs besides its value and its hash


class StoredValue(NamedTuple):
    data: bytes
    expires_at: float  # by time.monotonic(), and never later than the true expiry
    tier: str


class WriteConditions(NamedTuple):
    """The conditions of a write."""

    ttl_s: float | None  # None means for ever
    dependencies: frozenset[Dependency]
    moment: Any = None  # from the store. With one, any purge since then refuses the write


class Store(Protocol):
    """Any of these may raise UnavailableError."""

    def read(self, prefix: KeyPrefix, hashes: Sequence[str]) -> Steps[list[StoredValue | None]]: ...

    def write(
        self, prefix: KeyPrefix, values: Mapping[str, bytes], terms: WriteConditions
    ) -> Steps[str | None]:
        """Store all the values or none. Returns None, or why it stored none."""

    def take_snapshot(self) -> Steps[Any]: ...

    def share(
        self,
        key: bytes,
        find: Callable[[], Steps[V | None]],
        produce: Callable[[], Steps[tuple[V, bool]]],
    ) -> Steps[V]:
        """Let one of the callers that use this store produce a value, while the others wait."""

    def purge(self, tenant: str, dependency: Dependency, connection: object) -> Steps[int]: ...
