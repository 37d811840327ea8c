"""Which database to use: `url=`, else $ASKONCE_DATABASE_URL, else the local Postgres.

Everything that connects asks here first. No error from this module quotes the URL.
"""

import logging
import os
import re
from functools import cache

from psycopg import ProgrammingError
from psycopg.conninfo import conninfo_to_dict

from askonce.db import local
from askonce.errors import SetupError

VARIABLE = "ASKONCE_DATABASE_URL"

log = logging.getLogger("askonce")


def given_url(url: str | None) -> str | None:
    """`url`, else $ASKONCE_DATABASE_URL, in the form that libpq takes. None if neither is set."""
    where = "url"
    if url is None:
        where, url = VARIABLE, os.environ.get(VARIABLE)
        if url is None:
            return None
    if not isinstance(url, str):
        raise ValueError(f"url must be a string, not {type(url).__name__}")
    if not url.strip():
        raise ValueError(f"{where} is blank: give it a postgresql:// URL")
    url = re.sub(r"^postgres(ql)?\+\w+://", "postgresql://", url.strip())  # SQLAlchemy's form
    try:
        parts = conninfo_to_dict(url)
    except (ProgrammingError, UnicodeError):
        parts = None  # libpq's message quotes the URL, password and all
    # An unescaped @ or / ends a password early, and the rest of it would be logged as an address.
    if parts is None or _password_ends_early(url, parts.get("host"), parts.get("port")):
        raise ValueError(
            f"{where} is not a Postgres URL such as postgresql://user:password@host/database. "
            "Percent-encode any special character in the password"
        )
    return url


def _password_ends_early(url: str, host: object, port: object) -> bool:
    return (
        "@" in str(host)[1:]
        or not re.fullmatch(r"[\d,]*", str(port or ""))
        or re.match(r"\w+://[^/@]*:\d*/[^?]*@", url) is not None
    )


def local_server() -> local.LocalServer:
    if not local.available():
        raise SetupError(
            f"Set {VARIABLE} (or pass url=) to the Postgres that all your instances share: with a "
            "private database on each host, they would miss each other's purges. To try askonce "
            "on one machine, install askonce[local], which runs a local Postgres."
        )
    return local.LocalServer()


def start_local() -> str:
    """Start the local Postgres if it is not running, and return its URL."""
    server = local_server()
    server.start()
    _announce(str(server.data_folder))
    return server.url


@cache
def _announce(folder: str) -> None:
    log.warning("Using the local Postgres in %s. Set %s to share a cache.", folder, VARIABLE)
