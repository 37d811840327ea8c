"""Three caches with three invalidation rules: embeddings, retrievals and answers."""

from askonce.caches.answers import AnswerCache
from askonce.caches.blocking import (
    BlockingAnswerCache,
    BlockingCachedEmbedder,
    BlockingCaches,
    BlockingEmbeddingCache,
    BlockingRetrievalCache,
    BlockingSemanticEmbeddingCache,
)
from askonce.caches.borrowing import SemanticEmbeddingCache
from askonce.caches.embedder import CachedEmbedder
from askonce.caches.embeddings import EmbeddingCache
from askonce.caches.hashes import plan_hash, text_hash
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
from askonce.caches.retrievals import RetrievalCache
from askonce.caches.settings import CacheSettings, Settings
from askonce.caches.shelves import UNKNOWN_VERSION
from askonce.caches.similarity import Similarity
from askonce.caches.together import Caches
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
