"""Single-flight: of the callers that miss the same key at once, only one produces the value.

`ask` and `get_or_compute` use it. The caller that produces is the *leader*, and the others wait
until its value is in the cache. `SingleFlight` picks the leader across all processes with a
*lease*: a row in the database that names the leader, and expires unless it is renewed.
`LocalSingleFlight` does the same within one process, for caches that have no database.
"""

import os
import time
from collections.abc import Callable, Hashable
from concurrent.futures import Future
from contextlib import suppress
from contextvars import ContextVar
from typing import TypeAlias, TypeVar

from sqlalchemy import Double, Uuid, any_, func, null, update

from askonce.db.database import Database
from askonce.db.models import Lease
from askonce.db.statement import HASHES, Statement, param, seconds
from askonce.errors import UnavailableError
from askonce.runtime.steps import Sleep, Steps, WaitFor
from askonce.runtime.threads import reset_now_and_after_fork

T = TypeVar("T")

RENEW_EVERY_S = 1.0
_LEASE_S = 4.0  # how long the others wait for a leader that crashed
_LONGEST_WAIT_S = 60.0  # how long they wait for a leader that hangs
_LEADERS_TO_WAIT_FOR = 2  # after two have failed, each caller tries for itself

Find: TypeAlias = Callable[[], Steps[T | None]]
"""Looks the value up in the cache."""
Produce: TypeAlias = Callable[[], Steps[tuple[T, bool]]]
"""Makes and stores the value, and also says whether it was fit to share."""

CLAIM = Statement.calling("claim", key=Uuid, holder=Uuid, seconds=Double)
_EXTEND = update(Lease).values(expires_at=func.now() + seconds(param("seconds", Double)))
_RENEW = Statement(
    _EXTEND.where(
        Lease.key == any_(param("keys", HASHES)), Lease.holder == any_(param("holders", HASHES))
    )
)
_RELEASE = Statement(
    _EXTEND.values(holder=null()).where(
        Lease.key == param("lease_key", Uuid), Lease.holder == param("leader", Uuid)
    )
)

_producing: ContextVar[frozenset[bytes]] = ContextVar("askonce_producing", default=frozenset())


class SingleFlight:
    def __init__(self, database: Database) -> None:
        self._database = database
        reset_now_and_after_fork(self)

    def reset(self) -> None:
        self._held: dict[bytes, bytes] = {}  # the key of each lease that we hold, by its holder

    def share(self, key: bytes, find: Find[T], produce: Produce[T]) -> Steps[T]:
        """Return what another caller produced for `key`, or else produce it.

        Callers only ever get the leader's value from the cache. If it was not fit to share, they
        all produce their own at once.
        """
        if key in (outer := _producing.get()):  # a nested call would wait for itself
            return (yield from produce())[0]
        holder, shareable = os.urandom(16), True
        _producing.set(outer | {key})
        try:
            with suppress(UnavailableError):
                if (found := (yield from self._wait(key, holder, find))) is not None:
                    return found
            value, shareable = yield from produce()
            return value
        except GeneratorExit:  # an abandoned generator cannot query, so the lease must expire
            self._held.pop(holder, None)
            raise
        finally:
            _producing.set(outer)
            if self._held.pop(holder, None):
                # If the value could not be shared, the lease lives on with no holder, which tells
                # the others to produce their own at once. Otherwise it expires. Its expiry is set
                # well in the past, so that a claim which began a moment ago also sees it as over.
                open_for_s = -_LEASE_S if shareable else _LEASE_S
                with suppress(UnavailableError):
                    yield from self._database.query(
                        _RELEASE, lease_key=key, leader=holder, seconds=open_for_s
                    )

    def renew(self) -> Steps[None]:
        if held := self._held.copy():
            yield from self._database.query(
                _RENEW, seconds=_LEASE_S, keys=list(held.values()), holders=list(held)
            )

    def _wait(self, key: bytes, holder: bytes, find: Find[T]) -> Steps[T | None]:
        """Return the leader's value, or None once this caller should produce its own."""
        leaders = set()
        started = time.monotonic()
        while True:
            [(leader,)] = yield from self._database.query(
                CLAIM, key=key, holder=holder, seconds=_LEASE_S
            )
            if leader == holder:
                self._held[holder] = key
            # Even a new leader looks again: the last one may have finished since its miss.
            if (found := (yield from find())) is not None:
                return found
            leaders.add(leader)
            waited = time.monotonic() - started
            if (
                leader in (holder, None)
                or len(leaders) > _LEADERS_TO_WAIT_FOR
                or waited > _LONGEST_WAIT_S
            ):
                return None
            yield Sleep(min(0.01 + waited / 10, 0.2))


class LocalSingleFlight:
    def __init__(self) -> None:
        reset_now_and_after_fork(self)

    def reset(self) -> None:
        self._taken: dict[Hashable, Future[None]] = {}

    def share(self, key: Hashable, find: Find[T], produce: Produce[T]) -> Steps[T]:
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


in_this_process = LocalSingleFlight()
