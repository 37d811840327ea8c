"""The answer cache: keyed by plan, corpus version and policy, and invalidated by either."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from functools import partial

from askonce.caches.calling import perform
from askonce.caches.keys import Dependency, corpora, policy_prefix
from askonce.caches.operations import Operations, PutOptions
from askonce.caches.turns import Computation, compute_once
from askonce.caches.values import Context, Query, tenant_of
from askonce.validation import checked_name


class AnswerCache(ABC):
    """A backend implements the three abstract methods. No call leaves `ctx.tenant_id`."""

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
        put = partial(self.put, ctx, **get.keywords, ttl_seconds=ttl_seconds, corpus_id=corpus_id)
        return await compute_once(
            (id(self), policy_prefix(ctx, corpus_version, policy_version), plan_hash),
            partial(get, plan_hash=plan_hash),
            partial(put, plan_hash=plan_hash),
            compute,
        )


class StoredAnswerCache(AnswerCache):
    """The contract on one of askonce's stores.

    In a tiered cache, `query=` lets a paraphrase hit what was stored with a query and with
    `personal=False`. No store keeps what is `personal=True`.
    """

    def __init__(self, operations: Operations[bytes]) -> None:
        self._operations = operations

    async def get(
        self,
        ctx: Context,
        *,
        plan_hash: str,
        corpus_version: int,
        policy_version: str,
        query: Query | None = None,
    ) -> bytes | None:
        prefix = policy_prefix(ctx, corpus_version, policy_version)
        return await perform(self._operations.get(prefix, plan_hash, query), "get")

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
        query: Query | None = None,
        personal: bool | None = None,
    ) -> None:
        prefix = policy_prefix(ctx, corpus_version, policy_version)
        writing = _writing(policy_version, corpus_id, ttl_seconds, query, personal)
        await perform(self._operations.put(prefix, plan_hash, value, writing), "put")

    async def invalidate_policy(
        self, ctx: Context, *, policy_version: str, connection: object = None
    ) -> int:
        """With `connection=`, the purge joins the application's transaction."""
        policy = _policy(checked_name("policy_version", policy_version))
        steps = self._operations.invalidate(tenant_of(ctx), policy, connection)
        return await perform(steps, "invalidate_policy")

    async def get_many(
        self, ctx: Context, *, plan_hashes: Iterable[str], corpus_version: int, policy_version: str
    ) -> list[bytes | None]:
        prefix = policy_prefix(ctx, corpus_version, policy_version)
        return await perform(self._operations.get_many(prefix, plan_hashes), "get_many")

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
        prefix = policy_prefix(ctx, corpus_version, policy_version)
        writing = _writing(policy_version, corpus_id, ttl_seconds)
        await perform(self._operations.put_many(prefix, values, writing), "put_many")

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
        query: Query | None = None,
        personal: bool | None = None,
    ) -> bytes:
        prefix = policy_prefix(ctx, corpus_version, policy_version)
        writing = _writing(policy_version, corpus_id, ttl_seconds, query, personal)
        steps = self._operations.get_or_compute(prefix, plan_hash, compute, writing)
        return await perform(steps, "get_or_compute")


def _policy(policy_version: str) -> Dependency:
    return Dependency("policy", (policy_version,))


def _writing(
    policy_version: str,
    corpus_id: str | None,
    ttl_seconds: float | None,
    query: Query | None = None,
    personal: bool | None = None,
) -> PutOptions:
    needs = corpora(corpus_id) | {_policy(policy_version)}
    return PutOptions(lambda _: needs, ttl_seconds, query, personal)
