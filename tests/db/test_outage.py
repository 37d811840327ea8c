import logging
import subprocess
import sys
import threading
from contextlib import ExitStack, contextmanager, suppress

import psycopg
import pytest
from psycopg.conninfo import make_conninfo

from askonce import Reason, SemanticCache, UnavailableError, upgrade
from askonce.caches import BlockingCaches
from askonce.embedding import CallableEmbedder
from askonce.runtime import breaker
from tests.caches import entries
from tests.support import (
    ACME,
    WORDS,
    answer,
    bag_of_words,
    crash_a_backend,
    eventually,
    execute,
    frozen,
    kill,
)

pytestmark = pytest.mark.one_node

QUICK = {"timeout_s": 0.3, **WORDS}


@pytest.fixture(scope="module")
def own_server(make_server):
    # With this delay, a commit that does not wait for the disk stays in memory for the whole test.
    server = make_server(max_connections="12", wal_writer_delay="10s", autovacuum="off")
    server.start()
    upgrade(server.url)
    with psycopg.connect(server.url) as admin:
        admin.execute("""
            CREATE ROLE app LOGIN PASSWORD 'pw' IN ROLE pg_read_all_data, pg_write_all_data""")
    return server


@pytest.fixture
def url(own_server):
    own_server.start()
    with psycopg.connect(own_server.url) as admin:
        admin.execute("TRUNCATE askonce.entries, askonce.counters, askonce.leases CASCADE")
    return make_conninfo(own_server.url, user="app", password="pw")


@contextmanager
def stopped(server):
    server.stop()
    yield
    server.start()


@contextmanager
def full(server):
    """Every connection that an ordinary role could get is taken."""
    with ExitStack() as stack:
        admin = stack.enter_context(psycopg.connect(server.url, autocommit=True))
        with suppress(psycopg.OperationalError):
            while True:
                stack.enter_context(psycopg.connect(server.url))
        admin.execute(
            "SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity WHERE usename = 'app'"
        )
        yield


def fresh(_):
    return answer("fresh")


def warnings(caplog):
    return [record.getMessage() for record in caplog.records if record.levelno >= logging.WARNING]


@pytest.mark.parametrize("outage", [stopped, frozen, full])
def test_an_outage_costs_only_misses_and_ends_unaided(open_cache, own_server, outage, url, caplog):
    cache = open_cache(**QUICK)
    eventually(lambda: cache.warm(ACME, {"q": answer("cached")}))
    early = cache.get(ACME, "early")
    with outage(own_server):
        with pytest.raises(UnavailableError):
            cache.invalidate_source("policy")
        for _ in range(20):
            result = cache.ask(ACME, "q", fresh)
            assert (result.answer, result.reason) == ("fresh", Reason.DATABASE_UNAVAILABLE)
        assert not cache.put(early, answer())
        assert not cache.store(ACME, "q", [1], "a", [])
        assert cache.lookup(ACME, [1]) is None
    eventually(lambda: cache.get(ACME, "q").answer == "cached")
    [warning] = warnings(caplog)
    assert "The database failed" in warning

    cache.flush()
    with psycopg.connect(url) as connection:
        counted = "SELECT sum(calls) FROM askonce.counters WHERE (outcome, reason) = ('miss', %s)"
        assert connection.execute(counted, ["database_unavailable"]).fetchone()[0] >= 21


def test_a_database_that_freezes_during_generation_loses_no_answer(open_cache, own_server):
    with ExitStack() as stack:

        def generate(_):
            stack.enter_context(frozen(own_server))
            return answer("fresh")

        assert open_cache(**QUICK).ask(ACME, "frozen meanwhile", generate).answer == "fresh"


def test_a_restart_between_two_calls_goes_unnoticed(open_cache, own_server, caplog):
    cache = open_cache(**WORDS)
    cache.warm(ACME, {"q": answer()})
    own_server.stop()
    own_server.start()
    assert cache.get(ACME, "q").hit
    assert warnings(caplog) == []


def test_a_cache_opens_while_its_database_is_down(open_cache, own_server):
    with stopped(own_server):
        cache = open_cache(**WORDS)
        assert cache.ask(ACME, "q", fresh).answer == "fresh"
    eventually(lambda: cache.ask(ACME, "q", fresh).hit)


def test_a_frozen_database_is_soon_left_alone(url, own_server, monkeypatch):
    monkeypatch.setattr(breaker, "_SHORTEST_PAUSE_S", 600)
    with SemanticCache(url=url, **QUICK) as cache, frozen(own_server):
        for _ in range(3):
            cache.get(ACME, "q")
        cache._engine.database.timeout_s = 600  # one more try would outlast the test
        assert cache.ask(ACME, "q", fresh).answer == "fresh"
        cache._engine.database.timeout_s = 0.3


@pytest.mark.parametrize("durable", [False, True])
def test_a_crash_loses_no_purge_and_no_durable_write(url, own_server, durable):
    with SemanticCache(url=url, durable_writes=durable, **WORDS) as cache:
        cache.warm(ACME, {"purged": answer("a", ["old"])})
        cache.invalidate_source("old")
        with psycopg.connect(own_server.url, autocommit=True) as admin:
            [(before,)] = admin.execute("SELECT pg_current_wal_insert_lsn()")
            cache.warm(ACME, {"last": answer()})
            [(flushed,)] = admin.execute("SELECT pg_current_wal_flush_lsn() > %s", [before])
        kill(own_server)
        own_server.start()
        assert not cache.get(ACME, "purged").hit
        assert cache.get(ACME, "last").hit or not durable
        assert flushed or not durable


