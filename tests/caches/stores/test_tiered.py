"""L0 and L1: who serves a hit, for how long, and within which limits."""

import os
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import psycopg
import pytest

from askonce import UnavailableError
from askonce.backend import purges
from askonce.caches import (
    UNKNOWN_VERSION,
    BlockingAnswerCache,
    Embedding,
    MemoryAnswerCache,
    RequestContext,
    Settings,
)
from askonce.caches.keys import ANSWER, EMBEDDING, RETRIEVAL
from askonce.caches.stores import purge_feed, tiered
from askonce.caches.stores.statements import statements_for
from tests.caches.entries import ACME, ALL, KEYS, LEFT_BY, MODEL, fill, get, invalidate, put, served
from tests.db.test_deployments import pgbouncer  # noqa: F401  (a fixture)


@pytest.mark.usefixtures("long_lease")
def test_a_hit_is_counted_under_its_tier(open_caches, counted):
    writer, reader = open_caches(), open_caches()
    assert not served(reader)
    fill(writer)
    assert served(reader) == served(reader) == served(reader) == ALL
    for name in ALL:
        expected = {("miss", "no_match"): 1, ("hit", "L1"): 1, ("hit", "L0"): 2}
        assert counted(reader, name).items() >= expected.items()
    assert reader.hit_rates() == dict.fromkeys(ALL, 0.75)


def test_no_tier_outlives_the_ttl(open_caches, sql):
    writer, reader = open_caches(), open_caches()
    put(writer, "answer", ttl_seconds=60)
    sql("UPDATE askonce.answers SET expires_at = now() + interval '0.3 s'")
    for _ in range(3):
        get(reader, "answer")
        time.sleep(0.11)
    assert get(reader, "answer") is None
    reader.sweep()
    assert sql("SELECT count(*) FROM askonce.answers") == [(0,)]


def test_a_replaced_value_reaches_every_l0_even_if_it_never_expires(open_caches, monkeypatch):
    monkeypatch.setattr(tiered, "COPY_LIFE_S", 0.2)
    first_writer, reader, writer = open_caches(), open_caches(), open_caches()
    put(first_writer, "embedding")
    assert get(reader, "embedding")
    put(writer, "embedding", value=(new := Embedding([3.0])))
    for _ in range(2):
        get(reader, "embedding")
        time.sleep(0.11)
    assert get(reader, "embedding") == get(first_writer, "embedding") == new


def test_the_default_ttls(caches, sql):
    fill(caches)
    lives = [
        sql(f"SELECT date_part('epoch', expires_at - stored_at) FROM askonce.{table}")[0][0]
        for table in ("embeddings", "retrievals", "answers")
    ]
    assert lives == [None, 3600, 900]


@pytest.mark.usefixtures("long_lease")
def test_l0_is_bounded_in_bytes(open_caches, counted):
    caches = open_caches(l0_memory_mb=0.25)
    for hash, size in [("a", 100_000), ("b", 100_000), ("c", 100_000), ("huge", 300_000)]:
        put(caches, "answer", plan_hash=hash, value=bytes(size))
    assert all(get(caches, "answer", plan_hash=hash) for hash in ("c", "b", "huge", "a"))
    assert counted(caches, "answer") == {("stored", ""): 4, ("hit", "L0"): 2, ("hit", "L1"): 2}


def test_l1_evicts_the_least_recently_used_counting_hits_in_l0(open_caches, sql):
    caches = open_caches(settings=Settings.from_dict({"answer": {"max_memory_mb": 0.25}}))
    for hash in ("used", "idle"):
        put(caches, "answer", plan_hash=hash, value=bytes(100_000))
    get(caches, "answer", plan_hash="used")
    put(caches, "answer", plan_hash="new", value=bytes(100_000))
    caches.sweep()
    assert sorted(sql("SELECT plan_hash FROM askonce.answers")) == [("new",), ("used",)]
    assert sql("SELECT * FROM askonce.purges") == []


def test_memory_evicts_the_least_recently_used():
    cache = BlockingAnswerCache(MemoryAnswerCache(max_memory_mb=0.25))
    prefix = {"corpus_version": 0, "policy_version": "p1"}
    cache.put_many(ACME, **prefix, values=dict.fromkeys(["used", "idle"], bytes(100_000)))
    cache.get(ACME, **prefix, plan_hash="used")
    cache.put(ACME, **prefix, plan_hash="new", value=b"x" * 100_000)
    found = cache.get_many(ACME, **prefix, plan_hashes=["used", "idle", "new"])
    assert [value is not None for value in found] == [True, False, True]


def test_a_batch_may_span_statements_and_tiers(open_caches):
    writer, reader = open_caches(), open_caches()
    vectors = np.random.default_rng(0).random((2_100, 4), np.float32)
    values = {str(number): Embedding(vector) for number, vector in enumerate(vectors)}
    writer.embedding.put_many(ACME, **MODEL, values=values)
    get(reader, "embedding", text_hash="7")
    found = reader.embedding.get_many(ACME, **MODEL, text_hashes=["absent", *values])
    assert found == [None, *values.values()]
    assert found[-1].vector.dtype == np.float32


