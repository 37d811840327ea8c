"""The cache behind an Anthropic client."""

from typing import TypeVar

from askonce.errors import needs_extra
from askonce.integrations.chat import Cache, Chat, ScopeSource
from askonce.integrations.formats import messages
from askonce.integrations.sdk import cached_copy

with needs_extra("anthropic", "Wrapping an Anthropic client"):
    from anthropic import Anthropic, AsyncAnthropic

Client = TypeVar("Client", bound=Anthropic | AsyncAnthropic)


def wrap(client: Client, cache: Cache, scope: ScopeSource = None) -> Client:
    """Return a copy of the client whose messages are cached.

    `scope` may be a function that gives each call's scope, or be left to `caching(scope=...)`.
    """
    if not isinstance(client, Anthropic | AsyncAnthropic):
        raise ValueError(
            f"expected an Anthropic or AsyncAnthropic client, not {type(client).__name__}"
        )
    copy: Client = cached_copy(client, Chat(cache, scope), {"/v1/messages": messages})
    return copy
