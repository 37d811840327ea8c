"""Lending a reworded text the embedding of one that shares most of its words."""

import threading
from collections.abc import Iterable, Mapping

from cachetools import LRUCache

from askonce.caches import hashes
from askonce.caches.embedding import EmbeddingCache
from askonce.caches.keys import KeyPrefix, model_prefix
from askonce.caches.token_index import TokenIndex, tokens_of
from askonce.caches.turns import Computation
from askonce.caches.values import Context, Embedding
from askonce.runtime.threads import reset_now_and_after_fork
from askonce.validation import checked_number

_MOST_INDEXES = 10_000
_MOST_CANDIDATES = 1_000


class SemanticEmbeddingCache(EmbeddingCache):
    """Adds `get_semantic` to any embedding cache. Every other call is the inner cache's.

    It indexes the texts given to it as `text=`, in this process, up to `max_texts` for each tenant
    and model version. The vectors stay in the inner cache, so they expire and are purged there.
    """

    def __init__(
        self, inner: EmbeddingCache, *, threshold: float = 0.5, max_texts: int = 100_000
    ) -> None:
        self._inner = inner
        self._threshold = checked_number("threshold", threshold, 0.01, 1)
        self._max_texts = int(checked_number("max_texts", max_texts, 1, 1e9))
        reset_now_and_after_fork(self)

    def reset(self) -> None:
        self._lock = threading.Lock()
        self._indexes: LRUCache[KeyPrefix, TokenIndex] = LRUCache(_MOST_INDEXES)

    async def get_semantic(
        self,
        ctx: Context,
        *,
        model_id: str,
        model_version: str,
        text: str,
        text_hash: str | None = None,
    ) -> Embedding | None:
        """This text's embedding, or else that of the most similar text, marked as `borrowed`.

        Words in common are no proof of the same meaning: "opened" and "unopened" overlap by half.
        A borrowed vector may widen a search, but must not decide which answer is served.
        """
        prefix, own_hash = model_prefix(ctx, model_id, model_version), hashes.text_hash(text)
        hash = own_hash if text_hash is None else text_hash
        model = {"model_id": model_id, "model_version": model_version}
        if exact := await self._inner.get(ctx, **model, text_hash=hash):
            self._index(prefix, hash, text)
            return exact
        with self._lock:
            if not (index := self._indexes.get(prefix)):
                return None
            index.discard(hash)
            ranked = index.nearest(tokens_of(text), self._threshold, _MOST_CANDIDATES)
        for candidates in filter(None, [ranked[:1], ranked[1:]]):  # the best is nearly always there
            found = await self._inner.get_many(ctx, **model, text_hashes=candidates)
            for candidate, embedding in zip(candidates, found, strict=True):
                with self._lock:
                    if embedding:
                        index.note_use(candidate)
                        return Embedding(embedding.vector, borrowed=True)
                    index.discard(candidate)
        return None

    async def get(
        self, ctx: Context, *, model_id: str, model_version: str, text_hash: str
    ) -> Embedding | None:
        return await self._inner.get(
            ctx, model_id=model_id, model_version=model_version, text_hash=text_hash
        )

    async def put(
        self,
        ctx: Context,
        *,
        model_id: str,
        model_version: str,
        text_hash: str,
        value: Embedding,
        ttl_seconds: float | None = None,
        text: str | None = None,
    ) -> None:
        """With `text=`, similar texts can borrow this embedding."""
        key = {"model_id": model_id, "model_version": model_version, "text_hash": text_hash}
        await self._inner.put(ctx, **key, value=value, ttl_seconds=ttl_seconds)
        self._index(model_prefix(ctx, model_id, model_version), text_hash, text)

    async def invalidate_model(self, ctx: Context, *, model_id: str, model_version: str) -> int:
        with self._lock:
            self._indexes.pop(model_prefix(ctx, model_id, model_version), None)
        return await self._inner.invalidate_model(
            ctx, model_id=model_id, model_version=model_version
        )

    async def get_many(
        self, ctx: Context, *, model_id: str, model_version: str, text_hashes: Iterable[str]
    ) -> list[Embedding | None]:
        return await self._inner.get_many(
            ctx, model_id=model_id, model_version=model_version, text_hashes=text_hashes
        )

    async def put_many(
        self,
        ctx: Context,
        *,
        model_id: str,
        model_version: str,
        values: Mapping[str, Embedding],
        ttl_seconds: float | None = None,
        texts: Mapping[str, str] | None = None,
    ) -> None:
        """`texts` maps the same hashes to their texts."""
        model = {"model_id": model_id, "model_version": model_version}
        await self._inner.put_many(ctx, **model, values=values, ttl_seconds=ttl_seconds)
        prefix = model_prefix(ctx, model_id, model_version)
        for hash, text in (texts or {}).items():
            self._index(prefix, hash, text)

    async def get_or_compute(
        self,
        ctx: Context,
        *,
        model_id: str,
        model_version: str,
        text_hash: str,
        compute: Computation[Embedding],
        ttl_seconds: float | None = None,
        text: str | None = None,
    ) -> Embedding:
        """This never borrows."""
        key = {"model_id": model_id, "model_version": model_version, "text_hash": text_hash}
        value = await self._inner.get_or_compute(
            ctx, **key, compute=compute, ttl_seconds=ttl_seconds
        )
        self._index(model_prefix(ctx, model_id, model_version), text_hash, text)
        return value

    def _index(self, prefix: KeyPrefix, hash: str, text: str | None) -> None:
        if text is None:
            return
        tokens = tokens_of(text)
        with self._lock:
            if prefix not in self._indexes:
                self._indexes[prefix] = TokenIndex(self._max_texts)
            self._indexes[prefix].add(hash, tokens)
