"""Turning an operation into a blocking or an async method, with its signature and docstring."""

from collections.abc import Callable, Coroutine
from functools import wraps
from typing import Any, Concatenate, ParamSpec, Protocol, TypeVar

from askonce.runtime.steps import Steps, run, run_async
from askonce.runtime.telemetry import enabled, observed

P = ParamSpec("P")
T = TypeVar("T")
E = TypeVar("E")
E_co = TypeVar("E_co", covariant=True)


class Facade(Protocol[E_co]):
    @property
    def _engine(self) -> E_co:
        """What its operations take as their first argument."""


def blocking(
    operation: Callable[Concatenate[E, P], Steps[T]],
) -> Callable[Concatenate[Facade[E], P], T]:
    @wraps(operation)
    def method(self: Facade[E], /, *args: P.args, **kwargs: P.kwargs) -> T:
        steps = operation(self._engine, *args, **kwargs)
        return run(observed(operation.__name__, steps) if enabled() else steps)

    return method


def awaitable(
    operation: Callable[Concatenate[E, P], Steps[T]],
) -> Callable[Concatenate[Facade[E], P], Coroutine[Any, Any, T]]:
    @wraps(operation)
    async def method(self: Facade[E], /, *args: P.args, **kwargs: P.kwargs) -> T:
        steps = operation(self._engine, *args, **kwargs)
        return await run_async(observed(operation.__name__, steps) if enabled() else steps)

    return method


def steps_of(
    facade: Facade[E],
    operation: Callable[Concatenate[E, P], Steps[T]],
    /,
    *args: P.args,
    **kwargs: P.kwargs,
) -> Steps[T]:
    """An operation as a part of a larger one, whose caller chooses to block or to await."""
    steps = operation(facade._engine, *args, **kwargs)
    return observed(operation.__name__, steps) if enabled() else steps
