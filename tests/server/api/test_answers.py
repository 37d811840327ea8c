import base64

import pytest

from askonce import SemanticCache
from askonce.admin.keys import DEFAULT_PERMISSIONS
from tests.learning.world import LEARNING, generate, questions
from tests.server.copies import Copies, message
from tests.support import ACME, WORDS, eventually, execute

QUESTION, REWORDED = "can I return these boots", "can I return these boots please"
PUT = {"answer": "Yes.", "sources": [], "personal": False}


def test_a_miss_on_one_copy_is_stored_by_another_and_python_finds_it(copies):
    one, other = copies.apis()
    where = {"language": "en", "prompt_version": "v1", "context": {"role": "staff"}}
    miss = one.get(QUESTION, **where)
    assert (miss["hit"], miss["reason"], miss["answer"]) == (False, "no_match", None)
    cost = {"model": "small", "input_tokens": 4, "output_tokens": 3}
    outcome = other.put(miss, "Yes.", metadata={"by": "bot"}, cost=cost)
    assert outcome == {"stored": True, "reason": None}

    hit = one.get(REWORDED, **where)
    assert (hit["reason"], hit["answer"], hit["token"]) == ("similar", "Yes.", None)
    assert (hit["sources"], hit["metadata"]) == (["policy"], {"by": "bot"})
    assert not one.get(QUESTION, **where | {"context": None})["hit"]
    with SemanticCache(url=copies.database_url, namespace=copies.namespace, **WORDS) as cache:
        assert str(cache.get(ACME, QUESTION, context=where["context"]).entry_id) == hit["entry_id"]
    assert one.stats()["models"][0]["model"] == "small"
    total = one.stats()["total"]
    assert (total["hits"], total["misses"], total["tokens_saved"]) == (2, 2, 14)


def test_a_purge_or_a_refresh_refuses_the_answers_that_were_on_their_way(copies):
    one, other = copies.apis()
    miss = one.get(QUESTION)
    other.call("purge/sources", sources=["policy"])
    assert one.put(miss) == {"stored": False, "reason": "purged_since_miss"}

    slow_miss = one.get(REWORDED)
    one.store(QUESTION, "Old.")
    assert other.put(one.get(QUESTION, refresh=True), "New.")["stored"]
    assert other.put(slow_miss, "Old.")["reason"] == "refreshed_since_miss"
    assert one.get(REWORDED)["answer"] == "New."


def test_personal_is_always_stated_and_then_nothing_is_stored(copies):
    api = copies.api()
    miss = api.get(QUESTION)
    assert api.put(miss, personal=True) == {"stored": False, "reason": "personal"}
    for unstated in [{}, {"personal": None}, {"personal": "false"}]:
        refused = api.send("put", token=miss["token"], answer="Yes.", sources=[], **unstated)
        assert (refused.status_code, message(refused)[:9]) == (400, "personal:")
    personal = api.get(QUESTION, personal=True)
    assert (personal["reason"], api.put(personal)["reason"]) == ("personal", "no_token")
    assert not api.get(QUESTION)["hit"]


