"""A store that keeps nothing."""

from collections.abc import Callable, Mapping, Sequence

from askonce.caches.keys import Dependency, KeyPrefix
from askonce.caches.stores.protocol import StoredValue, V, WriteConditions
from askonce.runtime.steps import Steps


class NoopStore:
    def read(self, prefix: KeyPrefix, hashes: Sequence[str]) -> Steps[list[StoredValue | None]]:
        yield from ()
        return [None] * len(hashes)

    def write(
        self, prefix: KeyPrefix, values: Mapping[str, bytes], terms: WriteConditions
    ) -> Steps[str | None]:
        yield from ()
        return "noop"

    def take_snapshot(self) -> Steps[None]:
        yield from ()

    def share(
        self,
        key: bytes,
        find: Callable[[], Steps[V | None]],
        produce: Callable[[], Steps[tuple[V, bool]]],
    ) -> Steps[V]:
        return (yield from produce())[0]

    def purge(self, tenant: str, dependency: Dependency, connection: object) -> Steps[int]:
        yield from ()
        return 0
