"""LangChain embeddings as an embedder."""

from typing import Protocol, runtime_checkable

from askonce.embedding.function import DEFAULT_MAX_CHARS, CallableEmbedder

_MODEL_ATTRIBUTES = ("model", "model_name", "model_id", "deployment")


@runtime_checkable
class LangChainEmbeddings(Protocol):
    """The part of `langchain_core.embeddings.Embeddings` that askonce uses."""

    def embed_query(self, text: str) -> list[float]: ...


class LangChainEmbedder(CallableEmbedder):
    """Wraps a LangChain `Embeddings`. Its name defaults to its class and model.

    Stored and asked questions both go through `embed_query`, because some models embed
    documents differently.
    """

    def __init__(
        self,
        embeddings: LangChainEmbeddings,
        *,
        name: str | None = None,
        max_chars: int = DEFAULT_MAX_CHARS,
    ) -> None:
        if not isinstance(embeddings, LangChainEmbeddings):
            raise ValueError(f"expected LangChain Embeddings, not a {type(embeddings).__name__}")
        if name is None:
            name = _name_of(embeddings)
        super().__init__(name, embeddings.embed_query, max_chars=max_chars)


def _name_of(embeddings: LangChainEmbeddings) -> str:
    kind = type(embeddings).__name__
    values = (getattr(embeddings, attribute, None) for attribute in _MODEL_ATTRIBUTES)
    # All of them count: on Azure `model` keeps its default while `deployment` picks the model.
    models = dict.fromkeys(value for value in values if isinstance(value, str) and value)
    if not models:
        raise ValueError(
            f"cannot tell which model this {kind} uses. "
            "Name it: LangChainEmbedder(embeddings, name='my-model')"
        )
    return ":".join([kind, *models])
