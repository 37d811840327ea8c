"""The one place where the driver's errors become askonce's.

`Database` calls `translate` for requests. Migrations and operators' tasks run inside
`translated_errors`. A message never includes the server's details, which may quote a user's text.
"""

import re
from collections.abc import Iterator
from contextlib import contextmanager

import psycopg
from psycopg import errors
from sqlalchemy.exc import DBAPIError

from askonce.errors import AskonceError, SetupError, UnavailableError

UNAVAILABLE = "The database is unavailable: "

# libpq gives a failed login no error code, so it can only be told by its words.
_WRONG_URL = re.compile(
    r"authentication failed|no password supplied|does not exist|pg_hba\.conf|no such database"
)
_LOCK_CONFLICTS = (errors.LockNotAvailable, errors.DeadlockDetected)
# These pass by themselves: lost connections, shutdowns, failovers, and a lack of resources.
_TRANSIENT = (
    psycopg.OperationalError,
    errors.ReadOnlySqlTransaction,
    errors.IdleInTransactionSessionTimeout,
)


class BusyError(UnavailableError):
    """The database works, but another transaction holds a lock that the statement needs."""


class ReplyLostError(UnavailableError):
    """A statement that must not run twice was sent, and we cannot tell whether it ran."""


def translate(error: psycopg.Error) -> AskonceError:
    """An UnavailableError if waiting could help, and otherwise a SetupError."""
    message = error.diag.message_primary or " ".join(str(error).split())
    if isinstance(error, _LOCK_CONFLICTS):
        return BusyError(message)
    if error.sqlstate is None and _WRONG_URL.search(message):
        return SetupError(f"The database URL is wrong: {message}")
    if isinstance(error, _TRANSIENT):
        return UnavailableError(UNAVAILABLE + message)
    if isinstance(error, errors.InsufficientPrivilege):
        return SetupError(f"{message}. `askonce doctor` prints the grants that it needs.")
    return SetupError(f"{message}. {error.diag.message_hint or ''}".strip())


@contextmanager
def translated_errors() -> Iterator[None]:
    """Raise our errors in place of psycopg's, also where SQLAlchemy has wrapped those."""
    try:
        yield
    except (psycopg.Error, DBAPIError) as error:
        cause = error.orig if isinstance(error, DBAPIError) else error
        assert isinstance(cause, psycopg.Error)
        raise translate(cause) from None
