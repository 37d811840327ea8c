"""`SemanticEmbeddingCache`: lending a text the embedding of one that shares most of its words.

It wraps any embedding cache, the *inner* one. Only the calls on that are counted and traced. The
functions here become the methods of this class and of its blocking form.
"""

import threading
from collections.abc import Iterable, Mapping
from typing import Any

from cachetools import LRUCache

from askonce.caches import keys
from askonce.caches.abstract import EmbeddingCache
from askonce.caches.keys import KeyPrefix, model_prefix
from askonce.caches.token_index import TokenIndex, tokens_of
from askonce.caches.values import Computation, Context, Embedding
from askonce.runtime.methods import awaitable
from askonce.runtime.steps import Steps, resolved
from askonce.runtime.threads import reset_now_and_after_fork
from askonce.validation import checked_number

_MOST_INDEXES = 10_000
_MOST_CANDIDATES = 1_000


class Lender:
    """The inner cache, async or blocking, and an index of texts for each tenant and model."""

    def __init__(self, inner: Any, threshold: float, max_texts: int) -> None:
        self.inner: EmbeddingCache = inner
        self.threshold = checked_number("threshold", threshold, 0.01, 1)
        self._max_texts = int(checked_number("max_texts", max_texts, 1, 1e9))
        reset_now_and_after_fork(self)

    def reset(self) -> None:
        self.lock = threading.Lock()
        self.indexes: LRUCache[KeyPrefix, TokenIndex] = LRUCache(_MOST_INDEXES)

    def index(self, prefix: KeyPrefix, hash: str, text: str | None) -> None:
        if text is None:
            return
        tokens = tokens_of(text)
        with self.lock:
            if prefix not in self.indexes:
                self.indexes[prefix] = TokenIndex(self._max_texts)
            self.indexes[prefix].add(hash, tokens)


def get_semantic(
    lender: Lender,
    ctx: Context,
    *,
    model_id: str,
    model_version: str,
    text: str,
    text_hash: str | None = None,
) -> Steps[Embedding | None]:
    """This text's embedding, or else that of the most similar text, marked as `borrowed`.

    Words in common are no proof of the same meaning: "opened" and "unopened" overlap by half.
    A borrowed vector may widen a search, but must not decide which answer is served.
    """
    prefix, own_hash = model_prefix(ctx, model_id, model_version), keys.text_hash(text)
    hash = own_hash if text_hash is None else text_hash
    model = {"model_id": model_id, "model_version": model_version}
    if exact := (yield from resolved(lender.inner.get(ctx, **model, text_hash=hash))):
        lender.index(prefix, hash, text)
        return exact
    with lender.lock:
        if not (index := lender.indexes.get(prefix)):
            return None
        index.discard(hash)
        ranked = index.nearest(tokens_of(text), lender.threshold, _MOST_CANDIDATES)
    # The best text is tried alone first, since the inner cache nearly always still has it.
    for candidates in filter(None, [ranked[:1], ranked[1:]]):
        found = yield from resolved(lender.inner.get_many(ctx, **model, text_hashes=candidates))
        for candidate, embedding in zip(candidates, found, strict=True):
            with lender.lock:
                if embedding:
                    index.note_use(candidate)
                    return Embedding(embedding.vector, borrowed=True)
                index.discard(candidate)
    return None


def get(
    lender: Lender, ctx: Context, *, model_id: str, model_version: str, text_hash: str
) -> Steps[Embedding | None]:
    """The inner cache's embedding of this very text, or None."""
    return resolved(
        lender.inner.get(ctx, model_id=model_id, model_version=model_version, text_hash=text_hash)
    )


def put(
    lender: Lender,
    ctx: Context,
    *,
    model_id: str,
    model_version: str,
    text_hash: str,
    value: Embedding,
    ttl_seconds: float | None = None,
    text: str | None = None,
) -> Steps[None]:
    """Store an embedding. With `text=`, similar texts can then borrow it."""
    key = {"model_id": model_id, "model_version": model_version, "text_hash": text_hash}
    yield from resolved(lender.inner.put(ctx, **key, value=value, ttl_seconds=ttl_seconds))
    lender.index(model_prefix(ctx, model_id, model_version), text_hash, text)


def invalidate_model(
    lender: Lender, ctx: Context, *, model_id: str, model_version: str, connection: object = None
) -> Steps[int]:
    """Remove the tenant's embeddings of this model version, and forget their texts.

    With `connection=`, the inner cache's purge joins the application's transaction.
    """
    with lender.lock:
        lender.indexes.pop(model_prefix(ctx, model_id, model_version), None)
    options: dict[str, Any] = {"model_id": model_id, "model_version": model_version}
    if connection is not None:  # a user's own `EmbeddingCache` need not take one
        options["connection"] = connection
    return resolved(lender.inner.invalidate_model(ctx, **options))


def get_many(
    lender: Lender, ctx: Context, *, model_id: str, model_version: str, text_hashes: Iterable[str]
) -> Steps[list[Embedding | None]]:
    """`get` each hash, in order."""
    return resolved(
        lender.inner.get_many(
            ctx, model_id=model_id, model_version=model_version, text_hashes=text_hashes
        )
    )


def put_many(
    lender: Lender,
    ctx: Context,
    *,
    model_id: str,
    model_version: str,
    values: Mapping[str, Embedding],
    ttl_seconds: float | None = None,
    texts: Mapping[str, str] | None = None,
) -> Steps[None]:
    """`put` each value under its text hash. `texts` maps the same hashes to their texts."""
    model = {"model_id": model_id, "model_version": model_version}
    yield from resolved(lender.inner.put_many(ctx, **model, values=values, ttl_seconds=ttl_seconds))
    prefix = model_prefix(ctx, model_id, model_version)
    for hash, text in (texts or {}).items():
        lender.index(prefix, hash, text)


def get_or_compute(
    lender: Lender,
    ctx: Context,
    *,
    model_id: str,
    model_version: str,
    text_hash: str,
    compute: Computation[Embedding],
    ttl_seconds: float | None = None,
    text: str | None = None,
) -> Steps[Embedding]:
    """`get`, or else store what `compute()` gives. This never borrows an embedding."""
    key = {"model_id": model_id, "model_version": model_version, "text_hash": text_hash}
    value = yield from resolved(
        lender.inner.get_or_compute(ctx, **key, compute=compute, ttl_seconds=ttl_seconds)
    )
    lender.index(model_prefix(ctx, model_id, model_version), text_hash, text)
    return value


class SemanticEmbeddingCache(EmbeddingCache):
    """Adds `get_semantic` to any embedding cache. Every other call is the inner cache's.

    It indexes the texts given to it as `text=`, in this process, up to `max_texts` for each tenant
    and model version. The vectors stay in the inner cache, so they expire and are purged there.
    """

    def __init__(
        self, inner: EmbeddingCache, *, threshold: float = 0.5, max_texts: int = 100_000
    ) -> None:
        self._engine = Lender(inner, threshold, max_texts)

    get_semantic = awaitable(get_semantic, traced=False)
    get = awaitable(get, traced=False)
    put = awaitable(put, traced=False)
    invalidate_model = awaitable(invalidate_model, traced=False)
    get_many = awaitable(get_many, traced=False)
    put_many = awaitable(put_many, traced=False)
    get_or_compute = awaitable(get_or_compute, traced=False)
