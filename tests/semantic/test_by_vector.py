import math

import numpy as np
import pytest

from askonce import make_scope
from askonce.embedding import CallableEmbedder
from tests.support import ACME, GLOBEX, Clock, bag_of_words


@pytest.fixture
def clock():
    return Clock(1000.0)


@pytest.fixture
def cache(open_cache, clock):
    return open_cache(0.9, 60, clock)


def test_a_scope_is_a_plain_tuple():
    assert make_scope("acme", "en", "v1") == ("acme", "en", "v1")


@pytest.mark.parametrize("part", ["", "  ", None, 7, b"acme", "a\0b", "\ud800", "x" * 257])
def test_a_scope_refuses_a_bad_part(part):
    with pytest.raises(ValueError, match="language"):
        make_scope("acme", part, "v1")


def test_the_most_similar_entry_hits_and_every_lookup_counts(cache):
    assert cache.hit_rate() == 0.0
    assert cache.store(ACME, "near", [1, 0.1], "near", ["a"]) is True
    assert cache.store(ACME, "nearest", [1, 0.01], "nearest", ["a"]) is True
    cache.store(ACME, "newest", [1, 0.2], "newest", ["a"])
    assert cache.lookup(ACME, [1, 0]) == "nearest"
    assert cache.lookup(ACME, [0, 1]) is None
    assert cache.lookup(ACME, [0, 0]) is None
    assert cache.lookup(ACME, [1, 0, 0]) is None
    assert cache.hit_rate() == 0.25


def test_nothing_crosses_a_scope_namespace_context_or_embedder(open_cache, cache, clock):
    cache.store(ACME, "q", [1, 0], "a", [])
    for scope in [GLOBEX, ("acme", "de", "v1"), ("acme", "en", "v2"), ("acmee", "n", "v1")]:
        assert cache.lookup(scope, [1, 0]) is None
    assert cache.lookup(ACME, [1, 0], context={"audience": "staff"}) is None
    assert open_cache(0.9, 60, clock, namespace="other").lookup(ACME, [1, 0]) is None
    named = open_cache(0.9, 60, clock, embedder=CallableEmbedder("other", bag_of_words))
    assert named.lookup(ACME, [1, 0]) is None
    assert open_cache(0.9, 60, clock).lookup(ACME, [1, 0]) == "a"


def test_a_personal_answer_is_not_stored(cache, sql):
    assert cache.store(ACME, "my order?", [1, 0], "shipped", [], personal=True) is False
    assert cache.store(ACME, "card?", [1, 0], "It is 4111 1111 1111 1111", []) is False
    assert sql("SELECT * FROM askonce.entries") == []


def test_ties_go_to_the_newest_under_a_frozen_clock(cache):
    for number in range(40):
        cache.store(ACME, "q", [3, 4] if number % 2 else [4, 3], str(number), [])
        assert cache.lookup(ACME, [1, 1]) == str(number)


@pytest.mark.parametrize(
    ("threshold", "query", "hits"),
    [
        (0.96, [4, 3], True),
        (0.96001, [4, 3], False),
        (1, [6, 8], True),
        (1, [3, 4.1], False),
        (0, [-4, 3], True),
        (0, [-4, 2.9], False),
        (-1, [-3, -4], True),
    ],
)
def test_the_threshold_is_the_lowest_similarity_accepted(open_cache, threshold, query, hits):
    cache = open_cache(threshold)
    cache.store(ACME, "q", [3, 4], "a", [])
    assert [cache.lookup(ACME, query) == "a" for _ in range(3)] == [hits] * 3  # cold, then hinted


def test_an_entry_expires_at_exactly_its_ttl_however_often_it_hit(cache, clock):
    cache.store(ACME, "q", [1, 0], "a", [])
    cache.store(ACME, "q", [0, 1], "b", [], ttl_s=math.inf)
    for age, expected in [(30, "a"), (59.999999, "a"), (60, None)]:
        clock.seconds = 1000 + age
        assert cache.lookup(ACME, [1, 0]) == expected
        cache.flush()
    assert cache.lookup(ACME, [0, 1]) == "b"


