"""A store that keeps nothing."""

from collections.abc import Callable, Mapping, Sequence

from askonce.caches.shelves import Dependency, Shelf
from askonce.caches.stores.protocol import Held, Terms, V
from askonce.steps import Steps


class NoopStore:
    def read(self, shelf: Shelf, hashes: Sequence[str]) -> Steps[list[Held | None]]:
        yield from ()
        return [None] * len(hashes)

    def write(self, shelf: Shelf, values: Mapping[str, bytes], terms: Terms) -> Steps[str | None]:
        yield from ()
        return "noop"

    def take_moment(self) -> Steps[None]:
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
