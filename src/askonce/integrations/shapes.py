"""What every integration reduces a model call to: a `Request` and a `Reply`, in plain JSON.

The code that reads a request or a reply simply assumes the shape that it can cache. Any other
shape raises one of `UNCACHEABLE`, and the call then goes on as it would without a cache.
"""

import json
from typing import Any, NamedTuple, TypeAlias

from askonce.costs import Cost
from askonce.integrations.schemas import fits

Json: TypeAlias = dict[str, Any]

UNCACHEABLE = (ValueError, LookupError, TypeError, AttributeError, RecursionError)

# The fields in which servers that speak OpenAI's chat completions return a model's reasoning.
REASONING_FIELDS = ("reasoning_content", "reasoning", "reasoning_details", "thinking_blocks")


class Request(NamedTuple):
    """A call to a chat model.

    settings: everything besides the messages that bears on the reply.
    credentials: who is calling. They count like settings, unless answers are shared across users.
    cache_control: the request's Cache-Control header.
    same_wording: whether only the same question may be served, and no paraphrase.
    """

    messages: list[Json]
    settings: Json
    credentials: object = None
    cache_control: str = ""
    same_wording: bool = False


class Reply(NamedTuple):
    """A finished reply: the text of its answer, and the `body` that a hit is rebuilt from."""

    text: str
    body: object
    tokens: int
    cost: Cost | None


def require(condition: object, otherwise: str) -> None:
    """Give up on caching this request or reply unless `condition` holds."""
    if not condition:
        raise ValueError(otherwise)


def require_format(text: str, wanted: Json | None) -> None:
    """Give up on a reply that is not the JSON that was asked for, or every retry would get it.

    `wanted` is the request's output format, as OpenAI or Anthropic write it.
    """
    if not wanted or wanted.get("type") not in ("json_object", "json_schema"):
        return
    value = json.loads(text, parse_constant=lambda name: require(False, f"{name} is not JSON"))
    schema = wanted.get("json_schema", wanted).get("schema") or {}
    require(fits(value, schema), "the reply is not known to fit its schema")


def unspent(usage: Json) -> Json:
    """A reply's usage with every count at zero, so that code which reads it finds its fields."""
    return {
        key: unspent(value)
        if isinstance(value, dict)
        else 0
        if type(value) in (int, float)
        else value
        for key, value in usage.items()
    }


def without(fields: Json, *keys: str) -> Json:
    return {key: value for key, value in fields.items() if key not in keys}
