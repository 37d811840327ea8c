"""The HTTP layer on its own, as a proxy uses it: bytes in, bytes out, and no SDK."""

import asyncio
import json

import pytest

from askonce.integrations.exchange import Chunks, HttpRequest, HttpResponse, read_all
from askonce.integrations.transport import HttpCache
from askonce.runtime.steps import Sleep, run, run_async
from tests.support import ACME

BODY = {"model": "small", "messages": [{"role": "user", "content": "What is nubuck?"}]}
REQUEST = HttpRequest(
    "POST", "http://127.0.0.1/v1/chat/completions", [], json.dumps(BODY | {"stream": True}).encode()
)
CHOICE = {"index": 0, "delta": {"content": "Yes, it is."}, "finish_reason": "stop"}
EVENT = f": keep-alive\r\n\r\ndata: {json.dumps({'choices': [CHOICE]})}\r\n\r\n".encode()
STREAM = EVENT + b"data: [DONE]\r\n\r\n"


class Upstream:
    """Answers every request with the same bytes, one at a time."""

    def __init__(self, body=STREAM, status=200):
        self.body, self.status, self.requests, self.closed = body, status, [], []

    def send(self, request):
        self.requests.append(request)
        yield Sleep(0.05)
        pieces = (bytes([byte]) for byte in self.body)
        return HttpResponse(self.status, [], Chunks(pieces, lambda: self.closed.append(request)))


@pytest.fixture
def fetch(api):
    def steps(layer, upstream, request):
        response = yield from layer.handle(request, upstream.send)
        return dict(response.headers).get("cache-status"), (yield from read_all(response.body))

    def fetch(layer, upstream, request=REQUEST):
        fetching = steps(layer, upstream, request)
        return asyncio.to_thread(run, fetching) if api == "sync" else run_async(fetching)

    return fetch


@pytest.mark.parametrize("body", [STREAM, EVENT])
async def test_a_stream_arrives_unchanged_however_it_is_cut_and_then_hits(cache, fetch, body):
    layer, upstream = HttpCache(cache, ACME), Upstream(body)
    assert await fetch(layer, upstream) == ("askonce; fwd=miss; detail=no_match", body)
    status, replay = await fetch(layer, upstream)
    assert (status, b"Yes, it is." in replay) == ("askonce; hit", True)
    assert upstream.requests == upstream.closed == [REQUEST]


@pytest.mark.parametrize("streams_wait", [False, True])
async def test_what_is_not_an_answer_arrives_unchanged(cache, fetch, sql, streams_wait):
    layer = HttpCache(cache, ACME, streams_wait=streams_wait)
    error = b'data: {"error": {"message": "overloaded"}}\n\n'
    for upstream in [
        Upstream(status=429),
        Upstream(b"data: {broken\n\n" + STREAM),
        Upstream(EVENT + error),
        Upstream(EVENT + b"data: {"),
        Upstream(b"<html>"),
    ]:
        assert (await fetch(layer, upstream))[1] == upstream.body
        assert upstream.closed == [REQUEST]
    assert sql("SELECT id FROM askonce.entries") == []


async def test_what_is_not_a_chat_call_goes_upstream(cache, fetch):
    layer, upstream = HttpCache(cache, ACME), Upstream()
    assert await fetch(layer, upstream, REQUEST._replace(method="GET")) == (None, STREAM)
    for body in (b"", b"\xff", b"[1]", b'{"messages": 1}', b"[" * 100_000):
        status, _ = await fetch(layer, upstream, REQUEST._replace(body=body))
        assert (status, upstream.requests[-1].body) == ("askonce; fwd=bypass", body)


async def test_streams_that_wait_cause_one_generation(cache, fetch):
    layer, upstream = HttpCache(cache, ACME, streams_wait=True), Upstream()
    replies = await asyncio.gather(*(fetch(layer, upstream) for _ in range(4)))
    statuses = sorted(status for status, _ in replies)
    assert statuses == ["askonce; fwd=miss; detail=no_match"] + ["askonce; hit"] * 3
    assert len(upstream.requests) == 1


async def test_when_a_shared_stream_is_left_one_of_the_waiters_takes_over(cache):
    layer, upstream = HttpCache(cache, ACME, streams_wait=True), Upstream()

    async def read():
        response = await run_async(layer.handle(REQUEST, upstream.send))
        return await run_async(read_all(response.body))

    first = await run_async(layer.handle(REQUEST, upstream.send))
    waiters = asyncio.gather(*(read() for _ in range(3)))
    await run_async(first.body.close())
    assert all(b"Yes, it is." in body for body in await waiters)
    assert len(upstream.requests) == 2
