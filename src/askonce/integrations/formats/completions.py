"""OpenAI's chat completions."""

from collections.abc import Iterator

from askonce.integrations.chat import Json, Reply, Request, require, unspent

# A stream reports no usage unless it is asked to.
_NO_USAGE: Json = {
    "prompt_tokens": 0,
    "prompt_tokens_details": {"cached_tokens": 0},
    "completion_tokens": 0,
    "completion_tokens_details": {"reasoning_tokens": 0},
    "total_tokens": 0,
}
_NOT_AN_ANSWER = ("tool_calls", "function_call", "refusal", "audio")


def request(body: Json) -> Request:
    return Request(body.pop("messages"), body)


def reply(body: Json) -> Reply:
    for choice in body["choices"]:
        require(choice["finish_reason"] == "stop", "the reply is unfinished")
        require(not any(map(choice["message"].get, _NOT_AN_ANSWER)), "the reply is not text")
        require(choice["message"]["content"].strip(), "the reply is blank")
    usage = body.get("usage") or _NO_USAGE
    text = "\n\n".join(choice["message"]["content"] for choice in body["choices"])
    return Reply(text, body | {"usage": unspent(usage)}, usage.get("total_tokens") or 0)


def hit(stored: Json, request: Json) -> Json:
    return stored


def joined(events: list[Json]) -> Json:
    whole: Json = {}
    choices: dict[int, list[Json]] = {}
    for chunk in events:
        whole |= {key: value for key, value in chunk.items() if value}
        for choice in chunk.get("choices") or ():
            choices.setdefault(choice["index"], []).append(choice)
    whole.pop("obfuscation", None)  # random padding, which only chunks have
    whole["choices"] = [
        {
            "index": index,
            "message": _summed([piece.get("delta") for piece in pieces]) | {"role": "assistant"},
            "logprobs": _summed([piece.get("logprobs") for piece in pieces]) or None,
            "finish_reason": "".join(piece.get("finish_reason") or "" for piece in pieces),
        }
        for index, pieces in sorted(choices.items())
    ]
    return whole | {"object": "chat.completion"}


def events(reply: Json, request: Json) -> Iterator[Json]:
    chunk = {**reply, "object": "chat.completion.chunk", "usage": None}
    for choice in reply["choices"]:
        piece: Json = {"index": choice["index"], "delta": {}, "finish_reason": None}
        opening = {"role": "assistant", "content": ""}
        rest = {key: value for key, value in choice["message"].items() if key != "role"}
        yield chunk | {"choices": [piece | {"delta": opening}]}
        yield chunk | {"choices": [piece | {"delta": rest, "logprobs": choice.get("logprobs")}]}
        yield chunk | {"choices": [piece | {"finish_reason": "stop"}]}
    if (request.get("stream_options") or {}).get("include_usage"):
        yield chunk | {"choices": [], "usage": reply["usage"]}


def _summed(deltas: list[Json | None]) -> Json:
    """Join each field's pieces, which are all strings or all lists."""
    fields: dict[str, list[str]] = {}
    for delta in deltas:
        for key, piece in (delta or {}).items():
            if piece is not None:
                require(isinstance(piece, str | list), f"the pieces of {key} cannot be joined")
                fields.setdefault(key, []).append(piece)
    return {
        key: "".join(pieces)
        if isinstance(pieces[0], str)
        else [item for piece in pieces for item in piece]
        for key, pieces in fields.items()
    }
