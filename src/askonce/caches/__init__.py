"""Three caches with three invalidation rules: embeddings, retrievals and answers."""

from askonce.caches.answer import AnswerCache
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
from askonce.caches.embedding import EmbeddingCache
from askonce.caches.hashes import plan_hash, text_hash
from askonce.caches.keys import UNKNOWN_VERSION
from askonce.caches.providers import (
    MemoryAnswerCache,
    MemoryEmbeddingCache,
    MemoryRetrievalCache,
    NoopAnswerCache,
    NoopEmbeddingCache,
    NoopRetrievalCache,
    PostgresAnswerCache,
    PostgresEmbeddingCache,
    PostgresRetrievalCache,
    TieredAnswerCache,
    TieredEmbeddingCache,
    TieredRetrievalCache,
)
from askonce.caches.retrieval import RetrievalCache
from askonce.caches.semantic_embedding import SemanticEmbeddingCache
from askonce.caches.settings import CacheSettings, Settings
from askonce.caches.stores.similar import Similarity
from askonce.caches.values import ChunkRef, Embedding, Query, RequestContext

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
    "Embedding",
    "EmbeddingCache",
    "MemoryAnswerCache",
    "MemoryEmbeddingCache",
    "MemoryRetrievalCache",
    "NoopAnswerCache",
    "NoopEmbeddingCache",
    "NoopRetrievalCache",
    "PostgresAnswerCache",
    "PostgresEmbeddingCache",
    "PostgresRetrievalCache",
    "Query",
    "RequestContext",
    "RetrievalCache",
    "SemanticEmbeddingCache",
    "Settings",
    "Similarity",
    "TieredAnswerCache",
    "TieredEmbeddingCache",
    "TieredRetrievalCache",
    "plan_hash",
    "text_hash",
]
