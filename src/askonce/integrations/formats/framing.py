"""How the events of a streamed reply are written as bytes. A *frame* is the bytes of one event."""

import json
import re
import struct
from base64 import b64decode, b64encode
from typing import Protocol
from zlib import crc32

from askonce.integrations.shapes import Json, require

# Chat completions end with a frame that is not JSON. This event stands for it.
DONE: Json = {"type": "[DONE]"}


class Framing(Protocol):
    content_type: str

    def frame_end(self, buffer: bytearray, searched: int) -> int | None:
        """Where the first frame ends, if it is all there. It does not in the `searched` bytes."""

    def decode(self, frame: bytes) -> Json | None:
        """The frame's event, or None if it has none, like a keep-alive comment."""

    def encode(self, event: Json) -> bytes: ...


class ServerSentEvents:
    content_type = "text/event-stream"
    _BLANK_LINE = re.compile(rb"\n\r?\n|\r\r")

    def frame_end(self, buffer: bytearray, searched: int) -> int | None:
        found = self._BLANK_LINE.search(buffer, max(searched - 2, 0))
        return found.end() if found else None

    def decode(self, frame: bytes) -> Json | None:
        lines = frame.splitlines()
        data = b"\n".join(line[5:] for line in lines if line.startswith(b"data:")).strip()
        if not data:
            return None
        return DONE if data == b"[DONE]" else dict(json.loads(data))

    def encode(self, event: Json) -> bytes:
        if event is DONE:
            return b"data: [DONE]\n\n"
        name = f"event: {event['type']}\n" if "type" in event else ""
        return f"{name}data: {json.dumps(event)}\n\n".encode()


class AwsEventStream:
    """Bedrock's binary frames. AWS's own library can read them, but not write them.

    A frame is its length, the length of its headers, a checksum of those two, the headers, the
    payload, and a checksum of it all. Each number takes four bytes.
    """

    content_type = "application/vnd.amazon.eventstream"
    # A header is the length of its name, the name, 7 for "string", a length and the value.
    _HEADERS = b"".join(
        bytes([len(name)]) + name + struct.pack(">BH", 7, len(value)) + value
        for name, value in [
            (b":event-type", b"chunk"),
            (b":content-type", b"application/json"),
            (b":message-type", b"event"),
        ]
    )

    def frame_end(self, buffer: bytearray, searched: int) -> int | None:
        length = max(int.from_bytes(buffer[:4]), 16)
        return length if len(buffer) >= length else None

    def decode(self, frame: bytes) -> Json | None:
        require(crc32(frame[:-4]) == int.from_bytes(frame[-4:]), "the frame is damaged")
        payload = json.loads(frame[12 + int.from_bytes(frame[4:8]) : -4])
        return dict(json.loads(b64decode(payload["bytes"])))

    def encode(self, event: Json) -> bytes:
        payload = b'{"bytes":"%s"}' % b64encode(json.dumps(event).encode())
        lengths = struct.pack(">II", 16 + len(self._HEADERS) + len(payload), len(self._HEADERS))
        frame = lengths + crc32(lengths).to_bytes(4) + self._HEADERS + payload
        return frame + crc32(frame).to_bytes(4)