def test_one_instance_computes_while_the_others_wait(open_caches):
    calls = []

    def compute():
        calls.append(1)
        time.sleep(0.1)
        return b""

    def ask(caches):
        return caches.answer.get_or_compute(ACME, **KEYS["answer"], compute=compute)

    with ThreadPoolExecutor(6) as pool:
        assert list(pool.map(ask, [open_caches(), open_caches(), open_caches()] * 2)) == [b""] * 6
    assert calls == [1]


def test_a_process_that_cannot_reach_the_database_stops_trusting_l0(url, open_caches, counted):
    caches = open_caches(timeout_s=0.3)
    fill(caches)
    with psycopg.connect(url) as blocker:
        blocker.execute("LOCK askonce.purges, askonce.corpus_versions, askonce.answers")
        time.sleep(purges.L0_LEASE_S)
        assert get(caches, "answer") is None
        assert caches.corpus_version(ACME, corpus_id="docs") == UNKNOWN_VERSION
        assert caches.answer.get_or_compute(ACME, **KEYS["answer"], compute=lambda: b"b") == b"b"
        put(caches, "answer", value=b"lost")
    invalidate(caches, "model")  # a purge tries the database even while requests avoid it
    assert served(caches) == ALL - {"embedding"}
    counts = counted(caches, "answer")
    assert counts["miss", "database_unavailable"] == 2
    assert counts["skipped", "database_unavailable"] == 1


def test_with_no_database_reads_miss_and_purges_raise(open_caches, free_port):
    caches = open_caches(url=f"postgresql://127.0.0.1:{free_port()}/absent")
    fill(caches)
    assert not served(caches)
    assert caches.embedding.get_many(ACME, **MODEL, text_hashes=["a", "b"]) == [None, None]
    for rule in ("model", "corpus", "policy", "bump", "erase"):
        with pytest.raises(UnavailableError):
            invalidate(caches, rule)


def test_nothing_is_kept_under_an_unknown_version(caches, sql):
    put(caches, "answer", corpus_version=UNKNOWN_VERSION)
    assert get(caches, "answer", corpus_version=UNKNOWN_VERSION) is None
    assert sql("SELECT * FROM askonce.answers") == []


@pytest.fixture
def checks(monkeypatch):
    """Gains an item each time that the purge log is read."""
    made, renew = [], purge_feed.PurgeFeed.renew
    monkeypatch.setattr(purge_feed.PurgeFeed, "renew", lambda self: made.append(1) or renew(self))
    return made


def test_one_check_vouches_for_every_tenant_and_an_idle_process_makes_none(
    caches, checks, monkeypatch
):
    tenants = [RequestContext(f"tenant {number}") for number in range(50)]
    for ctx in tenants:
        put(caches, "answer", ctx)
    checks.clear()
    monkeypatch.setattr(purge_feed, "_RENEW_AFTER_S", 600)
    time.sleep(3 * purges.L0_LEASE_S)
    assert checks == []
    assert all(get(caches, "answer", ctx) for ctx in tenants)
    assert checks == [1]


@pytest.mark.one_node
@pytest.mark.parametrize(("life_s", "expected"), [(600, 0), (0, 3)])
def test_a_miss_reuses_a_recent_snapshot(caches, checks, monkeypatch, life_s, expected):
    monkeypatch.setattr(tiered, "_REUSE_FOR_S", life_s)
    assert not served(caches)
    checks.clear()
    assert not served(caches)
    assert len(checks) == expected


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_forked_child_shares_entries_and_purges_with_its_parent(caches):
    fill(caches)
    if (child := os.fork()) == 0:
        try:
            os._exit(0 if served(caches) == ALL and invalidate(caches, "policy") == 1 else 1)
        finally:
            os._exit(2)
    assert os.waitpid(child, 0)[1] == 0
    assert served(caches) == ALL - {"answer"}


@pytest.mark.one_node
def test_the_tiers_work_behind_pgbouncer(pgbouncer, url, open_caches, caplog):  # noqa: F811
    pooled = pgbouncer(url)
    writer, reader = open_caches(url=pooled, timeout_s=30), open_caches(url=pooled, timeout_s=30)
    for rule, left in LEFT_BY.items():
        fill(writer)
        assert served(reader) == served(reader) == ALL
        invalidate(writer, rule)
        assert served(reader) == left
    reader.flush()
    assert caplog.text == ""


@pytest.mark.one_node
def test_plans_made_on_empty_tables_use_the_whole_key(sql):
    sql("SET enable_seqscan = off; SET enable_bitmapscan = off")
    sql("SET plan_cache_mode = force_generic_plan")

    def index_conditions(statement):
        sql(b"PREPARE planned AS " + statement.sql())
        nulls = ", ".join(["NULL"] * len(statement.parameter_names))
        lines = [line for (line,) in sql(f"EXPLAIN EXECUTE planned({nulls})")]
        sql("DEALLOCATE planned")
        return [line for line in lines if "Index Cond" in line]

    for kind in (EMBEDDING, RETRIEVAL, ANSWER):
        for statement in statements_for(kind)[:2]:
            [condition] = index_conditions(statement)
            for column in ("tenant", "namespace", *kind.version_columns, kind.hash_column):
                assert column in condition
        by_key, by_transaction = index_conditions(statements_for(kind).read_one_or_purge)
        assert kind.hash_column in by_key
        assert "purged_by" in by_transaction
    conditions = index_conditions(purge_feed.NEW_PURGES)
    assert ["purged_by" in line or "replaced_by" in line for line in conditions] == [True] * 4
