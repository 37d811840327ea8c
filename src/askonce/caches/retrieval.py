"""The retrieval cache: keyed by plan and corpus version, and invalidated by a change of corpus.

`RetrievalCache` is the contract, which users may implement for a backend of their own. The
functions after it are askonce's implementation, and become the methods of `StoredRetrievalCache`
and `BlockingRetrievalCache`. Each makes a key, and leaves the rest to `Operations`.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from functools import partial

from askonce.caches.answer import StoredAnswerCache
from askonce.caches.keys import RETRIEVAL, corpora, corpus, corpus_prefix
from askonce.caches.operations import Computation, Operations, PutOptions, compute_once
from askonce.caches.settings import Settings
from askonce.caches.stores.protocol import NoopStore
from askonce.caches.values import ChunkRef, Context, Query, tenant_of
from askonce.costs import Costed
from askonce.runtime.methods import awaitable
from askonce.runtime.steps import Steps
from askonce.validation import checked_name


class RetrievalCache(ABC):
    """Implement the three abstract methods. A call may touch only the data of `ctx.tenant_id`."""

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
        get = partial(self.get, ctx, plan_hash=plan_hash, corpus_version=corpus_version)
        put = partial(self.put, ctx, **get.keywords, ttl_seconds=ttl_seconds, corpus_id=corpus_id)
        key = id(self), corpus_prefix(ctx, corpus_version), plan_hash
        return await compute_once(key, get, put, compute)


def get(
    operations: Operations[list[ChunkRef]],
    ctx: Context,
    *,
    plan_hash: str,
    corpus_version: int,
    query: Query | None = None,
) -> Steps[list[ChunkRef] | None]:
    """The stored chunks, or None. With `query=`, a paraphrase can hit too."""
    prefix = corpus_prefix(ctx, corpus_version)
    return operations.get(prefix, plan_hash, query)


def put(
    operations: Operations[list[ChunkRef]],
    ctx: Context,
    *,
    plan_hash: str,
    corpus_version: int,
    value: list[ChunkRef] | Costed[list[ChunkRef]],
    ttl_seconds: float | None = None,
    corpus_id: str | None = None,
    query: Query | None = None,
    personal: bool | None = None,
) -> Steps[None]:
    """Store the chunks. `ttl_seconds` defaults to the cache's own, and 0 means never."""
    prefix = corpus_prefix(ctx, corpus_version)
    options = _put_options(corpus_id, ttl_seconds, query, personal)
    return operations.put(prefix, plan_hash, value, options)


def invalidate_corpus(
    operations: Operations[list[ChunkRef]],
    ctx: Context,
    *,
    corpus_id: str,
    connection: object = None,
) -> Steps[int]:
    """Remove the corpus's retrievals and answers, and return how many that is in all.

    With `connection=`, the purge joins the application's transaction.
    """
    changed = corpus(checked_name("corpus_id", corpus_id))
    return operations.invalidate(tenant_of(ctx), changed, connection)


def get_many(
    operations: Operations[list[ChunkRef]],
    ctx: Context,
    *,
    plan_hashes: Iterable[str],
    corpus_version: int,
) -> Steps[list[list[ChunkRef] | None]]:
    """`get` each hash, in order."""
    prefix = corpus_prefix(ctx, corpus_version)
    return operations.get_many(prefix, plan_hashes)


def put_many(
    operations: Operations[list[ChunkRef]],
    ctx: Context,
    *,
    corpus_version: int,
    values: Mapping[str, list[ChunkRef] | Costed[list[ChunkRef]]],
    ttl_seconds: float | None = None,
    corpus_id: str | None = None,
) -> Steps[None]:
    """`put` each value under its plan hash."""
    prefix = corpus_prefix(ctx, corpus_version)
    return operations.put_many(prefix, values, _put_options(corpus_id, ttl_seconds))


def get_or_compute(
    operations: Operations[list[ChunkRef]],
    ctx: Context,
    *,
    plan_hash: str,
    corpus_version: int,
    compute: Computation[list[ChunkRef]],
    ttl_seconds: float | None = None,
    corpus_id: str | None = None,
    query: Query | None = None,
    personal: bool | None = None,
) -> Steps[list[ChunkRef]]:
    """`get`, or else store what `compute()` gives. Callers that miss at once share one call."""
    prefix = corpus_prefix(ctx, corpus_version)
    options = _put_options(corpus_id, ttl_seconds, query, personal)
    return operations.get_or_compute(prefix, plan_hash, compute, options)


class StoredRetrievalCache(RetrievalCache):
    """The contract, implemented on one of the stores in `stores/`.

    In a tiered cache, `query=` lets a paraphrase hit what was stored with a query and with
    `personal=False`. No store keeps what is `personal=True`.
    """

    def __init__(self, operations: Operations[list[ChunkRef]]) -> None:
        self._engine = operations

    get = awaitable(get)
    put = awaitable(put)
    invalidate_corpus = awaitable(invalidate_corpus)
    get_many = awaitable(get_many)
    put_many = awaitable(put_many)
    get_or_compute = awaitable(get_or_compute)


class TieredRetrievalCache(StoredRetrievalCache):
    """L0 in this process, then L1 in Postgres, then L2 by similarity."""


class MemoryRetrievalCache(StoredRetrievalCache):
    """An LRU in this process. `invalidate_corpus` also reaches the cache given as `answers`."""

    def __init__(
        self,
        *,
        max_memory_mb: float = Settings.retrieval.max_memory_mb,
        ttl_seconds: float = Settings.retrieval.ttl_seconds,
        answers: StoredAnswerCache | None = None,
    ) -> None:
        super().__init__(Operations.in_memory(RETRIEVAL, max_memory_mb, ttl_seconds))
        if answers is not None:
            self._engine.dependent_stores.append(answers._engine.store)


class NoopRetrievalCache(StoredRetrievalCache):
    """Checks its arguments, keeps nothing, and always misses."""

    def __init__(self) -> None:
        super().__init__(Operations(RETRIEVAL, NoopStore(), 0))


def _put_options(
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
