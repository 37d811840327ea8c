"""Turns the `embedder=` argument into an embedder. The semantic cache's Matcher calls this."""

from askonce.embedding.bundled import ENGLISH, MULTILINGUAL, BundledEmbedder
from askonce.embedding.langchain import LangChainEmbedder, LangChainEmbeddings
from askonce.embedding.protocol import Embedder

OTHER_LANGUAGES = f"{MULTILINGUAL} (default)"
"""The name that a cache with no `embedder=` stores vectors under, in languages other than English.

It differs from the model's own name because such entries also belong with the English model's:
see `configured_name`.
"""


def configured_name(embedder_name: str) -> str:
    """The name of the `embedder=` choice that led to this embedder.

    Leaving `embedder=` out is one choice that uses two models, and it goes by the English model's
    name. What does not depend on vectors is kept under this name: the key that finds a repeated
    question, and applied settings. So both hold whichever of the two models embedded an entry.
    """
    return ENGLISH if embedder_name == OTHER_LANGUAGES else embedder_name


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
