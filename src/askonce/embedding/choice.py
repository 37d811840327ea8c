"""What `embedder=` accepts."""

from askonce.embedding.bundled import MULTILINGUAL, BundledEmbedder
from askonce.embedding.langchain import LangChainEmbedder, LangChainEmbeddings
from askonce.embedding.protocol import Embedder


def as_embedder(value: object) -> Embedder:
    """Accept None, "multilingual", a bundled model's name, an Embedder or LangChain Embeddings."""
    if value is None:
        return BundledEmbedder()
    if isinstance(value, str):
        return BundledEmbedder(MULTILINGUAL if value == "multilingual" else value)
    if isinstance(value, type):
        raise ValueError(f"embedder must be an instance, not the class {value.__name__} itself")
    if isinstance(value, Embedder):
        return value
    if isinstance(value, LangChainEmbeddings):
        return LangChainEmbedder(value)
    if callable(value):
        raise ValueError(
            "an embedding function needs a name, which keeps its vectors apart from other "
            "models'. Wrap it: CallableEmbedder(name, fn)"
        )
    raise ValueError(
        "embedder must be a bundled model's name, an Embedder or LangChain Embeddings, "
        f"not a {type(value).__name__}"
    )
