"""The same caches for programs with no event loop. Each method runs its async twin's code."""

from collections.abc import Callable, Coroutine
from functools import wraps
from typing import Any, Concatenate, Generic, ParamSpec, Self, TypeVar

from askonce.caches.answer import StoredAnswerCache
from askonce.caches.bundle import Caches
from askonce.caches.cached_embedder import CachedEmbedder
from askonce.caches.calling import finish
from askonce.caches.embedding import StoredEmbeddingCache
from askonce.caches.retrieval import StoredRetrievalCache
from askonce.caches.semantic_embedding import SemanticEmbeddingCache

P = ParamSpec("P")
A = TypeVar("A")
T = TypeVar("T")


class _Blocking(Generic[A]):
    def __init__(self, awaitable: A) -> None:
        self.awaitable = awaitable  # the async form, which shares its entries


def _blocks(
    method: Callable[Concatenate[A, P], Coroutine[Any, Any, T]],
) -> Callable[Concatenate[_Blocking[A], P], T]:
    name = method.__name__

    @wraps(method)
    def blocking(self: _Blocking[A], /, *args: P.args, **kwargs: P.kwargs) -> T:
        result: T = finish(getattr(self.awaitable, name)(*args, **kwargs))
        return result

    return blocking


class BlockingEmbeddingCache(_Blocking[StoredEmbeddingCache]):
    get = _blocks(StoredEmbeddingCache.get)
    put = _blocks(StoredEmbeddingCache.put)
    get_many = _blocks(StoredEmbeddingCache.get_many)
    put_many = _blocks(StoredEmbeddingCache.put_many)
    get_or_compute = _blocks(StoredEmbeddingCache.get_or_compute)
    invalidate_model = _blocks(StoredEmbeddingCache.invalidate_model)


class BlockingRetrievalCache(_Blocking[StoredRetrievalCache]):
    get = _blocks(StoredRetrievalCache.get)
    put = _blocks(StoredRetrievalCache.put)
    get_many = _blocks(StoredRetrievalCache.get_many)
    put_many = _blocks(StoredRetrievalCache.put_many)
    get_or_compute = _blocks(StoredRetrievalCache.get_or_compute)
    invalidate_corpus = _blocks(StoredRetrievalCache.invalidate_corpus)


class BlockingAnswerCache(_Blocking[StoredAnswerCache]):
    get = _blocks(StoredAnswerCache.get)
    put = _blocks(StoredAnswerCache.put)
    get_many = _blocks(StoredAnswerCache.get_many)
    put_many = _blocks(StoredAnswerCache.put_many)
    get_or_compute = _blocks(StoredAnswerCache.get_or_compute)
    invalidate_policy = _blocks(StoredAnswerCache.invalidate_policy)


class BlockingSemanticEmbeddingCache(_Blocking[SemanticEmbeddingCache]):
    """Takes the keywords of `SemanticEmbeddingCache`."""

    def __init__(self, inner: BlockingEmbeddingCache, **options: Any) -> None:
        super().__init__(SemanticEmbeddingCache(inner.awaitable, **options))

    get_semantic = _blocks(SemanticEmbeddingCache.get_semantic)
    get = _blocks(SemanticEmbeddingCache.get)
    put = _blocks(SemanticEmbeddingCache.put)
    get_many = _blocks(SemanticEmbeddingCache.get_many)
    put_many = _blocks(SemanticEmbeddingCache.put_many)
    get_or_compute = _blocks(SemanticEmbeddingCache.get_or_compute)
    invalidate_model = _blocks(SemanticEmbeddingCache.invalidate_model)


class BlockingCachedEmbedder(_Blocking[CachedEmbedder]):
    """Takes the keywords of `CachedEmbedder`."""

    def __init__(self, cache: BlockingEmbeddingCache, embedder: object, **options: Any) -> None:
        super().__init__(CachedEmbedder(cache.awaitable, embedder, **options))

    embed = _blocks(CachedEmbedder.embed)


class BlockingCaches(_Blocking[Caches]):
    """Takes the keywords of `Caches`."""

    def __init__(self, url: str | None = None, namespace: str = "default", **options: Any) -> None:
        super().__init__(caches := Caches(url, namespace, **options))
        self.embedding = BlockingEmbeddingCache(caches.embedding)
        self.retrieval = BlockingRetrievalCache(caches.retrieval)
        self.answer = BlockingAnswerCache(caches.answer)
        self.hit_rates = caches.hit_rates

    corpus_version = _blocks(Caches.corpus_version)
    bump_corpus = _blocks(Caches.bump_corpus)
    erase_tenant = _blocks(Caches.erase_tenant)
    load_models = _blocks(Caches.load_models)
    flush = _blocks(Caches.flush)
    sweep = _blocks(Caches.sweep)
    close = _blocks(Caches.close)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
