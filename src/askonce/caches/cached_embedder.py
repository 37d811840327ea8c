"""`CachedEmbedder`: an embedder that asks the cache first, so a re-ingest embeds only new text."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

from askonce.caches.abstract import EmbeddingCache
from askonce.caches.keys import text_hash
from askonce.caches.values import Context, Embedding
from askonce.embedding import Embedder
from askonce.runtime.methods import awaitable
from askonce.runtime.steps import Call, Steps, resolved
from askonce.validation import checked_name, checked_number


class EmbedderSetup:
    """The checked arguments of `CachedEmbedder`. The cache may be async or blocking."""

    def __init__(
        self, cache: Any, embedder: object, model_id: str, model_version: str, batch_size: int
    ) -> None:
        self.cache: EmbeddingCache = cache
        self.function = _as_function(embedder)
        self.model_id = checked_name("model_id", model_id)
        self.model_version = checked_name("model_version", model_version)
        self.batch_size = int(checked_number("batch_size", batch_size, 1, 1e9))


def embed(setup: EmbedderSetup, ctx: Context, texts: Iterable[str]) -> Steps[list[Embedding]]:
    """Return an embedding for each text, calling the embedder only for those not in the cache.

    What the embedder raises passes through, and the batches before it stay cached.
    """
    if isinstance(texts, str):
        raise ValueError("texts must be a list of strings, not a bare string")
    texts = list(texts)
    hashes = [text_hash(text) for text in texts]
    distinct = dict(zip(hashes, texts, strict=True))
    cache, id, version = setup.cache, setup.model_id, setup.model_version
    cached = yield from resolved(
        cache.get_many(ctx, model_id=id, model_version=version, text_hashes=list(distinct))
    )
    known = {hash: found for hash, found in zip(distinct, cached, strict=True) if found}
    missing = [hash for hash in distinct if hash not in known]
    for start in range(0, len(missing), setup.batch_size):
        batch = missing[start : start + setup.batch_size]
        made = yield from _run_embedder(setup, [distinct[hash] for hash in batch])
        new = dict(zip(batch, made, strict=True))
        yield from resolved(cache.put_many(ctx, model_id=id, model_version=version, values=new))
        known.update(new)
    return [known[hash] for hash in hashes]


class CachedEmbedder:
    """Wraps an `Embedder`, LangChain `Embeddings`, or a function from texts to their vectors.

    The function may be async. Change `model_version` whenever the vectors change.
    """

    def __init__(
        self,
        cache: EmbeddingCache,
        embedder: object,
        *,
        model_id: str,
        model_version: str,
        batch_size: int = 128,
    ) -> None:
        self._engine = EmbedderSetup(cache, embedder, model_id, model_version, batch_size)

    embed = awaitable(embed, traced=False)


def _run_embedder(setup: EmbedderSetup, texts: list[str]) -> Steps[list[Embedding]]:
    vectors = list((yield Call(partial(setup.function, texts))))
    if len(vectors) != len(texts):
        raise ValueError(f"the embedder gave {len(vectors)} vectors for {len(texts)} texts")
    for text, vector in zip(texts, vectors, strict=True):
        if vector is None:
            raise ValueError(
                f"the embedder cannot read a text of {len(text):,} characters whole: "
                "make the chunks smaller, or raise its max_chars"
            )
    return [each if isinstance(each, Embedding) else Embedding(each) for each in vectors]


def _as_function(embedder: object) -> Callable[[list[str]], Any]:
    if isinstance(embedder, Embedder):
        return embedder.embed
    if callable(function := getattr(embedder, "embed_documents", embedder)):
        return function
    raise ValueError(
        "embedder must be an Embedder, LangChain Embeddings or a function of a list of texts, "
        f"not a {type(embedder).__name__}"
    )
