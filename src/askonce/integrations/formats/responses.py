"""OpenAI's Responses API, as a `Format` of `routes.py`."""

from collections.abc import Iterator

from askonce.costs import reported_cost
from askonce.integrations.shapes import (
    ChatReply,
    Json,
    output_format,
    require,
    require_format,
    require_standalone,
    unspent,
    without,
)
from askonce.keys import digest


def messages(request: Json) -> tuple[list[Json], Json]:
    require_standalone(request.get)
    return input_items(request), without(request, "input")


def input_items(request: Json) -> list[Json]:
    items = request.get("input") or []
    return [{"role": "user", "content": items}] if isinstance(items, str) else items


def reply(body: Json, request: Json) -> ChatReply:
    require(body["status"] == "completed" and not body.get("error"), "the reply is unfinished")
    said = [item for item in body["output"] if item["type"] != "reasoning"]
    require(all(item["type"] == "message" for item in said), "the reply calls a tool")
    parts = [part for item in said for part in item["content"]]
    require(all(part["type"] == "output_text" for part in parts), "the reply is a refusal")
    text = "".join(part["text"] for part in parts)
    require_format(text, output_format(request.get))
    usage = body.get("usage") or {}
    cached = (usage.get("input_tokens_details") or {}).get("cached_tokens")
    tokens = usage.get("input_tokens"), usage.get("output_tokens"), cached
    cost = reported_cost(body.get("model"), *tokens)
    stored = body | {"usage": unspent(usage) or None}
    return ChatReply(text, stored, usage.get("total_tokens") or 0, cost)


def for_another_asker(stored: Json) -> Json:
    # The provider refuses a message whose id it knows if its reasoning does not come with it.
    output = [
        item | {"id": f"msg_{digest(str(item.get('id'))).hex()}"}
        for item in stored["output"]
        if item["type"] == "message"
    ]
    return stored | {"id": f"resp_{digest(stored['id']).hex()}", "output": output}


def is_last(event: Json) -> bool:
    return event.get("type") == "response.completed"


def joined(events: list[Json]) -> Json:
    require(is_last(events[-1]), "the stream is unfinished")
    return dict(events[-1]["response"])


def events(reply: Json, request: Json) -> Iterator[Json]:
    for number, (kind, fields) in enumerate(_events(reply)):
        yield {"type": f"response.{kind}", "sequence_number": number, **fields}


def _events(reply: Json) -> Iterator[tuple[str, Json]]:
    yield "created", {"response": reply | {"status": "in_progress", "output": [], "usage": None}}
    for index, item in enumerate(reply["output"]):
        is_message = item["type"] == "message"
        empty = item | {"status": "in_progress", "content": []} if is_message else item
        yield "output_item.added", {"output_index": index, "item": empty}
        for position, part in enumerate(item["content"] if is_message else ()):
            at = {"item_id": item.get("id"), "output_index": index, "content_index": position}
            logprobs = {"logprobs": part.get("logprobs") or []}
            yield "content_part.added", at | {"part": part | {"text": ""}}
            yield "output_text.delta", at | logprobs | {"delta": part["text"]}
            yield "output_text.done", at | logprobs | {"text": part["text"]}
            yield "content_part.done", at | {"part": part}
        yield "output_item.done", {"output_index": index, "item": item}
    yield "completed", {"response": reply}
