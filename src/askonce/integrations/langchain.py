"""The cache behind a LangChain model."""

import ast
import json
from contextlib import suppress
from contextvars import ContextVar
from functools import lru_cache, partial
from typing import Any, NamedTuple

from askonce.errors import needs_extra
from askonce.integrations.chat import (
    UNCACHEABLE,
    Cache,
    Chat,
    Json,
    Reply,
    Request,
    ScopeSource,
    Turn,
    require,
    unspent,
)
from askonce.results import Result
from askonce.runtime.methods import steps_of
from askonce.runtime.steps import Steps, run, run_async
from askonce.semantic.invalidate import invalidate_scope

with needs_extra("langchain", "LangChainCache"):
    from langchain_core.caches import RETURN_VAL_TYPE, BaseCache
    from langchain_core.messages import AIMessage
    from langchain_core.outputs import ChatGeneration, Generation

_ROLES = {"human": "user", "ai": "assistant"}
_NOT_SENT = ("id", "response_metadata", "usage_metadata")
# Each provider has its own words for why a reply ended.
_ENDINGS = ("finish_reason", "stop_reason", "stopReason", "done_reason", "status")
_FINISHED = ("stop", "end_turn", "stop_sequence", "complete", "completed", "eos", "eos_token")
_ANSWER_BLOCKS = ("text", "reasoning", "thinking", "redacted_thinking")
_NOT_AN_ANSWER = ("tool_calls", "function_call", "tool_outputs", "refusal", "audio")
_USAGE = ("token_usage", "usage", "usage_metadata")
_OF_ONE_CALL = ("cost", "headers", "user", "metadata")
_MOST_PENDING = 1_000


class _Pending(NamedTuple):
    call: tuple["LangChainCache", int]
    turn: Turn
    miss: Result


# The misses that await their `update`. LangChain makes both calls from one thread or task, so
# kept here, a slow call cannot borrow the miss of one that began after a purge.
_pending: ContextVar[tuple[_Pending, ...]] = ContextVar("askonce.pending", default=())


class LangChainCache(BaseCache):
    """Pass it as a model's `cache=`, or to `set_llm_cache`.

    Either kind of cache serves both `invoke` and `ainvoke`. `scope` may be a function that gives
    each call's scope, or be left to `caching(scope=...)`.
    """

    def __init__(self, cache: Cache, scope: ScopeSource = None) -> None:
        self._chat = Chat(cache, scope)

    def lookup(self, prompt: str, llm_string: str) -> RETURN_VAL_TYPE | None:
        return run(self._lookup(prompt, llm_string))

    async def alookup(self, prompt: str, llm_string: str) -> RETURN_VAL_TYPE | None:
        return await run_async(self._lookup(prompt, llm_string))

    def update(self, prompt: str, llm_string: str, return_val: RETURN_VAL_TYPE) -> None:
        run(self._update(prompt, llm_string, return_val))

    async def aupdate(self, prompt: str, llm_string: str, return_val: RETURN_VAL_TYPE) -> None:
        await run_async(self._update(prompt, llm_string, return_val))

    def clear(self, **kwargs: Any) -> None:
        """Purge the current scope, and no other."""
        run(self._clear(kwargs))

    async def aclear(self, **kwargs: Any) -> None:
        await run_async(self._clear(kwargs))

    def _lookup(self, prompt: str, llm_string: str) -> Steps[RETURN_VAL_TYPE | None]:
        if not (turn := self._chat.turn(partial(_request, prompt, llm_string))):
            return None
        result = yield from turn.get()
        if result.hit:
            return [_restored(stored) for stored in result.metadata["reply"]]
        newest = _Pending((self, hash((prompt, llm_string))), turn, result)
        _pending.set((newest, *_pending.get())[:_MOST_PENDING])  # a failed call leaves its miss
        return None

    def _update(self, prompt: str, llm_string: str, generations: RETURN_VAL_TYPE) -> Steps[None]:
        call, pending = (self, hash((prompt, llm_string))), _pending.get()
        read = partial(_reply, generations)
        if own := next((each for each in pending if each.call == call), None):
            _pending.set(tuple(each for each in pending if each is not own))
            yield from own.turn.put(own.miss, read)
        elif len(pending) == _MOST_PENDING:
            return  # its miss may have been pushed out, so a purge since then would go unseen
        elif turn := self._chat.turn(partial(_request, prompt, llm_string)):
            yield from turn.put((yield from turn.get(refresh=True)), read)

    def _clear(self, filters: Json) -> Steps[int]:
        if filters:
            raise ValueError(f"clear purges the current scope, and takes no {', '.join(filters)}")
        return steps_of(self._chat.cache, invalidate_scope, self._chat.scope())


