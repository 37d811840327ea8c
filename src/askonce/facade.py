"""Turning an operation into a blocking or an async method, with its signature and docstring."""

from collections.abc import Callable, Coroutine
from functools import wraps
from typing import Any, Concatenate, ParamSpec, Protocol, TypeVar

from askonce.steps import Steps, run, run_async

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
        return run(operation(self._engine, *args, **kwargs))

    return method


def awaitable(
    operation: Callable[Concatenate[E, P], Steps[T]],
) -> Callable[Concatenate[Facade[E], P], Coroutine[Any, Any, T]]:
    @wraps(operation)
    async def method(self: Facade[E], /, *args: P.args, **kwargs: P.kwargs) -> T:
        return await run_async(operation(self._engine, *args, **kwargs))

    return method
