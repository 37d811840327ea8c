"""Caching at `client.post`, which every call of the OpenAI and Anthropic SDKs goes through.

The wrapped client is the SDK's own object, so its helpers and other resources need nothing from us.
"""

import inspect
import json
import sys
from collections.abc import AsyncGenerator, Callable, Iterator, Mapping
from contextlib import aclosing
from dataclasses import dataclass
from functools import partial
from typing import Any, Protocol, get_args

from askonce.integrations.chat import NO_ANSWER, Chat, Json, Reply, Request, Turn, require
from askonce.results import Answer, Result
from askonce.runtime.steps import Resolve, Steps, run, run_async

# These say who is calling and from where, not what is asked. Any other header must match.
_INCIDENTAL_HEADERS = (
    "x-stainless-",
    "user-agent",
    "traceparent",
    "tracestate",
    "baggage",
    "x-request-id",
    "x-client-request-id",
    "idempotency-key",
)


class Endpoint(Protocol):
    """The wire format of one API. What cannot be cached raises one of `UNCACHEABLE`."""

    def request(self, body: Json) -> Request: ...

    def reply(self, body: Json) -> Reply: ...

    def hit(self, stored: Json, request: Json) -> Json:
        """The body of the reply that a hit returns."""

    def joined(self, events: list[Json]) -> Json:
        """The reply that a complete stream amounts to."""

    def events(self, reply: Json, request: Json) -> Iterator[Json]:
        """A stream that amounts to the reply."""


def cached_copy(client: Any, chat: Chat, endpoints: Mapping[str, Endpoint], **options: Any) -> Any:
    """A copy of the client that caches, as will its own copies."""
    copy = type(client).copy(client, **options)
    send = copy.post
    is_async = inspect.iscoroutinefunction(send)

    def post(path: str, **arguments: Any) -> Any:
        if path in endpoints:
            call = _Call(copy, path, endpoints[path], partial(send, path), arguments, is_async)
            if turn := chat.turn(call.request):
                steps = call.streamed(turn) if arguments.get("stream") else call.whole(turn)
                return run_async(steps) if is_async else run(steps)
        return send(path, **arguments)

    copy.post = post
    copy.copy = copy.with_options = partial(cached_copy, copy, chat, endpoints)
    return copy


@dataclass
class _Call:
    client: Any
    path: str
    endpoint: Endpoint
    send: Callable[..., Any]
    arguments: Json
    is_async: bool

    def request(self) -> Request:
        client, options = self.client, self.arguments["options"]
        self.body = _plain({**self.arguments["body"], **options.get("extra_json", {})})
        headers = _plain({**client.default_headers, **options.get("headers", {})})
        require("X-Stainless-Raw-Response" not in headers, "the caller wants the HTTP response")
        api_key = client.api_key, f"Bearer {client.api_key}"
        messages, settings = self.endpoint.request(
            {key: self.body[key] for key in self.body.keys() - {"stream", "stream_options"}}
        )
        return Request(
            messages,
            {
                "url": [str(client.base_url), self.path],
                "query": _plain({**client.default_query, **options.get("params", {})}),
                "headers": {
                    name.lower(): value
                    for name, value in headers.items()
                    if not name.lower().startswith(_INCIDENTAL_HEADERS) and value not in api_key
                },
                "parsed": "post_parser" in options,
                "body": settings,
            },
        )

    def whole(self, turn: Turn) -> Steps[Any]:
        options = self.arguments["options"]
        parse = options.get("post_parser", lambda reply: reply)
        fresh: Any
        answer = NO_ANSWER

        def note(reply: Any) -> Any:  # before `parse` adds objects of the application's own
            nonlocal answer
            answer = turn.answer(lambda: self.endpoint.reply(_plain(reply)))
            return parse(reply)

        send = partial(self.send, **self.arguments | {"options": options | {"post_parser": note}})

        def generate(_: str) -> Answer:
            nonlocal fresh
            fresh = send()
            return answer

        async def generate_async(_: str) -> Answer:
            nonlocal fresh
            fresh = await send()
            return answer

        result = yield from turn.ask(generate_async if self.is_async else generate)
        if not result.hit:
            return fresh
        reply = parse(self.arguments["cast_to"].construct(**self._hit(result)))
        reply._request_id = None
        return reply

    def streamed(self, turn: Turn) -> Steps[Any]:
        result = yield from turn.get()
        if result.hit:
            return self._replay(self._hit(result))
        stream = yield Resolve(self.send(**self.arguments))

        def store(events: list[Json]) -> Steps[bool]:
            return turn.put(result, lambda: self.endpoint.reply(self.endpoint.joined(events)))

        record = _recorded_async if self.is_async else _recorded
        stream._iterator = record(stream._iterator, store)
        return stream

    def _hit(self, result: Result) -> Json:
        return {**self.endpoint.hit(result.metadata["reply"], self.body), "cached": True}

    def _replay(self, reply: Json) -> Any:
        """The SDK's own stream, reading from memory."""
        text = "".join(
            (f"event: {event['type']}\n" if "type" in event else "")
            + f"data: {json.dumps({**event, 'cached': True})}\n\n"
            for event in self.endpoint.events(reply, self.body)
        )
        url = self.client.base_url
        http = sys.modules[type(url).__module__]  # the library that this SDK is built on
        response = http.Response(
            200,
            headers={"content-type": "text/event-stream"},
            content=text.encode(),
            request=http.Request("POST", url),
        )
        stream = self.arguments["stream_cls"]
        return stream(cast_to=get_args(stream)[0], response=response, client=self.client)


def _recorded(events: Iterator[Any], store: Callable[[list[Json]], Steps[bool]]) -> Iterator[Any]:
    seen = []
    for event in events:
        seen.append(_plain(event))
        yield event
    run(store(seen))


async def _recorded_async(
    events: AsyncGenerator[Any], store: Callable[[list[Json]], Steps[bool]]
) -> AsyncGenerator[Any]:
    seen = []
    async with aclosing(events):
        async for event in events:
            seen.append(_plain(event))
            yield event
    await run_async(store(seen))


def _plain(value: Any) -> Any:
    """A copy without the SDK's models and "not given" marks."""
    if isinstance(value, str | int | float | None):
        return value
    if isinstance(value, dict):
        return {
            key: _plain(item)
            for key, item in value.items()
            if type(item).__name__ not in ("Omit", "NotGiven")
        }
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    require(hasattr(value, "model_dump"), "reading an iterator or a file would use it up")
    return value.model_dump(by_alias=True, exclude_unset=True, warnings=False)