def _request(prompt: str, llm_string: str) -> Request:
    if not prompt.startswith('[{"lc":'):  # a text model's prompt
        return Request([{"role": "user", "content": prompt}], _settings(llm_string))
    messages = [
        {"role": _ROLES.get(fields["type"], fields["type"])}
        | {key: value for key, value in fields.items() if key not in _NOT_SENT}
        for fields in (message["kwargs"] for message in json.loads(prompt))
    ]
    return Request(messages, _settings(llm_string))


@lru_cache(maxsize=256)
def _settings(llm_string: str) -> Json:
    """Undo LangChain's `json---repr` of a model and its arguments, in which key order shows."""
    require(" at 0x" not in llm_string, "an argument is known only by its address")
    with suppress(SyntaxError, *UNCACHEABLE):
        model, end = json.JSONDecoder().raw_decode(llm_string) if llm_string[0] == "{" else ({}, 0)
        arguments = dict(ast.literal_eval(llm_string[end:].removeprefix("---")))
        return {"model": model, "kwargs": arguments}
    return {"model": llm_string}


def _reply(generations: RETURN_VAL_TYPE) -> Reply:
    require(all(each.text.strip() for each in generations), "the reply is blank")
    first = generations[0]
    usage = isinstance(first, ChatGeneration) and getattr(first.message, "usage_metadata", None)
    return Reply(
        "\n\n".join(each.text for each in generations),
        [_stored(each) for each in generations],
        usage["total_tokens"] if usage else 0,
    )


def _stored(generation: Generation | ChatGeneration) -> Json:
    info = generation.generation_info and _lasting(generation.generation_info)
    if not isinstance(generation, ChatGeneration):
        return {"text": generation.text, "generation_info": info}
    message = generation.message
    is_answer = isinstance(message, AIMessage) and not (
        message.tool_calls
        or message.invalid_tool_calls
        or any(map(message.additional_kwargs.get, _NOT_AN_ANSWER))
    )
    require(is_answer, "the reply is a tool call or a refusal")
    blocks = [block for block in message.content if isinstance(block, dict)]
    require(all(block["type"] in _ANSWER_BLOCKS for block in blocks), "the reply is not text")
    return {
        "message": {
            "content": message.content,
            "name": message.name,
            "usage_metadata": unspent(getattr(message, "usage_metadata", None) or {}) or None,
            "additional_kwargs": message.additional_kwargs,
            "response_metadata": _lasting(message.response_metadata) | {"cached": True},
        },
        "generation_info": info,
    }


def _lasting(details: Json) -> Json:
    """The details of a finished reply, without those that held only for the call that got it."""
    endings = [details[key] for key in _ENDINGS if isinstance(details.get(key), str)]
    require(all(ending.lower() in _FINISHED for ending in endings), "the reply is unfinished")
    kept = {key: value for key, value in details.items() if key not in _OF_ONE_CALL}
    return kept | unspent({key: details[key] for key in _USAGE if key in details})


def _restored(stored: Json) -> Generation:
    if "message" not in stored:
        return Generation(**stored)
    message = AIMessage(**stored["message"])
    return ChatGeneration(message=message, generation_info=stored["generation_info"])