def test_a_token_cannot_be_read_changed_or_used_in_another_tenant_or_namespace(copies):
    api = copies.api()
    token = api.get(QUESTION)["token"]
    sealed = base64.urlsafe_b64decode(token)
    assert b"boots" not in sealed
    for at in [0, 5, 30, len(sealed) // 2, len(sealed) - 1]:
        changed = sealed[:at] + bytes([sealed[at] ^ 1]) + sealed[at + 1 :]
        refused = api.send("put", token=base64.urlsafe_b64encode(changed).decode(), **PUT)
        assert (refused.status_code, message(refused)[:12]) == (400, "token is not")
    assert copies.api("globex").send("put", token=token, **PUT).status_code == 403
    with Copies(*copies.servers, namespace="elsewhere") as elsewhere:
        assert elsewhere.api(None).send("put", token=token, **PUT).status_code == 400
    assert api.send("put", token=token, language="de", **PUT).status_code == 400
    assert not api.get(QUESTION)["hit"]
    assert copies.api(None).call("put", token=token, **PUT)["stored"]
    assert api.get(QUESTION)["hit"]


def test_another_askers_words_are_only_shown_on_request_to_a_key_that_may_read_them(copies):
    api, asked = copies.api(), f"{QUESTION} thanks"
    api.store(signed := f"{QUESTION} thanks Maria")
    assert api.get(asked, explain=True)["matched_question"] == signed
    assert "Maria" not in api.send("get", question=asked).text
    api.http.put("/v1/cache/distinct-terms", json={"terms": ["Maria"]})
    assert "Maria" in api.get(asked, explain=True)["detail"]
    assert "Maria" not in api.send("get", question=asked).text
    program = copies.api(permissions=DEFAULT_PERMISSIONS - {"questions"})
    assert program.send("get", question=asked, explain=True).status_code == 403


def test_a_hit_is_reported_on_another_copy_and_terms_are_kept(copies):
    one, other = copies.apis()
    one.store(QUESTION)
    assert other.call("report-wrong", hit_id=one.get(REWORDED)["hit_id"]) == {"outcome": "blocked"}
    assert one.get(REWORDED)["reason"] == "reported_wrong"
    assert other.call("report-wrong", hit_id=one.get(QUESTION)["hit_id"]) == {"outcome": "purged"}
    one.http.put("/v1/cache/distinct-terms", json={"terms": ["Plus", "Pro"]})
    assert other.http.get("/v1/cache/distinct-terms").json() == {"terms": ["Plus", "Pro"]}


def test_bad_input_is_a_400_that_names_the_cause(copies):
    api, json = copies.api(), {"content-type": "application/json"}
    causes = {
        "{}": "question: Field required",
        '{"question": " "}': "question must not be blank",
        r'{"question": "\u0000"}': "NUL",
        r'{"question": "\ud800"}': "surrogate",
        r'{"question": "a", "\ud800": 1}': "must be a JSON object",
        '{"question": "a", "tennant": "b"}': "tennant: there is no such field",
        '{"question": "a", "language": ""}': "language must not be blank",
        '{"question": "a", "context": NaN}': "context must be a JSON value",
        f'{{"question": "{"a" * 1_000_001}"}}': "over the limit of 1,000,000 bytes",
        "question=a": "must be a JSON object",
        "[" * 100_000: "parsing the body",
    }
    for body, cause in causes.items():
        refused = api.http.post("/v1/cache/get", content=body, headers=json)
        assert refused.status_code == 400
        assert cause in message(refused)
    assert "tokens must be" in message(api.send("put", token=None, tokens=10**400, **PUT))
    assert "must name one" in message(copies.api(None).send("get", question="a"))
    assert "not in the URL" in message(api.send("purge/tenant?dry_run=true"))
    with_header = api.http.post("/v1/cache/purge/tenant", json={}, headers={"askonce-tenant": "b"})
    assert "for the proxy" in message(with_header)


def test_a_sample_is_compared_on_the_copy_that_gets_the_fresh_answer(serve, sql):
    with Copies(serve(sample_rate=1), serve(comparator="equal")) as copies:
        one, other = copies.apis()
        one.store(QUESTION, "Yes.")
        assert other.put(one.get(REWORDED), "No.") == {"stored": False, "reason": "sampled"}
        assert other.stats()["wrong_hits"]["disagreed"] == 1
    assert sql("SELECT question, fresh_answer FROM askonce.samples") == [(REWORDED, "No.")]


@pytest.mark.usefixtures("share_everything")
def test_a_scope_learns_and_is_audited_through_get_and_put_on_two_copies(serve, url):
    def count_examples():
        return execute(url, "SELECT count(*) FROM askonce.examples")[0][0]

    def ask(question):
        if not (result := one.get(question))["hit"]:
            before = count_examples()
            assert other.put(result, generate(question).text)["stored"]
            eventually(lambda: count_examples() > before)
        return result["reason"]

    options = LEARNING | {"threshold": None, "wrong_hit_budget": 0.1}
    with Copies(serve(**options), serve(**options)) as copies:
        one, other = copies.apis()
        stream = iter(questions(1_000, ["apples", "boots"]))
        assert any(ask(question) == "learned" for question in stream)
        assert any(
            ask(question) == "audited" and other.stats()["wrong_hits"]["samples"]
            for question in stream
        )
