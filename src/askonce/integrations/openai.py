"""The cache behind an OpenAI client."""

from typing import TypeVar

from askonce.errors import needs_extra
from askonce.integrations.chat import Cache, Chat, ScopeSource
from askonce.integrations.formats import completions, responses
from askonce.integrations.sdk import cached_copy

with needs_extra("openai", "Wrapping an OpenAI client"):
    from openai import AsyncOpenAI, OpenAI

Client = TypeVar("Client", bound=OpenAI | AsyncOpenAI)


def wrap(client: Client, cache: Cache, scope: ScopeSource = None) -> Client:
    """Return a copy of the client whose chat completions and responses are cached.

    `scope` may be a function that gives each call's scope, or be left to `caching(scope=...)`.
    """
    if not isinstance(client, OpenAI | AsyncOpenAI):
        raise ValueError(f"expected an OpenAI or AsyncOpenAI client, not {type(client).__name__}")
    copy: Client = cached_copy(
        client, Chat(cache, scope), {"/chat/completions": completions, "/responses": responses}
    )
    return copy
