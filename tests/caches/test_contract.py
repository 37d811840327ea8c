"""The contract suite, on each implementation."""

import os
import uuid

import psycopg
import pytest

from askonce import caches as package
from askonce import upgrade
from askonce.caches import AnswerCache, Caches, EmbeddingCache, RetrievalCache
from askonce.caches.contract import (
    AnswerCacheContract,
    EmbeddingCacheContract,
    RetrievalCacheContract,
)
from tests.support import with_database


class MinimalEmbeddings(EmbeddingCache):
    """Has the abstract methods alone, and so inherits its batches and single-flight."""

    def __init__(self):
        self._inner = package.MemoryEmbeddingCache()

    async def get(self, ctx, *, model_id, model_version, text_hash):
        return await self._inner.get(ctx, **_keywords(locals()))

    async def put(self, ctx, *, model_id, model_version, text_hash, value, ttl_seconds=None):
        await self._inner.put(ctx, **_keywords(locals()))

    async def invalidate_model(self, ctx, *, model_id, model_version):
        return await self._inner.invalidate_model(ctx, **_keywords(locals()))


class MinimalRetrievals(RetrievalCache):
    def __init__(self):
        self._inner = package.MemoryRetrievalCache()

    async def get(self, ctx, *, plan_hash, corpus_version):
        return await self._inner.get(ctx, **_keywords(locals()))

    async def put(self, ctx, *, plan_hash, corpus_version, value, ttl_seconds=None, corpus_id=None):
        await self._inner.put(ctx, **_keywords(locals()))

    async def invalidate_corpus(self, ctx, *, corpus_id):
        return await self._inner.invalidate_corpus(ctx, corpus_id=corpus_id)


class MinimalAnswers(AnswerCache):
    def __init__(self):
        self._inner = package.MemoryAnswerCache()

    async def get(self, ctx, *, plan_hash, corpus_version, policy_version):
        return await self._inner.get(ctx, **_keywords(locals()))

    async def put(
        self,
        ctx,
        *,
        plan_hash,
        corpus_version,
        policy_version,
        value,
        ttl_seconds=None,
        corpus_id=None,
    ):
        await self._inner.put(ctx, **_keywords(locals()))

    async def invalidate_policy(self, ctx, *, policy_version):
        return await self._inner.invalidate_policy(ctx, policy_version=policy_version)


def _keywords(arguments):
    return {name: value for name, value in arguments.items() if name not in ("self", "ctx")}


@pytest.fixture(scope="session")
def shared_url(request):
    """One database for all of these tests, in which each takes a namespace."""
    if url := os.environ.get("ASKONCE_TEST_URL"):
        upgrade(url)
        return url
    url = request.getfixturevalue("server").url
    with psycopg.connect(url, autocommit=True) as admin:
        admin.execute("CREATE DATABASE contracts TEMPLATE migrated")
    return with_database(url, "contracts")


class OnEveryProvider:
    @pytest.fixture(params=["Tiered", "Postgres", "Memory", "Noop", "Minimal"])
    async def cache(self, request):
        provider = request.param
        self.keeps = provider != "Noop"
        if provider == "Minimal":
            yield self.minimal()
            return
        if provider in ("Memory", "Noop"):
            yield getattr(package, f"{provider}{self.name.title()}Cache")()
            return
        url, namespace = request.getfixturevalue("shared_url"), str(uuid.uuid4())
        async with Caches(url, namespace, tiered=provider == "Tiered") as caches:
            yield getattr(caches, self.name)


async def test_the_default_caches_are_the_tiered_ones(shared_url):
    async with Caches(shared_url) as caches:
        assert type(caches.retrieval) is package.TieredRetrievalCache
        assert type(caches.answer) is package.TieredAnswerCache


class TestEmbeddings(OnEveryProvider, EmbeddingCacheContract):
    name, minimal = "embedding", MinimalEmbeddings


class TestRetrievals(OnEveryProvider, RetrievalCacheContract):
    name, minimal = "retrieval", MinimalRetrievals


class TestAnswers(OnEveryProvider, AnswerCacheContract):
    name, minimal = "answer", MinimalAnswers


class TestSemanticEmbeddings(EmbeddingCacheContract):
    @pytest.fixture
    def cache(self):
        return package.SemanticEmbeddingCache(package.MemoryEmbeddingCache())
