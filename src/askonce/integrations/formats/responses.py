"""OpenAI's Responses API."""

from collections.abc import Iterator

from askonce.integrations.chat import Json, Reply, Request, require, unspent

# A response repeats these from its request. They are not stored, and a hit repeats its own.
_ECHOED = ("instructions", "metadata", "user", "safety_identifier", "prompt_cache_key")


def request(body: Json) -> Request:
    require(not body.get("conversation"), "the server must add this turn to a conversation")
    require(not body.get("background"), "the reply comes later")
    items = body.pop("input")
    return Request([{"role": "user", "content": items}] if isinstance(items, str) else items, body)


def reply(body: Json) -> Reply:
    require(body["status"] == "completed" and not body.get("error"), "the reply is unfinished")
    said = [item for item in body["output"] if item["type"] != "reasoning"]
    require(all(item["type"] == "message" for item in said), "the reply calls a tool")
    parts = [part for item in said for part in item["content"]]
    require(all(part["type"] == "output_text" for part in parts), "the reply is a refusal")
    usage = body.get("usage") or {}
    stored = {key: value for key, value in body.items() if key not in _ECHOED}
    stored["usage"] = unspent(usage) or None
    return Reply("".join(part["text"] for part in parts), stored, usage.get("total_tokens") or 0)


def hit(stored: Json, request: Json) -> Json:
    return stored | {key: request[key] for key in _ECHOED if key in request}


def joined(events: list[Json]) -> Json:
    require(events[-1]["type"] == "response.completed", "the stream is unfinished")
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
