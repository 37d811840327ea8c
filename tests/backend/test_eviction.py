import numpy as np
import psycopg
import pytest

from askonce import SemanticCache
from askonce.backend import backend, eviction
from askonce.backend.eviction import fair_share
from tests.support import ACME, GLOBEX, WORDS, answer, eventually

KILOBYTES_10 = "x" * 10_000


def count(sql, table, condition="true"):
    return sql(f"SELECT count(*) FROM askonce.{table} WHERE {condition}")[0][0]


@pytest.fixture
def cache(url):
    with SemanticCache(url=url, max_size_mb=1, **WORDS) as cache:
        yield cache


def test_what_has_expired_goes_away_unasked(url, sql, monkeypatch):
    monkeypatch.setattr(backend, "_SWEEP_EVERY_S", 0.2)
    monkeypatch.setattr(backend, "_REST_PER_SECOND_SWEPT", 0)
    with SemanticCache(url=url, **WORDS) as cache:
        cache.ask(ACME, "brief", lambda _: answer("a", ["unused"], ttl_s=0.01))
        cache.ask(ACME, "lasting", lambda _: answer("a", ["used"]))
        cache.sync_sources({"hashed": "1"}, tenant="globex")
        eventually(lambda: count(sql, "marks", "seen_at IS NULL") == 0)
        assert count(sql, "marks")
        sql("UPDATE askonce.marks SET seen_at = seen_at - interval '2 hours'")
        sql("UPDATE askonce.purges SET purged_at = purged_at - interval '91 days'")
        left = {"entries": 1, "entry_sources": 1, "sources": 2, "marks": 0, "purges": 0}
        eventually(lambda: {table: count(sql, table) for table in left} == left)
        eventually(lambda: count(sql, "leases") <= 1)  # the sweeper's own
        assert cache.get(ACME, "lasting").hit
    assert sql("SELECT source_id FROM askonce.sources ORDER BY 1") == [("hashed",), ("used",)]


def test_a_mark_outlives_the_misses_of_a_purge_that_stayed_open_for_hours(cache, url, sql):
    with psycopg.connect(url) as connection:
        cache.invalidate_source("policy", connection=connection)
        connection.execute("UPDATE askonce.marks SET marked_at = marked_at - interval '5 hours'")
        during = cache.get(ACME, "q")
    cache.sweep()
    cache.sweep()
    assert not cache.put(during, answer())


def test_a_sweep_works_in_batches_and_passes_over_what_a_purge_has_locked(cache, url, monkeypatch):
    monkeypatch.setattr(eviction, "BATCH", 7)
    cache.warm(ACME, {f"q{n}": answer("a", ["free"], ttl_s=0) for n in range(30)})
    cache.warm(ACME, {"locked": answer("a", ["locked"], ttl_s=0)})
    with psycopg.connect(url) as connection:
        assert cache.invalidate_source("locked", connection=connection) == 1
        assert cache.sweep() == 30


def test_the_budget_evicts_the_least_recently_used(cache, sql):
    cache.warm(ACME, {"oldest": answer(KILOBYTES_10)})
    cache.warm(ACME, {f"old{n}": answer(KILOBYTES_10) for n in range(60)})
    assert cache.get(ACME, "oldest").hit
    cache.warm(ACME, {f"new{n}": answer(KILOBYTES_10) for n in range(60)})
    eventually(lambda: sql("SELECT sum(size) FROM askonce.entries")[0][0] <= 2**20)
    kept = {question for (question,) in sql("SELECT question FROM askonce.entries")}
    assert kept >= {"oldest", *(f"new{n}" for n in range(60))}
    assert len(kept) < 100


def test_a_noisy_tenant_evicts_only_itself(cache, url, sql):
    cache.warm(GLOBEX, {f"q{n}": answer(KILOBYTES_10) for n in range(20)})
    with SemanticCache(url=url, namespace="other", **WORDS) as other:
        other.warm(ACME, {f"q{n}": answer(KILOBYTES_10) for n in range(200)})
    cache.warm(ACME, {f"q{n}": answer(KILOBYTES_10) for n in range(500)})
    cache.sweep()
    assert count(sql, "entries", "tenant = 'globex'") == 20
    assert count(sql, "entries", "namespace = 'other'") == 200
    assert 40 < count(sql, "entries", "tenant = 'acme' AND namespace = 'default'") < 80


@pytest.mark.parametrize(
    ("sizes", "share"), [([10, 20], float("inf")), ([10, 500], 90), ([10, 60, 500], 45)]
)
def test_the_largest_tenants_share_what_the_small_ones_leave(sizes, share):
    assert fair_share(sizes, 100) == share


def test_a_hit_writes_nothing_on_the_request_path(open_cache, url, sql):
    cache = open_cache(**WORDS)
    cache.warm(ACME, {"a b c d e": answer()})
    cache.store(ACME, "q", [1, 0], "a", [])
    tables = sql("SELECT 'askonce.' || tablename FROM pg_tables WHERE schemaname = 'askonce'")
    with psycopg.connect(url) as connection:  # any write now waits, and its hit would time out
        connection.execute(f"LOCK {', '.join(table for (table,) in tables)} IN EXCLUSIVE MODE")
        assert cache.lookup(ACME, [1, 0]) == "a"
        for question in ["a b c d e", "a b c d e f"]:
            assert cache.ask(ACME, question, pytest.fail).hit
        assert cache._engine.database._breaker.failures == 0
    cache.flush()
    assert sql("SELECT sum(hits) FROM askonce.entries") == [(3,)]


@pytest.mark.one_node
def test_under_steady_churn_the_tables_and_the_hints_level_off(cache, sql):
    rng, sizes = np.random.default_rng(0), []
    for turn in range(24):
        vectors = rng.normal(size=(500, 32))
        answers = {f"q{turn} {n}": answer("a", [f"page {turn} {n % 50}"]) for n in range(500)}
        assert cache.warm(ACME, answers, vectors=vectors) == 500
        for vector in vectors[-130:]:
            assert cache.lookup(ACME, vector) == "a"
        cache.sweep()
        cache.flush()
        sql("VACUUM askonce.entries, askonce.entry_sources, askonce.sources")  # autovacuum's part
        [(on_disk,)] = sql("""
            SELECT sum(pg_total_relation_size(oid)) FROM pg_class
            WHERE relnamespace = 'askonce'::regnamespace AND relkind = 'r'""")
        sizes.append((int(on_disk), cache._engine.search.hints.bytes))
    earlier, later = np.max(sizes[:12], axis=0), np.max(sizes[12:], axis=0)
    assert (later < 1.3 * earlier).all(), sizes
