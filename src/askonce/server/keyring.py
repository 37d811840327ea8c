"""Verifying the keys that requests present. `Service` has one `Keyring`.

Each worker keeps the hashes of all live keys in memory, and asks the database once a second whether
any key has changed. So a request with a good key never waits for the database, even when that
hangs, and in an outage it does not matter which worker or copy the request reaches.

With `idle_after_s`, a server is *idle* once none of its workers has seen a key for that long. It
then stops asking, so that a serverless database can sleep. It would not hear of a revocation, so it
trusts no key until the database has answered again. That would turn an outage into failed calls,
which is why a server does not go idle by default.
"""

import asyncio
import ctypes
import math
import mmap
import re
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

from sqlalchemy import BigInteger, LargeBinary, Text, cast, column, func, select
from starlette.exceptions import HTTPException

from askonce.admin.keys import Key, hash_of
from askonce.db import models
from askonce.db.connection import Row
from askonce.db.database import Database
from askonce.db.statement import Statement, param
from askonce.db.url import CheckedUrl
from askonce.errors import AskonceError, UnavailableError
from askonce.runtime.steps import run_async

REFRESH_EVERY_S = 1.0

_Row = models.Key
_LIVE = select(_Row.hash, _Row.id, _Row.namespace, _Row.only_tenant, _Row.permissions).where(
    _Row.revoked_at.is_(None)
)
_ALL = Statement(_LIVE)
_BY_HASH = Statement(_LIVE.where(_Row.hash == param("hash", LargeBinary)))
# A row's xmin is the transaction that last wrote it, so any change to the table changes this sum.
_VERSION = Statement(
    select(cast(func.sum(cast(cast(column("xmin"), Text), BigInteger)), Text)).select_from(_Row)
)
_SECRET = re.compile(r"ak_[0-9a-f]{12}_[0-9a-f]{64}")
_TIMEOUT_S = 2.0
_OUTAGE_AFTER_S = 5.0  # One slow refresh is no reason to give up on a purge.


class IdleTimer:
    """The workers that are forked after this is made share it, and so go idle together."""

    def __init__(self, seconds: float) -> None:
        self._seconds = seconds
        self._ends_at = ctypes.c_double.from_buffer(mmap.mmap(-1, mmap.PAGESIZE))
        self.restart()

    def restart(self) -> None:
        self._ends_at.value = time.monotonic() + self._seconds

    def has_run_out(self) -> bool:
        return time.monotonic() > self._ends_at.value


class Keyring:
    def __init__(self, url: CheckedUrl, grace_s: float, idle_timer: IdleTimer) -> None:
        # These are apart so that a flood of wrong keys cannot delay the news of a revocation.
        self.lookups = Database(url, timeout_s=_TIMEOUT_S, max_connections=1)
        self._refreshes = Database(url, timeout_s=_TIMEOUT_S, max_connections=1)
        self._trusted_for_s = max(grace_s, 2 * REFRESH_EVERY_S)
        self._keys: dict[bytes, Key] = {}
        self._version: list[Row] | None = None
        self._verified_at = -math.inf
        self._ended_by_an_outage: set[asyncio.Timeout] = set()
        self._idle_timer = idle_timer
        self._waking = asyncio.Lock()
        self.is_idle = False
        self.database_is_up = False

    @property
    def is_trusted(self) -> bool:
        """Whether the database has vouched for the keys in memory recently enough to use them."""
        return time.monotonic() - self._verified_at < self._trusted_for_s

    async def verify(self, secret: str) -> Key:
        """Raises a 401 for a wrong or revoked key, and UnavailableError if nobody can tell."""
        if _SECRET.fullmatch(secret):
            await self.note_use()
            hashed = hash_of(secret)
            if self.is_trusted and (key := self._keys.get(hashed)):
                return key
            # It may have been made since the last refresh.
            if rows := await run_async(self.lookups.query(_BY_HASH, hash=hashed)):
                # It is kept for an outage. It may be revoked by now, so the next refresh reads all.
                self._keys, self._version = self._keys | _by_hash(rows), None
                return self._keys[hashed]
        raise HTTPException(401, "The askonce key is wrong, or has been revoked.")

    async def note_use(self) -> None:
        """Put off going idle. If the server is idle, wait for the database to wake."""
        self._idle_timer.restart()
        if self.is_idle:
            await self._wake()

    async def refresh(self) -> None:
        asked_at = time.monotonic()
        with suppress(AskonceError):  # The database logs its own failures.
            version = await run_async(self._refreshes.query(_VERSION))
            if version != self._version:
                self._keys = _by_hash(await run_async(self._refreshes.query(_ALL)))
            self._version, self._verified_at = version, asked_at
        self.database_is_up = self._verified_at == asked_at
        if not self.database_is_up and asked_at - self._verified_at > _OUTAGE_AFTER_S:
            while self._ended_by_an_outage:
                self._ended_by_an_outage.pop().reschedule(0)

    @asynccontextmanager
    async def until_an_outage(self) -> AsyncIterator[None]:
        """End the block with UnavailableError once the refreshes show that the database is down.

        The library would try for half a minute, in case it is waking. Here the refreshes keep it
        awake, and a client that waited so long would time out and never see the 503.
        """
        try:
            async with asyncio.timeout(None) as deadline:
                self._ended_by_an_outage.add(deadline)
                yield
        except TimeoutError:
            raise UnavailableError("the database is down") from None
        finally:
            self._ended_by_an_outage.discard(deadline)

    async def keep_refreshing(self) -> None:
        while True:
            await asyncio.sleep(REFRESH_EVERY_S)
            # In an outage the keys in memory are all that we have, so they are not given up.
            is_needed = self._ended_by_an_outage or not self.database_is_up
            if self._idle_timer.has_run_out() and not is_needed:
                await self._stay_idle()
            elif self.is_idle:  # Another worker has seen a key.
                await self._wake()
            else:
                await self.refresh()

    def close(self) -> None:
        self.lookups.close()
        self._refreshes.close()

    async def _stay_idle(self) -> None:
        self.is_idle, self._verified_at = True, -math.inf
        for database in (self.lookups, self._refreshes):
            await run_async(database.disconnect_if_idle())

    async def _wake(self) -> None:
        async with self._waking:
            if self.is_idle:
                with suppress(AskonceError):  # The refresh then notes the outage.
                    await run_async(self._refreshes.query_patiently(_VERSION))
                await self.refresh()
                self.is_idle = False


def _by_hash(rows: list[Row]) -> dict[bytes, Key]:
    return {
        bytes(hashed): Key(key_id, namespace, tenant, frozenset(permissions))
        for hashed, key_id, namespace, tenant, permissions in rows
    }
