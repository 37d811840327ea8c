"""Caching at the HTTP request, where everything that the provider would see is known.

`HttpCache.handle` takes a request and a way to send it upstream, and returns the response. It
knows no SDK and no HTTP library, so a proxy can use it just as the SDK wrappers do (`sdk.py`).
Like the cache's own operations it is written as steps, for `run` or `run_async` to drive.
"""

import json
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from urllib.parse import urlsplit

from askonce.integrations.chat import NO_ANSWER, Cache, Chat, ScopeSource, Turn, off_loop_if_large
from askonce.integrations.chat_call import ChatCall
from askonce.integrations.exchange import Chunks, HttpRequest, HttpResponse, Send, read_all
from askonce.integrations.formats.routes import route_of
from askonce.integrations.recording import Recording
from askonce.integrations.shapes import ChatReply, Json
from askonce.integrations.stream_flight import NoReplyError, StreamFlight
from askonce.results import Answer, Reason, Result
from askonce.runtime.steps import Steps


class HttpCache:
    """Serves chat calls from a cache. It reads the options of `caching()`, like any integration.

    With `streams_wait`, equal streams that miss at the same time cause one generation, as plain
    calls always do. The price is that the others get their first byte only when that one ends.
    """

    def __init__(
        self, cache: Cache, scope: ScopeSource = None, *, streams_wait: bool = False
    ) -> None:
        self._chat = Chat(cache, scope)
        self._streams_wait = streams_wait

    def handle(
        self, request: HttpRequest, send: Send, vet: Callable[[Json], None] | None = None
    ) -> Steps[HttpResponse]:
        """Answer from the cache, or else with what `send` gets from the provider.

        The response to a chat call has a Cache-Status header (RFC 9211). `vet` is shown a reply
        that is not streamed before it is stored, and may refuse it by raising ValueError.
        """
        route = route_of(request.method, urlsplit(request.url).path)
        if route is None:
            return (yield from send(request))
        call = yield from off_loop_if_large(len(request.body), partial(ChatCall, request, route))
        turn = yield from self._chat.turn(call.described, len(call.request.body))
        if turn is None:
            return _with_status((yield from send(call.request)), "fwd=bypass")
        if not call.streams:
            return (yield from _whole(call, turn, send, vet))
        if self._streams_wait:
            return (yield from _shared_stream(call, turn, send))
        return (yield from _stream(call, turn, send))


def _whole(
    call: ChatCall, turn: Turn, send: Send, vet: Callable[[Json], None] | None
) -> Steps[HttpResponse]:
    miss: Result
    fresh: HttpResponse

    def read(body: bytes) -> ChatReply:
        reply = call.reply(json.loads(body))
        if vet:
            vet(json.loads(body))
        return reply

    def generate(missed: Result) -> Steps[Answer]:
        nonlocal miss, fresh
        miss = missed
        fresh = yield from send(call.request)
        if fresh.status != 200:
            raise NoReplyError
        body = yield from read_all(fresh.body)
        fresh = fresh._replace(body=body)
        return (yield from turn.answer(partial(read, body)))

    with suppress(NoReplyError):
        if (result := (yield from turn.ask(generate))).hit:
            return (yield from _hit(call, turn, result))
    return _miss(fresh, miss)


def _stream(call: ChatCall, turn: Turn, send: Send) -> Steps[HttpResponse]:
    result = yield from turn.get()
    if result.hit:
        return (yield from _hit(call, turn, result))
    fresh = yield from send(call.request)

    def store(answer: Answer | None) -> Steps[None]:
        # The garbage collector closes abandoned streams, and must not run the cache's code.
        if answer is not None and answer is not NO_ANSWER:
            yield from turn.put(result, answer)

    return _miss(_recorded(call, turn, fresh, store), result)


def _shared_stream(call: ChatCall, turn: Turn, send: Send) -> Steps[HttpResponse]:
    flight = StreamFlight(turn)
    try:
        if (result := (yield from flight.join())).hit:
            return (yield from _hit(call, turn, result))
        fresh = yield from send(call.request)
    except BaseException:
        flight.abandon()
        raise
    if fresh.status != 200:
        flight.abandon()
    return _miss(_recorded(call, turn, fresh, flight.finish), result)


def _recorded(
    call: ChatCall, turn: Turn, fresh: HttpResponse, store: Callable[[Answer | None], Steps[None]]
) -> HttpResponse:
    """`store` gets the answer, or None if the stream breaks off or its reader leaves."""
    if fresh.status != 200:
        return fresh

    def read(events: list[Json]) -> ChatReply:
        return call.reply(call.route.format.joined(events))

    def finish(events: list[Json]) -> Steps[None]:
        answer = None
        try:
            if events:
                answer = yield from turn.answer(partial(read, events))
        finally:  # A reader who leaves meanwhile must not keep the callers who wait for it.
            yield from store(answer)

    body = Chunks(iter([fresh.body])) if isinstance(fresh.body, bytes) else fresh.body
    return fresh._replace(body=Recording(body, call.route, finish))


def _hit(call: ChatCall, turn: Turn, hit: Result) -> Steps[HttpResponse]:
    write = partial(call.response, hit, repeats=turn.repeats(hit))
    response = yield from off_loop_if_large(len(call.request.body), write)
    return _with_status(response, "hit", hit.reason)


def _miss(fresh: HttpResponse, miss: Result) -> HttpResponse:
    why = "request" if miss.reason is Reason.REFRESH else "miss"
    return _with_status(fresh, f"fwd={why}; detail={miss.reason.value}", miss.reason)


def _with_status(response: HttpResponse, status: str, reason: Reason | None = None) -> HttpResponse:
    headers = [*response.headers, ("cache-status", f"askonce; {status}")]
    if reason is not None:
        headers.append(("askonce-reason", reason.value))
    return response._replace(headers=headers)
