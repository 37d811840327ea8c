"""A LangChain `Embeddings` object as an embedder. `as_embedder` wraps one in this by itself.

Most of this file works out the embedder's name, which keeps one model's vectors apart from
another's. The server is part of it, because a server with one model may answer to any model name.
"""

import inspect
import re
from functools import reduce
from typing import Protocol, runtime_checkable

from askonce.embedding.function import DEFAULT_MAX_CHARS, CallableEmbedder
from askonce.keys import digest

_MODEL_ATTRIBUTES = ("model", "model_name", "model_id", "deployment")
# Each class has its own word for it: base_url, openai_api_base, azure_endpoint and so on.
_SERVER_ATTRIBUTE = re.compile(r"(^|_)(url|uri|base|endpoint|host)$")
# Given no server, OpenAI's and Ollama's clients look in the environment, and then use their own.
_CLIENT_URLS = ("client._client.base_url", "_client._client.base_url")
_CLIENT_DEFAULTS = ("api.openai.com/v1", "localhost:11434")


@runtime_checkable
class LangChainEmbeddings(Protocol):
    """The part of `langchain_core.embeddings.Embeddings` that askonce uses."""

    def embed_query(self, text: str) -> list[float]: ...


class LangChainEmbedder(CallableEmbedder):
    """Wraps a LangChain `Embeddings`. Its name defaults to its class, model and server.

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
    # Some classes take a URL as the model. If it could hold a password or key, it is hashed.
    urls = [model for model in models if re.search("://.*[@?]", model)]
    name = ":".join([kind, *(model for model in models if model not in urls)])
    servers = [*map(_address, urls), *_chosen_servers(embeddings)]
    # Operators can read the name, and a URL's path may hold a key. So the name has only a hash.
    return f"{name}@{digest(*servers).hex()[:12]}" if servers else name


def _chosen_servers(embeddings: object) -> list[str]:
    """The addresses that the object calls, leaving out those that are its class's default."""
    given = {
        attribute: value
        for attribute, value in sorted(getattr(embeddings, "__dict__", {}).items())
        if _SERVER_ATTRIBUTE.search(attribute) and value and isinstance(value, str)
    }
    for path in _CLIENT_URLS:
        url = reduce(lambda owner, part: getattr(owner, part, None), path.split("."), embeddings)
        if url and not given:
            given[path] = str(url)
    return [
        _address(url)
        for attribute, url in given.items()
        if _address(url) not in _default_addresses(type(embeddings), attribute)
    ]


def _default_addresses(kind: type, attribute: str) -> tuple[str, ...]:
    field = getattr(kind, "model_fields", {}).get(attribute)
    default = getattr(field, "default", None)
    if inspect.isfunction(factory := getattr(field, "default_factory", None)):
        # This is LangChain's `from_env(variable, default=...)`. To call it would give the
        # variable's value, and two hosts with different values must not share a name.
        default = inspect.getclosurevars(factory).nonlocals.get("default")
    return (_address(default),) if isinstance(default, str) and default else _CLIENT_DEFAULTS


def _address(url: object) -> str:
    """A URL without its scheme, user and password, none of which changes the vectors."""
    address = re.sub(r"^(\w+://)?([^/]*@)?", "", str(url)).rstrip("/")
    return address.replace("127.0.0.1", "localhost")
