"""The tests that every implementation of the three caches must pass.

They need pytest and pytest-asyncio. Subclass a contract, and give it an empty cache as the fixture
`cache`:

    class TestValkeyAnswers(AnswerCacheContract):
        @pytest.fixture
        def cache(self):
            return ValkeyAnswerCache()
"""

import asyncio
import inspect
from types import SimpleNamespace
from typing import Any, ClassVar

import numpy as np
import pytest

from askonce.caches.values import ChunkRef, Embedding, RequestContext

ACME, GLOBEX = RequestContext(tenant_id="acme"), RequestContext(tenant_id="globex")


@pytest.mark.asyncio
class _Contract:
    keeps = True
    """False for a backend that stores nothing, which must then always miss."""

    short_ttl_s: float = 0.1
    """Raise this for a backend that counts in whole seconds."""

    key: ClassVar[dict[str, Any]]
    other_key: ClassVar[dict[str, Any]]  # differs in every part
    hash_name = "plan_hash"
    hashes_name = "plan_hashes"
    values: ClassVar[list[Any]]

    async def invalidate(self, cache: Any, ctx: RequestContext) -> Any:
        """Apply the cache's own rule, so that it covers `key`."""

    def kept(self, value: Any, otherwise: Any = None) -> Any:
        return value if self.keeps else otherwise

    async def test_ctx_comes_first_and_the_rest_is_keyword_only(self, cache: Any) -> None:
        methods = inspect.getmembers(cache, inspect.iscoroutinefunction)
        assert {"get", "put"} <= dict(methods).keys()
        for name, method in methods:
            if name.startswith(("get", "put", "invalidate")):
                ctx, *rest = inspect.signature(method).parameters.values()
                assert ctx.name == "ctx", name
                assert all(each.kind is each.KEYWORD_ONLY for each in rest), name

    async def test_values_round_trip_and_replace_each_other(self, cache: Any) -> None:
        assert await cache.get(ACME, **self.key) is None
        for value in self.values:
            assert await cache.put(ACME, **self.key, value=value) is None
            assert await cache.get(ACME, **self.key) == self.kept(value)

    async def test_every_part_of_the_key_counts(self, cache: Any) -> None:
        await cache.put(ACME, **self.key, value=self.values[0])
        for part, other in self.other_key.items():
            assert await cache.get(ACME, **{**self.key, part: other}) is None, part

    async def test_any_object_with_a_tenant_id_is_a_context(self, cache: Any) -> None:
        await cache.put(SimpleNamespace(tenant_id="acme"), **self.key, value=self.values[0])
        assert await cache.get(ACME, **self.key) == self.kept(self.values[0])

    async def test_the_same_key_stays_apart_across_tenants(self, cache: Any) -> None:
        ours, theirs = self.values[:2]
        await cache.put(ACME, **self.key, value=ours)
        assert await cache.get(GLOBEX, **self.key) is None
        await cache.put(GLOBEX, **self.key, value=theirs)
        assert await cache.get(ACME, **self.key) == self.kept(ours)
        assert await cache.get(GLOBEX, **self.key) == self.kept(theirs)
        assert await self.invalidate(cache, GLOBEX) == self.kept(1, 0)
        assert await cache.get(GLOBEX, **self.key) is None
        assert await cache.get(ACME, **self.key) == self.kept(ours)

    async def test_a_hit_does_not_extend_the_ttl_and_zero_means_never(self, cache: Any) -> None:
        value = self.values[0]
        await cache.put(ACME, **self.other_key, value=value, ttl_seconds=0)
        await cache.put(ACME, **self.key, value=value, ttl_seconds=self.short_ttl_s)
        for _ in range(4):
            await cache.get(ACME, **self.key)
            await asyncio.sleep(self.short_ttl_s / 4 * 1.05)
        assert await cache.get(ACME, **self.key) is None
        assert await cache.get(ACME, **self.other_key) == self.kept(value)

    async def test_batches_keep_their_order_and_their_tenant(self, cache: Any) -> None:
        prefix = {part: name for part, name in self.key.items() if part != self.hash_name}
        first, second = self.values[:2]
        await cache.put_many(ACME, **prefix, values={"b": second, "a": first})
        await cache.put_many(ACME, **prefix, values={})
        wanted = {**prefix, self.hashes_name: ["b", "absent", "a", "b"]}
        expected = self.kept([second, None, first, second], [None] * 4)
        assert await cache.get_many(ACME, **wanted) == expected
        assert await cache.get_many(GLOBEX, **wanted) == [None] * 4
        assert await cache.get_many(ACME, **{**prefix, self.hashes_name: []}) == []

    async def test_callers_that_miss_at_once_compute_once_for_each_tenant(self, cache: Any) -> None:
        computed = []

        async def ask(ctx: RequestContext, value: Any) -> None:
            async def compute() -> Any:
                computed.append(ctx)
                await asyncio.sleep(0.02)
                return value

            assert await cache.get_or_compute(ctx, **self.key, compute=compute) == value

        await asyncio.gather(*map(ask, [ACME, GLOBEX] * 4, self.values[:2] * 4))
        assert len(computed) == self.kept(2, 8)

    async def test_a_failed_computation_raises_and_stores_nothing(self, cache: Any) -> None:
        with pytest.raises(ZeroDivisionError):
            await cache.get_or_compute(ACME, **self.key, compute=lambda: 1 / 0)
        assert await cache.get(ACME, **self.key) is None
        value = self.values[0]
        assert await cache.get_or_compute(ACME, **self.key, compute=lambda: value) == value


