"""Verifying the keys that requests present. `Service` has one `Keyring`.

A key is looked up in the database when it is first seen. From then on it is *known*: requests find
it in memory, and one query a second confirms that none of the known keys has been revoked. So a
request with a known key never waits for the database, even when that hangs.
"""

import asyncio
import re
import time
from contextlib import suppress

from sqlalchemy import LargeBinary, any_, select

from askonce.admin.keys import Key, hash_of
from askonce.db import models
from askonce.db.database import Database
from askonce.db.statement import TEXTS, Statement, param
from askonce.db.url import CheckedUrl
from askonce.errors import AskonceError
from askonce.runtime.steps import run_async
from askonce.server.errors import HttpError

CONFIRM_EVERY_S = 1.0

_Row = models.Key
_LIVE = select(_Row.hash, _Row.id, _Row.namespace, _Row.only_tenant, _Row.permissions).where(
    _Row.revoked_at.is_(None)
)
_BY_HASH = Statement(_LIVE.where(_Row.hash == param("hash", LargeBinary)))
_BY_IDS = Statement(_LIVE.where(_Row.id == any_(param("ids", TEXTS))))
_SECRET = re.compile(r"ak_[0-9a-f]{12}_[0-9a-f]{64}")
_TIMEOUT_S = 2.0


class Keyring:
    def __init__(self, url: CheckedUrl, grace_s: float) -> None:
        # These are apart so that a flood of wrong keys cannot delay the news of a revocation.
        self.lookups = Database(url, timeout_s=_TIMEOUT_S, max_connections=1)
        self._confirmations = Database(url, timeout_s=_TIMEOUT_S, max_connections=1)
        self._trusted_for_s = max(grace_s, 2 * CONFIRM_EVERY_S)
        self._known: dict[bytes, tuple[Key, float]] = {}  # by hash, with when it was last verified
        self.database_is_up = False

    async def verify(self, secret: str) -> Key:
        """Raises HttpError for a wrong or revoked key, and UnavailableError if nobody can tell."""
        if _SECRET.fullmatch(secret):
            hashed = hash_of(secret)
            known = self._known.get(hashed)
            if known and time.monotonic() - known[1] < self._trusted_for_s:
                return known[0]
            if found := await self._read(self.lookups, _BY_HASH, hash=hashed):
                self._known |= found
                return found[hashed][0]
        raise HttpError(401, "The askonce key is wrong, or has been revoked.")

    async def confirm(self) -> None:
        """Forget the known keys that have been revoked, and note whether the database answers."""
        asked = {hashed: key.id for hashed, (key, _) in self._known.items()}
        live = None
        with suppress(AskonceError):  # the database logs its own failures
            live = await self._read(self._confirmations, _BY_IDS, ids=list(asked.values()))
        self.database_is_up = live is not None
        if live is not None:
            newer = {hashed: known for hashed, known in self._known.items() if hashed not in asked}
            self._known = newer | live

    async def keep_confirming(self) -> None:
        while True:
            await asyncio.sleep(CONFIRM_EVERY_S)
            await self.confirm()

    def close(self) -> None:
        self.lookups.close()
        self._confirmations.close()

    @staticmethod
    async def _read(
        database: Database, statement: Statement, **values: object
    ) -> dict[bytes, tuple[Key, float]]:
        asked_at = time.monotonic()
        rows = await run_async(database.query(statement, **values))
        return {
            bytes(hashed): (Key(key_id, namespace, tenant, frozenset(permissions)), asked_at)
            for hashed, key_id, namespace, tenant, permissions in rows
        }
