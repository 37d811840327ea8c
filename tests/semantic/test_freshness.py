"""No old answer comes back: not past a refresh, a `lookup` and its `store`, or a content hash."""

import threading
from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest

from askonce import SemanticCache
from tests.support import ACME, GLOBEX, WORDS, answer, eventually

QUESTION, REWORDED, REWORDED_AGAIN = "a b c d e", "a b c d e f", "a b c d e g"


@pytest.fixture
def cache(open_cache):
    return open_cache(**WORDS)


@pytest.mark.parametrize("remembered", [False, True])
def test_refreshing_a_paraphrase_replaces_the_entry_that_was_served(cache, sql, remembered):
    cache.warm(ACME, {QUESTION: answer("old"), "u v w": answer("unrelated")})
    if remembered:
        assert cache.get(ACME, REWORDED).answer == "old"
        cache.flush()
    assert cache.ask(ACME, REWORDED, lambda _: answer("new"), refresh=True).answer == "new"
    assert {cache.get(ACME, q).answer for q in (QUESTION, REWORDED, REWORDED_AGAIN)} == {"new"}
    assert sql("SELECT answer FROM askonce.entries ORDER BY id") == [("unrelated",), ("new",)]


def test_a_refresh_with_nothing_to_replace_is_stored_in_a_busy_scope(cache):
    cache.warm(ACME, {"u v w": answer("unrelated")})
    assert not any(cache.get(ACME, QUESTION).hit for _ in range(2))  # which loads the scope's hint
    assert cache.put(cache.get(ACME, QUESTION, refresh=True), answer("new"))
    assert cache.get(ACME, QUESTION).answer == "new"


def test_a_refresh_spares_a_near_question_that_asks_something_else(open_cache):
    cache = open_cache(verifier=lambda question, stored: False, **WORDS)
    cache.warm(ACME, {QUESTION: answer("other")})
    slow = cache.get(ACME, REWORDED_AGAIN)
    assert cache.put(cache.get(ACME, REWORDED, refresh=True), answer("new"))
    assert cache.put(slow, answer("slow"))
    assert cache.get(ACME, QUESTION).answer == "other"


@pytest.mark.parametrize("slow_question", [QUESTION, REWORDED])
@pytest.mark.parametrize("slow_is_a_refresh", [False, True])
@pytest.mark.parametrize("slow_comes_last", [False, True])
def test_a_refresh_stands_against_an_older_answer(
    cache, open_cache, slow_question, slow_is_a_refresh, slow_comes_last
):
    slow = cache.get(ACME, slow_question, refresh=slow_is_a_refresh)
    unrelated, elsewhere = cache.get(ACME, "u v w"), cache.get(GLOBEX, QUESTION)
    other_instance = open_cache(**WORDS)
    refresh = other_instance.get(ACME, QUESTION, refresh=True)
    if not slow_comes_last:
        assert cache.put(slow, answer("old"))
    assert other_instance.put(refresh, answer("new"))
    assert not cache.put(slow, answer("old"))
    assert {cache.get(ACME, q).answer for q in (QUESTION, REWORDED)} == {"new"}
    assert cache.put(unrelated, answer()) and cache.put(elsewhere, answer())  # noqa: PT018


def test_a_refresh_that_cannot_be_announced_is_not_stored(cache, url):
    refresh = cache.get(ACME, QUESTION, refresh=True)
    with psycopg.connect(url) as eraser:  # as if an erasure rolled back before the write
        key = "askonce.mark_key('erased', 'default', 'acme')"
        eraser.execute(f"SELECT pg_advisory_xact_lock({key})")
        assert not cache.put(refresh, answer("new"))


def test_a_refresh_waits_for_an_entry_that_is_locked(cache, url):
    cache.warm(ACME, {QUESTION: answer("old")})
    refresh = cache.get(ACME, REWORDED, refresh=True)
    with psycopg.connect(url) as reader:
        reader.execute("SELECT FROM askonce.entries WHERE tenant = 'acme' FOR KEY SHARE")
        assert not cache.put(refresh, answer("new"))
    assert cache.put(refresh, answer("new"))
    assert cache.get(ACME, QUESTION).answer == "new"


@pytest.mark.parametrize("filled", [False, True])
def test_store_is_refused_after_a_purge_since_its_lookup(cache, open_cache, filled):
    def store(vector):
        return cache.store(ACME, "q", vector, "a", ["policy"])

    if filled:  # a miss then ends at another statement
        cache.store(ACME, "other", [0, 0, 1], "a", [])
        assert [cache.lookup(ACME, [0, 0, 1]) for _ in range(3)] == ["a"] * 3
    assert cache.lookup(ACME, [1, 0, 0]) is None
    open_cache().invalidate_source("policy")
    assert store([0, 1, 0])  # it follows no miss
    assert not store([2, 0, 0])
    assert cache.lookup(ACME, [1, 0, 0]) is None
    assert store([1, 0, 0])