def test_a_crash_loses_no_refresh(open_cache, own_server):
    cache = open_cache(**WORDS)
    cache.warm(ACME, {"a b c d e": answer("old")})
    cache.invalidate_source("other")  # which waits until all before it is on disk
    assert cache.put(cache.get(ACME, "a b c d e f", refresh=True), answer("new"))
    kill(own_server)
    own_server.start()
    assert cache.get(ACME, "a b c d e").answer == "new"


def test_a_miss_from_before_a_crash_is_refused_after_a_later_purge(url, own_server):
    """The crash frees transaction ids, so the purge may get one that the miss took as finished."""
    with SemanticCache(url=url, **WORDS) as cache:
        for number in range(50):
            cache.store(ACME, "q", [1, number], "lost", [])
        early = cache.get(ACME, "new")
        kill(own_server)
        own_server.start()
        cache.invalidate_source("policy")
        assert not cache.put(early, answer())


def test_a_refresh_stands_if_postgres_crashes_between_its_steps(open_cache, own_server):
    def crash_once(question, stored):
        if not crashed:
            crashed.append(crash_a_backend(own_server))
        return True

    crashed = []
    cache = open_cache(verifier=crash_once, timeout_s=60, **WORDS)
    cache.warm(ACME, {"a b c d e": answer("old")})
    cache.invalidate_source("other")  # which waits until all before it is on disk
    slow = cache.get(ACME, "a b c d e g", refresh=True)
    refresh = cache.get(ACME, "a b c d e f", refresh=True)
    assert cache.put(refresh, answer("new"))
    assert crashed
    assert not cache.put(slow, answer("old"))


def lose_transaction_ids(url):
    """Use up some ids in a way that a crash forgets, so that they are given out again."""
    with psycopg.connect(url, autocommit=True) as connection:
        connection.execute("SET synchronous_commit = off")
        for _ in range(200):
            connection.execute("SELECT pg_current_xact_id()")


def test_a_delete_that_finds_no_row_refuses_a_miss_from_before_a_crash(open_cache, url, own_server):
    cache = open_cache(**WORDS)
    lose_transaction_ids(url)
    early = cache.get(ACME, "early")
    crash_a_backend(own_server)
    execute(url, "DELETE FROM askonce.sources WHERE source_id = 'unseen'")
    assert eventually(lambda: cache.put(cache.get(ACME, "later"), answer("new", ["unseen"])))
    assert not cache.put(early, answer("old", ["unseen"]))


def test_l0_learns_of_a_purge_that_follows_the_crash_of_one_backend(url, own_server, monkeypatch):
    monkeypatch.setattr("askonce.caches.stores.tiered.COPY_LIFE_S", 600)
    with BlockingCaches(url) as reader:
        entries.put(reader, "answer")
        execute(own_server.url, "CHECKPOINT")
        lose_transaction_ids(url)
        assert not entries.get(reader, "retrieval")  # a miss renews the lease
        crash_a_backend(own_server)
        with BlockingCaches(url) as writer:
            assert entries.invalidate(writer, "policy") == 1
        assert not entries.get(reader, "answer")


def test_a_hanging_embedder_is_soon_left_alone_and_tried_again_later(open_cache, caplog):
    working, calls = threading.Event(), []

    def embed(text):
        calls.append(text)
        working.wait()
        return bag_of_words(text)

    cache = open_cache(**{**QUICK, "embedder": CallableEmbedder("words", embed)})
    working.set()
    cache.warm(ACME, {"a b c d e": answer("cached")})
    working.clear()
    for _ in range(20):
        result = cache.ask(ACME, "a b c d e f", fresh)
        assert (result.answer, result.reason) == ("fresh", Reason.EMBEDDER_UNAVAILABLE)
    assert len(calls) < 10
    assert cache.get(ACME, "a b c d e").hit  # a repeated question needs no embedder
    working.set()
    eventually(lambda: cache.get(ACME, "a b c d e f").hit)
    [warning] = warnings(caplog)
    assert "The embedder failed" in warning


def test_a_process_exits_although_its_embedder_still_hangs(url):
    program = """if True:
        import asyncio, sys, threading
        from askonce import AsyncSemanticCache, SemanticCache
        from askonce.embedding import CallableEmbedder

        embedder = CallableEmbedder("hangs", lambda _: threading.Event().wait())
        options = {"url": sys.argv[1], "embedder": embedder, "threshold": 0.9, "timeout_s": 0.5}
        question = ("acme", "en", "v1"), "q"
        print(SemanticCache(**options).get(*question).reason)
        print(asyncio.run(AsyncSemanticCache(**options).get(*question)).reason)
    """
    done = subprocess.run([sys.executable, "-c", program, url], capture_output=True, timeout=60)
    assert (done.returncode, done.stdout.split()) == (0, [b"embedder_unavailable"] * 2)
    assert b"Traceback" not in done.stderr
