"""All tenants share the provider's account, and none may name what another has stored there."""

import json

import pytest

from tests.server.proxy.calls import MESSAGES, QUESTION, RESPONSES, REWORDED, body, is_hit


def respond(client, input="And boots?", **fields):
    return client.post(RESPONSES, json={"model": "small", "input": input, **fields})


def reply_of(response):
    if response.headers["content-type"] == "application/json":
        return response.json()
    return json.loads(response.text.rpartition("data: ")[2])["response"]


@pytest.fixture
def stranger(proxy, tenant):
    with proxy.client(proxy.key(f"not {tenant}")) as client:
        yield client


@pytest.mark.parametrize("stream", [False, True])
def test_only_its_own_tenant_can_continue_from_a_response(client, stranger, provider, stream):
    first = reply_of(respond(client, QUESTION, stream=stream))
    item = {"type": "item_reference", "id": first["output"][0]["id"]}
    for stolen in (
        {"previous_response_id": first["id"]},
        {"previous_response_id": "resp_1"},
        {"input": [item]},
        {"input": [{"id": "msg_1"}]},
        {"input": [{"type": "reasoning", "id": "rs_1", "summary": []}]},
    ):
        assert respond(stranger, **stolen).status_code == 403
    assert len(provider.requests) == 1
    second = respond(client, [item], previous_response_id=first["id"]).json()
    assert second["previous_response_id"] == first["id"]
    assert provider.requests[1]["previous_response_id"] == "resp_1"
    assert provider.requests[1]["input"] == [item | {"id": "msg_1"}]


def test_a_hit_can_be_continued_by_any_key_of_its_tenant(proxy, client, stranger, provider, tenant):
    opening = respond(client, "What do you sell?").json()["id"]
    respond(client, QUESTION, previous_response_id=opening)
    hit = respond(client, REWORDED, previous_response_id=opening)
    assert is_hit(hit)
    assert respond(stranger, previous_response_id=hit.json()["id"]).status_code == 400
    with proxy.client(proxy.key(tenant)) as colleague:
        assert respond(colleague, previous_response_id=hit.json()["id"]).status_code == 200
    sent = provider.requests[-1]
    assert (sent["previous_response_id"], sent["input"][0]["content"]) == ("resp_1", REWORDED)


def test_an_id_that_the_provider_only_echoes_gets_no_tag(client, provider):
    provider.edit = lambda reply, _: reply.update(metadata={"id": "resp_9"})
    assert respond(client, metadata={"id": "resp_9"}).json()["metadata"] == {"id": "resp_9"}


def test_a_whole_message_goes_upstream_without_an_unknown_id(client, provider):
    said = {"role": "assistant", "content": "Hello."}
    respond(client, [said | {"id": "msg_9"}])
    assert provider.requests[0]["input"] == [said]


def test_files_and_conversations_take_a_permission(proxy, client, provider, tenant):
    document = {"type": "document", "source": {"type": "file", "file_id": "file_1"}}
    search = {"type": "file_search", "vector_store_ids": ["vs_1"]}
    calls = [
        lambda client: respond(client, conversation="conv_1"),
        lambda client: respond(client, previous_response_id="resp_9"),
        lambda client: respond(client, prompt={"id": "pmpt_1"}),
        lambda client: respond(client, tools=[search]),
        lambda client: client.post(MESSAGES, json=body([document])),
        lambda client: client.post(MESSAGES, json=body(container="container_1")),
    ]
    assert {call(client).status_code for call in calls} == {403}
    assert provider.requests == []
    with proxy.client(proxy.key(tenant, ["proxy", "provider_state"])) as trusted:
        assert {call(trusted).status_code for call in calls} == {200}


def test_an_applications_own_fields_may_have_any_name(client):
    used = {"type": "tool_use", "id": "c1", "name": "open", "input": {"file_id": "7"}}
    tool = {"name": "open", "input_schema": {"required": ["file_id"], "default": {"file_id": "7"}}}
    assert client.post(MESSAGES, json=body([used], tools=[tool])).status_code == 200
