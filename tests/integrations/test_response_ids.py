"""`previous_response_id` after a hit continues the asker's own conversation."""

import json
import uuid

import pytest

from askonce import SemanticCache
from askonce.integrations import caching
from tests.integrations.callers import Responses, each
from tests.support import WORDS

pytestmark = pytest.mark.parametrize("kind", [Responses])

QUESTION = "How do I return a pair of shoes?"
REWORDED = "So how do I return a pair of shoes?"


def turns(request):
    return [(item["role"], item["content"]) for item in request["input"]]


async def test_a_paraphrase_continues_anywhere_even_after_a_purge(make_caller, provider, url):
    caller, rules = make_caller(), [{"role": "developer", "content": "Be brief."}]
    await caller.create(QUESTION, rules)
    assert (await caller.create(QUESTION, rules)).id == "resp_1"
    hit = await caller.create(REWORDED, rules)
    events = [event async for event in each(await caller.create(REWORDED, rules, stream=True))]
    assert events[0].response.id == events[-1].response.id == hit.id != "resp_1"

    with SemanticCache(url=url, **WORDS) as other, caching(skip=True):
        other.invalidate_all()
        await make_caller(cache=other).create("What is suede?", previous_response_id=hit.id)
    assert "previous_response_id" not in provider.requests[-1]
    assert turns(provider.requests[-1]) == [
        ("developer", "Be brief."),
        ("user", REWORDED),
        ("assistant", "This is answer 1."),
        ("user", "What is suede?"),
    ]


async def test_hits_in_a_row_keep_the_whole_conversation(caller, provider):
    await caller.create(QUESTION, previous_response_id="resp_earlier")
    hit = await caller.create(REWORDED, previous_response_id="resp_earlier")
    await caller.create("How do I pack the shoes for the post?", previous_response_id=hit.id)
    second = await caller.create(
        "So how do I pack the shoes for the post?", previous_response_id=hit.id
    )
    assert (second.cached, second.previous_response_id) == (True, hit.id)
    await caller.create("Thanks!", previous_response_id=second.id)
    assert provider.requests[-1]["previous_response_id"] == "resp_earlier"
    assert [text for _, text in turns(provider.requests[-1])] == [
        REWORDED,
        "This is answer 1.",
        "So how do I pack the shoes for the post?",
        "This is answer 2.",
        "Thanks!",
    ]


async def test_a_shared_hit_holds_no_id_or_reasoning_of_the_first_user(make_caller, provider):
    thought = {"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": "opaque"}
    provider.edit = lambda reply, _: reply["output"].insert(0, thought)
    ann, bob = make_caller(api_key="ann"), make_caller(api_key="bob")
    with caching(share_across_users=True):
        await ann.create(QUESTION)
        hit = await bob.create(QUESTION)
    assert hit.cached
    assert not any(f'"{each}"' in json.dumps(hit.to_dict()) for each in ("resp_1", "msg_1", "rs_1"))

    await bob.create("What is suede?", previous_response_id=hit.id)
    assert turns(provider.requests[-1])[0] == ("user", QUESTION)
    for caller, response_id in ((ann, hit.id), (bob, hit.id[:64])):
        with pytest.raises(ValueError, match="cut short, changed, or given out under another"):
            await caller.create("What is suede?", previous_response_id=response_id)


async def test_a_signed_request_only_gets_the_providers_own_ids(make_caller):
    def sign(request):
        request.headers["authorization"] = f"AWS4-HMAC-SHA256 Credential=AKIAANN/{uuid.uuid4()}"
        return request

    caller = make_caller(http={"auth": sign})
    ids = [(await caller.create(question)).id for question in (QUESTION, REWORDED, QUESTION)]
    assert ids == ["resp_1", "resp_2", "resp_1"]
