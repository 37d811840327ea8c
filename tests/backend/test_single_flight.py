import asyncio
import multiprocessing
import threading
import time
import uuid
from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest

from askonce import AsyncSemanticCache, Reason, SemanticCache
from askonce.backend import single_flight
from askonce.embedding import CallableEmbedder
from askonce.runtime.steps import done, run
from askonce.semantic.put import find_or_generate
from tests.support import ACME, GLOBEX, WORDS, Awaited, answer, eventually

PROCESSES = multiprocessing.get_context("fork")
FOLLOWERS = 5


def test_fifty_callers_on_four_processes_cause_one_generation(url):
    generations, everyone = PROCESSES.Value("i"), PROCESSES.Barrier(50)
    missed, answers = PROCESSES.Semaphore(0), PROCESSES.Queue()

    def embed(text):
        missed.release()
        return [1.0]

    def generate(_):
        with generations.get_lock():
            generations.value += 1
            first = generations.value == 1
        for _ in range(50 * first):  # no caller is late enough to simply hit
            missed.acquire(timeout=30)
        return answer("the one")

    def serve(callers):
        options = {**WORDS, "url": url, "embedder": CallableEmbedder("e", embed), "timeout_s": 30}
        cache = Awaited(AsyncSemanticCache(**options)) if callers % 2 else SemanticCache(**options)

        def call(_):
            everyone.wait()
            answers.put(cache.ask(ACME, "q", generate).answer)

        with ThreadPoolExecutor(callers) as threads:
            list(threads.map(call, range(callers)))

    processes = [PROCESSES.Process(target=serve, args=[n], daemon=True) for n in (12, 13, 12, 13)]
    for process in processes:
        process.start()
    assert [answers.get(timeout=60) for _ in range(50)] == ["the one"] * 50
    assert generations.value == 1


class Followers:
    """Callers on another instance, who ask while the leader is generating."""

    def __init__(self, cache):
        self.cache, self.generations = cache, 0
        self.before_answering = lambda: None
        self._threads = ThreadPoolExecutor(FOLLOWERS)
        self._waiting = set()

    def start(self, monkeypatch):
        """Returns once each of them has found the lease taken."""
        sleep = single_flight.Sleep

        def noting(seconds):
            self._waiting.add(threading.get_ident())
            return sleep(seconds)

        monkeypatch.setattr(single_flight, "Sleep", noting)
        ask = self.cache.ask
        self._asked = [self._threads.submit(ask, ACME, "q", self._make) for _ in range(FOLLOWERS)]
        eventually(lambda: len(self._waiting) == FOLLOWERS)

    def answers(self):
        return {asked.result(timeout=30).answer for asked in self._asked}

    def _make(self, _):
        self.generations += 1
        self.before_answering()
        return answer("a follower's")


@pytest.fixture
def followers(url):
    with SemanticCache(url=url, **WORDS) as cache:
        yield Followers(cache)


def test_one_follower_takes_over_from_a_leader_that_raises(open_cache, followers, monkeypatch):
    monkeypatch.setattr(single_flight, "_LEASE_S", 600)  # so only a release can free them

    def generate(_):
        followers.start(monkeypatch)
        raise KeyError("the model is down")

    with pytest.raises(KeyError, match="the model is down"):
        open_cache(**WORDS).ask(ACME, "q", generate)
    assert (followers.answers(), followers.generations) == ({"a follower's"}, 1)


def test_a_claim_that_began_just_before_a_release_takes_the_lease(url):
    with SemanticCache(url=url, **WORDS) as cache, psycopg.connect(url) as follower:
        keys = []

        def generate(_):  # the follower's transaction, and so its now(), starts here
            keys.extend(follower.execute("SELECT key FROM askonce.leases").fetchone())
            return answer()

        cache.ask(ACME, "q", generate)
        claim = "SELECT askonce.claim(%s, %s, 1)"
        assert follower.execute(claim, [*keys, me := uuid.uuid4()]).fetchone() == (me,)


async def test_one_follower_takes_over_from_a_cancelled_leader(url, followers, monkeypatch):
    monkeypatch.setattr(single_flight, "_LEASE_S", 600)

    async def generate(_):
        await asyncio.to_thread(followers.start, monkeypatch)
        leader.cancel()
        await asyncio.Event().wait()

    async with AsyncSemanticCache(url=url, **WORDS) as cache:
        leader = asyncio.create_task(cache.ask(ACME, "q", generate))
        with pytest.raises(asyncio.CancelledError):
            await leader
    assert (followers.answers(), followers.generations) == ({"a follower's"}, 1)


