import asyncio

import pytest
from langchain_core.language_models import FakeListChatModel, FakeListLLM
from langchain_core.messages import HumanMessage
from langchain_core.outputs import Generation
from langchain_openai import ChatOpenAI
from langchain_tests.integration_tests import AsyncCacheTestSuite, SyncCacheTestSuite

from askonce import AsyncSemanticCache, SemanticCache
from askonce.integrations import caching
from askonce.integrations.langchain import LangChainCache
from tests.support import ACME, GLOBEX, WORDS

QUESTION = "How do I return a pair of shoes?"
REWORDED = "So how do I return a pair of shoes?"


class TestSyncSuite(SyncCacheTestSuite):
    @pytest.fixture
    def cache(self, url):
        with SemanticCache(url=url) as cache:
            yield LangChainCache(cache, ACME)


class TestAsyncSuite(AsyncCacheTestSuite):
    @pytest.fixture
    async def cache(self, url):
        async with AsyncSemanticCache(url=url) as cache:
            yield LangChainCache(cache, ACME)


@pytest.fixture
def cache(url):
    with SemanticCache(url=url, **WORDS) as cache:
        yield LangChainCache(cache, ACME)


def test_clear_purges_one_scope(cache):
    for scope in (ACME, GLOBEX):
        with caching(scope=scope):
            cache.update(QUESTION, "model", [Generation(text=scope[0])])
    with pytest.raises(ValueError, match="takes no llm_string"):
        cache.clear(llm_string="model")
    assert cache.lookup(QUESTION, "model")
    cache.clear()
    assert cache.lookup(QUESTION, "model") is None
    with caching(scope=GLOBEX):
        assert cache.lookup(QUESTION, "model") == [Generation(text="globex")]


async def test_a_slow_call_cannot_borrow_a_miss_from_after_the_purge(cache):
    await cache.alookup(QUESTION, "model")
    await cache.aclear()
    await asyncio.create_task(cache.alookup(QUESTION, "model"))
    await cache.aupdate(QUESTION, "model", [Generation(text="stale")])
    assert await cache.alookup(QUESTION, "model") is None


async def test_a_batch_larger_than_the_misses_kept_still_sees_a_purge(cache, monkeypatch, sql):
    monkeypatch.setattr("askonce.integrations.langchain._MOST_PENDING", 3)
    prompts = ["one", "two", "three", "four", "four"]
    for prompt in prompts:
        await cache.alookup(prompt, "model")
    await cache.aclear()
    for prompt in prompts:
        await cache.aupdate(prompt, "model", [Generation(text="stale")])
    assert sql("SELECT id FROM askonce.entries") == []


async def test_a_text_model_hits_too(cache):
    model = FakeListLLM(responses=["By post.", "Free.", "Unused."], cache=cache)
    assert model.batch([QUESTION, "What does delivery cost?"]) == ["By post.", "Free."]
    assert model.invoke(REWORDED) == "By post."
    assert [await model.ainvoke("What is suede?") for _ in range(2)] == ["Unused."] * 2


def test_a_text_models_hit_tells_a_paraphrase_nothing_of_the_first_question(cache):
    info = {"done": True, "thinking": "They want to send shoes back.", "context": [4438, 656]}
    cache.update(QUESTION, "model", [Generation(text="By post.", generation_info=info)])
    assert cache.lookup(QUESTION, "model")[0].generation_info == info
    assert cache.lookup(REWORDED, "model")[0].generation_info == {"done": True}


@pytest.mark.parametrize("options", [{}, {"use_responses_api": True}, {"streaming": True}])
def test_a_conversation_hits_turn_after_turn(cache, provider, options):
    model = ChatOpenAI(model="small", cache=cache, **options)

    def converse():
        first = model.invoke("Hello")
        return model.invoke([HumanMessage("Hello"), first, HumanMessage(QUESTION)])

    fresh, hit = converse(), converse()
    assert len(provider.requests) == 2
    assert hit.content == fresh.content
    assert hit.id != fresh.id  # or a graph's state would take it for an edit of the first
    assert not hit.response_metadata.get("token_usage", {}).get("total_tokens")


def test_a_class_that_reports_few_settings_is_still_told_apart(cache):
    class Local(FakeListChatModel):
        base_url: str

    def ask(base_url):
        model = Local(responses=["By post.", "In a shop."], base_url=base_url, cache=cache)
        return [model.invoke(QUESTION).response_metadata.get("cached") for _ in range(2)]

    assert ask("http://127.0.0.1:1") == ask("http://127.0.0.1:2") == [None, True]


def test_a_call_that_hides_its_key_passes_through(cache, provider, sql):
    llm_string = ChatOpenAI(model="small")._get_llm_string()
    cache.update(QUESTION, llm_string, [Generation(text="By post.")])
    assert sql("SELECT id FROM askonce.entries") == []


def test_an_argument_known_only_by_its_address_passes_through(cache, sql):
    cache.update(QUESTION, str([("parser", object())]), [Generation(text="By post.")])
    assert sql("SELECT id FROM askonce.entries") == []
