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
    Headers,
    HttpRequest,
    HttpResponse,
    Send,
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
        ours = HttpRequest(request.method, str(request.url), _text(request.headers), request.read())
        extensions = {}

        def send(wanted: HttpRequest) -> Steps[HttpResponse]:
            outgoing = request
            if wanted is not ours:
                outgoing = httpx.Request(
                    wanted.method,
                    wanted.url,
                    headers=_raw(wanted.headers),
                    content=wanted.body,
                    extensions=request.extensions,
                )
            response = yield Resolve(send_as_is(outgoing))
            extensions.update(response.extensions)
            return _decompressed(response, is_async)

        status, headers, body = yield from self.layer(ours, send)
        stream = httpx.ByteStream(body) if isinstance(body, bytes) else _stream_class(httpx)(body)
        return httpx.Response(status, headers=_raw(headers), stream=stream, extensions=extensions)


def _decompressed(response: Any, is_async: bool) -> HttpResponse:
    headers = _text(response.headers)
    if "content-encoding" in response.headers:
        outdated = ("content-encoding", "content-length")
        headers = [(name, value) for name, value in headers if name.lower() not in outdated]
    if is_async:
        return HttpResponse(
            response.status_code, headers, Chunks(response.aiter_bytes(), response.aclose)
        )
    return HttpResponse(
        response.status_code, headers, Chunks(response.iter_bytes(), response.close)
    )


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


# Latin-1 maps each byte to one character, so a header passes through both of these unchanged.
def _text(headers: Any) -> Headers:
    return [(name.decode("latin-1"), value.decode("latin-1")) for name, value in headers.raw]


def _raw(headers: Headers) -> list[tuple[bytes, bytes]]:
    return [(name.encode("latin-1"), value.encode("latin-1")) for name, value in headers]