def test_database_time_rules_without_a_clock(open_cache, sql):
    cache = open_cache(0.9, 60)
    cache.store(ACME, "q", [1, 0], "a", [])
    assert sql("SELECT extract(epoch FROM expires_at - stored_at) FROM askonce.entries") == [(60,)]
    assert cache.lookup(ACME, [1, 0]) == "a"
    sql("UPDATE askonce.entries SET expires_at = now()")
    assert cache.lookup(ACME, [1, 0]) is None


def test_a_sweep_judges_each_entry_by_its_own_time_base(open_cache, cache, clock, sql):
    unclocked, far_ahead = open_cache(0.9, 60), open_cache(0.9, 60, Clock(1e12))
    cache.store(ACME, "clocked", [1, 0], "a", [])
    unclocked.store(ACME, "unclocked", [0, 1], "b", [])
    assert (unclocked.sweep(), far_ahead.sweep(), cache.sweep()) == (0, 0, 0)
    clock.seconds += 60
    assert cache.sweep() == 1
    assert sql("SELECT question FROM askonce.entries") == [("unclocked",)]


def test_vectors_of_any_kind_width_and_scale(cache):
    random = np.random.default_rng(0)
    for width in [1, 2, 384, 3072, 4096, 16_000]:
        vector = random.normal(size=width)
        cache.store(ACME, "q", vector.tolist(), str(width), [])
        for form in [tuple(vector), vector.astype(np.float32), vector * 1e-300, vector * 1e300]:
            assert cache.lookup(ACME, form) == str(width)
    cache.store(GLOBEX, "tiny", [1e-30, 0], "a", [])
    assert cache.lookup(GLOBEX, [0.001, 1]) is None


def test_text_round_trips(cache):
    text = "'; DROP TABLE askonce.entries; -- %s {a:text} \\u0000 \U0001f600\n"
    scope = make_scope(text, text, text)
    cache.store(scope, text, [1], text, [text], metadata={text: text})
    assert cache.lookup(scope, [1]) == text
    assert cache.invalidate_source(text) == 1


def test_bad_input_names_its_cause_and_writes_nothing(cache, sql):
    good = {"scope": ACME, "question": "q", "vector": [1], "answer": "a", "sources": []}
    for change, cause in [
        ({"scope": ("acme", "en")}, "scope must be"),
        ({"scope": ["acme", "en", "v1"]}, "scope must be"),
        ({"scope": ("", "en", "v1")}, "tenant must not be blank"),
        ({"vector": [1, math.nan]}, "NaN"),
        ({"vector": [math.inf]}, "infinite"),
        ({"vector": [0, 0]}, "zero vector"),
        ({"vector": []}, "0 dimensions"),
        ({"vector": [1] * 16_001}, "16,001 dimensions"),
        ({"vector": ["1"]}, "numbers"),
        ({"vector": [[1], [1, 2]]}, "flat"),
        ({"sources": "policy"}, "bare str"),
        ({"sources": [""]}, "source id must not be blank"),
        ({"sources": ["x" * 2_001]}, "2,000 bytes"),
        ({"sources": map(str, range(1_001))}, "1,000 ids"),
        ({"answer": None}, "answer must be a string"),
        ({"answer": "a\0"}, "NUL"),
        ({"answer": "é" * 2_000_001}, "4,000,000 bytes"),
        ({"question": "\udc80"}, "surrogate"),
        ({"personal": None}, "personal must be True or False"),
        ({"ttl_s": -1}, "ttl_s"),
        ({"metadata": {"a": "\0"}}, "NUL"),
        ({"context": {1, 2}}, "context must be a JSON value"),
    ]:
        with pytest.raises(ValueError, match=cause):
            cache.store(**{**good, **change})
    assert sql("SELECT * FROM askonce.entries") == []


def test_the_longest_keys_fit_their_indexes(open_cache):
    random = np.random.default_rng(0)
    name, source = (random.bytes(size // 2).hex() for size in (256, 2_000))
    cache = open_cache(0.9, namespace=name)
    assert cache.store((name, name, name), "q", [1], "a", {source: name})
    cache.flush()
    assert cache.sync_sources({source: name}, tenant=name) == 1


def test_lookup_needs_a_threshold(open_cache):
    with pytest.raises(ValueError, match="threshold"):
        open_cache().lookup(ACME, [1])