def test_a_later_lookup_vouches_only_for_its_own_caller(url):
    with SemanticCache(url=url, **WORDS) as cache, ThreadPoolExecutor(1) as slow:
        for caller in (slow.submit, lambda call, *args: call(*args)):
            caller(cache.lookup, ACME, [1])
        slow.submit(cache.invalidate_source, "policy").result()
        cache.lookup(ACME, [1])
        assert not slow.submit(cache.store, ACME, "q", [1], "old", ["policy"]).result()
        assert cache.store(ACME, "q", [1], "new", ["policy"])


def test_an_abandoned_miss_does_not_keep_other_callers_out_for_long(url, monkeypatch):
    def refill():
        cache.lookup(ACME, [1])
        return cache.store(ACME, "q", [1], "new", ["policy"])

    with SemanticCache(url=url, **WORDS) as cache, ThreadPoolExecutor(1) as slow:
        slow.submit(cache.lookup, ACME, [1]).result()
        cache.invalidate_source("policy")
        assert not refill()
        monkeypatch.setattr("askonce.backend.recent_misses._OTHERS_COUNT_FOR_S", 0)
        assert refill()
        assert not slow.submit(cache.store, ACME, "q", [1], "old", ["policy"]).result()


def test_a_purged_source_refuses_the_hashes_from_before(cache):
    def stored(hash):
        return cache.store(ACME, "q", [1], "a", {"page": hash})

    cache.sync_sources({"page": "0"}, tenant="acme")
    cache.sync_sources({"page": "1"}, tenant="acme")
    cache.invalidate_source("page", dry_run=True)
    assert [stored(hash) for hash in "012"] == [False, True, False]
    cache.invalidate_source("page")
    assert [stored(hash) for hash in "012"] == [False, False, True]
    cache.sync_sources({"page": "1"}, tenant="acme")  # so it had not changed after all
    assert [stored(hash) for hash in "012"] == [False, True, False]


@pytest.mark.parametrize("cited_meanwhile", [False, True])
def test_deleting_a_source_that_has_no_row_refuses_what_cites_it(cache, sql, cited_meanwhile):
    cache.warm(ACME, {"known": answer("a", ["other"])})
    early, unharmed = cache.get(ACME, "early"), cache.get(ACME, "unharmed")
    sql("DELETE FROM askonce.sources WHERE source_id = 'policy'")
    if cited_meanwhile:
        assert cache.put(cache.get(ACME, "later"), answer())
    assert not cache.put(early, answer())
    assert cache.put(unharmed, answer("a", ["other"]))


@pytest.mark.one_node
def test_deleting_a_source_removes_an_answer_that_got_in_as_it_began(cache, url, sql):
    waiting = "SELECT count(*) FROM pg_stat_activity WHERE wait_event = 'advisory' AND datname = %s"
    with psycopg.connect(url) as writer, psycopg.connect(url, autocommit=True) as operator:
        writer.execute("SELECT pg_advisory_xact_lock_shared(askonce.source_deletes_key())")
        writer.execute("INSERT INTO askonce.sources VALUES ('acme', 'default', 'policy')")
        delete = "DELETE FROM askonce.sources WHERE source_id = 'policy'"
        (deleting := threading.Thread(target=operator.execute, args=[delete])).start()
        eventually(lambda: sql(waiting, writer.info.dbname) == [(1,)])
        writer.commit()
        deleting.join()
    assert sql("SELECT kind, target FROM askonce.purges") == [("source", "policy")]


def test_a_sync_cannot_hide_a_source_from_an_open_delete(cache, url, sql):
    waiting = "SELECT count(*) FROM pg_stat_activity WHERE wait_event = 'advisory' AND datname = %s"
    with ThreadPoolExecutor(1) as thread, psycopg.connect(url) as operator:
        operator.execute("DELETE FROM askonce.sources WHERE source_id = 'policy'")
        sync = thread.submit(cache.sync_sources, {"policy": "1"}, tenant="acme")
        eventually(lambda: sync.done() or sql(waiting, operator.info.dbname) == [(1,)])
        cache.put(cache.get(ACME, QUESTION), answer("built before the DELETE commits"))
    assert not cache.get(ACME, QUESTION).hit
