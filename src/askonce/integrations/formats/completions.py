"""OpenAI's chat completions, as a `Format` of `routes.py`. Many other servers speak it too."""

from collections.abc import Iterator

from askonce.costs import openai_cost
from askonce.integrations.formats.framing import DONE
from askonce.integrations.shapes import (
    REASONING_FIELDS,
    ChatReply,
    Json,
    output_format,
    require,
    require_format,
    unspent,
    without,
)
from askonce.keys import digest

# A stream reports no usage unless it is asked to.
_NO_USAGE: Json = {
    "prompt_tokens": 0,
    "prompt_tokens_details": {"cached_tokens": 0},
    "completion_tokens": 0,
    "completion_tokens_details": {"reasoning_tokens": 0},
    "total_tokens": 0,
}
_NOT_AN_ANSWER = ("tool_calls", "function_call", "refusal", "audio")


def messages(request: Json) -> tuple[list[Json], Json]:
    return request["messages"], without(request, "messages")


def reply(body: Json, request: Json) -> ChatReply:
    require(not body.get("error") and not body.get("search_results"), "the reply is not an answer")
    for choice in body["choices"]:
        message = choice["message"]
        require(choice["finish_reason"] == "stop", "the reply is unfinished")
        require(not any(map(message.get, _NOT_AN_ANSWER)), "the reply is not text")
        require(message["content"].strip(), "the reply is blank")
        notes = message.get("annotations") or ()
        require(all(note["type"] != "url_citation" for note in notes), "the model searched the web")
        require_format(message["content"], output_format(request.get))
    usage = body.get("usage") or _NO_USAGE
    text = "\n\n".join(choice["message"]["content"] for choice in body["choices"])
    stored = body | {"usage": unspent(usage)}
    return ChatReply(text, stored, usage.get("total_tokens") or 0, openai_cost(body))


def for_another_asker(stored: Json) -> Json:
    # Some servers describe the prompt, as in Azure's prompt_filter_results.
    kept = {key: value for key, value in stored.items() if not key.startswith("prompt_")}
    return kept | {
        # With `store=True`, the provider hands out the first asker's messages for the stored id.
        "id": f"chatcmpl-{digest(str(stored.get('id'))).hex()}",
        "choices": [
            choice | {"message": _with_empty_reasoning(choice["message"])}
            for choice in stored["choices"]
        ],
    }


def is_last(event: Json) -> bool:
    return event is DONE


def joined(events: list[Json]) -> Json:
    whole: Json = {}
    choices: dict[int, list[Json]] = {}
    for chunk in events:
        if chunk is DONE:
            break
        whole |= {key: value for key, value in chunk.items() if value}
        for choice in chunk.get("choices") or ():
            choices.setdefault(choice["index"], []).append(choice)
    whole.pop("obfuscation", None)  # This is random padding, which only chunks have.
    whole["choices"] = [
        {
            "index": index,
            "message": _summed([piece.get("delta") for piece in pieces]) | {"role": "assistant"},
            "logprobs": _summed([piece.get("logprobs") for piece in pieces]) or None,
            "finish_reason": "".join({piece.get("finish_reason") or "" for piece in pieces}),
        }
        for index, pieces in sorted(choices.items())
    ]
    return whole | {"object": "chat.completion"}


def events(reply: Json, request: Json) -> Iterator[Json]:
    chunk = {**reply, "object": "chat.completion.chunk", "usage": None}
    for choice in reply["choices"]:
        piece: Json = {"index": choice["index"], "delta": {}, "finish_reason": None}
        message = choice["message"]
        reasoning = {key: message[key] for key in REASONING_FIELDS if message.get(key)}
        answer = without(message, "role", *REASONING_FIELDS)
        # Readers take a delta to be either reasoning or answer, so the two never share one.
        opening = {"role": "assistant"} | (reasoning or {"content": ""})
        yield chunk | {"choices": [piece | {"delta": opening}]}
        yield chunk | {"choices": [piece | {"delta": answer, "logprobs": choice.get("logprobs")}]}
        yield chunk | {"choices": [piece | {"finish_reason": "stop"}]}
    if (request.get("stream_options") or {}).get("include_usage"):
        yield chunk | {"choices": [], "usage": reply["usage"]}
    yield DONE


def _with_empty_reasoning(message: Json) -> Json:
    """The fields stay, as an empty string or list, so that code which reads them still runs."""
    return message | {key: type(message[key])() for key in REASONING_FIELDS if key in message}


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
