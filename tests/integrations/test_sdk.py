"""What the wrapped OpenAI and Anthropic clients add: their own types, streams and helpers."""

import asyncio
import gc
import re
from contextlib import AsyncExitStack

import httpx
import httpx2
import openai
import pydantic
import pytest

from askonce.integrations import caching
from tests.integrations.callers import SDKS, Completions, Messages, Responses, each, settled
from tests.integrations.provider import TOKENS
from tests.support import ACME, GLOBEX, eventually

every_sdk = pytest.mark.parametrize("kind", SDKS)

QUESTION = "How do I return a pair of shoes?"
REWORDED = "So how do I return a pair of shoes?"


async def entered(stack, manager):
    if hasattr(manager, "__aenter__"):
        return await stack.enter_async_context(manager)
    return stack.enter_context(manager)


async def through_helper(caller, **options):
    async with AsyncExitStack() as stack:
        manager = caller.resource.stream(**caller.arguments(QUESTION) | options)
        return await settled(caller.final(await entered(stack, manager)))


@every_sdk
async def test_a_hit_is_the_reply_again_in_the_sdks_own_type(caller):
    fresh, hit = await caller.create(QUESTION), await caller.create(QUESTION)
    assert type(hit) is type(fresh) is caller.reply_type
    assert hit.usage.to_json() == re.sub(r"\d+", "0", fresh.usage.to_json())
    options = {"exclude": {"usage", "cached"}, "warnings": "error"}
    assert hit.model_dump(**options) == fresh.model_dump(**options)
    assert hit._request_id is None


@every_sdk
async def test_a_stream_is_unbuffered_then_stored_then_replayed(caller, provider, sql):
    provider.may_finish.clear()
    fresh = await caller.create(QUESTION, stream=True)
    events = each(fresh)
    await anext(events)  # while the server still holds back the second half
    assert sql("SELECT id FROM askonce.entries") == []
    provider.may_finish.set()
    assert "".join([caller.piece(event) async for event in events]) == "This is answer 1."

    assert await caller.stream(QUESTION) == ("This is answer 1.", True, 0)
    assert await caller.ask(QUESTION) == ("This is answer 1.", True, 0)
    async with AsyncExitStack() as stack:
        replay = await entered(stack, await caller.create(QUESTION, stream=True))
        assert type(replay) is type(fresh)


@every_sdk
async def test_unfinished_streams_are_not_stored(caller, provider, sql):
    for provider.ending in ("length", "tool", "refusal", "dropped"):
        assert not (await caller.stream(QUESTION)).cached
    provider.ending, provider.say = "stop", lambda _: "Half an emoji: \ud83d"
    assert (await caller.stream(QUESTION)).text == "Half an emoji: \ud83d"
    provider.say = lambda _: "A good answer."
    abandoned = await caller.create(QUESTION, stream=True)
    await anext(each(abandoned))
    await settled(abandoned.close())
    assert abandoned.response.is_closed
    with caching(sources=["returns"]):
        outdated = await caller.create(QUESTION, stream=True)
    sql("SELECT askonce.purge_sources('default', '{returns}')")
    assert [event async for event in each(outdated)]
    assert sql("SELECT id FROM askonce.entries") == []


@every_sdk
async def test_the_stream_and_parse_helpers_are_cached(caller, provider):
    fresh, hit = await through_helper(caller), await through_helper(caller)
    assert caller.text(fresh) == caller.text(hit) == "This is answer 1."
    assert hit.cached

    class Refund(pydantic.BaseModel):
        days: int

    arguments = caller.arguments(QUESTION) | {caller.format_keyword: Refund}
    provider.say = lambda _: "not JSON"
    with pytest.raises(pydantic.ValidationError):
        await settled(caller.resource.parse(**arguments))
    provider.say = lambda _: '{"days": 30}'
    replies = [await settled(caller.resource.parse(**arguments)) for _ in range(2)]
    assert [caller.parsed(reply) for reply in replies] == [Refund(days=30)] * 2
    assert len(provider.requests) == 3


@every_sdk
async def test_the_rest_of_the_client_works_as_before(caller, cache, provider):
    await caller.ask(QUESTION)
    wrapped = caller.client
    assert type(wrapped) is type(caller.plain)
    assert (await settled(wrapped.models.list())).data[0].id == "small"
    raw = await settled(caller.resource.with_raw_response.create(**caller.arguments(QUESTION)))
    assert caller.text(await settled(raw.parse())) == "This is answer 1."
    assert (raw.headers["cache-status"], raw.headers["age"].isdigit()) == ("askonce; hit", True)
    with caching() as block:
        await caller.ask(QUESTION)
    assert raw.headers["askonce-hit-id"] == block.result.hit_id
    raw = await settled(
        caller.resource.with_raw_response.create(**caller.arguments("What is suede?"))
    )
    assert raw.headers["cache-status"].startswith("askonce; fwd=miss; detail=")
    assert (await caller.ask(QUESTION, extra_headers={"traceparent": "00-1-2-01"})).cached

    for client, cached in [
        (wrapped.with_options(timeout=5).copy(max_retries=1), True),
        (wrapped.with_options(default_headers={"x-user": "u2"}), False),
        (wrapped.with_options(base_url=f"{provider.url}/other"), False),
        (caller.wrap(wrapped, cache, GLOBEX), False),
        (caller.wrap(wrapped, cache, ACME), True),
        (caller.plain, False),
    ]:
        caller.client = client
        assert (await caller.ask(QUESTION)).cached is cached
    async with AsyncExitStack() as stack:
        caller.client = await entered(stack, wrapped)
        assert (await caller.ask(QUESTION)).cached
    assert wrapped.is_closed()
    assert caller.plain.is_closed()


