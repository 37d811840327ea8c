"""Under bursts, long waits, lost replies and changed grants, the cache stays on and stays right."""

import asyncio
import os
import socket
import subprocess
import sys
import threading
import time
import urllib.request
import uuid
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import psycopg
import pytest
from psycopg.conninfo import conninfo_to_dict, make_conninfo

from askonce import AsyncSemanticCache, SemanticCache, UnavailableError
from askonce.db.database import _PING
from askonce.db.pool import Pool
from askonce.embedding import CallableEmbedder
from tests.support import ACME, GLOBEX, WORDS, answer, bag_of_words, eventually

pytestmark = pytest.mark.one_node

WAITING = """SELECT count(*) FROM pg_stat_activity
    WHERE datname = current_database() AND wait_event_type = 'Lock'"""


@pytest.fixture
def as_role(url, sql):
    """The name and URL of a new role with the application's rights."""
    role = f"role_{uuid.uuid4().hex}"
    sql(f"""CREATE ROLE {role} LOGIN PASSWORD 'pw'; GRANT USAGE ON SCHEMA askonce TO {role};
        GRANT SELECT, INSERT, UPDATE, DELETE ON ALL TABLES IN SCHEMA askonce TO {role}""")
    return role, make_conninfo(url, user=role, password="pw")


async def test_a_burst_too_large_for_the_models_misses_at_once_and_the_cache_stays_on(url, caplog):
    go_on = threading.Event()
    embedder = CallableEmbedder("words", lambda text: go_on.wait() and bag_of_words(text))
    embedder.in_process = True
    options = WORDS | {"embedder": embedder, "timeout_s": 5}
    async with AsyncSemanticCache(url=url, **options) as cache:
        go_on.set()
        await cache.warm(ACME, {"a b c d e": answer()})
        go_on.clear()
        calls = [asyncio.create_task(cache.get(ACME, f"q {n}")) for n in range(4_000)]
        done, _ = await asyncio.wait(calls, return_when=asyncio.FIRST_COMPLETED)
        assert {call.result().reason for call in done} == {"overloaded"}  # no model has finished
        go_on.set()
        reasons = Counter(result.reason for result in await asyncio.gather(*calls))
        assert reasons.keys() == {"overloaded", "no_match"}
        assert (await cache.get(ACME, "a b c d e f")).hit
    assert caplog.text == ""


def test_a_purge_that_a_burst_crowds_out_queues_again(open_cache, monkeypatch, caplog):
    cache = open_cache(**WORDS)
    cache.warm(ACME, {"q": answer()})
    crowded_out = []

    def take_in_a_burst(pool, deadline):
        monkeypatch.undo()
        crowded_out.append(pool)
        while time.monotonic() < deadline:  # Other calls get the connections, and their answers.
            yield from cache._engine.database.query(_PING)
            time.sleep(0.05)
        raise TimeoutError

    monkeypatch.setattr(Pool, "take_idle", lambda _: None)
    monkeypatch.setattr(Pool, "take", take_in_a_burst)
    assert cache.invalidate_source("policy") == 1
    assert crowded_out
    assert caplog.text == ""


def test_purges_that_wait_for_a_transaction_leave_room_for_everything_else(open_cache, url, sql):
    cache = open_cache(**WORDS)
    cache.warm(GLOBEX, {"q": answer("a", ["other"])})
    with ThreadPoolExecutor(12) as threads, psycopg.connect(url) as transaction:
        cache.invalidate_source("policy", tenant="acme", connection=transaction)
        purges = [
            threads.submit(cache.invalidate_source, "policy", tenant="acme") for _ in range(12)
        ]
        eventually(lambda: sql(WAITING) == [(5,)])
        assert all(cache.get(GLOBEX, "q").hit for _ in range(20))
        assert cache.invalidate_source("other", tenant="globex") == 1
    assert [purge.result() for purge in purges] == [0] * 12


def test_a_purge_outlasts_the_roles_statement_timeout(open_cache, as_role, sql):
    role, url = as_role
    open_cache(**WORDS).warm(ACME, {"q": answer()})
    sql(f"""ALTER ROLE {role} SET statement_timeout = '100ms';
        CREATE FUNCTION slowly() RETURNS trigger LANGUAGE plpgsql
            AS $$ BEGIN PERFORM pg_sleep(0.3); RETURN NULL; END $$;
        CREATE TRIGGER slowly AFTER DELETE ON askonce.entries EXECUTE FUNCTION slowly()""")
    assert open_cache(url=url, **WORDS).invalidate_source("policy") == 1


def test_a_revoked_grant_costs_the_write_and_not_the_answer(open_cache, as_role, sql, caplog):
    role, url = as_role
    cache = open_cache(url=url, **WORDS)
    cache.warm(ACME, {"cached": answer()})
    sql(f"REVOKE INSERT ON askonce.entries FROM {role}")
    for number in range(5):
        assert cache.ask(ACME, f"q{number}", lambda _: answer("fresh")).answer == "fresh"
    assert cache.get(ACME, "cached").hit
    [record] = caplog.records
    assert "permission denied for table entries" in record.getMessage()


