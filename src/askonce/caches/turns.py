"""Single-flight within one process, for caches that have no database to take a lease from."""

import time
from collections.abc import Awaitable, Callable, Hashable
from concurrent.futures import Future
from contextlib import suppress
from typing import TypeAlias, TypeVar

from askonce.caches.calling import perform
from askonce.runtime.steps import Call, Resolve, Steps, WaitFor
from askonce.runtime.threads import reset_now_and_after_fork

V = TypeVar("V")

Computation: TypeAlias = Callable[[], V | Awaitable[V]]

_LONGEST_WAIT_S = 60.0
_LEADERS_TO_WAIT_FOR = 2  # if both fail, taking turns would only queue everyone's failure


class LocalSingleFlight:
    def __init__(self) -> None:
        reset_now_and_after_fork(self)

    def reset(self) -> None:
        self._taken: dict[Hashable, Future[None]] = {}

    def share(
        self,
        key: Hashable,
        find: Callable[[], Steps[V | None]],
        produce: Callable[[], Steps[tuple[V, bool]]],
    ) -> Steps[V]:
        """Return what another caller produced for `key`, or else produce it."""
        mine: Future[None] = Future()
        taken, deadline = self._taken, time.monotonic() + _LONGEST_WAIT_S
        try:
            for _ in range(_LEADERS_TO_WAIT_FOR):
                if (leader := taken.setdefault(key, mine)) is not mine:
                    with suppress(TimeoutError):
                        yield WaitFor(leader, deadline)
                if (found := (yield from find())) is not None:
                    return found
                if leader is mine:
                    break
            return (yield from produce())[0]
        finally:
            if taken.get(key) is mine:
                del taken[key]
                mine.set_result(None)


turns = LocalSingleFlight()


async def compute_once(
    key: Hashable,
    get: Callable[[], Awaitable[V | None]],
    put: Callable[..., Awaitable[None]],
    compute: Computation[V],
) -> V:
    """Get-or-compute for a backend that has only `get` and `put`."""

    def find() -> Steps[V | None]:
        found: V | None = yield Resolve(get())
        return found

    def produce() -> Steps[tuple[V, bool]]:
        value: V = yield Call(compute)
        yield Resolve(put(value=value))
        return value, True

    return await perform(turns.share(key, find, produce))