class EmbeddingCacheContract(_Contract):
    key: ClassVar = {"model_id": "bge", "model_version": "1.5", "text_hash": "h"}
    other_key: ClassVar = {"model_id": "e5", "model_version": "2", "text_hash": "H"}
    hash_name = "text_hash"
    hashes_name = "text_hashes"
    values: ClassVar = [
        Embedding([0.1, -1e-300, 1e300, 0.0]),
        Embedding(np.array([0.1, 0.2, 0.3], np.float32)),
        Embedding(np.linspace(-1, 1, 4096)),
    ]

    async def invalidate(self, cache: Any, ctx: RequestContext) -> Any:
        return await cache.invalidate_model(ctx, model_id="bge", model_version="1.5")

    async def test_invalidate_model_removes_that_version_alone(self, cache: Any) -> None:
        value = self.values[0]
        keys = [{**self.key, part: other} for part, other in self.other_key.items()]
        for key in [self.key, *keys]:
            await cache.put(ACME, **key, value=value)
        assert await self.invalidate(cache, ACME) == self.kept(2, 0)
        left = [await cache.get(ACME, **key) for key in [self.key, *keys]]
        assert left == [None, self.kept(value), self.kept(value), None]


class RetrievalCacheContract(_Contract):
    key: ClassVar = {"plan_hash": "h", "corpus_version": 0}
    other_key: ClassVar = {"plan_hash": "H", "corpus_version": 2**40}
    values: ClassVar = [
        [ChunkRef("c2", "d", "docs", 0.1 + 0.2), ChunkRef("c1", "d", "docs", -1e300)],
        [],
        [ChunkRef("é", "d", "docs", 1.0, {"z": [1, 1.5, None, True], "a": {"odd": "\0\ud800😀"}})],
    ]

    async def invalidate(self, cache: Any, ctx: RequestContext) -> Any:
        return await cache.invalidate_corpus(ctx, corpus_id="docs")

    async def test_invalidate_corpus_removes_its_own_and_the_unknown(self, cache: Any) -> None:
        corpora = {"own": "docs", "unknown": None, "other": "wiki"}
        for hash, corpus in corpora.items():
            await cache.put(ACME, plan_hash=hash, corpus_version=1, value=[], corpus_id=corpus)
        assert await self.invalidate(cache, ACME) == self.kept(2, 0)
        left = [await cache.get(ACME, plan_hash=hash, corpus_version=1) for hash in corpora]
        assert left == [None, None, self.kept([])]

    async def test_changing_a_value_does_not_change_the_cache(self, cache: Any) -> None:
        def chunks() -> list[ChunkRef]:
            return [ChunkRef("c", "d", "docs", 1.0, {"tags": ["a"]})]

        await cache.put(ACME, **self.key, value=(given := chunks()))
        for value in filter(None, [given, await cache.get(ACME, **self.key)]):
            value.pop().metadata["tags"].append("b")
        assert await cache.get(ACME, **self.key) == self.kept(chunks())


class AnswerCacheContract(_Contract):
    key: ClassVar = {"plan_hash": "h", "corpus_version": 0, "policy_version": "p1"}
    other_key: ClassVar = {"plan_hash": "H", "corpus_version": 1, "policy_version": "p2"}
    values: ClassVar = [b"an answer", b"", bytes(range(256)) * 1000]

    async def invalidate(self, cache: Any, ctx: RequestContext) -> Any:
        return await cache.invalidate_policy(ctx, policy_version="p1")

    async def test_invalidate_policy_removes_that_version_alone(self, cache: Any) -> None:
        keys = [{**self.key, part: other} for part, other in self.other_key.items()]
        for key in keys:
            await cache.put(ACME, **key, value=b"a", corpus_id="docs")
        assert await self.invalidate(cache, ACME) == self.kept(2, 0)
        assert [await cache.get(ACME, **key) for key in keys] == [None, None, self.kept(b"a")]
