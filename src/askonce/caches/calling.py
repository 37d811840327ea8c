"""How the async caches also serve blocking programs.

Their methods wait only inside `perform`. Under `finish`, that blocks where it would have awaited,
so the coroutine runs to its end in one go, with no event loop.
"""

from collections.abc import Coroutine
from contextvars import ContextVar
from typing import Any, TypeVar

from askonce.runtime.steps import Steps, run, run_async
from askonce.runtime.telemetry import enabled, observed

T = TypeVar("T")

_blocking = ContextVar("askonce_blocking", default=False)


async def perform(steps: Steps[T], span: str | None = None) -> T:
    """Run the steps. A public call gives its own name as `span`."""
    if span and enabled():
        steps = observed(span, steps)
    if not _blocking.get():
        return await run_async(steps)
    token = _blocking.set(False)  # a user's function may run an event loop of its own
    try:
        return run(steps)
    finally:
        _blocking.reset(token)


def finish(call: Coroutine[Any, Any, T]) -> T:
    token = _blocking.set(True)
    try:
        call.send(None)
    except StopIteration as done:
        result: T = done.value
        return result
    finally:
        _blocking.reset(token)
    call.close()
    raise ValueError("this cache needs an event loop, so it has no blocking form: await it")
