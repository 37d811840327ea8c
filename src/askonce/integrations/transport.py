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

from askonce.integrations.chat import NO_ANSWER, Cache, Chat, ScopeSource, Turn
from askonce.integrations.chat_call import ChatCall
from askonce.integrations.exchange import Chunks, HttpRequest, HttpResponse, Send, read_all
from askonce.integrations.formats.routes import route_of
from askonce.integrations.recording import Recording
from askonce.integrations.shapes import Json, Reply
from askonce.integrations.stream_flight import StreamFlight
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
        call = ChatCall(request, route)
        turn = self._chat.turn(call.described)
        if turn is None:
            return _with_status((yield from send(call.request)), "fwd=bypass")
        if not call.streams:
            return (yield from _whole(call, turn, send, vet))
        if self._streams_wait:
            return (yield from _shared_stream(call, turn, send))
        return (yield from _stream(call, turn, send))


class _NotAReplyError(Exception):
    """Ends `ask` on an error status, so that the next caller who waits takes its turn."""


def _whole(
    call: ChatCall, turn: Turn, send: Send, vet: Callable[[Json], None] | None
) -> Steps[HttpResponse]:
    fresh: HttpResponse

    def read(body: bytes) -> Reply:
        reply = call.reply(json.loads(body))
        if vet:
            vet(json.loads(body))
        return reply

    def generate() -> Steps[Answer]:
        nonlocal fresh
        fresh = yield from send(call.request)
        if fresh.status != 200:
            raise _NotAReplyError
        body = yield from read_all(fresh.body)
        fresh = fresh._replace(body=body)
        return turn.answer(partial(read, body))

    result = None
    with suppress(_NotAReplyError):
        result = yield from turn.ask(generate)
    return _hit(call, turn, result) if result and result.hit else _miss(fresh, result)


def _stream(call: ChatCall, turn: Turn, send: Send) -> Steps[HttpResponse]:
    result = yield from turn.get()
    if result.hit:
        return _hit(call, turn, result)
    fresh = yield from send(call.request)

    def store(answer: Answer) -> Steps[None]:
        # The garbage collector closes abandoned streams, and must not run the cache's code.
        if answer is not NO_ANSWER:
            yield from turn.put(result, answer)

    return _miss(_recorded(call, turn, fresh, store), result)


def _shared_stream(call: ChatCall, turn: Turn, send: Send) -> Steps[HttpResponse]:
    flight = StreamFlight(turn)
    try:
        if hit := (yield from flight.join()):
            return _hit(call, turn, hit)
        fresh = yield from send(call.request)
    except BaseException:
        flight.abandon()
        raise
    if fresh.status != 200:
        flight.abandon()
    return _miss(_recorded(call, turn, fresh, flight.finish), None)


def _recorded(
    call: ChatCall, turn: Turn, fresh: HttpResponse, store: Callable[[Answer], Steps[object]]
) -> HttpResponse:
    if fresh.status != 200:
        return fresh

    def finish(events: list[Json]) -> Steps[object]:
        return store(turn.answer(lambda: call.reply(call.route.format.joined(events))))

    body = Chunks(iter([fresh.body])) if isinstance(fresh.body, bytes) else fresh.body
    return fresh._replace(body=Recording(body, call.route, finish))


def _hit(call: ChatCall, turn: Turn, hit: Result) -> HttpResponse:
    return _with_status(call.response(hit, repeats=turn.repeats(hit)), "hit")


def _miss(fresh: HttpResponse, miss: Result | None) -> HttpResponse:
    if miss is None:
        return _with_status(fresh, "fwd=miss")
    why = "request" if miss.reason is Reason.REFRESH else "miss"
    return _with_status(fresh, f"fwd={why}; detail={miss.reason.value}")


def _with_status(response: HttpResponse, status: str) -> HttpResponse:
    return response._replace(headers=[*response.headers, ("cache-status", f"askonce; {status}")])
