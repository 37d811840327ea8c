"""An HTTP request and its response as `transport.py` sees them, free of any HTTP library."""

from collections.abc import AsyncIterator, Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol, TypeAlias

from askonce.runtime.steps import Resolve, Steps

Headers: TypeAlias = Sequence[tuple[str, str]]


class ByteStream(Protocol):
    """A body that arrives in pieces. Whoever is given one must close it."""

    def read(self) -> Steps[bytes | None]:
        """Wait for the next piece. None means that the body has ended."""

    def close(self) -> Steps[None]: ...


class HttpRequest(NamedTuple):
    """A request as it would go to the provider.

    `identity` stands in for the Authorization header where that changes between a caller's
    requests, as a signature or a short-lived token does. Give it only if you know who is calling.
    """

    method: str
    url: str
    headers: Headers
    body: bytes
    identity: str | None = None


class HttpResponse(NamedTuple):
    """A response whose body is not compressed, and whose headers do not say that it is."""

    status: int
    headers: Headers
    body: bytes | ByteStream


Send: TypeAlias = Callable[[HttpRequest], Steps[HttpResponse]]


@dataclass(slots=True)
class Chunks:
    """A `ByteStream` over a blocking or an async iterator, and the function that releases it."""

    chunks: Iterator[bytes] | AsyncIterator[bytes]
    release: Callable[[], object] = lambda: None

    def read(self) -> Steps[bytes | None]:
        if isinstance(self.chunks, Iterator):
            return next(self.chunks, None)
        chunk: bytes | None = yield Resolve(anext(self.chunks, None))
        return chunk

    def close(self) -> Steps[None]:
        yield Resolve(self.release())


def decoded(raw: Iterable[tuple[bytes, bytes]]) -> Headers:
    """Latin-1 maps each byte to one character, so `encoded` gives the same bytes back."""
    return [(name.decode("latin-1"), value.decode("latin-1")) for name, value in raw]


def encoded(headers: Headers) -> list[tuple[bytes, bytes]]:
    return [(name.encode("latin-1"), value.encode("latin-1")) for name, value in headers]


def without_headers(headers: Headers, *names: str) -> Headers:
    return [(name, value) for name, value in headers if name.lower() not in names]


def read_all(body: bytes | ByteStream) -> Steps[bytes]:
    """Read a body to its end, and close it."""
    if isinstance(body, bytes):
        return body
    chunks = []
    try:
        while (chunk := (yield from body.read())) is not None:
            chunks.append(chunk)
    finally:
        yield from body.close()
    return b"".join(chunks)
