"""Anthropic's Messages API, as a `Format` of `routes.py`. Bedrock and Vertex speak it too."""

from collections.abc import Iterator

from askonce.costs import reported_cost
from askonce.integrations.shapes import (
    ChatReply,
    Json,
    output_format,
    require,
    require_format,
    unspent,
    without,
)

_SPENT = ("input_tokens", "output_tokens", "cache_creation_input_tokens", "cache_read_input_tokens")
# The blocks that an answer may hold, and the fields of each that a stream sends in pieces.
_STREAMED = {"text": ("text",), "thinking": ("thinking", "signature"), "redacted_thinking": ()}


def messages(request: Json) -> tuple[list[Json], Json]:
    return request["messages"], without(request, "messages")


def reply(body: Json, request: Json) -> ChatReply:
    require(body["stop_reason"] in ("end_turn", "stop_sequence"), "the reply is unfinished")
    require(all(block["type"] in _STREAMED for block in body["content"]), "the reply uses a tool")
    usage = body["usage"]
    text = "".join(block["text"] for block in body["content"] if block["type"] == "text")
    require_format(text, output_format(request.get))
    spent = sum(usage.get(kind) or 0 for kind in _SPENT)
    written, cached = usage.get("output_tokens") or 0, usage.get("cache_read_input_tokens")
    cost = reported_cost(body.get("model"), spent - written, written, cached) if spent else None
    return ChatReply(text, body | {"usage": unspent(usage)}, spent, cost)


def for_another_asker(stored: Json) -> Json:
    return stored | {"content": [block for block in stored["content"] if block["type"] == "text"]}


def is_last(event: Json) -> bool:
    return event.get("type") == "message_stop"


def joined(events: list[Json]) -> Json:
    require(is_last(events[-1]), "the stream is unfinished")
    require(all(event["type"] != "error" for event in events), "the stream reports an error")
    events = [event for event in events if event["type"] != "ping"]
    message: Json = events[0]["message"]
    blocks: dict[int, tuple[Json, list[Json]]] = {}
    for event in events:
        if event["type"] == "content_block_start":
            blocks[event["index"]] = event["content_block"], []
        elif event["type"] == "content_block_delta":
            blocks[event["index"]][1].append(event["delta"])
        elif event["type"] == "message_delta":
            message |= event["delta"]
            message["usage"] |= {kind: n for kind, n in event["usage"].items() if n is not None}
    return message | {"content": [_block(*pieces) for pieces in blocks.values()]}


def events(reply: Json, request: Json) -> Iterator[Json]:
    ending = {key: reply.get(key) for key in ("stop_reason", "stop_sequence")}
    yield {"type": "message_start", "message": reply | dict.fromkeys(ending) | {"content": []}}
    for index, block in enumerate(reply["content"]):
        fields, citations = _STREAMED[block["type"]], block.get("citations") or ()
        empty = block | dict.fromkeys(fields, "") | ({"citations": []} if citations else {})
        deltas = [{"type": "citations_delta", "citation": citation} for citation in citations]
        deltas += [{"type": f"{field}_delta", field: block.get(field, "")} for field in fields]
        yield {"type": "content_block_start", "index": index, "content_block": empty}
        for delta in deltas:
            yield {"type": "content_block_delta", "index": index, "delta": delta}
        yield {"type": "content_block_stop", "index": index}
    yield {"type": "message_delta", "delta": ending, "usage": reply["usage"]}
    yield {"type": "message_stop"}


def _block(start: Json, deltas: list[Json]) -> Json:
    fields = _STREAMED[start["type"]]
    known = [f"{field}_delta" for field in (*fields, "citations")]
    require(all(delta["type"] in known for delta in deltas), "the stream has an unknown delta")
    for field in fields:
        start[field] = "".join(piece.get(field) or "" for piece in (start, *deltas))
    if citations := [delta["citation"] for delta in deltas if "citation" in delta]:
        start["citations"] = citations
    return start
