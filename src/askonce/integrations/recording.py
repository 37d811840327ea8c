"""A streamed reply that passes through to its reader, and is stored once they reach its end."""

from collections.abc import Callable

from askonce.integrations.exchange import ByteStream
from askonce.integrations.formats.routes import Route
from askonce.integrations.shapes import UNCACHEABLE, Json, require
from askonce.runtime.steps import Steps

# An answer may have 4 MB, and each of its tokens comes in a frame of its own.
_MOST_RECORDED_BYTES = 64_000_000


class Recording:
    """A `ByteStream` that hands on each frame of `upstream` as soon as it is whole.

    It calls `finish` once: with the stream's events just before the reader gets the last one, or
    with none if the stream is closed early or cannot be read. It cannot wait for the end of the
    body, because the SDKs stop reading at the last event.
    """

    def __init__(
        self, upstream: ByteStream, route: Route, finish: Callable[[list[Json]], Steps[object]]
    ) -> None:
        self._upstream = upstream
        self._route = route
        self._finish = finish
        self._buffer = bytearray()
        self._events: list[Json] = []
        self._size = 0
        self._recording = True

    def read(self) -> Steps[bytes | None]:
        if not self._recording:
            return self._take(len(self._buffer)) or (yield from self._upstream.read())
        searched = 0
        while (end := self._route.framing.frame_end(self._buffer, searched)) is None:
            searched = len(self._buffer)
            chunk = yield from self._upstream.read()
            if chunk is None:  # Some servers end a chat completion without a last event.
                yield from self._stop([] if self._buffer.strip() else self._events)
                return self._take(searched) or None
            self._buffer += chunk
            self._size += len(chunk)
        frame = self._take(end)
        try:
            require(self._size <= _MOST_RECORDED_BYTES, "the stream is too long")
            event = self._route.framing.decode(frame)
        except UNCACHEABLE:
            yield from self._stop([])
        else:
            if event is not None:
                self._events.append(event)
                if self._route.format.is_last(event):
                    yield from self._stop(self._events)
        return frame

    def close(self) -> Steps[None]:
        try:
            yield from self._upstream.close()
        finally:
            yield from self._stop([])

    def _take(self, length: int) -> bytes:
        taken = bytes(self._buffer[:length])
        del self._buffer[:length]
        return taken

    def _stop(self, events: list[Json]) -> Steps[None]:
        if self._recording:
            self._recording, self._events = False, []
            yield from self._finish(events)
