"""Every write by text asks the sharing check. tests/sharing has that check's own tests."""

from concurrent.futures import ThreadPoolExecutor
from threading import Barrier

import pytest

from tests.support import ACME, WORDS, answer

SIGNED = "Hi, this is Tom. How do I reset my password?"
REFUSED = {
    "echoes_asker": (SIGNED, "Hi Tom! Open Settings and choose Reset password."),
    "random": ("Generate a strong random password", "Here is one: x7#Qm2!vLp9$Zr4k"),
    "time_sensitive": ("What time is it?", "It is 14:32."),
}


@pytest.fixture
def cache(open_cache):
    return open_cache(**WORDS)


@pytest.mark.parametrize("reason", REFUSED)
def test_put_ask_and_warm_refuse_and_count_it(cache, sql, reason):
    question, text = REFUSED[reason]
    assert not cache.put(cache.get(ACME, question), answer(text))
    assert cache.ask(ACME, question, lambda _: answer(text), refresh=True).answer == text
    assert cache.warm(ACME, {question: answer(text), "q": answer()}) == 1
    cache.flush()
    skipped = "SELECT reason, calls FROM askonce.counters WHERE outcome = 'skipped'"
    assert sql(skipped) == [(reason, 3)]
    assert sql("SELECT question FROM askonce.entries") == [("q",)]
    assert sql("SELECT * FROM askonce.refreshes") == []
    assert cache.store(ACME, question, [1], text, [])  # by vector, the caller alone decides


def test_a_neutral_answer_and_one_with_its_own_ttl_are_stored(cache):
    assert cache.put(cache.get(ACME, SIGNED), answer("Open Settings and choose Reset password."))
    question, text = REFUSED["time_sensitive"]
    assert cache.put(cache.get(ACME, question), answer(text, ttl_s=5))


def test_an_echo_in_the_metadata_counts(cache):
    echo = answer("Open Settings.", metadata={"greeting": ["Hi Tom!"]})
    assert not cache.put(cache.get(ACME, SIGNED), echo)


def test_callers_who_ask_for_a_password_at_once_each_get_their_own(cache):
    passwords, together = [f"Here is one: x7#Qm2!vLp9$Zr4{end}" for end in "abcd"], Barrier(4)

    def ask(password):
        together.wait()
        return cache.ask(ACME, REFUSED["random"][0], lambda _: answer(password)).answer

    with ThreadPoolExecutor(4) as threads:
        assert list(threads.map(ask, passwords)) == passwords
