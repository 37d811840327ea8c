"""Managed Postgres: passwords that expire, and a database that sleeps."""

import asyncio
import threading
import time
import traceback
from concurrent.futures import ThreadPoolExecutor

import pytest
from click.testing import CliRunner
from psycopg.conninfo import make_conninfo

from askonce import AsyncSemanticCache, Reason, SemanticCache, SetupError, UnavailableError, upgrade
from askonce.backend import backend
from askonce.caches import BlockingCaches
from askonce.cli import main
from askonce.db import database
from askonce.db import url as urls
from askonce.runtime import background
from tests.caches import entries
from tests.db.relay import relaying
from tests.learning.world import LEARNING
from tests.support import ACME, WORDS, Clock, answer, eventually

pytestmark = pytest.mark.one_node

TOKEN = "hunter2"


@pytest.fixture
def relay(url):
    with relaying(url) as relay:
        yield relay


@pytest.fixture
def patient(monkeypatch):
    monkeypatch.setattr(database, "WAKE_S", 60)
    monkeypatch.setattr(database, "_RETRY_AFTER_S", 0.01)


def test_each_connection_gets_a_fresh_token(open_cache, relay, sql, api):
    role, tokens = f"rotating_{api}", ["first"]
    sql(f"CREATE ROLE {role} LOGIN SUPERUSER PASSWORD 'first'")
    cache = open_cache(
        url=lambda: make_conninfo(relay.url, user=role, password=tokens[-1]), **WORDS
    )
    assert cache.warm(ACME, {"q": answer()})
    sql(f"ALTER ROLE {role} PASSWORD 'second'")
    relay.sleep()
    relay.wake()
    assert cache.get(ACME, "q").reason == Reason.DATABASE_UNAVAILABLE
    tokens.append("second")
    eventually(lambda: cache.get(ACME, "q").hit)


async def test_an_async_function_runs_on_the_callers_loop(url):
    loops = set()

    async def fresh_url():
        loops.add(asyncio.get_running_loop())
        return url

    async with AsyncSemanticCache(url=fresh_url, **WORDS) as cache:
        assert await cache.warm(ACME, {"q": answer()})
    assert loops == {asyncio.get_running_loop()}
    upgrade(fresh_url)  # This blocks the loop, so the function must get another.
    with BlockingCaches(fresh_url) as caches:
        assert entries.invalidate(caches, "policy") == 0


def test_a_function_that_fails_or_hangs_is_an_outage_and_leaks_nothing(
    open_cache, url, caplog, monkeypatch
):
    def fails():
        raise RuntimeError(f"could not refresh {TOKEN}")

    monkeypatch.setattr(urls, "_FUNCTION_TIMEOUT_S", 0.2)
    functions, never = [fails], threading.Event()
    cache = open_cache(url=lambda: functions[-1](), timeout_s=0.1, max_connections=1, **WORDS)
    with pytest.raises(UnavailableError, match="url function failed with RuntimeError") as raised:
        cache.invalidate_source("policy")
    assert TOKEN not in "".join(traceback.format_exception(raised.value)) + caplog.text
    functions.append(never.wait)
    assert cache.get(ACME, "q").reason == Reason.DATABASE_UNAVAILABLE
    functions.append(lambda: url)
    eventually(lambda: cache.warm(ACME, {"q": answer()}))
    never.set()


@pytest.mark.parametrize("returned", [None, f"postgresql://app:x/{TOKEN}@127.0.0.1/shop"])
def test_a_function_that_returns_no_url_raises(returned):
    with pytest.raises(SetupError, match="url function returned") as raised:
        SemanticCache(url=lambda: returned, **WORDS)
    assert TOKEN not in "".join(traceback.format_exception(raised.value))


