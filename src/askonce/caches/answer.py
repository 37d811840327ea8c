"""The answer cache: keyed by plan, corpus version and policy, and invalidated by either.

`AnswerCache` is the contract, which users may implement for a backend of their own. The
functions after it are askonce's implementation, and become the methods of `StoredAnswerCache`
and `BlockingAnswerCache`. Each makes a key, and leaves the rest to `Operations`.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from functools import partial

from askonce.caches.keys import ANSWER, Dependency, corpora, policy_prefix
from askonce.caches.operations import Computation, Operations, PutOptions, compute_once
from askonce.caches.settings import Settings
from askonce.caches.stores.protocol import NoopStore
from askonce.caches.values import Context, Query, tenant_of
from askonce.costs import Costed
from askonce.runtime.methods import awaitable
from askonce.runtime.steps import Steps
from askonce.validation import checked_name


class AnswerCache(ABC):
    """Implement the three abstract methods. A call may touch only the data of `ctx.tenant_id`."""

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
        get = partial(self.get, ctx, corpus_version=corpus_version, policy_version=policy_version)
        get = partial(get, plan_hash=plan_hash)
        put = partial(self.put, ctx, **get.keywords, ttl_seconds=ttl_seconds, corpus_id=corpus_id)
        key = id(self), policy_prefix(ctx, corpus_version, policy_version), plan_hash
        return await compute_once(key, get, put, compute)


def get(
    operations: Operations[bytes],
    ctx: Context,
    *,
    plan_hash: str,
    corpus_version: int,
    policy_version: str,
    query: Query | None = None,
) -> Steps[bytes | None]:
    """The stored answer, or None. With `query=`, a paraphrase can hit too."""
    prefix = policy_prefix(ctx, corpus_version, policy_version)
    return operations.get(prefix, plan_hash, query)


def put(
    operations: Operations[bytes],
    ctx: Context,
    *,
    plan_hash: str,
    corpus_version: int,
    policy_version: str,
    value: bytes | Costed[bytes],
    ttl_seconds: float | None = None,
    corpus_id: str | None = None,
    query: Query | None = None,
    personal: bool | None = None,
) -> Steps[None]:
    """Store the answer. `ttl_seconds` defaults to the cache's own, and 0 means never."""
    prefix = policy_prefix(ctx, corpus_version, policy_version)
    options = _put_options(policy_version, corpus_id, ttl_seconds, query, personal)
    return operations.put(prefix, plan_hash, value, options)


def invalidate_policy(
    operations: Operations[bytes], ctx: Context, *, policy_version: str, connection: object = None
) -> Steps[int]:
    """Remove the tenant's answers of this policy version, and return how many.

    With `connection=`, the purge joins the application's transaction.
    """
    policy = _policy(checked_name("policy_version", policy_version))
    return operations.invalidate(tenant_of(ctx), policy, connection)


def get_many(
    operations: Operations[bytes],
    ctx: Context,
    *,
    plan_hashes: Iterable[str],
    corpus_version: int,
    policy_version: str,
) -> Steps[list[bytes | None]]:
    """`get` each hash, in order."""
    prefix = policy_prefix(ctx, corpus_version, policy_version)
    return operations.get_many(prefix, plan_hashes)


def put_many(
    operations: Operations[bytes],
    ctx: Context,
    *,
    corpus_version: int,
    policy_version: str,
    values: Mapping[str, bytes | Costed[bytes]],
    ttl_seconds: float | None = None,
    corpus_id: str | None = None,
) -> Steps[None]:
    """`put` each value under its plan hash."""
    prefix = policy_prefix(ctx, corpus_version, policy_version)
    options = _put_options(policy_version, corpus_id, ttl_seconds)
    return operations.put_many(prefix, values, options)


def get_or_compute(
    operations: Operations[bytes],
    ctx: Context,
    *,
    plan_hash: str,
    corpus_version: int,
    policy_version: str,
    compute: Computation[bytes],
    ttl_seconds: float | None = None,
    corpus_id: str | None = None,
    query: Query | None = None,
    personal: bool | None = None,
) -> Steps[bytes]:
    """`get`, or else store what `compute()` gives. Callers that miss at once share one call."""
    prefix = policy_prefix(ctx, corpus_version, policy_version)
    options = _put_options(policy_version, corpus_id, ttl_seconds, query, personal)
    return operations.get_or_compute(prefix, plan_hash, compute, options)


class StoredAnswerCache(AnswerCache):
    """The contract, implemented on one of the stores in `stores/`.

    In a tiered cache, `query=` lets a paraphrase hit what was stored with a query and with
    `personal=False`. No store keeps what is `personal=True`.
    """

    def __init__(self, operations: Operations[bytes]) -> None:
        self._engine = operations

    get = awaitable(get)
    put = awaitable(put)
    invalidate_policy = awaitable(invalidate_policy)
    get_many = awaitable(get_many)
    put_many = awaitable(put_many)
    get_or_compute = awaitable(get_or_compute)


class TieredAnswerCache(StoredAnswerCache):
    """L0 in this process, then L1 in Postgres, then L2 by similarity."""


class MemoryAnswerCache(StoredAnswerCache):
    """An LRU in this process, which no other process can read or invalidate."""

    def __init__(
        self,
        *,
        max_memory_mb: float = Settings.answer.max_memory_mb,
        ttl_seconds: float = Settings.answer.ttl_seconds,
    ) -> None:
        super().__init__(Operations.in_memory(ANSWER, max_memory_mb, ttl_seconds))


class NoopAnswerCache(StoredAnswerCache):
    """Checks its arguments, keeps nothing, and always misses."""

    def __init__(self) -> None:
        super().__init__(Operations(ANSWER, NoopStore(), 0))


def _policy(policy_version: str) -> Dependency:
    return Dependency("policy", (policy_version,))


def _put_options(
    policy_version: str,
    corpus_id: str | None,
    ttl_seconds: float | None,
    query: Query | None = None,
    personal: bool | None = None,
) -> PutOptions:
    dependencies = corpora(corpus_id) | {_policy(policy_version)}
    return PutOptions(lambda _: dependencies, ttl_seconds, query, personal)
