"""What every integration reduces a model call to: a `ChatRequest` and a `ChatReply`, in JSON.

The code that reads a request or a reply simply assumes the shape that it can cache. Any other
shape raises one of `UNCACHEABLE`, and the call then goes on as it would without a cache.
"""

import json
from collections.abc import Callable
from typing import Any, NamedTuple, TypeAlias

from askonce.costs import Cost
from askonce.integrations.schemas import fits

Json: TypeAlias = dict[str, Any]
Parameters: TypeAlias = Callable[[str], Any]
"""Gives the value of a request's parameter by its name, or None."""

UNCACHEABLE = (ValueError, LookupError, TypeError, AttributeError, RecursionError)

# The fields in which servers that speak OpenAI's chat completions return a model's reasoning.
REASONING_FIELDS = ("reasoning_content", "reasoning", "reasoning_details", "thinking_blocks")


class ChatRequest(NamedTuple):
    """A call to a chat model.

    settings: everything besides the messages that bears on the reply.
    credentials: who is calling. They count like settings, unless answers are shared across users.
    cache_control: the request's Cache-Control header, in lower case.
    same_wording: whether only the same question may be served, and no paraphrase.
    """

    messages: list[Json]
    settings: Json
    credentials: object = None
    cache_control: str = ""
    same_wording: bool = False


class ChatReply(NamedTuple):
    """A finished reply: the text of its answer, and the `body` that a hit is rebuilt from."""

    text: str
    body: object
    tokens: int
    cost: Cost | None


def require(condition: object, otherwise: str) -> None:
    """Give up on caching this request or reply unless `condition` holds."""
    if not condition:
        raise ValueError(otherwise)


def require_standalone(parameter: Parameters) -> None:
    """Give up on a request that the provider has to see, even if we know its answer."""
    require(not parameter("conversation"), "the provider must add this turn to a conversation")
    require(not parameter("background"), "the reply comes later")


def output_format(parameter: Parameters) -> Any:
    """The format that a request asks for, in whichever of OpenAI's and Anthropic's ways."""
    config = parameter("text") or parameter("output_config") or {}
    return parameter("response_format") or config.get("format") or parameter("output_format")


def require_format(text: str, wanted: Json | None) -> None:
    """Give up on a reply that is not the JSON that was asked for, or every retry would get it."""
    if not wanted or wanted.get("type") not in ("json_object", "json_schema"):
        return
    value = json.loads(text, parse_constant=lambda name: require(False, f"{name} is not JSON"))
    schema = wanted.get("json_schema", wanted).get("schema") or {}
    require(fits(value, schema), "the reply is not known to fit its schema")


def unspent(usage: Json) -> Json:
    """A reply's usage with every count at zero, so that code which reads it finds its fields."""
    zeros = {key: 0 for key, value in usage.items() if type(value) in (int, float)}
    details = {key: unspent(value) for key, value in usage.items() if isinstance(value, dict)}
    return usage | zeros | details


def without(fields: Json, *keys: str) -> Json:
    return {key: value for key, value in fields.items() if key not in keys}
