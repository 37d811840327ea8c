"""askonce's own embedding cache, in Postgres, in memory or nowhere.

The functions here become the methods of `StoredEmbeddingCache` and `BlockingEmbeddingCache`. Each
makes a key, and leaves the rest to `Operations`.
"""

from collections.abc import Iterable, Mapping

from askonce.caches.abstract import EmbeddingCache
from askonce.caches.keys import EMBEDDING, Dependency, model_prefix
from askonce.caches.operations import Operations
from askonce.caches.settings import Settings
from askonce.caches.stores.protocol import NoopStore
from askonce.caches.values import Computation, Context, Embedding
from askonce.caches.writes import PutOptions
from askonce.costs import Costed
from askonce.runtime.methods import awaitable
from askonce.runtime.steps import Steps


def get(
    operations: Operations[Embedding],
    ctx: Context,
    *,
    model_id: str,
    model_version: str,
    text_hash: str,
) -> Steps[Embedding | None]:
    """The stored embedding, or None."""
    return operations.get(model_prefix(ctx, model_id, model_version), text_hash)


def put(
    operations: Operations[Embedding],
    ctx: Context,
    *,
    model_id: str,
    model_version: str,
    text_hash: str,
    value: Embedding | Costed[Embedding],
    ttl_seconds: float | None = None,
) -> Steps[None]:
    """Store the embedding. `ttl_seconds` defaults to the cache's own, and 0 means never."""
    prefix = model_prefix(ctx, model_id, model_version)
    return operations.put(prefix, text_hash, value, PutOptions(ttl_seconds))


def invalidate_model(
    operations: Operations[Embedding],
    ctx: Context,
    *,
    model_id: str,
    model_version: str,
    connection: object = None,
) -> Steps[int]:
    """Remove the tenant's embeddings of this model version, and return how many.

    With `connection=`, the purge joins the application's transaction.
    """
    tenant, model = model_prefix(ctx, model_id, model_version)
    return operations.invalidate(tenant, Dependency("model", model), connection)


def get_many(
    operations: Operations[Embedding],
    ctx: Context,
    *,
    model_id: str,
    model_version: str,
    text_hashes: Iterable[str],
) -> Steps[list[Embedding | None]]:
    """`get` each hash, in order."""
    return operations.get_many(model_prefix(ctx, model_id, model_version), text_hashes)


def put_many(
    operations: Operations[Embedding],
    ctx: Context,
    *,
    model_id: str,
    model_version: str,
    values: Mapping[str, Embedding | Costed[Embedding]],
    ttl_seconds: float | None = None,
) -> Steps[None]:
    """`put` each value under its text hash."""
    prefix = model_prefix(ctx, model_id, model_version)
    return operations.put_many(prefix, values, PutOptions(ttl_seconds))


def get_or_compute(
    operations: Operations[Embedding],
    ctx: Context,
    *,
    model_id: str,
    model_version: str,
    text_hash: str,
    compute: Computation[Embedding],
    ttl_seconds: float | None = None,
) -> Steps[Embedding]:
    """`get`, or else store what `compute()` gives. Callers that miss at once share one call."""
    prefix = model_prefix(ctx, model_id, model_version)
    return operations.get_or_compute(prefix, text_hash, compute, PutOptions(ttl_seconds))


class StoredEmbeddingCache(EmbeddingCache):
    """An `EmbeddingCache` on one of the stores in `stores/`."""

    def __init__(self, operations: Operations[Embedding]) -> None:
        self._engine = operations

    get = awaitable(get)
    put = awaitable(put)
    invalidate_model = awaitable(invalidate_model)
    get_many = awaitable(get_many)
    put_many = awaitable(put_many)
    get_or_compute = awaitable(get_or_compute)


class MemoryEmbeddingCache(StoredEmbeddingCache):
    """An LRU in this process, which no other process can read or invalidate."""

    def __init__(
        self,
        *,
        max_memory_mb: float = Settings.embedding.max_memory_mb,
        ttl_seconds: float = Settings.embedding.ttl_seconds,
    ) -> None:
        super().__init__(Operations.in_memory(EMBEDDING, max_memory_mb, ttl_seconds))


class NoopEmbeddingCache(StoredEmbeddingCache):
    """Checks its arguments, keeps nothing, and always misses."""

    def __init__(self) -> None:
        super().__init__(Operations(EMBEDDING, NoopStore(), 0))
