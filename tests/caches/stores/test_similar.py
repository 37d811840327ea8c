"""L2: when a paraphrase hits, and when it must not."""

import subprocess
import sys
import threading
import time

import pytest

from askonce.caches import Query, Similarity
from askonce.embedding import CallableEmbedder
from tests.caches.entries import ACME, GLOBEX, KEYS, LEFT_BY, VALUES, get, invalidate, put
from tests.support import eventually

ASKED = Query("how do I return opened earphones to the shop", "en", "plan")
REWORDED = Query("how do I return my opened earphones to the shop", "en", "plan")


def share(caches, name, ctx=ACME, **options):
    put(caches, name, ctx, **{"query": ASKED, "personal": False, **options})


def paraphrase(caches, name, ctx=ACME, **options):
    return get(caches, name, ctx, **{"plan_hash": "reworded", "query": REWORDED, **options})


@pytest.mark.parametrize("name", ["retrieval", "answer"])
def test_a_paraphrase_hits_only_where_all_else_is_equal(open_caches, counted, name):
    share(open_caches(), name)
    caches = open_caches()
    assert paraphrase(caches, name) == VALUES[name]
    assert counted(caches, name)["hit", "L2"] == 1
    assert counted(caches, "semantic") == {}

    # Each of these has a value under the very plan hash that the paraphrase leads to.
    put(caches, name, GLOBEX)
    put(caches, name, corpus_version=1)
    put(caches, "answer", policy_version="p2")
    other_cache = "answer" if name == "retrieval" else "retrieval"
    put(caches, other_cache)
    assert paraphrase(caches, name, GLOBEX) is None
    assert paraphrase(caches, name, corpus_version=1) is None
    assert paraphrase(caches, "answer", policy_version="p2") is None
    assert paraphrase(caches, other_cache) is None
    for query in [
        None,
        Query(REWORDED.text, "de", "plan"),
        Query(REWORDED.text, "en", "another plan"),
        Query("when do you open", "en", "plan"),
    ]:
        assert paraphrase(caches, name, query=query) is None


def test_only_what_is_said_not_to_be_personal_is_matched(caches, sql):
    share(caches, "answer", plan_hash="unsaid", personal=None)
    share(caches, "answer", plan_hash="personal", personal=True)
    share(caches, "answer", plan_hash="mistaken", value=b"Your card is 4111 1111 1111 1111")
    assert paraphrase(caches, "answer") is None
    assert sql("SELECT * FROM askonce.entries") == []
    assert sorted(sql("SELECT plan_hash FROM askonce.answers")) == [("mistaken",), ("unsaid",)]


def test_get_or_compute_reads_and_fills_l2_unless_personal(caches):
    def ask(hash, query, personal):
        key = {**KEYS["answer"], "plan_hash": hash, "query": query, "personal": personal}
        return caches.answer.get_or_compute(ACME, **key, compute=hash.encode)

    assert ask("first", ASKED, False) == ask("second", REWORDED, False) == b"first"
    assert ask("mine", REWORDED, True) == b"mine"


@pytest.mark.parametrize("rule", LEFT_BY)
def test_each_rule_reaches_l2_and_takes_the_question_along(caches, sql, rule):
    for ctx in (ACME, GLOBEX):
        for name in ("retrieval", "answer"):
            share(caches, name, ctx)
            assert paraphrase(caches, name, ctx)
    invalidate(caches, rule)
    left = LEFT_BY[rule] - {"embedding"}
    assert {name for name in ("retrieval", "answer") if paraphrase(caches, name)} == left
    assert sql("SELECT count(*) FROM askonce.entries WHERE tenant = 'acme'") == [(len(left),)]
    assert paraphrase(caches, "answer", GLOBEX)


@pytest.mark.one_node
def test_an_operators_delete_reaches_l2(caches, sql):
    share(caches, "answer")
    assert paraphrase(caches, "answer")
    sql("DELETE FROM askonce.answers")
    eventually(lambda: paraphrase(caches, "answer") is None)


def test_a_paraphrase_does_not_outlive_the_ttl(caches):
    share(caches, "answer", ttl_seconds=0.2)
    for _ in range(2):
        paraphrase(caches, "answer")
        time.sleep(0.11)
    assert paraphrase(caches, "answer") is None


def test_an_embedder_that_hangs_costs_only_l2(open_caches, counted):
    released = threading.Event()
    hanging = CallableEmbedder("hanging", lambda _: released.wait())
    similarity = Similarity(threshold=0.8, embedder=hanging, check=False)
    caches = open_caches(similarity=similarity, timeout_s=0.3)
    share(caches, "answer")
    assert paraphrase(caches, "answer") is None
    assert get(caches, "answer", query=ASKED) == VALUES["answer"]
    assert counted(caches, "answer")["miss", "embedder_unavailable"] == 1
    released.set()


def test_the_real_match_check_tells_a_paraphrase_from_a_flip(open_caches):
    caches = open_caches(similarity=Similarity())

    def ask(text):
        return paraphrase(caches, "answer", query=Query(text, "en", "plan"))

    share(caches, "answer", query=Query("Can I return opened earphones?", "en", "plan"))
    assert ask("Is it possible to return opened earphones?") == VALUES["answer"]
    assert ask("Can I return unopened earphones?") is None


def test_no_model_is_loaded_without_a_query(url):
    program = """if True:
        import sys
        from askonce.caches import BlockingCaches, RequestContext
        with BlockingCaches(sys.argv[1]) as caches:
            caches.retrieval.get_or_compute(
                RequestContext("acme"), plan_hash="h", corpus_version=0, compute=list)
        assert not {"onnxruntime", "tokenizers", "huggingface_hub"} & set(sys.modules)
    """
    subprocess.run([sys.executable, "-c", program, url], check=True)


@pytest.mark.parametrize("options", [{"personal": None}, {"query": None}, {"personal": False}])
def test_a_personal_value_does_not_inherit_the_paraphrases_of_the_one_it_replaces(caches, options):
    share(caches, "answer")
    share(caches, "answer", value=b"Your card is 4111 1111 1111 1111", **options)
    assert paraphrase(caches, "answer") is None
    share(caches, "answer", value=b"for everyone")
    assert paraphrase(caches, "answer") == b"for everyone"
