"""Three caches with three invalidation rules: embeddings, retrievals and answers.

Start with `bundle.py`. A value can be found in three tiers: L0 is a copy in this process, L1 is
the table in Postgres, and L2 finds it by a reworded query.
"""

from askonce.caches.abstract import AnswerCache, EmbeddingCache, RetrievalCache
from askonce.caches.answer import MemoryAnswerCache, NoopAnswerCache, TieredAnswerCache
from askonce.caches.blocking import (
    BlockingAnswerCache,
    BlockingCachedEmbedder,
    BlockingCaches,
    BlockingEmbeddingCache,
    BlockingRetrievalCache,
    BlockingSemanticEmbeddingCache,
)
from askonce.caches.bundle import Caches
from askonce.caches.cached_embedder import CachedEmbedder
from askonce.caches.embedding import MemoryEmbeddingCache, NoopEmbeddingCache
from askonce.caches.keys import UNKNOWN_VERSION, plan_hash, text_hash
from askonce.caches.retrieval import MemoryRetrievalCache, NoopRetrievalCache, TieredRetrievalCache
from askonce.caches.semantic_embedding import SemanticEmbeddingCache
from askonce.caches.settings import CacheSettings, Settings
from askonce.caches.stores.similar import Similarity
from askonce.caches.values import ChunkRef, Embedding, Query, RequestContext
from askonce.costs import Costed

__all__ = [
    "UNKNOWN_VERSION",
    "AnswerCache",
    "BlockingAnswerCache",
    "BlockingCachedEmbedder",
    "BlockingCaches",
    "BlockingEmbeddingCache",
    "BlockingRetrievalCache",
    "BlockingSemanticEmbeddingCache",
    "CacheSettings",
    "CachedEmbedder",
    "Caches",
    "ChunkRef",
    "Costed",
    "Embedding",
    "EmbeddingCache",
    "MemoryAnswerCache",
    "MemoryEmbeddingCache",
    "MemoryRetrievalCache",
    "NoopAnswerCache",
    "NoopEmbeddingCache",
    "NoopRetrievalCache",
    "Query",
    "RequestContext",
    "RetrievalCache",
    "SemanticEmbeddingCache",
    "Settings",
    "Similarity",
    "TieredAnswerCache",
    "TieredRetrievalCache",
    "plan_hash",
    "text_hash",
]
