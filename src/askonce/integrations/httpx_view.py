"""Putting a layer under an httpx client, without changing that client for its other users.

The SDKs are built on `httpx` or on `httpx2`, which have the same interface. This file imports
neither, and uses the one that each request comes from. `sdk.py` is its caller.
"""

import sys
from collections.abc import AsyncIterator, Callable, Iterator
from dataclasses import dataclass
from functools import cache
from types import ModuleType
from typing import Any, TypeAlias

from askonce.integrations.exchange import (
    ByteStream,
    Chunks,
    HttpRequest,
    HttpResponse,
    Send,
    decoded,
    encoded,
    without_headers,
)
from askonce.integrations.formats.routes import route_of
from askonce.runtime.steps import Resolve, Steps, run, run_async

Layer: TypeAlias = Callable[[HttpRequest, Send], Steps[HttpResponse]]


def view_of(client: Any, layer: Layer) -> Any:
    """The client, with its chat calls going through `layer` after auth and request hooks have run.

    The view shares the client's attribute dictionary. So the two have the same connections,
    mounts, cookies and hooks, now and after any change, and closing one closes the other.
    """
    original = getattr(client, "_askonce_original", client)
    view: Any = object.__new__(_view_class(original.__class__))
    view.__dict__ = original.__dict__
    view._askonce_original, view._askonce_layer = original, layer
    return view


@cache
def _view_class(client_class: type) -> type:
    class View(client_class):  # type: ignore[misc]
        __slots__ = ("_askonce_layer", "_askonce_original")  # Slots stay out of the dictionary.

        def _transport_for_url(self, url: Any) -> "_Transport":
            return _Transport(super()._transport_for_url(url), self._askonce_layer)

        def __del__(self) -> None:
            """The SDKs' clients close when they are dropped. That is left to the original."""

    return View


@dataclass(slots=True)
class _Transport:
    """An httpx transport, blocking or async, that runs the layer above the client's own."""

    inner: Any
    layer: Layer

    def handle_request(self, request: Any) -> Any:
        return run(self._handle(request, is_async=False))

    async def handle_async_request(self, request: Any) -> Any:
        return await run_async(self._handle(request, is_async=True))

    def _handle(self, request: Any, is_async: bool) -> Steps[Any]:
        httpx = sys.modules[type(request).__module__.partition(".")[0]]
        send_as_is = self.inner.handle_async_request if is_async else self.inner.handle_request
        is_chat_call = route_of(request.method, request.url.path) is not None
        if not is_chat_call or not isinstance(request.stream, httpx.ByteStream):
            return (yield Resolve(send_as_is(request)))
        headers = decoded(request.headers.raw)
        ours = HttpRequest(request.method, str(request.url), headers, request.read())
        extensions = {}

        def send(wanted: HttpRequest) -> Steps[HttpResponse]:
            outgoing = request
            if wanted is not ours:
                outgoing = httpx.Request(
                    wanted.method,
                    wanted.url,
                    headers=encoded(wanted.headers),
                    content=wanted.body,
                    extensions=request.extensions,
                )
            response = yield Resolve(send_as_is(outgoing))
            extensions.update(response.extensions)
            return _decompressed(response, is_async)

        status, headers, body = yield from self.layer(ours, send)
        stream = httpx.ByteStream(body) if isinstance(body, bytes) else _stream_class(httpx)(body)
        return httpx.Response(
            status, headers=encoded(headers), stream=stream, extensions=extensions
        )


def _decompressed(response: Any, is_async: bool) -> HttpResponse:
    headers = decoded(response.headers.raw)
    if "content-encoding" in response.headers:
        headers = without_headers(headers, "content-encoding", "content-length")
    if is_async:
        body = Chunks(response.aiter_bytes(), response.aclose)
    else:
        body = Chunks(response.iter_bytes(), response.close)
    return HttpResponse(response.status_code, headers, body)


@cache
def _stream_class(httpx: ModuleType) -> type:
    @dataclass
    class Stream(httpx.SyncByteStream, httpx.AsyncByteStream):  # type: ignore[name-defined,misc]
        body: ByteStream

        def __iter__(self) -> Iterator[bytes]:
            while (chunk := run(self.body.read())) is not None:
                yield chunk

        async def __aiter__(self) -> AsyncIterator[bytes]:
            while (chunk := await run_async(self.body.read())) is not None:
                yield chunk

        def close(self) -> None:
            run(self.body.close())

        async def aclose(self) -> None:
            await run_async(self.body.close())

    return Stream
