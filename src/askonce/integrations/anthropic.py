"""`wrap`: the cache behind an Anthropic client, or one for Bedrock, Vertex or another cloud."""

from typing import Any, TypeVar

from askonce.errors import needs_extra
from askonce.integrations.chat import Cache, ScopeSource
from askonce.integrations.sdk import cached_copy
from askonce.integrations.transport import HttpCache

with needs_extra("anthropic", "Wrapping an Anthropic client"):
    # The clouds' clients have no public base class in common with `Anthropic`.
    from anthropic._base_client import BaseClient

Client = TypeVar("Client", bound="BaseClient[Any, Any]")


def wrap(client: Client, cache: Cache, scope: ScopeSource = None) -> Client:
    """Return a copy of the client whose messages are cached.

    `scope` may be a function that gives each call's scope, or be left to `caching(scope=...)`.
    """
    if not isinstance(client, BaseClient):
        raise ValueError(
            f"expected an Anthropic client, such as Anthropic or AsyncAnthropicBedrock, "
            f"not {type(client).__name__}"
        )
    copy: Client = cached_copy(client, HttpCache(cache, scope))
    return copy
