"""An embedder that asks the cache first, so that a re-ingest embeds only new text."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

from askonce.caches.calling import perform
from askonce.caches.embedding import EmbeddingCache
from askonce.caches.hashes import text_hash
from askonce.caches.values import Context, Embedding
from askonce.embedding import Embedder
from askonce.runtime.steps import Call, Steps
from askonce.validation import checked_name, checked_number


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
        self._cache = cache
        self._function = _as_function(embedder)
        self._model_id = checked_name("model_id", model_id)
        self._model_version = checked_name("model_version", model_version)
        self._batch_size = int(checked_number("batch_size", batch_size, 1, 1e9))

    async def embed(self, ctx: Context, texts: Iterable[str]) -> list[Embedding]:
        """One embedding for each text, never a borrowed one.

        What the embedder raises passes through, and the batches before it stay cached.
        """
        if isinstance(texts, str):
            raise ValueError("texts must be a list of strings, not a bare string")
        texts = list(texts)
        hashes = [text_hash(text) for text in texts]
        distinct = dict(zip(hashes, texts, strict=True))
        id, version = self._model_id, self._model_version
        cached = await self._cache.get_many(
            ctx, model_id=id, model_version=version, text_hashes=list(distinct)
        )
        known = {hash: found for hash, found in zip(distinct, cached, strict=True) if found}
        missing = [hash for hash in distinct if hash not in known]
        for start in range(0, len(missing), self._batch_size):
            batch = missing[start : start + self._batch_size]
            made = await perform(self._embed([distinct[hash] for hash in batch]))
            new = dict(zip(batch, made, strict=True))
            await self._cache.put_many(ctx, model_id=id, model_version=version, values=new)
            known.update(new)
        return [known[hash] for hash in hashes]

    def _embed(self, texts: list[str]) -> Steps[list[Embedding]]:
        vectors = list((yield Call(partial(self._function, texts))))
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
