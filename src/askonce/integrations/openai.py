"""`wrap`: the cache behind an OpenAI client, or one for Azure or another compatible server."""

from typing import TypeVar

from askonce.errors import needs_extra
from askonce.integrations.chat import Cache, ScopeSource
from askonce.integrations.sdk import cached_copy
from askonce.integrations.transport import HttpCache

with needs_extra("openai", "Wrapping an OpenAI client"):
    from openai import AsyncOpenAI, OpenAI

Client = TypeVar("Client", bound=OpenAI | AsyncOpenAI)


def wrap(client: Client, cache: Cache, scope: ScopeSource = None) -> Client:
    """Return a copy of the client whose chat completions and responses are cached.

    `scope` may be a function that gives each call's scope, or be left to `caching(scope=...)`.
    """
    if not isinstance(client, OpenAI | AsyncOpenAI):
        raise ValueError(f"expected an OpenAI or AsyncOpenAI client, not {type(client).__name__}")
    copy: Client = cached_copy(client, HttpCache(cache, scope))
    return copy
