"""The implementations, by name. `Caches` makes those that need Postgres."""

from typing import Any

from askonce.caches.answer import StoredAnswerCache
from askonce.caches.embedding import StoredEmbeddingCache
from askonce.caches.keys import ANSWER, EMBEDDING, RETRIEVAL, CacheSpec, V
from askonce.caches.operations import Operations
from askonce.caches.retrieval import StoredRetrievalCache
from askonce.caches.settings import CacheSettings, Settings
from askonce.caches.stores.memory import MemoryStore
from askonce.caches.stores.noop import NoopStore
from askonce.caches.stores.postgres import PostgresStore
from askonce.caches.stores.tiered import TieredStore


class TieredEmbeddingCache(StoredEmbeddingCache):
    """L0 in this process, then L1 in Postgres."""


class TieredRetrievalCache(StoredRetrievalCache):
    """L0 in this process, then L1 in Postgres, then L2 by similarity."""


class TieredAnswerCache(StoredAnswerCache):
    """L0 in this process, then L1 in Postgres, then L2 by similarity."""


class PostgresEmbeddingCache(StoredEmbeddingCache):
    """L1 alone."""


class PostgresRetrievalCache(StoredRetrievalCache):
    """L1 alone."""


class PostgresAnswerCache(StoredAnswerCache):
    """L1 alone."""


class MemoryEmbeddingCache(StoredEmbeddingCache):
    """An LRU in this process, which no other process can read or invalidate."""

    def __init__(
        self,
        *,
        max_memory_mb: float = Settings.embedding.max_memory_mb,
        ttl_seconds: float = Settings.embedding.ttl_seconds,
    ) -> None:
        super().__init__(_in_memory(EMBEDDING, max_memory_mb, ttl_seconds))


class MemoryAnswerCache(StoredAnswerCache):
    """An LRU in this process, which no other process can read or invalidate."""

    def __init__(
        self,
        *,
        max_memory_mb: float = Settings.answer.max_memory_mb,
        ttl_seconds: float = Settings.answer.ttl_seconds,
    ) -> None:
        super().__init__(_in_memory(ANSWER, max_memory_mb, ttl_seconds))


class MemoryRetrievalCache(StoredRetrievalCache):
    """An LRU in this process. `invalidate_corpus` also reaches the cache given as `answers`."""

    def __init__(
        self,
        *,
        max_memory_mb: float = Settings.retrieval.max_memory_mb,
        ttl_seconds: float = Settings.retrieval.ttl_seconds,
        answers: StoredAnswerCache | None = None,
    ) -> None:
        super().__init__(_in_memory(RETRIEVAL, max_memory_mb, ttl_seconds))
        if answers is not None:
            self._operations.partners.append(answers._operations.store)


class NoopEmbeddingCache(StoredEmbeddingCache):
    """Checks its arguments, keeps nothing, and always misses."""

    def __init__(self) -> None:
        super().__init__(Operations(EMBEDDING, NoopStore(), 0))


class NoopRetrievalCache(StoredRetrievalCache):
    """Checks its arguments, keeps nothing, and always misses."""

    def __init__(self) -> None:
        super().__init__(Operations(RETRIEVAL, NoopStore(), 0))


class NoopAnswerCache(StoredAnswerCache):
    """Checks its arguments, keeps nothing, and always misses."""

    def __init__(self) -> None:
        super().__init__(Operations(ANSWER, NoopStore(), 0))


_NAMED: dict[tuple[CacheSpec[Any], type], type] = {
    (EMBEDDING, TieredStore): TieredEmbeddingCache,
    (RETRIEVAL, TieredStore): TieredRetrievalCache,
    (ANSWER, TieredStore): TieredAnswerCache,
    (EMBEDDING, PostgresStore): PostgresEmbeddingCache,
    (RETRIEVAL, PostgresStore): PostgresRetrievalCache,
    (ANSWER, PostgresStore): PostgresAnswerCache,
}
_PLAIN: dict[CacheSpec[Any], type] = {
    EMBEDDING: StoredEmbeddingCache,
    RETRIEVAL: StoredRetrievalCache,
    ANSWER: StoredAnswerCache,
}


def cache_for(operations: Operations[Any]) -> Any:
    """The cache of these operations' kind and store."""
    kind = operations.kind
    return _NAMED.get((kind, type(operations.store)), _PLAIN[kind])(operations)


def _in_memory(kind: CacheSpec[V], max_memory_mb: float, ttl_seconds: float) -> Operations[V]:
    checked = CacheSettings(max_memory_mb=max_memory_mb, ttl_seconds=ttl_seconds)
    return Operations(kind, MemoryStore(checked.max_memory_mb), checked.ttl_seconds)
