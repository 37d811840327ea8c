"""A call's way through the proxy: hits, streams, waiting and hanging up."""

import asyncio
import json
import socket
import threading
import time
import zlib
from concurrent.futures import ThreadPoolExecutor

import anthropic
import httpx
import openai
import pytest

from tests.server.proxy.calls import (
    CHAT,
    MESSAGES,
    PROVIDER_KEY,
    QUESTION,
    RESPONSES,
    REWORDED,
    body,
    chat,
    is_hit,
    replying,
)
from tests.support import eventually

EVENT = b'data: {"choices": [{"index": 0, "delta": {"content": "Send"}}]}\n\n'


def test_the_sdks_hit_with_only_a_base_url_and_a_key(proxy, provider, tenant):
    with (
        openai.OpenAI(base_url=f"{proxy.url}/v1", api_key=proxy.key(tenant)) as gpt,
        anthropic.Anthropic(base_url=proxy.url, api_key=proxy.key(tenant)) as claude,
    ):

        def completion(question):
            chunks = gpt.chat.completions.create(**body(question), stream=True)
            return "".join(chunk.choices[0].delta.content or "" for chunk in chunks)

        def response(question):
            return gpt.responses.create(model="small", input=question).output_text

        def message(question):
            with claude.beta.messages.stream(**body(question), max_tokens=99) as stream:
                return stream.get_final_text()

        for number, ask in enumerate([completion, response, message], 1):
            answers = {ask(question) for question in (QUESTION, QUESTION, REWORDED)}
            assert answers == {f"This is answer {number}."}
    assert [sent["authorization"] for sent in provider.headers[:2]] == [
        f"Bearer {PROVIDER_KEY}"
    ] * 2
    assert provider.headers[2]["x-api-key"] == PROVIDER_KEY
    assert provider.headers[2]["anthropic-version"]


def test_a_reply_says_what_the_cache_did(client):
    miss, repeat, paraphrase = (chat(client, each) for each in (QUESTION, QUESTION, REWORDED))
    assert miss.headers["cache-status"] == "askonce; fwd=miss; detail=no_match"
    assert is_hit(repeat)
    assert int(repeat.headers["age"]) >= 0
    assert repeat.headers["askonce-hit-id"] != paraphrase.headers["askonce-hit-id"]
    reasons = [each.headers["askonce-reason"] for each in (miss, repeat, paraphrase)]
    assert reasons == ["no_match", "exact", "similar"]


def test_a_paraphrase_learns_nothing_of_the_first_askers_words(client, provider):
    def think_aloud(reply, _):
        reply["choices"][0]["message"]["reasoning_content"] = f"They asked: {QUESTION}"

    provider.edit = think_aloud
    chat(client)
    hit = chat(client, REWORDED)
    assert is_hit(hit)
    assert "shoes" not in f"{hit.text} {hit.headers}"


def test_cache_control_is_honoured(client, provider):
    def status(directive):
        response = chat(client, headers={"cache-control": directive})
        return response.headers.get("cache-status", response.status_code)

    assert (status("only-if-cached"), provider.requests) == (504, [])
    assert status("no-store") == "askonce; fwd=bypass"
    assert status("max-age=60") == "askonce; fwd=miss; detail=no_match"
    assert status("only-if-cached") == "askonce; hit"
    assert status("no-cache") == "askonce; fwd=request; detail=refresh"
    assert "answer 3" in chat(client).text


@pytest.mark.parametrize("stream", [False, True])
def test_equal_calls_at_once_cause_one_generation(client, provider, stream):
    provider.say = lambda _: time.sleep(0.2) or "Send them back."
    with ThreadPoolExecutor(5) as pool:
        replies = list(pool.map(lambda _: chat(client, stream=stream), range(5)))
    assert sorted(map(is_hit, replies)) == [False, True, True, True, True]
    assert len(provider.requests) == 1


