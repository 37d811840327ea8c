"""Embedders, which turn questions into vectors: the protocol, and those that askonce ships."""

from askonce.embedding.bundled import BundledEmbedder
from askonce.embedding.choice import as_embedder
from askonce.embedding.function import CallableEmbedder
from askonce.embedding.langchain import LangChainEmbedder
from askonce.embedding.openai import OpenAIEmbedder
from askonce.embedding.protocol import Embedder, Vectors

__all__ = [
    "BundledEmbedder",
    "CallableEmbedder",
    "Embedder",
    "LangChainEmbedder",
    "OpenAIEmbedder",
    "Vectors",
    "as_embedder",
]
