"""What holds through every integration, blocking and async."""

import anthropic
import openai
import pytest

from askonce import AsyncSemanticCache, SemanticCache
from askonce.integrations import caching
from tests.integrations.callers import EVERY, settled
from tests.integrations.provider import TOKENS
from tests.support import ACME, GLOBEX, WORDS

pytestmark = pytest.mark.parametrize("kind", EVERY)

QUESTION = "How do I return a pair of shoes?"
REWORDED = "So how do I return a pair of shoes?"


def after(topic):
    return [{"role": "user", "content": topic}, {"role": "assistant", "content": "Noted."}]


async def test_a_paraphrase_hits_on_default_settings(make_caller, url, sql):
    with SemanticCache(url=url) as cache:
        caller = make_caller(cache=cache)
        first = await caller.ask("How do I reset my password?")
        again = await caller.ask("How can I reset my password?")
        assert not (await caller.ask("How do I reset my router?")).cached
        for question in ("Can I return opened earphones?", "Can I return unopened earphones?"):
            assert not (await caller.ask(question)).cached
    assert first == ("This is answer 1.", False, TOKENS)
    assert again == ("This is answer 1.", True, 0)
    saved = "SELECT model, input_tokens, output_tokens, tokens_saved FROM askonce.counters"
    assert sql(f"{saved} WHERE outcome = 'hit'") == [("small", 20, 10, TOKENS)]


async def test_all_but_the_question_must_match_exactly(caller):
    tool = {"type": "function", "name": "f", "function": {"name": "f", "parameters": {}}}
    requests = [
        {},
        {"model": "large"},
        {"history": after("I ordered boots.")},
        {"history": after("I ordered sandals.")},
        {"history": [{"role": "system", "content": "Be brief."}]},
        {"tools": [tool]},
        {"extra_body": {"temperature": 0.2}},
        {"extra_body": {"invented_next_year": 1}},
        {"extra_headers": {"x-route": "fast"}},
        {"extra_query": {"version": "2"}},
    ]
    first = [await caller.ask(QUESTION, **request) for request in requests]
    again = [await caller.ask(REWORDED, **request) for request in requests]
    assert not any(said.cached for said in first)
    assert again == [(said.text, True, 0) for said in first]

    await caller.ask(caller.image(QUESTION, "https://example.com/a.png"))
    assert not (await caller.ask(caller.image(QUESTION, "https://example.com/b.png"))).cached
    assert (await caller.ask(caller.image(REWORDED, "https://example.com/a.png"))).cached

    await caller.ask(QUESTION, extra_body={"a": 1, "b": {"c": 2, "d": 3}})
    assert (await caller.ask(QUESTION, extra_body={"b": {"d": 3, "c": 2}, "a": 1})).cached


async def test_no_answer_crosses_a_scope_or_a_server(make_caller, provider):
    scopes = [ACME]
    caller = make_caller(lambda: scopes[-1])
    await caller.ask(QUESTION)
    with caching(scope=GLOBEX):
        assert (await caller.ask(QUESTION)).text == "This is answer 2."
    assert (await caller.ask(QUESTION)).text == "This is answer 1."
    scopes.append(GLOBEX)
    assert (await caller.ask(QUESTION)).text == "This is answer 2."
    assert not (await make_caller(base_url=f"{provider.url}/other").ask(QUESTION)).cached

    scopes.append(None)
    for unscoped in (caller, make_caller(None)):
        with pytest.raises(ValueError, match="no scope"):
            await unscoped.ask(QUESTION)
    assert len(provider.requests) == 3


async def test_end_users_share_only_when_told_to(caller):
    await caller.ask(QUESTION, **caller.user("u1"))
    assert (await caller.ask(QUESTION, **caller.user("u1"))).cached
    assert not (await caller.ask(QUESTION, **caller.user("u2"))).cached
    assert not (await caller.ask(QUESTION)).cached
    with caching(share_across_users=True):
        shared = await caller.ask(QUESTION, **caller.user("u3"))
        assert shared.text not in ("This is answer 1.", "This is answer 2.")
        assert await caller.ask(QUESTION, **caller.user("u4")) == (shared.text, True, 0)


async def test_turns_after_a_tool_result_pass_through(caller, sql):
    await caller.ask(QUESTION)
    history = [{"role": "user", "content": QUESTION}, *caller.tool_turn()]
    assert not (await caller.ask(None, history)).cached
    assert not (await caller.ask(QUESTION, history)).cached
    assert sql("SELECT answer FROM askonce.entries") == [("This is answer 1.",)]


async def test_bad_replies_reach_the_caller_and_are_not_stored(caller, provider, sql):
    for provider.ending in ("length", "tool", "refusal"):
        assert (await caller.ask(QUESTION)).text == f"This is answer {len(provider.requests)}."
    provider.ending = "error"
    with pytest.raises((openai.InternalServerError, anthropic.InternalServerError)):
        await caller.ask(QUESTION)
    provider.ending = "stop"
    for text in ("", " \n", "a NUL \0", "x" * 4_000_001):
        provider.say = lambda _, text=text: text
        assert (await caller.ask(QUESTION)).text == text
    assert sql("SELECT id FROM askonce.entries") == []


async def test_questions_that_cannot_be_held_pass_through(caller, provider, sql):
    for question in ("", "  ", "a NUL \0", "x" * 1_000_001):
        assert (await caller.ask(question)).text == f"This is answer {len(provider.requests)}."
    assert len(provider.requests) == 4
    assert sql("SELECT id FROM askonce.entries") == []


