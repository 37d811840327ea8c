"""The secret that all copies of the server share, and the seals that are made from it.

A *seal* encrypts and signs what a client keeps for us: a miss token, or a console login. The first
copy that needs one puts a random secret in the database, so there is nothing to configure.
"""

import base64
import hmac
import secrets
import time

from cryptography.fernet import Fernet
from sqlalchemy.dialects.postgresql import insert

from askonce.db.database import Database
from askonce.db.models import ServerSecret
from askonce.db.statement import Statement, param
from askonce.errors import UnavailableError
from askonce.runtime.steps import run_async

_READ_AGAIN_AFTER_S = 60  # so that the copies agree again after the row is deleted or restored

# The update changes nothing. It makes the statement return the row of whichever copy came first.
_AGREE = Statement(
    insert(ServerSecret)
    .values(name="seals", secret=param("secret"))
    .on_conflict_do_update(index_elements=["name"], set_={"secret": ServerSecret.secret})
    .returning(ServerSecret.secret)
)


class Seals:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._secret: str | None = None
        self._read_at = 0.0

    async def seal(self, purpose: str) -> Fernet:
        """What is sealed for one purpose cannot be opened for another."""
        return Fernet(base64.urlsafe_b64encode(await self.key(purpose)))

    async def key(self, purpose: str) -> bytes:
        """Raises UnavailableError only if the database is down and was never read."""
        if self._secret is None or time.monotonic() > self._read_at + _READ_AGAIN_AFTER_S:
            await self.read()
        assert self._secret is not None
        return hmac.digest(self._secret.encode(), purpose.encode(), "sha256")

    async def read(self) -> None:
        self._read_at = time.monotonic()  # set first, so that other calls go on with the old one
        try:
            agree = self._database.query(_AGREE, secret=secrets.token_hex(32))
            [(self._secret,)] = await run_async(agree)
        except UnavailableError:
            if self._secret is None:
                raise
