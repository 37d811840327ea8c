"""Which requests are chat calls, and the wire format of each. `transport.py` asks here."""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple, Protocol

from askonce.integrations.formats import completions, messages, responses
from askonce.integrations.formats.framing import AwsEventStream, Framing, ServerSentEvents
from askonce.integrations.shapes import ChatReply, Json


class Format(Protocol):
    """One API's requests and replies. What cannot be cached raises one of `UNCACHEABLE`."""

    def messages(self, request: Json) -> tuple[list[Json], Json]:
        """The request's messages, and the rest of its body."""

    def reply(self, body: Json, request: Json) -> ChatReply: ...

    def for_another_asker(self, stored: Json) -> Json:
        """A stored reply without the parts that tell of the first asker's words."""

    def is_last(self, event: Json) -> bool:
        """Whether a stream ends with this event."""

    def joined(self, events: list[Json]) -> Json:
        """The reply that a complete stream amounts to."""

    def events(self, reply: Json, request: Json) -> Iterator[Json]:
        """A stream that amounts to the reply."""


class Route(NamedTuple):
    """A kind of URL path that takes chat calls.

    Bedrock and Vertex have a second path for streams. Its entries are filed under the first, by
    replacing the end of the path with `plain_ending`.
    """

    ending: re.Pattern[str]
    format: Format
    plain_ending: str = r"\g<0>"
    framing: Framing = ServerSentEvents()
    always_streams: bool = False


_BEDROCK = r"(/model/.+/invoke)"
_VERTEX = r"(/publishers/anthropic/models/(?!count-tokens)[^/]+):"
_ROUTES = [
    Route(re.compile("/chat/completions$"), completions),
    Route(re.compile("/responses$"), responses),
    Route(re.compile("/v1/messages$"), messages),
    Route(re.compile(f"{_BEDROCK}$"), messages),
    Route(re.compile(f"{_BEDROCK}-with-response-stream$"), messages, r"\1", AwsEventStream(), True),
    Route(re.compile(f"{_VERTEX}(?:rawPredict|streamRawPredict)$"), messages, r"\1:rawPredict"),
]


@lru_cache(maxsize=256)
def route_of(method: str, path: str) -> Route | None:
    if method != "POST":
        return None
    return next((route for route in _ROUTES if route.ending.search(path)), None)
