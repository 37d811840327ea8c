import numpy as np
import pytest
from langchain_core.embeddings import DeterministicFakeEmbedding

from askonce.caches import CachedEmbedder, Embedding, MemoryEmbeddingCache
from askonce.embedding import BundledEmbedder, CallableEmbedder
from tests.caches.entries import ACME, GLOBEX, MODEL


async def test_a_re_ingest_embeds_only_new_text():
    calls = []

    async def embed(texts):
        calls.append(texts)
        return [[len(text)] for text in texts]

    embedder = CachedEmbedder(MemoryEmbeddingCache(), embed, **MODEL, batch_size=2)
    await embedder.embed(ACME, ["a", "bb", "a", "\0\ud800"])
    assert await embedder.embed(ACME, ["ccc", "bb", "a"]) == [Embedding([n]) for n in (3, 2, 1)]
    await embedder.embed(GLOBEX, ["a"])
    assert calls == [["a", "bb"], ["\0\ud800"], ["ccc"], ["a"]]


async def test_it_wraps_bundled_and_langchain_embedders():
    text, bundled, langchain = (
        "a chunk " * 50,
        BundledEmbedder(),
        DeterministicFakeEmbedding(size=8),
    )
    for model, embed in [(bundled, bundled.embed), (langchain, langchain.embed_documents)]:
        embedder = CachedEmbedder(MemoryEmbeddingCache(), model, **MODEL)
        for _ in range(2):
            [found] = await embedder.embed(ACME, [text])
            assert np.array_equal(found.vector, embed([text])[0])


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (lambda texts: [], "0 vectors for 1 texts"),
        (CallableEmbedder("short", lambda text: [1], max_chars=3), "4 characters"),
    ],
)
async def test_a_text_left_without_a_vector_is_an_error(model, message):
    with pytest.raises(ValueError, match=message):
        await CachedEmbedder(MemoryEmbeddingCache(), model, **MODEL).embed(ACME, ["text"])
