"""The fast path against exact search."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import psycopg
import pytest

from askonce import SemanticCache
from tests.support import ACME, GLOBEX, answer, eventually


def unit(vectors):
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)


pytestmark = pytest.mark.usefixtures("share_everything")


def fill(cache, vectors, scope=ACME, name="", **options):
    answers = [
        (f"{name}{n}", answer(f"{name}{n}", [name or f"half {n % 2}"], **options))
        for n in range(len(vectors))
    ]
    assert cache.warm(scope, answers, vectors=vectors) == len(vectors)


def hinted(cache):
    return sum(hint.table.size for hint in cache._engine.search.hints._hints.values())


def load_hint(cache, vector, rows):
    eventually(lambda: (cache.lookup(ACME, vector), hinted(cache) == rows)[1])


@pytest.fixture
def random():
    return np.random.default_rng(0)


@pytest.mark.parametrize("threshold", [0.75, 0.9])
@pytest.mark.parametrize("common", [0, 1.8], ids=["spread", "one large common direction"])
def test_it_finds_what_exact_search_finds(url, random, threshold, common):
    def around(centres, low, high):
        noise = unit(random.normal(size=centres.shape))
        return unit(centres + noise * random.uniform(low, high, (len(centres), 1)))

    direction = common * unit(random.normal(size=96))
    points = around(np.repeat(unit(random.normal(size=(300, 96))), 10, axis=0), 0.2, 1)
    stored = unit(points + direction)
    queries = unit(around(random.choice(points, 300), 0.1, 1.2) + direction)
    with SemanticCache(threshold, url=url) as cache:
        fill(cache, stored)
        load_hint(cache, stored[0], len(stored))
        for purged in [False, True]:
            similarities = queries @ stored.T
            if purged:
                cache.invalidate_source("half 0")
                similarities[:, ::2] = -1
            exact = [str(row.argmax()) if row.max() >= threshold else None for row in similarities]
            assert [cache.lookup(ACME, query) for query in queries] == exact
            assert sum(hit is not None for hit in exact) > 40


@pytest.mark.parametrize("crowd", ["in other tenants", "purged", "expired"])
def test_closer_vectors_do_not_crowd_out_the_live_entry(url, sql, random, crowd):
    query = np.eye(32)[0]
    closer = query + random.normal(scale=0.01, size=(25_000 if "other" in crowd else 1_000, 32))
    with SemanticCache(0.9, url=url) as cache, SemanticCache(0.9, url=url) as cold:
        cache.store(ACME, "q", query + 0.45 * np.eye(32)[1], "live", [])
        fill(cache, closer, GLOBEX if "other" in crowd else ACME, "crowd")
        load_hint(cache, query, 1 if "other" in crowd else 1_001)
        if crowd == "purged":
            cold.invalidate_source("crowd")
        elif crowd == "expired":
            sql("UPDATE askonce.entries SET expires_at = now() WHERE answer <> 'live'")
        assert (cache.lookup(ACME, query), cold.lookup(ACME, query)) == ("live", "live")


def test_the_newest_of_a_thousand_identical_entries_wins(url):
    with SemanticCache(0.9, url=url) as cache:
        fill(cache, np.ones((1_000, 8)))
        load_hint(cache, np.ones(8), 1_000)
        assert cache.lookup(ACME, np.ones(8)) == "999"


def test_every_write_is_found_at_once_by_another_instance(url, random):
    """Writers race each other, and an old transaction stays open, while the hint moves on."""
    vectors = random.normal(size=(4, 150, 64))
    with SemanticCache(0.99, url=url) as reader, psycopg.connect(url) as old:
        old.execute("SELECT pg_current_xact_id()")

        def write(own):
            with SemanticCache(0.99, url=url) as writer:
                for vector in own:
                    writer.store(ACME, "q", vector, str(vector[0]), [])
                    assert reader.lookup(ACME, vector) == str(vector[0])
                    for hint in list(reader._engine.search.hints._hints.values()):
                        hint.lookups_left = 0

        list(ThreadPoolExecutor(4).map(write, vectors))
        assert hinted(reader) > 500
        assert all(reader.lookup(ACME, vector) for vector in vectors.reshape(-1, 64))


def test_hint_memory_is_capped_and_costs_no_hit(url, random):
    vectors = random.normal(size=(3_000, 32))
    with SemanticCache(0.99, url=url, hint_memory_mb=0.1) as cache:
        hints = cache._engine.search.hints
        fill(cache, vectors)
        for n in range(0, 3_000, 10):
            assert cache.lookup(ACME, vectors[n]) == str(n)
        assert 1_000 < hinted(cache) < 1_500
        for n in range(500):
            cache.lookup(ACME, vectors[0], context=n)
            assert hints.bytes <= 0.1 * 2**20


def test_a_hint_levels_off_under_churn(url, random):
    with SemanticCache(0.9, url=url) as cache:
        sizes = []
        for _ in range(12):
            cache.invalidate_scope(ACME)
            fill(cache, random.normal(size=(500, 16)))
            for _ in range(130):
                cache.lookup(ACME, np.ones(16))
            cache.flush()
            sizes.append(hinted(cache))
        assert max(sizes) <= 2_500
        assert min(sizes[4:]) == 500
