"""Which database to use: `url=`, else $ASKONCE_DATABASE_URL, else the local Postgres.

Everything that connects asks here first. The URL may be a function, for passwords that expire, and
a string may name such a function as module:attribute. No error from this module quotes the URL.
"""

import asyncio
import inspect
import logging
import os
import pkgutil
import re
import sys
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field, replace
from functools import cache
from typing import TypeAlias

from psycopg import OperationalError, ProgrammingError
from psycopg.conninfo import conninfo_to_dict, make_conninfo

from askonce.db import local
from askonce.errors import SetupError
from askonce.runtime.threads import in_thread

VARIABLE = "ASKONCE_DATABASE_URL"

Url: TypeAlias = str | Callable[[], str | Awaitable[str]]
"""What `url=` takes."""

_FUNCTION_NAME = re.compile(r"[\w.]+:[^\W\d][\w.]*")
_FUNCTION_TIMEOUT_S = 30

log = logging.getLogger("askonce")


@dataclass
class UrlFunction:
    """A user's function that gives the URL. `connect` calls this for each new connection.

    An async function runs on the event loop that last needed a connection, to which its clients
    are bound. To record that loop, `Database` yields this object as a request.
    """

    function: Callable[[], object] = field(repr=False)
    settings: dict[str, str] = field(default_factory=dict)  # added to each URL
    loop: asyncio.AbstractEventLoop | None = None

    def __call__(self) -> str:
        try:
            url = in_thread(self._call).result(_FUNCTION_TIMEOUT_S)
        except (Exception, asyncio.CancelledError) as error:
            # Only the type is named, since the message may quote a token.
            raise OperationalError(f"the url function failed with {type(error).__name__}") from None
        try:
            return make_conninfo(_checked("What the url function returned", url), **self.settings)
        except ValueError as error:
            raise SetupError(str(error)) from None

    def block(self) -> None:
        pass

    async def wait(self) -> None:
        self.loop = asyncio.get_running_loop()

    def _call(self) -> object:
        if not inspect.isawaitable(url := self.function()):
            return url
        in_time = asyncio.wait_for(url, _FUNCTION_TIMEOUT_S)
        if self.loop is None or not self.loop.is_running():
            return asyncio.run(in_time)
        return asyncio.run_coroutine_threadsafe(in_time, self.loop).result(_FUNCTION_TIMEOUT_S)


CheckedUrl: TypeAlias = str | UrlFunction


def given_url(url: Url | None) -> CheckedUrl | None:
    """`url`, else $ASKONCE_DATABASE_URL, in the form that libpq takes. None if neither is set."""
    where = "url"
    if url is None:
        where, url = VARIABLE, os.environ.get(VARIABLE)
        if url is None:
            return None
    if isinstance(url, str) and _FUNCTION_NAME.fullmatch(url):
        url = _imported(where, url)
    if callable(url):
        return url if isinstance(url, UrlFunction) else UrlFunction(url)
    return _checked(where, url)


def with_settings(url: CheckedUrl, **settings: str) -> CheckedUrl:
    """The URL with these libpq settings added."""
    if isinstance(url, str):
        return make_conninfo(url, **settings)
    return replace(url, settings=url.settings | settings)


def _imported(where: str, name: str) -> Callable[[], str]:
    if "" not in sys.path:  # A command does not search the current folder by itself.
        sys.path.append("")
    try:
        function: Callable[[], str] = pkgutil.resolve_name(name)
    except (ImportError, AttributeError, SyntaxError, ValueError) as error:
        cause = type(error).__name__  # The name is not quoted, in case it is a user and a password.
    else:
        if callable(function):
            return function
        cause = "it is not a function"
    raise ValueError(f"{where} is neither a Postgres URL nor a module:function ({cause})")


def _checked(where: str, url: object) -> str:
    if not isinstance(url, str):
        raise ValueError(f"{where} must be a string, not {type(url).__name__}")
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
