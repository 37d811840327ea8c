"""What LangChain leaves out of the description that it gives a cache, blocking and async."""

import pydantic
import pytest
from langchain_core.messages import AIMessage, HumanMessage

from askonce.integrations import caching
from tests.integrations.callers import LangChain

pytestmark = pytest.mark.parametrize("kind", [LangChain])

QUESTION = "How do I return a pair of shoes?"
REWORDED = "So how do I return a pair of shoes?"


async def test_a_copy_with_another_model_misses(caller):
    await caller.ask(QUESTION)
    caller.model = caller.model.model_copy(update={"model_name": "large"})
    assert [(await caller.ask(QUESTION)).cached for _ in range(2)] == [False, True]


async def test_histories_with_other_response_ids_are_not_shared(make_caller):
    caller = make_caller(use_previous_response_id=True)

    async def ask(response_id):
        history = [HumanMessage("Hello"), AIMessage("Hi.", response_metadata={"id": response_id})]
        return (await caller.ask(QUESTION, history)).cached

    assert [await ask(each) for each in ("resp_a", "resp_b", "resp_a")] == [False, False, True]


async def test_a_turn_of_the_providers_conversation_passes_through(make_caller):
    caller = make_caller(use_responses_api=True)
    assert not any([(await caller.ask(QUESTION, conversation="c1")).cached for _ in range(2)])


async def test_a_paraphrase_continues_in_its_own_words(make_caller, provider):
    caller = make_caller(use_previous_response_id=True)
    await caller.ask(QUESTION)
    with caching() as block:
        hit = await caller.invoke(caller.model, REWORDED)
    assert hit.response_metadata["cached"]
    assert hit.response_metadata["askonce_hit_id"] == block.result.hit_id
    await caller.ask("What is suede?", [HumanMessage(REWORDED), hit])
    assert "previous_response_id" not in provider.requests[-1]
    assert provider.requests[-1]["input"][0]["content"] == REWORDED


@pytest.mark.parametrize("options", [{}, {"use_responses_api": True}])
async def test_structured_output_hits_for_the_same_schema(make_caller, provider, options):
    caller = make_caller(**options)
    provider.say = lambda _: '{"days": 30}'
    for kind in (int, float):  # two classes with one name
        refund = pydantic.create_model("Refund", days=(kind, ...))
        model = caller.model.with_structured_output(refund)
        for question in (QUESTION, QUESTION, REWORDED):
            assert await caller.invoke(model, question) == refund(days=30)
    assert len(provider.requests) == 2


async def test_structured_output_through_a_forced_tool_hits_if_it_fits(caller, provider):
    refund = pydantic.create_model("Refund", days=(int, ...))
    call = {"id": "c1", "type": "function", "function": {"name": "Refund", "arguments": "{}"}}
    provider.edit = lambda reply, _: reply["choices"][0]["message"].update(tool_calls=[call])
    model = caller.model.with_structured_output(refund, method="function_calling")
    with pytest.raises(pydantic.ValidationError):
        await caller.invoke(model, QUESTION)
    call["function"]["arguments"] = '{"days": 30}'
    for question in (QUESTION, REWORDED):
        assert await caller.invoke(model, question) == refund(days=30)
    assert len(provider.requests) == 2

    free_to_choose = caller.model.bind_tools([refund])
    for _ in range(2):
        assert "cached" not in (await caller.invoke(free_to_choose, QUESTION)).response_metadata


async def test_the_key_from_a_function_counts(make_caller):
    keys = ["ann"]
    caller = make_caller(api_key=lambda: keys[-1])
    assert [(await caller.ask(QUESTION)).cached for _ in range(2)] == [False, True]
    keys.append("bob")
    assert not (await caller.ask(QUESTION)).cached


async def test_auth_that_runs_after_the_cache_turns_it_off(make_caller):
    caller = make_caller(http={"auth": lambda request: request})
    assert not any([(await caller.ask(QUESTION)).cached for _ in range(2)])
    with caching(share_across_users=True):
        assert [(await caller.ask(QUESTION)).cached for _ in range(2)] == [False, True]
