"""What each of the three caches promises, as classes to subclass for a backend of one's own.

A subclass writes the three abstract methods, and inherits the others, which call `get` and `put`.
A call may touch only the data of `ctx.tenant_id`. `contract.py` has the tests for a subclass.
askonce's own caches are in `embedding.py`, `retrieval.py` and `answer.py`.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from functools import partial
from typing import Any

from askonce.backend.single_flight import in_this_process
from askonce.caches.values import ChunkRef, Computation, Context, Embedding, V, tenant_of
from askonce.caches.writes import as_costed
from askonce.runtime.steps import Call, Steps, resolved, run_async


class EmbeddingCache(ABC):
    """Keyed by model and text, and invalidated only by a change of model."""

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
        key = {"model_id": model_id, "model_version": model_version, "text_hash": text_hash}
        return await _get_or_compute(self, ctx, key, compute, ttl_seconds=ttl_seconds)


class RetrievalCache(ABC):
    """Keyed by plan and corpus version, and invalidated by a change of corpus."""

    @abstractmethod
    async def get(
        self, ctx: Context, *, plan_hash: str, corpus_version: int
    ) -> list[ChunkRef] | None:
        """The stored chunks, or None. An empty list is a hit."""

    @abstractmethod
    async def put(
        self,
        ctx: Context,
        *,
        plan_hash: str,
        corpus_version: int,
        value: list[ChunkRef],
        ttl_seconds: float | None = None,
        corpus_id: str | None = None,
    ) -> None:
        """Store the chunks. With no `corpus_id`, they belong to every corpus of the tenant.

        `ttl_seconds` defaults to the cache's own, and 0 means never.
        """

    @abstractmethod
    async def invalidate_corpus(self, ctx: Context, *, corpus_id: str) -> int:
        """Remove the values that belong to this corpus of the tenant, and return how many."""

    async def get_many(
        self, ctx: Context, *, plan_hashes: Iterable[str], corpus_version: int
    ) -> list[list[ChunkRef] | None]:
        """`get` each hash, in order."""
        get = partial(self.get, ctx, corpus_version=corpus_version)
        return [await get(plan_hash=hash) for hash in plan_hashes]

    async def put_many(
        self,
        ctx: Context,
        *,
        corpus_version: int,
        values: Mapping[str, list[ChunkRef]],
        ttl_seconds: float | None = None,
        corpus_id: str | None = None,
    ) -> None:
        """`put` each value under its plan hash."""
        put = partial(self.put, ctx, corpus_version=corpus_version, corpus_id=corpus_id)
        for hash, value in values.items():
            await put(plan_hash=hash, value=value, ttl_seconds=ttl_seconds)

    async def get_or_compute(
        self,
        ctx: Context,
        *,
        plan_hash: str,
        corpus_version: int,
        compute: Computation[list[ChunkRef]],
        ttl_seconds: float | None = None,
        corpus_id: str | None = None,
    ) -> list[ChunkRef]:
        """`get`, or else store what `compute()` gives. Callers that miss at once share one call."""
        key = {"plan_hash": plan_hash, "corpus_version": corpus_version}
        options = {"ttl_seconds": ttl_seconds, "corpus_id": corpus_id}
        return await _get_or_compute(self, ctx, key, compute, **options)


class AnswerCache(ABC):
    """Keyed by plan, corpus version and policy, and invalidated by a change of either."""

    @abstractmethod
    async def get(
        self, ctx: Context, *, plan_hash: str, corpus_version: int, policy_version: str
    ) -> bytes | None:
        """The stored answer, or None. Empty bytes are a hit."""

    @abstractmethod
    async def put(
        self,
        ctx: Context,
        *,
        plan_hash: str,
        corpus_version: int,
        policy_version: str,
        value: bytes,
        ttl_seconds: float | None = None,
        corpus_id: str | None = None,
    ) -> None:
        """Store an answer. With no `corpus_id`, it belongs to every corpus of the tenant.

        `ttl_seconds` defaults to the cache's own, and 0 means never.
        """

    @abstractmethod
    async def invalidate_policy(self, ctx: Context, *, policy_version: str) -> int:
        """Remove the tenant's answers of this policy version, and return how many."""

    async def get_many(
        self, ctx: Context, *, plan_hashes: Iterable[str], corpus_version: int, policy_version: str
    ) -> list[bytes | None]:
        """`get` each hash, in order."""
        get = partial(self.get, ctx, corpus_version=corpus_version, policy_version=policy_version)
        return [await get(plan_hash=hash) for hash in plan_hashes]

    async def put_many(
        self,
        ctx: Context,
        *,
        corpus_version: int,
        policy_version: str,
        values: Mapping[str, bytes],
        ttl_seconds: float | None = None,
        corpus_id: str | None = None,
    ) -> None:
        """`put` each value under its plan hash."""
        put = partial(self.put, ctx, corpus_version=corpus_version, policy_version=policy_version)
        for hash, value in values.items():
            await put(plan_hash=hash, value=value, ttl_seconds=ttl_seconds, corpus_id=corpus_id)

    async def get_or_compute(
        self,
        ctx: Context,
        *,
        plan_hash: str,
        corpus_version: int,
        policy_version: str,
        compute: Computation[bytes],
        ttl_seconds: float | None = None,
        corpus_id: str | None = None,
    ) -> bytes:
        """`get`, or else store what `compute()` gives. Callers that miss at once share one call."""
        versions = {"corpus_version": corpus_version, "policy_version": policy_version}
        key = {"plan_hash": plan_hash, **versions}
        options = {"ttl_seconds": ttl_seconds, "corpus_id": corpus_id}
        return await _get_or_compute(self, ctx, key, compute, **options)


async def _get_or_compute(
    cache: Any, ctx: Context, key: Mapping[str, object], compute: Computation[V], **put_options: Any
) -> V:
    def find() -> Steps[V | None]:
        return resolved(cache.get(ctx, **key))

    def produce() -> Steps[tuple[V, bool]]:
        value: V = as_costed((yield Call(compute))).value
        yield from resolved(cache.put(ctx, **key, value=value, **put_options))
        return value, True

    whole_key = id(cache), tenant_of(ctx), *key.values()
    return await run_async(in_this_process.share(whole_key, find, produce))
