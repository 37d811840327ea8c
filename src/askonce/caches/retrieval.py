"""askonce's own retrieval cache, in Postgres, in memory or nowhere.

The functions here become the methods of `StoredRetrievalCache` and `BlockingRetrievalCache`. Each
makes a key, and leaves the rest to `Operations`.
"""

from collections.abc import Iterable, Mapping

from askonce.caches.abstract import RetrievalCache
from askonce.caches.answer import StoredAnswerCache
from askonce.caches.keys import RETRIEVAL, Dependency, corpus_prefix
from askonce.caches.operations import Operations
from askonce.caches.settings import Settings
from askonce.caches.stores.protocol import NoopStore
from askonce.caches.values import ChunkRef, Computation, Context, Query, tenant_of
from askonce.caches.writes import PutOptions
from askonce.costs import Costed
from askonce.runtime.methods import awaitable
from askonce.runtime.steps import Steps
from askonce.validation import checked_name


def get(
    operations: Operations[list[ChunkRef]],
    ctx: Context,
    *,
    plan_hash: str,
    corpus_version: int,
    query: Query | None = None,
) -> Steps[list[ChunkRef] | None]:
    """The stored chunks, or None. With `query=`, a paraphrase can hit too."""
    return operations.get(corpus_prefix(ctx, corpus_version), plan_hash, query)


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
    options = PutOptions(ttl_seconds, corpus_id, query, personal)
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
    corpus = Dependency("corpus", (checked_name("corpus_id", corpus_id),))
    return operations.invalidate(tenant_of(ctx), corpus, connection)


def get_many(
    operations: Operations[list[ChunkRef]],
    ctx: Context,
    *,
    plan_hashes: Iterable[str],
    corpus_version: int,
) -> Steps[list[list[ChunkRef] | None]]:
    """`get` each hash, in order."""
    return operations.get_many(corpus_prefix(ctx, corpus_version), plan_hashes)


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
    return operations.put_many(prefix, values, PutOptions(ttl_seconds, corpus_id))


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
    options = PutOptions(ttl_seconds, corpus_id, query, personal)
    return operations.get_or_compute(prefix, plan_hash, compute, options)


class StoredRetrievalCache(RetrievalCache):
    """A `RetrievalCache` on one of the stores in `stores/`.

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
            self._engine.purged_together.append(answers._engine.store)


class NoopRetrievalCache(StoredRetrievalCache):
    """Checks its arguments, keeps nothing, and always misses."""

    def __init__(self) -> None:
        super().__init__(Operations(RETRIEVAL, NoopStore(), 0))
