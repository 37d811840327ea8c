"""Sends a call for `route.py` with the provider's key, and keeps that key out of the reply."""

import logging
import re
import urllib.request
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from importlib.metadata import version
from urllib.parse import urlsplit

import aiohttp
from starlette.exceptions import HTTPException

from askonce.integrations.exchange import HttpRequest, HttpResponse, decoded
from askonce.runtime.steps import Steps, resolved
from askonce.server.settings import ServerSettings

log = logging.getLogger("askonce")

Edit = Callable[[bytes], bytes]
"""Changes a whole JSON body, or some whole lines of a stream."""

# These describe the provider's connection, origin or account, or are ours to set.
_NOT_PASSED_BACK = re.compile(
    rb"""connection | keep-alive | transfer-encoding | trailer | upgrade | proxy-.*
       | content-length | content-encoding | date | server | age | askonce-.*
       | set-cookie | alt-svc | strict-transport-security | access-control-.*
       | openai-organization | openai-project | anthropic-organization-id""",
    re.VERBOSE | re.IGNORECASE,
)
_CONNECT_TIMEOUT_S = 10
# A shorter key is a placeholder, such as "anything", and an answer may use that word.
_SHORTEST_KEY_IN_ERRORS = 8
_SHORTEST_KEY_IN_ANSWERS = 16


class Upstream:
    """One provider. Make it in the event loop that will use it."""

    def __init__(self, url: str, key: str, key_headers: dict[str, str], timeout_s: float) -> None:
        self.url = url
        self._key = key.encode()
        self._session = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0),
            headers={
                "content-type": "application/json",
                "user-agent": f"askonce/{version('askonce')}",
                **(key_headers if key else {}),
            },
            timeout=aiohttp.ClientTimeout(connect=_CONNECT_TIMEOUT_S, sock_read=timeout_s),
            cookie_jar=aiohttp.DummyCookieJar(),  # One tenant's cookie must not follow another's.
            proxy=_proxy_for(url),
        )

    async def send(self, request: HttpRequest, edit: Edit | None = None) -> HttpResponse:
        """Raises HTTPException if no reply comes. `edit` is applied to a successful reply."""
        with _as_http_error():
            response = await self._session.post(
                request.url, headers=request.headers, data=request.body, allow_redirects=False
            )
        if 300 <= response.status < 400:  # The caller's SDK would follow it, with its askonce key.
            response.close()
            raise HTTPException(
                502, "The provider redirected the call. Check the server's URL for it."
            )
        headers = decoded(
            (name, self._hide_key(value, is_error=True))
            for name, value in response.raw_headers
            if not _NOT_PASSED_BACK.fullmatch(name)
        )

        def cleaned(body: bytes) -> bytes:
            body = self._hide_key(body, is_error=not response.ok)
            return edit(body) if edit and response.ok else body

        if response.ok and response.content_type != "application/json":
            return HttpResponse(response.status, headers, _Lines(response, cleaned))
        with _as_http_error():
            return HttpResponse(response.status, headers, cleaned(await response.read()))

    async def close(self) -> None:
        await self._session.close()

    def _hide_key(self, data: bytes, *, is_error: bool) -> bytes:
        shortest = _SHORTEST_KEY_IN_ERRORS if is_error else _SHORTEST_KEY_IN_ANSWERS
        return data.replace(self._key, b"[hidden]") if len(self._key) >= shortest else data


def open_upstreams(settings: ServerSettings) -> dict[str, Upstream]:
    """The providers that the settings give a URL for, by name."""
    upstreams, timeout_s = {}, settings.upstream_timeout_s
    if settings.openai_url:
        key = settings.openai_api_key.get_secret_value()
        login = {"authorization": f"Bearer {key}"}
        upstreams["openai"] = Upstream(settings.openai_url, key, login, timeout_s)
    if settings.anthropic_url:
        key = settings.anthropic_api_key.get_secret_value()
        login = {"x-api-key": key}
        upstreams["anthropic"] = Upstream(settings.anthropic_url, key, login, timeout_s)
    return upstreams


@dataclass(slots=True)
class _Lines:
    """A `ByteStream` that hands on each line as soon as it is whole, so that no edit is split."""

    response: aiohttp.ClientResponse
    edit: Edit
    unfinished: bytes = b""

    def read(self) -> Steps[bytes | None]:
        while True:
            with _as_http_error():
                chunk = yield from resolved(self.response.content.readany())
            received = self.unfinished + chunk
            end = max(received.rfind(b"\n"), received.rfind(b"\r")) + 1 if chunk else len(received)
            lines, self.unfinished = received[:end], received[end:]
            if lines or not chunk:
                return self.edit(lines) or None

    def close(self) -> Steps[None]:
        """If the stream has not ended, this hangs up, which tells the provider to stop."""
        self.response.release()
        yield from ()


@contextmanager
def _as_http_error() -> Iterator[None]:
    try:
        yield
    except TimeoutError:
        log.warning("The provider did not answer in time.")
        raise HTTPException(504, "The provider did not answer in time.") from None
    except aiohttp.ClientError as error:
        # Other errors may quote what the provider sent, or a proxy's URL with its password.
        why = error if isinstance(error, aiohttp.ClientConnectorError) else type(error).__name__
        log.warning("The call to the provider failed: %s", why)
        raise HTTPException(502, "The connection to the provider failed.") from None


def _proxy_for(url: str) -> str | None:
    """What $HTTPS_PROXY and the like say. aiohttp's `trust_env` would read them on every call."""
    parts = urlsplit(url)
    if urllib.request.proxy_bypass(parts.netloc):
        return None
    return urllib.request.getproxies().get(parts.scheme)