@pytest.mark.parametrize("kind", [Messages])
async def test_beta_messages_and_streaming_responses_are_cached(caller):
    resource, cached = caller.client.beta.messages.with_streaming_response, []
    for _ in range(2):
        async with AsyncExitStack() as stack:
            response = await entered(stack, resource.create(**caller.arguments(QUESTION)))
            cached.append((await settled(response.json())).get("cached"))
    assert cached == [None, True]


@every_sdk
async def test_the_http_clients_mounts_hooks_and_retries_keep_working(make_caller, provider, api):
    seen = []

    def note(message):
        seen.append(type(message).__name__)
        return None if api == "sync" else asyncio.sleep(0)

    # Older SDKs are built on httpx, and newer ones on httpx2.
    library = httpx2 if issubclass(openai.DefaultHttpxClient, httpx2.Client) else httpx
    transport = library.HTTPTransport if api == "sync" else library.AsyncHTTPTransport
    through_proxy = transport(proxy=provider.url, verify=False)
    http = {
        "mounts": {"http://": through_proxy},
        "event_hooks": {"request": [note], "response": [note]},
    }
    # Only the proxy, which is the provider, is ever connected to.
    caller = make_caller(http=http, base_url="http://127.0.0.1:1/v1", max_retries=1)
    provider.failures, provider.reply_headers = 1, {"retry-after-ms": "1"}
    assert await caller.ask(QUESTION) == ("This is answer 2.", False, TOKENS)
    assert await caller.ask(QUESTION) == ("This is answer 2.", True, 0)
    assert seen == ["Request", "Response"] * 3


@every_sdk
async def test_dropping_a_copy_or_the_original_closes_nothing(kind, api, cache, provider):
    caller = kind(api, cache, ACME, http_client=None)
    del caller.plain
    caller.client.with_options(timeout=5)
    gc.collect()
    await asyncio.sleep(0)
    assert not (await caller.ask(QUESTION)).cached
    await caller.close()


@pytest.mark.parametrize("kind", [Completions])
async def test_a_client_on_the_older_httpx_works_too(make_caller, api):
    caller = make_caller(http_client=httpx.Client() if api == "sync" else httpx.AsyncClient())
    assert not (await caller.stream(QUESTION)).cached
    assert await caller.ask(QUESTION) == ("This is answer 1.", True, 0)


@every_sdk
async def test_compressed_replies_are_stored(caller, provider):
    provider.reply_headers = {"content-encoding": "gzip"}
    assert not (await caller.ask(QUESTION)).cached
    assert await caller.stream("What is suede?") == ("This is answer 2.", False, 0)
    assert await caller.stream(QUESTION) == ("This is answer 1.", True, 0)
    assert await caller.ask("What is suede?") == ("This is answer 2.", True, 0)


@every_sdk
async def test_a_reply_that_the_applications_class_refuses_is_not_stored(caller, provider, sql):
    class Refund(pydantic.BaseModel):
        days: int

        @pydantic.field_validator("days")
        def whole_weeks(cls, days):
            assert days % 7 == 0
            return days

    provider.say = lambda _: '{"days": 30}'
    with pytest.raises(pydantic.ValidationError):
        await settled(
            caller.resource.parse(**caller.arguments(QUESTION) | {caller.format_keyword: Refund})
        )
    assert sql("SELECT id FROM askonce.entries") == []


@every_sdk
async def test_a_hit_echoes_this_requests_metadata(caller, provider, sql):
    provider.edit = lambda reply, _: reply.update(metadata=provider.requests[-1]["metadata"])
    with caching(share_across_users=True):
        await caller.create(QUESTION, metadata={"user_id": "first-user"})
        hit = await caller.create(QUESTION, metadata={"user_id": "second-user"})
        unnamed = await caller.create(QUESTION)
    assert (hit.cached, hit.metadata) == (True, {"user_id": "second-user"})
    assert (unnamed.cached, unnamed.metadata) == (True, None)
    assert sql("SELECT id FROM askonce.entries WHERE metadata::text ~ 'first-user'") == []


