"""No old value comes back, and no purge or budget takes more than its own."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest
from click.testing import CliRunner

from askonce import SemanticCache
from askonce.backend.purges import L0_LEASE_S
from askonce.caches import Caches, Query, Settings, Similarity
from askonce.caches.stores.purge_feed import PurgeFeed
from askonce.caches.stores.tiered import TieredStore
from askonce.cli import main
from tests import support
from tests.caches.entries import (
    ACME,
    ALL,
    GLOBEX,
    KEYS,
    LEFT_BY,
    fill,
    get,
    invalidate,
    put,
    served,
)

IN_MEMORY = Settings.from_dict({name: {"provider": "memory"} for name in ALL})
QUERY = {"query": Query("a b c d e", "en", "the rest"), "personal": False}
REWORDED = {"plan_hash": "another", "query": Query("a b c d e f", "en", "the rest")}


@pytest.mark.parametrize("options", [{}, {"tiered": False}, {"settings": IN_MEMORY}])
@pytest.mark.parametrize("rule", LEFT_BY)
def test_put_is_refused_after_a_purge_since_its_get(open_caches, options, rule):
    caches = open_caches(**options)
    assert not served(caches)
    invalidate(caches, rule)
    fill(caches)
    assert served(caches) == LEFT_BY[rule]
    fill(caches)  # these follow the misses of the line above
    assert served(caches) == ALL


@pytest.mark.usefixtures("long_lease")
@pytest.mark.parametrize("hashes", [["h"], ["h", "another"]])
def test_put_is_not_refused_for_a_purge_before_its_get(caches, url, hashes):
    prefix = {"corpus_version": 0, "policy_version": "p1"}
    with psycopg.connect(url) as connection:
        invalidate(caches, "corpus", connection=connection)
        put(caches, "embedding")  # a later transaction, which commits first
        caches.answer.get_many(ACME, **prefix, plan_hashes=["x", "y"])  # takes a snapshot
    assert not any(caches.answer.get_many(ACME, **prefix, plan_hashes=hashes))
    put(caches, "answer")
    assert get(caches, "answer")


def test_nor_if_another_miss_brings_an_older_snapshot_meanwhile(caches, monkeypatch):
    renew, read = PurgeFeed.renew, TieredStore.read
    has_snapshot, may_go_on = threading.Event(), threading.Event()

    def slow_renew(feed):
        snapshot = yield from renew(feed)
        has_snapshot.set()
        may_go_on.wait(10)
        return snapshot

    def read_and_let_the_other_finish(store, prefix, hashes):
        found = yield from read(store, prefix, hashes)
        may_go_on.set()
        other_miss.result()
        return found

    put(caches, "embedding")  # the first call reads the purge log too
    monkeypatch.setattr(PurgeFeed, "renew", slow_renew)
    with ThreadPoolExecutor() as pool:
        other_miss = pool.submit(get, caches, "answer", plan_hash="another")
        assert has_snapshot.wait(10)
        invalidate(caches, "corpus")
        monkeypatch.setattr(TieredStore, "read", read_and_let_the_other_finish)
        assert not get(caches, "answer")
    put(caches, "answer")
    assert get(caches, "answer")


def test_nor_for_an_earlier_sync_of_no_sources(caches, open_cache):
    assert not get(caches, "answer")
    open_cache().sync_sources({}, tenant="acme")
    assert not get(caches, "answer")
    put(caches, "answer")
    assert get(caches, "answer")


@pytest.mark.parametrize("options", [{}, {"tiered": False}, {"settings": IN_MEMORY}])
async def test_a_slow_computation_does_not_overwrite_a_newer_put(url, options):
    async def compute():
        await caches.answer.put(ACME, **KEYS["answer"], value=b"new")
        return b"old"

    async with Caches(url, **options) as caches:
        assert await caches.answer.get_or_compute(ACME, **KEYS["answer"], compute=compute) == b"old"
        assert await caches.answer.get(ACME, **KEYS["answer"]) == b"new"


async def test_a_batch_is_refused_only_where_it_missed(url):
    prefix = {"corpus_version": 0, "policy_version": "p1"}
    async with Caches(url) as caches:
        await caches.answer.get_many(ACME, **prefix, plan_hashes=["missed"])
        await caches.answer.invalidate_policy(ACME, policy_version="p1")
        await caches.answer.put_many(ACME, **prefix, values={"missed": b"old", "other": b"new"})
        found = await caches.answer.get_many(ACME, **prefix, plan_hashes=["missed", "other"])
    assert found == [None, b"new"]


def test_a_replaced_value_leaves_every_l0_within_the_lease(open_caches, counted, sql):
    first_writer, reader, writer = open_caches(), open_caches(), open_caches()
    for hash in ("h", "untouched"):
        put(first_writer, "answer", plan_hash=hash)
        assert get(reader, "answer", plan_hash=hash)
    put(writer, "answer")  # the same value replaces nothing
    assert sql("SELECT * FROM askonce.replacements") == []
    put(writer, "answer", value=b"new")
    time.sleep(L0_LEASE_S)
    assert get(reader, "answer") == get(first_writer, "answer") == b"new"
    assert sql("SELECT cache, hashes FROM askonce.replacements") == [("answer", ["h"])]


def test_so_does_one_that_a_batch_replaced(open_caches):
    reader, writer = open_caches(), open_caches()
    put(reader, "answer")
    values = {"h": b"new", "another": b"new"}
    writer.answer.put_many(ACME, corpus_version=0, policy_version="p1", values=values)
    time.sleep(L0_LEASE_S)
    assert get(reader, "answer") == b"new"


def test_so_does_one_that_was_evicted_first(open_caches):
    reader = open_caches()
    writer = open_caches(settings=Settings.from_dict({"answer": {"max_memory_mb": 0.01}}))
    put(reader, "answer", value=bytes(20_000))
    assert writer.sweep() == 1
    put(writer, "answer", value=b"new")
    time.sleep(L0_LEASE_S)
    assert get(reader, "answer") == b"new"


@pytest.mark.parametrize(
    ("method", "arguments", "left", "left_to_others"),
    [
        ("erase_tenant", ["acme"], set(), ALL),
        ("invalidate_tenant", ["acme"], {"embedding"}, ALL),
        ("invalidate_all", [], {"embedding"}, {"embedding"}),
        ("invalidate_prompt_version", ["v1"], ALL, ALL),
    ],
)
def test_the_semantic_caches_wide_purges_reach_l0_before_they_return(
    caches, open_cache, method, arguments, left, left_to_others
):
    cache = open_cache()
    fill(caches), fill(caches, GLOBEX)
    assert served(caches) == ALL
    getattr(cache, method)(*arguments)
    assert (served(caches), served(caches, GLOBEX)) == (left, left_to_others)


@pytest.mark.parametrize("kind", [["all"], ["tenant", "acme"]])
def test_so_do_the_command_lines(caches, url, kind):
    fill(caches)
    outcome = CliRunner().invoke(main, ["purge", *kind, "--yes", "--url", url])
    assert (outcome.output, served(caches)) == ("Purged 2 entries.\n", {"embedding"})


def test_a_sync_the_views_and_the_export_pass_over_the_similarity_tier(
    caches, open_cache, url, sql
):
    cache = open_cache()
    put(caches, "answer", **QUERY)
    assert [cache.sync_sources({"page": "1"}, tenant="acme") for _ in range(2)] == [0, 0]
    assert get(caches, "answer", **REWORDED)
    assert sql("SELECT * FROM askonce.live_entries") == []
    assert sql("SELECT cache FROM askonce.sizes") == [("answer",)]
    assert sql("SELECT source_id FROM askonce.source_dependants") == [("page",)]
    assert CliRunner().invoke(main, ["export", "--url", url]).stdout == ""


def test_each_budget_binds_its_own_rows(open_caches, url, sql):
    tiny = Similarity(**support.WORDS, max_size_mb=0.001)
    kinds = "SELECT kind FROM askonce.entries"
    with SemanticCache(url=url, max_size_mb=0.001, **support.WORDS) as cache:
        cache._engine.backend.background._regular.clear()
        cache.warm(support.ACME, {"q": support.answer()})
        assert open_caches(tiered=False, similarity=tiny).sweep() == 0
        assert open_caches(similarity=tiny).sweep() == 0
        put(open_caches(), "answer", **QUERY)
        assert (cache.sweep(), sql(kinds)) == (1, [("answer",)])
    assert (open_caches(similarity=tiny).sweep(), sql(kinds)) == (1, [])


def test_an_answer_that_echoes_its_asker_is_not_served_to_a_rewording(caches):
    def query(text):
        return Query(f"Hi, this is Tom. How do I reset my password{text}", "en", "the rest")

    for value, shared in [
        (b"Hi Tom! Open Settings.", None),
        (b"Open Settings.", b"Open Settings."),
    ]:
        caches.answer.put(ACME, **KEYS["answer"], value=value, query=query("?"), personal=False)
        assert get(caches, "answer", plan_hash="another", query=query(" please?")) == shared