def test_commands_take_the_name_of_a_function(url, sql, tmp_path, monkeypatch):
    (tmp_path / "our_database.py").write_text(f"def url(): return {url!r}")
    monkeypatch.syspath_prepend(tmp_path)
    runner = CliRunner(env={"ASKONCE_DATABASE_URL": "our_database:url", "USER": "sam"})
    for command in ("db upgrade", "stats", "purge source policy"):
        assert runner.invoke(main, command).exit_code == 0
    assert sql("SELECT application FROM askonce.purges") == [("askonce command (sam)",)]
    wrong = runner.invoke(main, f"stats --url our_database:{TOKEN}")
    assert (wrong.exit_code, TOKEN in wrong.output) == (2, False)


@pytest.mark.parametrize("hang_up", [False, True])
def test_a_purge_waits_for_the_database_to_wake_while_reads_miss(
    open_cache, relay, patient, hang_up, monkeypatch
):
    monkeypatch.setattr(database, "_LEAST_PATIENT_TIMEOUT_S", 0.1)
    cache = open_cache(url=relay.url, timeout_s=0.1, **WORDS)
    eventually(lambda: cache.warm(ACME, {"q": answer()}))
    relay.sleep(hang_up=hang_up)
    before = relay.connections
    with ThreadPoolExecutor() as pool:
        purged = pool.submit(cache.invalidate_source, "policy")
        eventually(lambda: relay.connections > before + 2 or purged.done())  # it has tried again
        assert cache.get(ACME, "q").reason == Reason.DATABASE_UNAVAILABLE
        relay.wake()
        assert purged.result() == 1


def test_the_purge_command_waits_too(relay, patient):
    relay.sleep(hang_up=True)
    with ThreadPoolExecutor() as pool:
        done = pool.submit(CliRunner().invoke, main, ["purge", "source", "a", "--url", relay.url])
        eventually(lambda: relay.connections > 3 or done.done())
        relay.wake()
        assert done.result().exit_code == 0


def test_idle_caches_let_the_database_sleep_and_then_work_at_once(relay, sql, monkeypatch):
    """Every task that repeats is made due at each tick, so that one which queries will show."""
    every = background.BackgroundTasks.every
    monkeypatch.setattr(
        background.BackgroundTasks, "every", lambda self, _, *a, **k: every(self, 0, *a, **k)
    )
    monkeypatch.setattr(background, "_TICK_S", 0.02)
    monkeypatch.setattr(backend, "_IDLE_AFTER_S", 0.1)
    monkeypatch.setattr("askonce.backend.eviction._MEASURE_EVERY_S", 0)

    def is_silent():
        sent = relay.bytes_sent
        time.sleep(0.3)
        return relay.bytes_sent == sent

    with (
        SemanticCache(url=relay.url, clock=Clock(), **WORDS) as cache,
        SemanticCache(url=relay.url, namespace="learns", **LEARNING) as learner,
        BlockingCaches(relay.url) as caches,
    ):
        for question in ("how do I return boots", "how do I return my boots") * 2:
            for each in (cache, learner):
                each.ask(ACME, question, lambda _: answer())
        entries.put(caches, "answer")
        assert entries.get(caches, "answer")
        eventually(is_silent)
        relay.sleep()
        relay.wake()
        assert cache.store(ACME, "q", [1, 0], "a", [])
        assert learner.get(ACME, "how do I return boots").hit
        assert entries.get(caches, "answer")
        monkeypatch.setattr(database, "_DISCONNECT_AFTER_S", 0.1)
        eventually(lambda: not relay.clients)
        assert cache.lookup(ACME, [1, 0]) == "a"


def test_what_is_buffered_is_written_as_soon_as_the_cache_is_idle(url, sql, monkeypatch):
    monkeypatch.setattr(backend, "_IDLE_AFTER_S", 0.1)
    monkeypatch.setattr(backend, "_RECORD_USES_EVERY_S", 600)
    with SemanticCache(url=url, **WORDS) as cache:
        cache.warm(ACME, {"q": answer()})
        cache.get(ACME, "q")
        eventually(lambda: sql("SELECT hits FROM askonce.entries") == [(1,)])
