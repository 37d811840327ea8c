"""`LangChainCache`: the cache behind a LangChain model.

LangChain calls `lookup` before it asks the model, and `update` after. `langchain_model.py`
describes the call, and `langchain_reply.py` converts the reply.
"""

from contextvars import ContextVar
from functools import partial
from typing import Any, NamedTuple

from askonce.errors import needs_extra
from askonce.integrations.chat import Cache, Chat, ScopeSource, Turn
from askonce.integrations.shapes import Json
from askonce.results import Result
from askonce.runtime.methods import steps_of
from askonce.runtime.steps import Call, Steps, run, run_async
from askonce.semantic.invalidate import invalidate_scope

with needs_extra("langchain", "LangChainCache"):
    from langchain_core.caches import RETURN_VAL_TYPE, BaseCache

    from askonce.integrations.langchain_model import ModelCall, calling_model
    from askonce.integrations.langchain_reply import reply, restored

_MOST_PENDING = 1_000


class _Pending(NamedTuple):
    key: object
    turn: Turn
    miss: Result


# The misses that await their `update`. LangChain makes both calls from one thread or task, and
# each has its own list, so a slow call cannot borrow the miss of one that began after a purge.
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
        call = calling_model(prompt, llm_string)
        if not (turn := (yield from self._turn(call))):
            return None
        result = yield from turn.get()
        if result.hit:
            repeats = turn.repeats(result)
            stored = result.metadata["reply"]
            return [restored(each, call, result.hit_id, repeats=repeats) for each in stored]
        newest = _Pending(self._key(call), turn, result)
        # A call that fails leaves its miss behind, so only the newest are kept.
        _pending.set((newest, *_pending.get())[:_MOST_PENDING])
        return None

    def _update(self, prompt: str, llm_string: str, generations: RETURN_VAL_TYPE) -> Steps[None]:
        call, pending = calling_model(prompt, llm_string), _pending.get()
        key, read = self._key(call), partial(reply, generations, call)
        if own := next((each for each in pending if each.key == key), None):
            _pending.set(tuple(each for each in pending if each is not own))
            yield from own.turn.put(own.miss, (yield from own.turn.answer(read)))
        elif call.model is not None or len(pending) == _MOST_PENDING:
            return  # Its lookup skipped the cache, or its miss is gone and a purge would go unseen.
        elif turn := (yield from self._turn(call)):
            miss = yield from turn.get(refresh=True)
            yield from turn.put(miss, (yield from turn.answer(read)))

    def _turn(self, call: ModelCall) -> Steps[Turn | None]:
        provider = call.token_provider()
        token = (yield Call(provider)) if provider else None
        return (yield from self._chat.turn(partial(call.described, token), len(call.prompt)))

    def _key(self, call: ModelCall) -> object:
        return self, id(call.model), hash((call.prompt, call.llm_string))

    def _clear(self, filters: Json) -> Steps[int]:
        if filters:
            raise ValueError(f"clear purges the current scope, and takes no {', '.join(filters)}")
        return steps_of(self._chat.cache, invalidate_scope, self._chat.scope())
