"""The embedding cache: keyed by model and text, and invalidated only by a change of model.

`EmbeddingCache` is the contract, which users may implement for a backend of their own. The
functions after it are askonce's implementation, and become the methods of `StoredEmbeddingCache`
and `BlockingEmbeddingCache`. Each makes a key, and leaves the rest to `Operations`.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from functools import partial

from askonce.caches.keys import EMBEDDING, Dependency, KeyPrefix, model_prefix
from askonce.caches.operations import Computation, Operations, PutOptions, compute_once
from askonce.caches.settings import Settings
from askonce.caches.stores.protocol import NoopStore
from askonce.caches.values import Context, Embedding
from askonce.costs import Costed
from askonce.runtime.methods import awaitable
from askonce.runtime.steps import Steps


class EmbeddingCache(ABC):
    """Implement the three abstract methods. A call may touch only the data of `ctx.tenant_id`."""

    @abstractmethod
    async def get(
        self, ctx: Context, *, model_id: str, model_version: str, text_hash: str
    ) -> Embedding | None:
        """The stored embedding, or None."""

    @abstractmethod
    async def put(
        self,
        ctx: Context,
        *,
        model_id: str,
        model_version: str,
        text_hash: str,
        value: Embedding,
        ttl_seconds: float | None = None,
    ) -> None:
        """Store an embedding. `ttl_seconds` defaults to the cache's own, and 0 means never."""

    @abstractmethod
    async def invalidate_model(self, ctx: Context, *, model_id: str, model_version: str) -> int:
        """Remove the tenant's embeddings of this model version, and return how many."""

    async def get_many(
        self, ctx: Context, *, model_id: str, model_version: str, text_hashes: Iterable[str]
    ) -> list[Embedding | None]:
        """`get` each hash, in order."""
        get = partial(self.get, ctx, model_id=model_id, model_version=model_version)
        return [await get(text_hash=hash) for hash in text_hashes]

    async def put_many(
        self,
        ctx: Context,
        *,
        model_id: str,
        model_version: str,
        values: Mapping[str, Embedding],
        ttl_seconds: float | None = None,
    ) -> None:
        """`put` each value under its text hash."""
        put = partial(self.put, ctx, model_id=model_id, model_version=model_version)
        for hash, value in values.items():
            await put(text_hash=hash, value=value, ttl_seconds=ttl_seconds)

    async def get_or_compute(
        self,
        ctx: Context,
        *,
        model_id: str,
        model_version: str,
        text_hash: str,
        compute: Computation[Embedding],
        ttl_seconds: float | None = None,
    ) -> Embedding:
        """`get`, or else store what `compute()` gives. Callers that miss at once share one call."""
        get = partial(self.get, ctx, model_id=model_id, model_version=model_version)
        get = partial(get, text_hash=text_hash)
        put = partial(self.put, ctx, **get.keywords, ttl_seconds=ttl_seconds)
        key = id(self), model_prefix(ctx, model_id, model_version), text_hash
        return await compute_once(key, get, put, compute)


def get(
    operations: Operations[Embedding],
    ctx: Context,
    *,
    model_id: str,
    model_version: str,
    text_hash: str,
) -> Steps[Embedding | None]:
    """The stored embedding, or None."""
    prefix = model_prefix(ctx, model_id, model_version)
    return operations.get(prefix, text_hash)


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
    return operations.put(prefix, text_hash, value, _put_options(prefix, ttl_seconds))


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
    prefix = model_prefix(ctx, model_id, model_version)
    return operations.get_many(prefix, text_hashes)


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
    return operations.put_many(prefix, values, _put_options(prefix, ttl_seconds))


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
    options = _put_options(prefix, ttl_seconds)
    return operations.get_or_compute(prefix, text_hash, compute, options)


class StoredEmbeddingCache(EmbeddingCache):
    """The contract, implemented on one of the stores in `stores/`."""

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


def _put_options(prefix: KeyPrefix, ttl_seconds: float | None) -> PutOptions:
    dependencies = frozenset([Dependency("model", prefix.versions)])
    return PutOptions(lambda _: dependencies, ttl_seconds)
