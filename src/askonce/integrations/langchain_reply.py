"""LangChain's generations as the JSON that is stored, and back. `langchain.py` is the caller.

A *structured* call is one from `with_structured_output`. It asks either for JSON text, or for a
call of the one tool that it offers, whose arguments are then the answer.
"""

import json
from collections.abc import Sequence
from typing import Any

from langchain_core.messages import AIMessage
from langchain_core.outputs import ChatGeneration, Generation
from pydantic import TypeAdapter

from askonce.costs import Cost, reported_cost
from askonce.integrations.chat import END_USER
from askonce.integrations.langchain_model import ModelCall, schema_of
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

# Each provider has its own words for why a reply ended.
_ENDINGS = ("finish_reason", "stop_reason", "stopReason", "done_reason", "status")
_FINISHED = ("stop", "end_turn", "stop_sequence", "complete", "completed", "eos", "eos_token")
_CALLED_A_TOOL = ("tool_calls", "tool_use")
_REASONING_BLOCKS = ("reasoning", "reasoning_content", "thinking", "redacted_thinking")
_TOOL_BLOCKS = ("tool_use", "tool_call", "function_call")
_NOT_AN_ANSWER = ("function_call", "tool_outputs", "refusal", "audio")
_USAGE = ("token_usage", "usage", "usage_metadata")
_MODEL_NAMES = ("model_name", "model", "model_id")
_OF_ONE_CALL = (*END_USER, "cost", "headers", "metadata")
# Ollama gives its reasoning as `thinking`, and the tokens of the prompt as `context`.
_OF_THE_FIRST_ASKER = ("id", "prompt_filter_results", "thinking", "context", *REASONING_FIELDS)


def reply(generations: Sequence[Generation], call: ModelCall) -> ChatReply:
    """What to store of a model's generations."""
    texts = [_answer_text(each, call) for each in generations]
    require(all(map(str.strip, texts)), "the reply is blank")
    usage = getattr(getattr(generations[0], "message", None), "usage_metadata", None)
    stored = [_stored(each) for each in generations]
    cost = _cost(generations[0], call) if usage else None
    return ChatReply("\n\n".join(texts), stored, usage["total_tokens"] if usage else 0, cost)


def restored(stored: Json, call: ModelCall, hit_id: str | None, *, repeats: bool) -> Generation:
    """A generation from a hit. `repeats` says that it was stored for this very request."""
    info = stored["generation_info"]
    if info and not repeats:
        info = without(info, *_OF_THE_FIRST_ASKER)
    if "message" not in stored:
        return Generation(text=stored["text"], generation_info=info)
    message = AIMessage(**(stored["message"] if repeats else _for_another_asker(stored["message"])))
    message.response_metadata = message.response_metadata | {"askonce_hit_id": hit_id}
    if "parsed" in message.additional_kwargs:
        wanted = call.setting("response_format")
        parse = TypeAdapter(wanted).validate_json if isinstance(wanted, type) else json.loads
        message.additional_kwargs["parsed"] = parse(str(message.text))
    return ChatGeneration(message=message, generation_info=info)


def _cost(generation: Any, call: ModelCall) -> Cost | None:
    """The reply names the model best, since the call may know only a deployment or an alias."""
    message, usage = generation.message, generation.message.usage_metadata
    places = message.response_metadata, call.arguments, call.fields
    model = next((place[key] for place in places for key in _MODEL_NAMES if place.get(key)), None)
    cached = usage.get("input_token_details", {}).get("cache_read")
    return reported_cost(model, usage["input_tokens"], usage["output_tokens"], cached)


def _answer_text(generation: Any, call: ModelCall) -> str:
    """The answer, provided that the generation is one, in the format that was asked for."""
    if not isinstance(generation, ChatGeneration):
        return str(generation.text)
    message: Any = generation.message
    require(isinstance(message, AIMessage), "the reply is not the model's")
    require(not any(map(message.additional_kwargs.get, _NOT_AN_ANSWER)), "the reply is not text")
    require(not message.invalid_tool_calls, "the reply has a broken tool call")
    blocks = {block["type"] for block in message.content if isinstance(block, dict)}
    blocks -= {"text", *_REASONING_BLOCKS}
    if not message.tool_calls:
        is_text = not blocks and not message.additional_kwargs.get("tool_calls")
        require(is_text, "the reply is not text")
        require_format(generation.text, _wanted_format(call))
        return str(generation.text)
    require(blocks <= set(_TOOL_BLOCKS), "the reply is not text")
    [tool_call] = message.tool_calls
    arguments = json.dumps(tool_call["args"], ensure_ascii=False)
    require_format(arguments, {"type": "json_schema", "schema": _forced_tool_schema(call)})
    return arguments


def _wanted_format(call: ModelCall) -> Any:
    wanted = output_format(call.setting)
    if isinstance(wanted, type):
        return {"type": "json_schema", "schema": schema_of(wanted)}
    return wanted


def _forced_tool_schema(call: ModelCall) -> Any:
    """The schema of the tool that a structured call makes the model use."""
    [tool], choice = call.setting("tools"), call.setting("tool_choice")
    kind = choice.get("type") if isinstance(choice, dict) else choice
    require(kind not in (None, False, "auto", "none"), "the model chose to call a tool")
    tool = tool.get("function", tool)
    return tool.get("parameters") or tool["input_schema"]


def _stored(generation: Any) -> Json:
    message = getattr(generation, "message", None)
    finished = _FINISHED + _CALLED_A_TOOL if message and message.tool_calls else _FINISHED
    info = generation.generation_info and _lasting(generation.generation_info, finished)
    if message is None:
        return {"text": generation.text, "generation_info": info}
    extras = without(message.additional_kwargs, "parsed")
    if message.additional_kwargs.get("parsed") is not None:
        extras["parsed"] = True  # `restored` parses the text again, into the caller's class.
    return {
        "message": {
            "content": message.content,
            "name": message.name,
            "tool_calls": message.tool_calls,
            "usage_metadata": unspent(message.usage_metadata or {}) or None,
            "additional_kwargs": extras,
            "response_metadata": _lasting(message.response_metadata, finished) | {"cached": True},
        },
        "generation_info": info,
    }


def _lasting(details: Json, finished: Sequence[str]) -> Json:
    """The details of a finished reply, without those that held only for the call that got it."""
    endings = [details[key] for key in _ENDINGS if isinstance(details.get(key), str)]
    require(all(ending.lower() in finished for ending in endings), "the reply is unfinished")
    usage = unspent({key: details[key] for key in _USAGE if key in details})
    return without(details, *_OF_ONE_CALL) | usage


def _for_another_asker(message: Json) -> Json:
    """The message without the model's reasoning, or the ids that the provider keeps it under.

    With no response id, `use_previous_response_id` sends this asker's own messages.
    """
    content = message["content"]
    if isinstance(content, list):
        content = [
            without(block, "id") if isinstance(block, dict) and block["type"] == "text" else block
            for block in content
            if isinstance(block, str) or block["type"] not in _REASONING_BLOCKS
        ]
    return message | {
        "content": content,
        "additional_kwargs": without(message["additional_kwargs"], *REASONING_FIELDS),
        "response_metadata": without(message["response_metadata"], *_OF_THE_FIRST_ASKER),
    }
