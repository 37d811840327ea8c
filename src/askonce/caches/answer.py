"""askonce's own answer cache, in Postgres, in memory or nowhere.

The functions here become the methods of `StoredAnswerCache` and `BlockingAnswerCache`. Each
makes a key, and leaves the rest to `Operations`.
"""

from collections.abc import Iterable, Mapping

from askonce.caches.abstract import AnswerCache
from askonce.caches.keys import ANSWER, Dependency, policy_prefix
from askonce.caches.operations import Operations
from askonce.caches.settings import Settings
from askonce.caches.stores.protocol import NoopStore
from askonce.caches.values import Computation, Context, Query, tenant_of
from askonce.caches.writes import PutOptions
from askonce.costs import Costed
from askonce.runtime.methods import awaitable
from askonce.runtime.steps import Steps
from askonce.validation import checked_name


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
    return operations.get(policy_prefix(ctx, corpus_version, policy_version), plan_hash, query)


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
    options = PutOptions(ttl_seconds, corpus_id, query, personal)
    return operations.put(prefix, plan_hash, value, options)


def invalidate_policy(
    operations: Operations[bytes], ctx: Context, *, policy_version: str, connection: object = None
) -> Steps[int]:
    """Remove the tenant's answers of this policy version, and return how many.

    With `connection=`, the purge joins the application's transaction.
    """
    policy = Dependency("policy", (checked_name("policy_version", policy_version),))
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
    return operations.get_many(policy_prefix(ctx, corpus_version, policy_version), plan_hashes)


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
    return operations.put_many(prefix, values, PutOptions(ttl_seconds, corpus_id))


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
    options = PutOptions(ttl_seconds, corpus_id, query, personal)
    return operations.get_or_compute(prefix, plan_hash, compute, options)


class StoredAnswerCache(AnswerCache):
    """An `AnswerCache` on one of the stores in `stores/`.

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
