"""The embedding cache: keyed by model and text, and invalidated only by a change of model."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from functools import partial

from askonce.caches.calling import perform
from askonce.caches.keys import Dependency, KeyPrefix, model_prefix
from askonce.caches.operations import Operations, PutOptions
from askonce.caches.turns import Computation, compute_once
from askonce.caches.values import Context, Embedding


class EmbeddingCache(ABC):
    """A backend implements the three abstract methods. No call leaves `ctx.tenant_id`."""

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
        put = partial(self.put, ctx, **get.keywords, ttl_seconds=ttl_seconds)
        return await compute_once(
            (id(self), model_prefix(ctx, model_id, model_version), text_hash),
            partial(get, text_hash=text_hash),
            partial(put, text_hash=text_hash),
            compute,
        )


class StoredEmbeddingCache(EmbeddingCache):
    """The contract on one of askonce's stores."""

    def __init__(self, operations: Operations[Embedding]) -> None:
        self._operations = operations

    async def get(
        self, ctx: Context, *, model_id: str, model_version: str, text_hash: str
    ) -> Embedding | None:
        prefix = model_prefix(ctx, model_id, model_version)
        return await perform(self._operations.get(prefix, text_hash), "get")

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
        prefix = model_prefix(ctx, model_id, model_version)
        steps = self._operations.put(prefix, text_hash, value, _writing(prefix, ttl_seconds))
        await perform(steps, "put")

    async def invalidate_model(
        self, ctx: Context, *, model_id: str, model_version: str, connection: object = None
    ) -> int:
        """With `connection=`, the purge joins the application's transaction."""
        tenant, model = model_prefix(ctx, model_id, model_version)
        steps = self._operations.invalidate(tenant, Dependency("model", model), connection)
        return await perform(steps, "invalidate_model")

    async def get_many(
        self, ctx: Context, *, model_id: str, model_version: str, text_hashes: Iterable[str]
    ) -> list[Embedding | None]:
        prefix = model_prefix(ctx, model_id, model_version)
        return await perform(self._operations.get_many(prefix, text_hashes), "get_many")

    async def put_many(
        self,
        ctx: Context,
        *,
        model_id: str,
        model_version: str,
        values: Mapping[str, Embedding],
        ttl_seconds: float | None = None,
    ) -> None:
        prefix = model_prefix(ctx, model_id, model_version)
        steps = self._operations.put_many(prefix, values, _writing(prefix, ttl_seconds))
        await perform(steps, "put_many")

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
        prefix = model_prefix(ctx, model_id, model_version)
        writing = _writing(prefix, ttl_seconds)
        steps = self._operations.get_or_compute(prefix, text_hash, compute, writing)
        return await perform(steps, "get_or_compute")


def _writing(prefix: KeyPrefix, ttl_seconds: float | None) -> PutOptions:
    needs = frozenset([Dependency("model", prefix.versions)])
    return PutOptions(lambda _: needs, ttl_seconds)