@every_sdk
async def test_callers_at_the_same_time_share_one_reply(caller, provider, api):
    provider.say = lambda _: eventually(lambda: len(started) == 6) and "Just once."
    started = []

    async def ask():
        started.append(True)
        if api == "sync":
            return await asyncio.to_thread(asyncio.run, caller.ask(QUESTION))
        return await caller.ask(QUESTION)

    said = await asyncio.gather(*(ask() for _ in range(6)))
    assert sorted(said) == [("Just once.", False, TOKENS)] + [("Just once.", True, 0)] * 5


@pytest.mark.parametrize("kind", [Completions, Messages])
async def test_messages_may_be_iterators_or_the_sdks_objects(caller, provider):
    reply = await caller.create("Hello")
    earlier = reply.choices[0].message if hasattr(reply, "choices") else reply.content
    earlier = {"role": "assistant", "content": earlier} if isinstance(earlier, list) else earlier
    assert [(await caller.ask(QUESTION, [earlier])).cached for _ in range(2)] == [False, True]
    messages = [{"role": "user", "content": QUESTION}]
    await caller.ask(None, messages=iter(messages))
    assert provider.requests[-1]["messages"] == messages


@pytest.mark.parametrize("kind", [Completions])
async def test_several_choices_and_the_usage_chunk_replay(caller, sql):
    options = {"n": 2, "stream_options": {"include_usage": True}}
    await through_helper(caller, **options)
    hit = await through_helper(caller, **options)
    assert [choice.message.content for choice in hit.choices] == ["This is answer 1."] * 2
    assert hit.usage.total_tokens == 0
    assert sql("SELECT tokens FROM askonce.entries") == [(TOKENS,)]


@pytest.mark.parametrize("kind", [Responses])
async def test_a_response_shows_nothing_of_the_first_caller(caller, sql):
    with caching(share_across_users=True):
        await caller.create(QUESTION, user="first-user", instructions="Be brief.")
        hit = await caller.create(QUESTION, user="second-user", instructions="Be brief.")
    assert (hit.cached, hit.user, hit.instructions) == (True, "second-user", "Be brief.")
    assert sql("SELECT id FROM askonce.entries WHERE metadata::text ~ 'first-user|brief'") == []
    for options in ({"conversation": "c1"}, {"background": True}):
        assert not any([(await caller.ask(QUESTION, **options)).cached for _ in range(2)])


@pytest.mark.parametrize("kind", [Messages])
async def test_thinking_replays_with_its_signature(caller, sql):
    options = {"thinking": {"type": "adaptive"}}
    fresh, hit = await through_helper(caller, **options), await through_helper(caller, **options)
    assert hit.cached
    assert hit.content[0].signature == "signed"
    assert [block.to_dict() for block in hit.content] == [b.to_dict() for b in fresh.content]
    assert sql("SELECT tokens FROM askonce.entries") == [(TOKENS,)]
    reworded = await caller.create(REWORDED, **options)
    assert (reworded.cached, [block.type for block in reworded.content]) == (True, ["text"])


@pytest.mark.parametrize("kind", [Completions])
async def test_reasoning_replays_before_the_answer_and_only_to_the_same_words(caller, provider):
    def think_first(reply, events):
        events[0]["choices"][0]["delta"] = {"role": "assistant", "reasoning_content": "Let me see."}

    async def read(question):
        chunks = each(await caller.create(question, stream=True))
        deltas = [chunk.choices[0].delta async for chunk in chunks]
        pieces = [(getattr(delta, "reasoning_content", None), delta.content) for delta in deltas]
        return [piece for piece in pieces if any(piece)]

    provider.edit = think_first
    await read(QUESTION)
    assert await read(QUESTION) == [("Let me see.", None), (None, "This is answer 1.")]
    assert await read(REWORDED) == [(None, "This is answer 1.")]
    assert (await caller.create(REWORDED)).choices[0].message.reasoning_content == ""


@pytest.mark.parametrize("kind", [Completions])
async def test_a_paraphrase_does_not_get_the_id_of_the_first_askers_completion(caller):
    fresh, repeat, reworded = [
        await caller.create(question, store=True) for question in (QUESTION, QUESTION, REWORDED)
    ]
    assert reworded.cached
    assert fresh.id == repeat.id != reworded.id


@pytest.mark.parametrize("kind", [Completions])
async def test_a_stream_that_says_stop_twice_is_stored(caller, provider):
    provider.edit = lambda reply, events: events.append(events[-1])
    await caller.stream(QUESTION)
    assert await caller.stream(QUESTION) == ("This is answer 1.", True, 0)


@pytest.mark.parametrize("kind", [Completions])
async def test_a_reply_that_cites_the_web_is_not_stored(caller, provider, sql):
    cited = {"annotations": [{"type": "url_citation", "url_citation": {}}]}
    provider.edit = lambda reply, _: reply["choices"][0]["message"].update(cited)
    await caller.ask(QUESTION)
    assert sql("SELECT id FROM askonce.entries") == []
