from urllib.parse import quote

import pytest

from askonce import SemanticCache
from tests.server.proxy.calls import CHAT, QUESTION, REWORDED, body, chat, is_hit
from tests.support import WORDS, execute


def test_other_keys_and_headers_of_a_tenant_hit_and_stay_here(proxy, client, provider, tenant):
    incidental = {
        "user-agent": "curl",
        "x-stainless-retry-count": "1",
        "x-forwarded-for": "192.0.2.1",
        "x-amzn-trace-id": "Root=1",
        "cookie": "session=ann",
        "openai-project": "another",
        "proxy-authorization": "Basic ann",
    }
    paths = []
    provider.say = lambda _: "Send them back."
    key = proxy.key(tenant)
    with proxy.client() as other:
        headers = incidental | {"x-api-key": key, "traceparent": "00-1-2-01"}
        assert not is_hit(other.post(f"{CHAT}?key={key}", json=body(), headers=headers))
    assert is_hit(chat(client))
    [sent] = provider.headers
    assert not [name for name, value in incidental.items() if sent[name] == value]
    assert (sent["traceparent"], key in str(sent)) == ("00-1-2-01", False)
    provider.respond = lambda handler: paths.append(handler.path)
    client.post(f"{CHAT}?key={key}&api-version=1", json=body())
    assert paths == [f"{CHAT}?api-version=1"]


def test_a_header_never_widens_a_keys_tenant(proxy, client, provider, tenant):
    chat(client)
    with proxy.client(proxy.key(f"not {tenant}")) as other:
        for header in ("askonce-tenant", "askonce-tenant-encoded"):
            assert chat(other, headers={header: tenant}).status_code == 403
        assert not is_hit(chat(other))
    with proxy.client(proxy.key(tenant, namespace="another")) as other:
        assert not is_hit(chat(other))
    with proxy.client(proxy.key(None)) as for_all:
        assert chat(for_all).status_code == 400
        assert is_hit(chat(for_all, headers={"askonce-tenant": tenant}))
        assert not is_hit(chat(for_all, headers={"askonce-tenant": tenant.replace("s", "%73")}))


@pytest.mark.parametrize("header", ["askonce-language", "askonce-prompt-version"])
def test_each_part_of_the_scope_keeps_answers_apart(client, header):
    hits = [is_hit(chat(client, headers=each)) for each in ({}, {header: "de"}, {header: "de"})]
    assert hits == [False, False, True]


def test_flags_do_what_they_do_in_python(client):
    def outcome(flag, **fields):
        headers = chat(client, headers={f"askonce-{flag}": "true"}, **fields).headers
        return headers.get("askonce-reason", headers["cache-status"])

    assert outcome("personal") == "personal"
    assert outcome("skip") == "askonce; fwd=bypass"
    assert [is_hit(chat(client)) for _ in range(2)] == [False, True]
    assert outcome("refresh") == "refresh"
    assert [is_hit(chat(client, user=name)) for name in ("ann", "bob")] == [False, False]
    outcome("share-across-users", user="ann")
    assert outcome("share-across-users", user="bob") == "exact"


def test_the_question_sources_and_ttl_can_be_named(client, tenant, shared_url):
    def ask(question, sources):
        headers = {"askonce-question-encoded": quote(question), "askonce-sources": sources}
        prompt = f"Context: returns are free.\n\n{question}"
        return is_hit(chat(client, prompt, headers | {"askonce-ttl": "90"}))

    with SemanticCache(url=shared_url, **WORDS) as cache:
        for sources in ("returns, faq", '["returns"]', '{"returns": "1"}'):
            assert [ask(f"Olá. {each}", sources) for each in (QUESTION, REWORDED)] == [False, True]
            stored = f"SELECT ttl_s FROM askonce.entries WHERE tenant = '{tenant}'"
            assert execute(shared_url, stored) == [(90,)]
            assert cache.invalidate_source("returns", tenant=tenant) == 1


def test_a_wrong_header_is_named_and_nothing_is_sent(client, provider):
    for headers, named in [
        ({"askonce-personnal": "true"}, "askonce-personnal"),
        ({"x-askonce-personal": "true"}, "x-askonce-personal"),
        ({"askonce-personal": "perhaps"}, "askonce-personal"),
        ([("askonce-personal", "true"), ("askonce-personal", "false")], "only once"),
        ({"askonce-ttl": "soon"}, "askonce-ttl"),
        ({"askonce-ttl": "-1"}, "ttl"),
        ({"askonce-sources": "[1]"}, "source id"),
        ({"askonce-language": ""}, "language"),
        ({b"askonce-question": b"\xe9"}, "UTF-8"),
    ]:
        response = chat(client, headers=headers)
        assert (response.status_code, named in response.json()["error"]["message"]) == (400, True)
    assert provider.requests == []
