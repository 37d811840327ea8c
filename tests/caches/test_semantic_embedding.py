"""`SemanticEmbeddingCache` and its index."""

import psycopg
import pytest
from hypothesis import given
from hypothesis import strategies as st

from askonce.caches import (
    BlockingCachedEmbedder,
    BlockingEmbeddingCache,
    BlockingSemanticEmbeddingCache,
    Embedding,
    MemoryEmbeddingCache,
    Query,
    Similarity,
    text_hash,
)
from askonce.caches.token_index import TokenIndex
from askonce.embedding import CallableEmbedder
from tests.caches.entries import ACME, GLOBEX, MODEL, get, put
from tests.support import bag_of_words

OPENED, UNOPENED = "return opened earphones", "return unopened earphones"


@pytest.fixture
def inner():
    return BlockingEmbeddingCache(MemoryEmbeddingCache())


def store(cache, text, number, **options):
    value = Embedding([number])
    cache.put(ACME, **MODEL, text_hash=text_hash(text), value=value, text=text, **options)


def borrow(cache, text, ctx=ACME, **model):
    found = cache.get_semantic(ctx, **{**MODEL, **model}, text=text)
    return found and (found.vector[0], found.borrowed)


def test_the_exact_text_comes_first_and_then_the_most_similar(inner):
    cache = BlockingSemanticEmbeddingCache(inner)
    for number, text in enumerate(["a b c", "c b a", "a b c d e"]):
        store(cache, text, number)
    assert borrow(cache, "c b a") == (1, False)
    assert borrow(cache, "A, b; c d") == (2, True)
    assert borrow(cache, "a b x y") is None
    assert borrow(cache, "?") is None


def test_nothing_is_borrowed_across_tenants_or_models(inner):
    cache = BlockingSemanticEmbeddingCache(inner)
    store(cache, OPENED, 1)
    inner.put(GLOBEX, **MODEL, text_hash=text_hash(OPENED), value=Embedding([2]))
    assert borrow(cache, UNOPENED) == (1, True)  # exactly at the threshold
    assert borrow(cache, UNOPENED, GLOBEX) is None
    assert borrow(cache, UNOPENED, model_version="2") is None
    assert borrow(cache, OPENED, GLOBEX) == (2, False)  # which also indexes it
    cache.invalidate_model(ACME, **MODEL)
    assert borrow(cache, UNOPENED) is None
    assert borrow(cache, UNOPENED, GLOBEX) == (2, True)


def test_what_the_inner_cache_lost_is_not_lent_and_hides_nothing(inner):
    cache = BlockingSemanticEmbeddingCache(inner)
    store(cache, "a b c", 1)
    inner.invalidate_model(ACME, **MODEL)
    store(cache, "a b", 2)
    assert borrow(cache, "a b c d") == (2, True)


def test_the_index_forgets_the_least_recently_used(inner):
    cache = BlockingSemanticEmbeddingCache(inner, max_texts=2)
    store(cache, "a b", 1)
    store(cache, "c d", 2)
    borrow(cache, "a b x")
    store(cache, "e f", 3)
    assert [borrow(cache, text) for text in ("a", "c", "e")] == [(1, True), None, (3, True)]


def test_a_purge_can_join_the_applications_transaction(caches, url):
    cache = BlockingSemanticEmbeddingCache(caches.embedding)
    put(caches, "embedding")
    with psycopg.connect(url) as connection:
        assert cache.invalidate_model(ACME, **MODEL, connection=connection) == 1
        connection.rollback()
    assert cache.invalidate_model(ACME, **MODEL) == 1


def test_a_borrowed_vector_reaches_neither_a_cache_nor_an_answer(open_caches):
    words = CallableEmbedder("words", bag_of_words)
    caches = open_caches(similarity=Similarity(threshold=0.99, embedder=words, check=False))
    cache = BlockingSemanticEmbeddingCache(caches.embedding)
    store(cache, OPENED, 1)
    put(caches, "answer", query=Query(OPENED, "en", "plan"), personal=False)

    borrowed = cache.get_semantic(ACME, **MODEL, text=UNOPENED)
    with pytest.raises(ValueError, match="borrowed"):
        cache.put(ACME, **MODEL, text_hash=text_hash(UNOPENED), value=borrowed)
    embedder = BlockingCachedEmbedder(cache, lambda texts: [[2]], **MODEL)
    assert embedder.embed(ACME, [UNOPENED]) == [Embedding([2])]
    assert get(caches, "answer", plan_hash="other", query=Query(UNOPENED, "en", "plan")) is None


token_sets = st.frozensets(st.sampled_from("abcdefghij"), min_size=1)


@given(st.lists(token_sets, max_size=40), token_sets, st.sampled_from([0.1, 0.3, 0.5, 0.7, 1]))
def test_the_index_finds_what_a_scan_finds(texts, query, threshold):
    index = TokenIndex(capacity=15)
    for number, tokens in enumerate(texts):
        index.add(str(number), tokens)
    similarity = [len(query & tokens) / len(query | tokens) for tokens in texts]
    found = [int(hash) for hash in index.nearest(query, threshold, limit=100)]
    assert set(found) == {n for n in range(len(texts))[-15:] if similarity[n] >= threshold}
    assert found == sorted(found, key=lambda number: -similarity[number])
