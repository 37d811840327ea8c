"""The three caches for programs with no event loop.

Each class runs the same operations as its async form, and blocks where that one awaits.
"""

from typing import Any, Self

from askonce.caches import answer, bundle, cached_embedder, embedding, retrieval, semantic_embedding
from askonce.db.url import Url
from askonce.runtime.methods import blocking


class BlockingEmbeddingCache:
    def __init__(self, cache: embedding.StoredEmbeddingCache) -> None:
        self._engine = cache._engine

    get = blocking(embedding.get)
    put = blocking(embedding.put)
    get_many = blocking(embedding.get_many)
    put_many = blocking(embedding.put_many)
    get_or_compute = blocking(embedding.get_or_compute)
    invalidate_model = blocking(embedding.invalidate_model)


class BlockingRetrievalCache:
    def __init__(self, cache: retrieval.StoredRetrievalCache) -> None:
        self._engine = cache._engine

    get = blocking(retrieval.get)
    put = blocking(retrieval.put)
    get_many = blocking(retrieval.get_many)
    put_many = blocking(retrieval.put_many)
    get_or_compute = blocking(retrieval.get_or_compute)
    invalidate_corpus = blocking(retrieval.invalidate_corpus)


class BlockingAnswerCache:
    def __init__(self, cache: answer.StoredAnswerCache) -> None:
        self._engine = cache._engine

    get = blocking(answer.get)
    put = blocking(answer.put)
    get_many = blocking(answer.get_many)
    put_many = blocking(answer.put_many)
    get_or_compute = blocking(answer.get_or_compute)
    invalidate_policy = blocking(answer.invalidate_policy)


class BlockingSemanticEmbeddingCache:
    """Takes the keywords of `SemanticEmbeddingCache`."""

    def __init__(self, inner: Any, **options: Any) -> None:
        self._engine = semantic_embedding.SemanticEmbeddingCache(inner, **options)._engine

    get_semantic = blocking(semantic_embedding.get_semantic, traced=False)
    get = blocking(semantic_embedding.get, traced=False)
    put = blocking(semantic_embedding.put, traced=False)
    get_many = blocking(semantic_embedding.get_many, traced=False)
    put_many = blocking(semantic_embedding.put_many, traced=False)
    get_or_compute = blocking(semantic_embedding.get_or_compute, traced=False)
    invalidate_model = blocking(semantic_embedding.invalidate_model, traced=False)


class BlockingCachedEmbedder:
    """Takes the keywords of `CachedEmbedder`."""

    def __init__(self, cache: Any, embedder: object, **options: Any) -> None:
        self._engine = cached_embedder.CachedEmbedder(cache, embedder, **options)._engine

    embed = blocking(cached_embedder.embed, traced=False)


class BlockingCaches:
    """Takes the keywords of `Caches`."""

    def __init__(self, url: Url | None = None, namespace: str = "default", **options: Any) -> None:
        self._engine = caches = bundle.Caches(url, namespace, **options)
        self.embedding = BlockingEmbeddingCache(caches.embedding)
        self.retrieval = BlockingRetrievalCache(caches.retrieval)
        self.answer = BlockingAnswerCache(caches.answer)
        self.hit_rates = caches.hit_rates

    corpus_version = blocking(bundle.corpus_version)
    bump_corpus = blocking(bundle.bump_corpus)
    erase_tenant = blocking(bundle.erase_tenant)
    load_models = blocking(bundle.load_models)
    flush = blocking(bundle.flush)
    sweep = blocking(bundle.sweep)
    close = blocking(bundle.close)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
