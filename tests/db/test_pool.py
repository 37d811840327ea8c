import asyncio
import gc
import multiprocessing
import random
import threading
from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest

from askonce import AskonceError, AsyncSemanticCache, Reason, SemanticCache
from askonce.runtime.threads import _workers
from tests.support import ACME, WORDS, answer, eventually

PATIENT = {"timeout_s": 30, **WORDS}


@pytest.fixture
def sessions(sql):
    ours = """SELECT pid FROM pg_stat_activity
        WHERE datname = current_database() AND application_name = 'askonce'"""
    return lambda: {pid for (pid,) in sql(ours)}


def store_and_find(cache, name, times):
    scope = (name, "en", "v1")
    for number in range(times):
        assert cache.store(scope, "q", [1, 0], f"{name} {number}", [])
        assert cache.lookup(scope, [1, 0]) == f"{name} {number}"


def test_threads_share_a_few_connections_and_never_each_others_replies(open_cache, sessions):
    cache = open_cache(max_connections=3, **PATIENT)
    with ThreadPoolExecutor(12) as threads:
        list(threads.map(lambda number: store_and_find(cache, f"t{number}", 20), range(12)))
    assert len(sessions()) <= 3
    cache.close()
    eventually(lambda: not sessions())
    with pytest.raises(AskonceError, match="closed"):
        cache.get(ACME, "q")


def test_a_cache_forked_while_busy_works_on_both_sides(url, sql, sessions):
    def child(name):
        store_and_find(cache, name, 10)
        assert cache.ask((name, "en", "v1"), "new", lambda _: answer()).answer == "an answer"
        cache.close()

    def keep_busy(name):
        while not finished.is_set():
            store_and_find(cache, name, 1)

    finished, fork = threading.Event(), multiprocessing.get_context("fork")
    with SemanticCache(url=url, max_connections=2, **PATIENT) as cache:
        with ThreadPoolExecutor(4) as threads:
            busy = [threads.submit(keep_busy, f"parent {number}") for number in range(4)]
            try:
                eventually(lambda: len(sessions()) == 2)
                parents = sessions()
                for number in range(6):
                    (
                        process := fork.Process(target=child, args=[f"c{number}"], daemon=True)
                    ).start()
                    process.join(30)
                    assert process.exitcode == 0
            finally:
                finished.set()
        assert [thread.exception() for thread in busy] == [None] * 4
        eventually(lambda: sessions() == parents)
    stored = "SELECT sum(calls) FROM askonce.counters WHERE outcome = 'stored'"
    assert sql(stored) == sql("SELECT count(*) FROM askonce.entries")  # none counted twice


async def test_cancelled_calls_leak_no_connection_and_are_no_outage(url, sessions, caplog):
    rng = random.Random(0)
    async with AsyncSemanticCache(url=url, max_connections=2, **PATIENT) as cache:
        await cache.warm(ACME, {f"q{n}": answer(f"a{n}") for n in range(6)})
        for _ in range(40):
            calls = [asyncio.create_task(cache.get(ACME, f"q{n}")) for n in range(6)]
            for call in rng.sample(calls, 4):
                await asyncio.sleep(rng.choice([0, 0, 0.001]))
                call.cancel()
            for n, result in enumerate(await asyncio.gather(*calls, return_exceptions=True)):
                assert isinstance(result, asyncio.CancelledError) or result.answer == f"a{n}"
        pool = cache._engine.database._pool
        eventually(lambda: len(pool._idle) == pool._size >= len(sessions()))
    eventually(lambda: not sessions())
    assert caplog.text == ""


def test_an_exhausted_pool_misses_and_then_recovers(open_cache, url, sql, sessions):
    cache = open_cache(max_connections=1, timeout_s=0.3, **WORDS)
    eventually(lambda: cache.warm(ACME, {"q": answer("a", ["other"])}))
    with ThreadPoolExecutor() as threads, psycopg.connect(url) as application:
        cache.invalidate_source("policy", connection=application)
        purge = threads.submit(cache.invalidate_source, "policy")  # waits, on the only connection
        eventually(lambda: sql("SELECT pid FROM pg_locks WHERE NOT granted"))
        assert cache.get(ACME, "q").reason == Reason.DATABASE_UNAVAILABLE
    assert purge.result() == 0
    assert cache.get(ACME, "q").hit
    assert len(sessions()) == 1


def test_a_process_that_is_out_of_threads_misses_and_then_recovers(url, monkeypatch):
    def refuse(_):
        raise RuntimeError("can't start new thread")

    with SemanticCache(url=url, max_connections=1, **WORDS) as cache:
        cache.warm(ACME, {"q": answer()})
        with monkeypatch.context() as patch:
            patch.setattr(_workers, "start", refuse)
            cache._engine.database._pool.drop_idle()
            assert cache.get(ACME, "q").reason == Reason.DATABASE_UNAVAILABLE
        assert cache.get(ACME, "q").hit


def test_a_purge_that_loses_a_deadlock_tries_again(open_cache, url, sql):
    cache = open_cache(**WORDS)
    cache.warm(ACME, {"q": answer("a", ["a", "b"])})
    with ThreadPoolExecutor() as threads, psycopg.connect(url) as application:
        application.execute("SET deadlock_timeout = '1h'")  # so that ours is the one to lose
        cache.invalidate_source("a", connection=application)
        purge = threads.submit(cache.invalidate_source, "b")  # holds b, and waits for the entry
        eventually(lambda: sql("SELECT pid FROM pg_locks WHERE NOT granted"))
        cache.invalidate_source("b", connection=application)
    assert purge.result() == 0


def test_a_cache_that_is_dropped_closes_its_connections(url, sessions):
    SemanticCache(url=url, **WORDS).get(ACME, "q")
    gc.collect()
    eventually(lambda: not sessions())
