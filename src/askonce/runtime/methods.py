"""Turning an operation into a blocking or an async method.

An operation's first argument is the state that it works on: an `Engine` for the semantic cache, and
an `Operations` for each of the three caches. A class keeps that state as `_engine`, and lists its
methods as `get = blocking(get)` or `get = awaitable(get)`. Editors and `help()` show the
operation's signature and docstring. A method that only wraps another cache's passes `traced=False`,
so that one call does not make two OpenTelemetry spans.
"""

import inspect
from collections.abc import Callable, Coroutine, Sequence
from functools import update_wrapper
from typing import Any, Concatenate, ParamSpec, Protocol, TypeVar, get_args

from numpy.typing import ArrayLike

from askonce.runtime.steps import Steps, run, run_async
from askonce.runtime.telemetry import enabled, in_span

P = ParamSpec("P")
T = TypeVar("T")
E = TypeVar("E")
F = TypeVar("F", bound=Callable[..., Any])
E_co = TypeVar("E_co", covariant=True)

# `help()` would spell ArrayLike out in 300 characters of numpy's private types.
_SHOWN_AS = {
    ArrayLike: "ArrayLike",
    ArrayLike | None: "ArrayLike | None",
    Sequence[ArrayLike] | None: "Sequence[ArrayLike] | None",
}


class HasEngine(Protocol[E_co]):
    @property
    def _engine(self) -> E_co:
        """What its operations take as their first argument."""


def blocking(
    operation: Callable[Concatenate[E, P], Steps[T]], *, traced: bool = True
) -> Callable[Concatenate[HasEngine[E], P], T]:
    @_described_as(operation)
    def method(self: HasEngine[E], /, *args: P.args, **kwargs: P.kwargs) -> T:
        steps = operation(self._engine, *args, **kwargs)
        return run(in_span(operation.__name__, steps) if traced and enabled() else steps)

    return method


def awaitable(
    operation: Callable[Concatenate[E, P], Steps[T]], *, traced: bool = True
) -> Callable[Concatenate[HasEngine[E], P], Coroutine[Any, Any, T]]:
    @_described_as(operation)
    async def method(self: HasEngine[E], /, *args: P.args, **kwargs: P.kwargs) -> T:
        steps = operation(self._engine, *args, **kwargs)
        return await run_async(
            in_span(operation.__name__, steps) if traced and enabled() else steps
        )

    return method


def steps_of(
    owner: HasEngine[E],
    operation: Callable[Concatenate[E, P], Steps[T]],
    /,
    *args: P.args,
    **kwargs: P.kwargs,
) -> Steps[T]:
    """Run one of a cache's operations as a step of a larger one, which may block or await."""
    steps = operation(owner._engine, *args, **kwargs)
    return in_span(operation.__name__, steps) if enabled() else steps


def traced_as(name: str) -> Callable[[F], F]:
    """Give an operation's spans the name of the public method that it does the work of."""

    def rename(operation: F) -> F:
        operation.__name__ = name
        return operation

    return rename


def _described_as(operation: Callable[..., Any]) -> Callable[[F], F]:
    """Give a method the operation's name and docstring, and its signature as a caller sees it."""
    signature = inspect.signature(operation)
    _state, *parameters = (
        parameter.replace(annotation=_SHOWN_AS.get(parameter.annotation, parameter.annotation))
        for parameter in signature.parameters.values()
    )
    self = inspect.Parameter("self", inspect.Parameter.POSITIONAL_OR_KEYWORD)
    returned = get_args(signature.return_annotation)[-1]  # the T of Steps[T]

    def describe(method: F) -> F:
        update_wrapper(method, operation, assigned=("__module__", "__name__", "__doc__"))
        method.__qualname__ = operation.__name__
        method.__signature__ = inspect.Signature(  # type: ignore[attr-defined]
            [self, *parameters], return_annotation=None if returned is type(None) else returned
        )
        return method

    return describe
