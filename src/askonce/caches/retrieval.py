"""The retrieval cache: keyed by plan and corpus version, and invalidated by a change of corpus."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from functools import partial

from askonce.caches.calling import perform
from askonce.caches.keys import corpora, corpus, corpus_prefix
from askonce.caches.operations import Operations, PutOptions
from askonce.caches.turns import Computation, compute_once
from askonce.caches.values import ChunkRef, Context, Query, tenant_of
from askonce.validation import checked_name


class RetrievalCache(ABC):
    """A backend implements the three abstract methods. No call leaves `ctx.tenant_id`."""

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
        """Remove what belongs to this corpus of the tenant, and return how many entries."""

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
        get = partial(self.get, ctx, plan_hash=plan_hash, corpus_version=corpus_version)
        put = partial(self.put, ctx, **get.keywords, ttl_seconds=ttl_seconds, corpus_id=corpus_id)
        key = id(self), corpus_prefix(ctx, corpus_version), plan_hash
        return await compute_once(key, get, put, compute)


class StoredRetrievalCache(RetrievalCache):
    """The contract on one of askonce's stores.

    In a tiered cache, `query=` lets a paraphrase hit what was stored with a query and with
    `personal=False`. No store keeps what is `personal=True`.
    """

    def __init__(self, operations: Operations[list[ChunkRef]]) -> None:
        self._operations = operations

    async def get(
        self, ctx: Context, *, plan_hash: str, corpus_version: int, query: Query | None = None
    ) -> list[ChunkRef] | None:
        prefix = corpus_prefix(ctx, corpus_version)
        return await perform(self._operations.get(prefix, plan_hash, query), "get")

    async def put(
        self,
        ctx: Context,
        *,
        plan_hash: str,
        corpus_version: int,
        value: list[ChunkRef],
        ttl_seconds: float | None = None,
        corpus_id: str | None = None,
        query: Query | None = None,
        personal: bool | None = None,
    ) -> None:
        prefix = corpus_prefix(ctx, corpus_version)
        writing = _writing(corpus_id, ttl_seconds, query, personal)
        await perform(self._operations.put(prefix, plan_hash, value, writing), "put")

    async def invalidate_corpus(
        self, ctx: Context, *, corpus_id: str, connection: object = None
    ) -> int:
        """Remove the corpus's retrievals and answers, and return how many of both.

        With `connection=`, the purge joins the application's transaction.
        """
        changed = corpus(checked_name("corpus_id", corpus_id))
        steps = self._operations.invalidate(tenant_of(ctx), changed, connection)
        return await perform(steps, "invalidate_corpus")

    async def get_many(
        self, ctx: Context, *, plan_hashes: Iterable[str], corpus_version: int
    ) -> list[list[ChunkRef] | None]:
        prefix = corpus_prefix(ctx, corpus_version)
        return await perform(self._operations.get_many(prefix, plan_hashes), "get_many")

    async def put_many(
        self,
        ctx: Context,
        *,
        corpus_version: int,
        values: Mapping[str, list[ChunkRef]],
        ttl_seconds: float | None = None,
        corpus_id: str | None = None,
    ) -> None:
        prefix = corpus_prefix(ctx, corpus_version)
        steps = self._operations.put_many(prefix, values, _writing(corpus_id, ttl_seconds))
        await perform(steps, "put_many")

    async def get_or_compute(
        self,
        ctx: Context,
        *,
        plan_hash: str,
        corpus_version: int,
        compute: Computation[list[ChunkRef]],
        ttl_seconds: float | None = None,
        corpus_id: str | None = None,
        query: Query | None = None,
        personal: bool | None = None,
    ) -> list[ChunkRef]:
        prefix = corpus_prefix(ctx, corpus_version)
        writing = _writing(corpus_id, ttl_seconds, query, personal)
        steps = self._operations.get_or_compute(prefix, plan_hash, compute, writing)
        return await perform(steps, "get_or_compute")


def _writing(
    corpus_id: str | None,
    ttl_seconds: float | None,
    query: Query | None = None,
    personal: bool | None = None,
) -> PutOptions:
    corpora(corpus_id)  # refuses a bad id before anything is computed
    return PutOptions(
        lambda chunks: corpora(corpus_id, [chunk.corpus_id for chunk in chunks]),
        ttl_seconds,
        query,
        personal,
    )
