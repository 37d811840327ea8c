"""One generation for many callers: a lease picks the leader, and the others wait for its answer."""

import os
import time
from collections.abc import Callable
from contextlib import suppress
from contextvars import ContextVar
from typing import TypeVar

from askonce.db.database import Database
from askonce.db.statement import Statement
from askonce.errors import UnavailableError
from askonce.runtime.steps import Sleep, Steps
from askonce.runtime.threads import reset_now_and_after_fork

T = TypeVar("T")

RENEW_EVERY_S = 1.0
_LEASE_S = 4.0  # how long the others wait for a leader that crashed
_LONGEST_WAIT_S = 60.0  # and for one that hangs
_LEADERS_TO_WAIT_FOR = 2  # if both fail, taking turns would only queue everyone's failure

CLAIM = Statement("SELECT askonce.claim({key:uuid}, {holder:uuid}, {seconds:float8})")
_RENEW = Statement("""
    UPDATE askonce.leases SET expires_at = now() + make_interval(secs => {seconds:float8})
    WHERE key = ANY ({keys:uuid[]}) AND holder = ANY ({holders:uuid[]})
""")
_RELEASE = Statement("""
    UPDATE askonce.leases
    SET holder = NULL, expires_at = now() + make_interval(secs => {open_for_s:float8})
    WHERE key = {key:uuid} AND holder = {holder:uuid}
""")

_producing: ContextVar[frozenset[bytes]] = ContextVar("askonce_producing", default=frozenset())


class SingleFlight:
    def __init__(self, database: Database) -> None:
        self._database = database
        reset_now_and_after_fork(self)

    def reset(self) -> None:
        self._held: dict[bytes, bytes] = {}  # holder to key

    def share(
        self,
        key: bytes,
        find: Callable[[], Steps[T | None]],
        produce: Callable[[], Steps[tuple[T, bool]]],
    ) -> Steps[T]:
        """Return what another caller produced for `key`, or else produce it.

        `produce` stores its value for `find` to see, and says whether it was fit to share. If it
        was not, the others all go ahead at once. Nothing passes between callers but the database.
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
        except GeneratorExit:  # dropped half-way, so it can yield no more: the lease will expire
            self._held.pop(holder, None)
            raise
        finally:
            _producing.set(outer)
            if self._held.pop(holder, None):
                # A freed lease ends in the past, or a claim begun just before would find it open.
                open_for_s = -_LEASE_S if shareable else _LEASE_S
                with suppress(UnavailableError):
                    yield from self._database.query(
                        _RELEASE, key=key, holder=holder, open_for_s=open_for_s
                    )

    def renew(self) -> Steps[None]:
        if held := self._held.copy():
            yield from self._database.query(
                _RENEW, seconds=_LEASE_S, keys=held.values(), holders=held.keys()
            )

    def _wait(
        self, key: bytes, holder: bytes, find: Callable[[], Steps[T | None]]
    ) -> Steps[T | None]:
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