def test_answers_with_many_sources_hold_few_locks_and_still_meet_purges(open_cache, url, sql):
    cache = open_cache(timeout_s=30, **WORDS)
    sql("""CREATE TABLE held (locks bigint);
        CREATE FUNCTION note() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
            INSERT INTO held SELECT count(*) FROM pg_locks
            WHERE pid = pg_backend_pid() AND locktype = 'advisory'; RETURN NULL; END $$;
        CREATE TRIGGER note AFTER INSERT ON askonce.entries EXECUTE FUNCTION note()""")

    def store(number):
        sources = [f"{number} / {each}" for each in range(1_000)]
        return cache.store(ACME, "q", [1, number], "a", sources)

    with ThreadPoolExecutor(10) as threads:
        assert all(threads.map(store, range(10)))
    assert sql("SELECT max(locks) < 10 FROM held") == [(True,)]
    with psycopg.connect(url) as transaction:
        assert cache.invalidate_source("3 / 999", connection=transaction) == 1
        assert (store(3), store(4)) == (False, True)


def test_a_purge_waits_for_a_large_write_that_is_under_way(open_cache, url, sql):
    cache = open_cache()
    with ThreadPoolExecutor(1) as thread, psycopg.connect(url) as writer:
        writer.execute("SELECT askonce.refusal(ARRAY(SELECT generate_series(1, 99)), NULL, NULL)")
        purge = thread.submit(cache.invalidate_source, "policy")
        eventually(lambda: sql(WAITING) == [(1,)])
    assert purge.result() == 0


def test_metadata_counts_against_the_budget(open_cache, sql):
    cache = open_cache(max_size_mb=1, **WORDS)
    cache.warm(ACME, {"first": answer()})
    cache.sweep()
    for number in range(5):
        cache.store(ACME, "q", [1, number], "a", [], metadata={"page": os.urandom(200_000).hex()})
    eventually(lambda: sql("SELECT sum(size) < 2 ^ 20 FROM askonce.entries") == [(True,)])


@pytest.fixture
def lossy(url):
    """A URL that leads through a relay, and an event that makes it lose the next reply."""
    lose, target = threading.Event(), conninfo_to_dict(url)
    listener = socket.create_server(("127.0.0.1", 0))

    def relay(source, sink, replies):
        with suppress(OSError):
            while data := source.recv(65_536):
                if replies and lose.is_set():
                    lose.clear()
                    break
                sink.sendall(data)
            sink.shutdown(socket.SHUT_RDWR)
        source.close()

    def accept():
        with suppress(OSError):
            while client := listener.accept()[0]:
                server = socket.create_connection((target["host"], int(target["port"])))
                for ends in [(client, server, False), (server, client, True)]:
                    threading.Thread(target=relay, args=ends, daemon=True).start()

    threading.Thread(target=accept, daemon=True).start()
    yield make_conninfo(url, port=listener.getsockname()[1]), lose
    listener.close()


def test_a_write_whose_reply_is_lost_applies_once(open_cache, lossy, sql):
    url, lose = lossy
    cache = open_cache(url=url, **WORDS)
    cache._engine.backend.background._regular.clear()
    assert cache.store(ACME, "first", [1], "a", [])
    lose.set()
    cache.store(ACME, "second", [1], "a", [])
    assert sql("SELECT question FROM askonce.entries ORDER BY id") == [("first",), ("second",)]

    cache.flush()
    assert cache.lookup(ACME, [-1]) is None
    lose.set()
    with pytest.raises(UnavailableError):
        cache.flush()
    cache.flush()
    assert sql("SELECT calls FROM askonce.counters WHERE outcome = 'miss'") == [(1,)]
    assert cache.lookup(ACME, [1]) == "a"
    lose.set()
    assert cache.lookup(ACME, [1]) == "a"  # a read is simply sent again


def test_it_works_when_preloaded_under_gevent(url, tmp_path, capfd):
    (tmp_path / "shop.py").write_text(f"""
from askonce import SemanticCache
from tests.support import ACME, WORDS, answer

cache = SemanticCache(url={url!r}, **WORDS)
cache.warm(ACME, {{"a b c d e": answer()}})

def application(environ, start_response):
    start_response("200 OK", [])
    return [cache.ask(ACME, "a b c d e" + environ["PATH_INFO"], lambda _: answer()).answer.encode()]
""")
    with socket.create_server(("127.0.0.1", 0)) as listener:
        options = ["--preload", "-k", "gevent", f"--bind=fd://{listener.fileno()}"]
        command = [sys.executable, "-m", "gunicorn", *options, f"--pythonpath={tmp_path}", "shop"]
        server = subprocess.Popen(command, pass_fds=[listener.fileno()])
        address = f"http://127.0.0.1:{listener.getsockname()[1]}"

        def request(number):
            with urllib.request.urlopen(f"{address}/{number}", timeout=60) as reply:
                return reply.read()

        try:
            with ThreadPoolExecutor(8) as threads:
                assert set(threads.map(request, range(24))) == {b"an answer"}
        finally:
            server.terminate()
            server.wait()
    with SemanticCache(url=url, **WORDS) as cache:
        assert cache.invalidate_all() == 1  # so every request was a hit
    assert "The database failed" not in capfd.readouterr().err  # as when a thread blocks the rest