async def test_prompts_never_match_on_their_wrapping(caller):
    long = " ".join(f"fact{n}" for n in range(600))
    assert len(long) > 4000
    for text in (long + " {}", "Answer from this text alone. Shoes go back by post.\n{}"):
        await caller.ask(text.format("What is suede?"))
        assert not (await caller.ask(text.format("What is canvas?"))).cached
        assert (await caller.ask(text.format("What is suede?"))).cached

    async def ask(question, retrieved):
        with caching(question=question):
            return await caller.ask(f"{retrieved}\n\nQuestion: {question}\nAnswer:")

    await ask(QUESTION, long)
    assert (await ask(REWORDED, long)).cached
    assert not (await ask("What is nubuck?", long)).cached
    assert not (await ask(QUESTION, long + " fact600")).cached
    with caching(question=QUESTION):  # named, but not what these messages ask
        await caller.ask("What is suede?")
        assert not (await caller.ask("What is canvas?")).cached


async def test_an_email_is_matched_by_meaning(caller):
    await caller.ask(QUESTION)
    with caching() as call:
        await caller.ask(f"Hi,\n\n{QUESTION}\n\nThanks")
    assert call.result.matched_question == QUESTION


async def test_a_screened_question_must_be_the_same(caller):
    screened = {"extra_body": {"moderation": {"model": "omni"}}}
    await caller.ask(QUESTION, **screened)
    assert not (await caller.ask(REWORDED, **screened)).cached
    assert (await caller.ask(QUESTION, **screened)).cached


async def test_a_web_search_is_not_cached(caller, sql):
    await caller.ask(QUESTION, extra_body={"web_search_options": {}})
    assert sql("SELECT id FROM askonce.entries") == []


async def test_cache_control_is_honoured(caller):
    async def ask(directive):
        return (await caller.ask(QUESTION, extra_headers={"Cache-Control": directive})).text

    await caller.ask(QUESTION)
    assert await ask("no-store") == "This is answer 2."
    assert await ask("max-age=600") == "This is answer 1."
    assert await ask("No-Cache") == "This is answer 3."
    assert await caller.ask(QUESTION) == ("This is answer 3.", True, 0)


@pytest.mark.parametrize("question", [QUESTION, REWORDED])
async def test_an_answer_over_max_age_is_replaced_and_saves_nothing(caller, cache, sql, question):
    await caller.ask(QUESTION)
    sql("""UPDATE askonce.entries SET metadata = metadata::jsonb || '{"created": 1}'""")
    fresh = await caller.ask(question, extra_headers={"Cache-Control": "max-age=600"})
    assert fresh.text == "This is answer 2."
    await settled(cache.flush())
    counted = "SELECT outcome, reason FROM askonce.counters WHERE outcome IN ('hit', 'miss')"
    assert sorted(sql(counted)) == [("miss", "no_match"), ("miss", "refresh")]
    assert await caller.ask(f"{QUESTION} Please?") == (fresh.text, True, 0)


async def test_json_that_does_not_parse_or_fit_is_not_stored(caller, provider):
    schema = {"type": "object", "properties": {"days": {"type": "number"}}, "required": ["days"]}
    for text in ('{"days": 3', '{"days": "many"}', '{"days": NaN}', "{}", '{"days": 30}'):
        provider.say = lambda _, text=text: text
        assert await caller.ask(QUESTION, **caller.json_format(schema)) == (text, False, TOKENS)
    assert (await caller.ask(QUESTION, **caller.json_format(schema))).cached

    elsewhere = caller.json_format(
        {"$ref": f"{provider.url}/schema"}
    )  # any JSON fits what is there
    assert not any([(await caller.ask(QUESTION, **elsewhere)).cached for _ in range(2)])


async def test_options_per_call(caller, cache, sql):
    for options in ({"personal": True}, {"skip": True}):
        with caching(**options):
            await caller.ask(QUESTION)
    assert sql("SELECT id FROM askonce.entries") == []

    with caching(sources=["returns"], ttl_s=60), caching(sources=["shoes"]):
        await caller.ask(QUESTION)
    assert sql("SELECT ttl_s FROM askonce.entries") == [(60,)]
    with caching() as call:
        await caller.ask(REWORDED)
    assert call.result.matched_question == QUESTION
    assert sorted(call.result.sources) == ["returns", "shoes"]
    for options in ({"personal": True}, {"skip": True}):
        with caching(**options), caching(ttl_s=5):
            assert not (await caller.ask(QUESTION)).cached

    with caching(refresh=True, sources=["returns"]):
        assert (await caller.ask(QUESTION)).text == "This is answer 6."
    assert await caller.ask(QUESTION) == ("This is answer 6.", True, 0)
    assert await settled(cache.invalidate_source("returns")) == 1
    assert not (await caller.ask(QUESTION)).cached


async def test_a_purge_while_the_model_answers_refuses_the_write(caller, provider, url, sql):
    with SemanticCache(url=url, **WORDS) as other, caching(sources=["returns"]):
        provider.say = lambda _: f"Stale, {other.invalidate_source('returns')}."
        assert (await caller.ask(QUESTION)).text == "Stale, 0."
    assert sql("SELECT id FROM askonce.entries") == []


async def test_either_kind_of_cache_serves_and_a_dead_one_is_harmless(
    make_caller, api, url, free_port
):
    dead = f"postgresql://127.0.0.1:{free_port()}/none"
    for where, cached in ((url, True), (dead, False)):
        cache = (AsyncSemanticCache if api == "sync" else SemanticCache)(url=where, **WORDS)
        caller = make_caller(cache=cache)
        await caller.ask(QUESTION)
        assert (await caller.ask(REWORDED)).cached is cached
        await settled(cache.close())