def test_a_stream_arrives_while_it_is_being_written(client, provider):
    provider.may_finish.clear()
    with client.stream("POST", CHAT, json=body(stream=True)) as response:
        lines = response.iter_lines()
        assert any("This" in line for line in lines)
        provider.may_finish.set()
        assert "data: [DONE]" in list(lines)


@pytest.mark.parametrize(("stream", "begun"), [(False, False), (True, False), (True, True)])
def test_a_caller_who_hangs_up_ends_the_call_upstream(client, provider, stream, begun):
    hung_up = threading.Event()

    def stall(handler):
        if begun:
            replying(200, EVENT, content_type="text/event-stream")(handler)
        if handler.connection.recv(1) == b"":
            hung_up.set()

    provider.respond = stall
    content = json.dumps(body(stream=stream))
    head = f"host: x\r\ncontent-length: {len(content)}\r\n"
    head += f"authorization: {client.headers['authorization']}\r\n"
    with socket.create_connection((client.base_url.host, client.base_url.port)) as connection:
        connection.sendall(f"POST {CHAT} HTTP/1.1\r\n{head}\r\n{content}".encode())
        eventually(lambda: provider.requests)
        while begun and b"Send" not in connection.recv(4096):
            pass
    assert hung_up.wait(30)
    provider.respond = None
    assert [is_hit(chat(client, stream=stream)) for _ in range(2)] == [False, True]


def test_a_stream_that_breaks_off_breaks_off_for_the_caller(client, provider):
    provider.respond = replying(200, EVENT, content_type="text/event-stream", content_length="999")
    with pytest.raises(httpx.RemoteProtocolError):
        chat(client, stream=True)
    provider.respond = None
    assert not is_hit(chat(client, stream=True))


def test_only_the_listed_routes_are_forwarded(proxy, client, provider):
    for path in ("/v1/embeddings", "/v1/files", "/other/v1/messages", f"{MESSAGES}/batches"):
        assert client.post(path, json=body()).status_code == 404
    assert client.get("/v1/responses/resp_1").status_code == 404
    assert client.get(CHAT).status_code == 405
    with proxy.client(proxy.key(permissions=["get", "put"])) as other:
        assert chat(other).status_code == 403
    assert provider.requests == []


def test_a_body_that_is_too_large_or_no_json_object_is_refused(client, provider):
    assert chat(client, "why " * 50_000).status_code == 413
    assert client.post(CHAT, content=iter([b" " * 60_000] * 3)).status_code == 413
    for content in (b"", b"\xff", b"[1]", b"[" * 50_000, b'{"model": "a", "model": "b"}'):
        assert "JSON" in client.post(CHAT, content=content).json()["error"]["message"]
    assert provider.requests == []


def test_a_large_body_is_read_off_the_event_loop(serve, provider, monkeypatch):
    on_the_loop = []

    def noting(function):
        def call(data, **options):
            if len(data) > 1_000_000:
                on_the_loop.append(asyncio._get_running_loop() is not None)
            return function(data, **options)

        return call

    monkeypatch.setattr(json, "loads", noting(json.loads))
    monkeypatch.setattr(zlib, "compress", noting(zlib.compress))
    proxy = serve(openai_url=provider.url)
    with proxy.client(proxy.key()) as client:

        def respond(question, **fields):
            items = [{"role": "developer", "content": "Be brief. " * 100_001}]
            items.append({"role": "user", "content": question})
            return client.post(RESPONSES, json={"model": "small", "input": items, **fields})

        assert not is_hit(respond(QUESTION))
        assert is_hit(hit := respond(REWORDED))
        assert not is_hit(respond("And boots?", previous_response_id=hit.json()["id"]))
    assert set(on_the_loop) == {False}


def test_wrong_stream_options_go_to_the_provider_even_if_the_answer_is_cached(client, provider):
    chat(client)
    provider.respond = replying(400, b"{}")
    assert chat(client, stream=True, stream_options="usage").status_code == 400