def test_one_follower_takes_over_from_a_leader_that_is_killed(url, followers, monkeypatch):
    generating = PROCESSES.Event()

    def generate(_):
        generating.set()
        time.sleep(600)

    def lead():
        SemanticCache(url=url, **WORDS).ask(ACME, "q", generate)

    (leader := PROCESSES.Process(target=lead, daemon=True)).start()
    assert generating.wait(30)
    followers.start(monkeypatch)
    leader.kill()
    assert (followers.answers(), followers.generations) == ({"a follower's"}, 1)


def test_after_a_personal_answer_all_go_on_at_once_without_it(open_cache, followers, monkeypatch):
    followers.before_answering = threading.Barrier(FOLLOWERS, timeout=20).wait

    def generate(_):
        followers.start(monkeypatch)
        return answer("your balance", personal=True)

    assert open_cache(**WORDS).ask(ACME, "q", generate).answer == "your balance"
    assert followers.answers() == {"a follower's"}


def test_followers_do_not_get_an_answer_that_a_purge_overtook(open_cache, followers, monkeypatch):
    def generate(_):
        followers.start(monkeypatch)
        followers.cache.invalidate_source("policy")
        return answer("stale")

    # In a scope that has a hint, the search takes a snapshot, which is older than that purge.
    followers.cache.warm(ACME, {"something else": answer(sources=["other"])})
    assert not any(followers.cache.get(ACME, "q").hit for _ in range(2))
    open_cache(**WORDS).ask(ACME, "q", generate)
    assert (followers.answers(), followers.generations) == ({"a follower's"}, 1)


@pytest.mark.parametrize(
    ("ages", "expected"),
    [([60], ("its own", Reason.REFRESH)), ([60, 0], ("0 s old", Reason.EXACT))],
)
def test_a_follower_replaces_an_answer_that_is_too_old_unless_a_newer_one_comes(
    url, monkeypatch, ages, expected
):
    def wait(_self, _key, _holder, find):
        for age in ages:
            cache.warm(ACME, {"q": answer(f"{age} s old", metadata={"age": age})})
            found = yield from find()
        return found

    def generate(_):
        return done(answer("its own"))

    monkeypatch.setattr(single_flight.SingleFlight, "_wait", wait)
    with SemanticCache(url=url, **WORDS) as cache:
        result = run(
            find_or_generate(
                cache._engine, ACME, "q", generate, is_too_old=lambda stored: stored["age"] > 10
            )
        )
    assert (result.answer, result.reason) == expected


@pytest.mark.usefixtures("share_everything")
def test_a_leader_keeps_its_lease_however_long_it_generates(url, sql, followers, monkeypatch):
    def generate(_):
        followers.start(monkeypatch)
        [(first_expiry,)] = sql("SELECT max(expires_at) FROM askonce.leases")
        eventually(lambda: sql("SELECT now() > %s + interval '0.5 s'", first_expiry)[0][0])
        return answer("the leader's")

    with SemanticCache(url=url, **WORDS) as cache:
        cache.ask(ACME, "q", generate)
    assert (followers.answers(), followers.generations) == ({"the leader's"}, 0)


def test_followers_stop_waiting_for_a_leader_that_hangs(open_cache, followers, monkeypatch):
    def generate(_):
        followers.start(monkeypatch)
        monkeypatch.setattr(single_flight, "_LONGEST_WAIT_S", 0)
        assert followers.answers() == {"a follower's"}
        return answer()

    open_cache(**WORDS).ask(ACME, "q", generate)


def test_a_leader_holds_no_connection_and_delays_no_other_scope(open_cache, monkeypatch):
    cache = open_cache(max_connections=1, **WORDS)
    monkeypatch.setattr(single_flight, "Sleep", None)  # nobody may wait

    def generate(_):
        for scope, context in [(GLOBEX, None), (ACME, "staff")]:
            assert cache.ask(scope, "q", lambda _: answer("own"), context=context).answer == "own"
            assert cache.get(scope, "q", context=context).hit
        return answer()

    cache.ask(ACME, "q", generate)
