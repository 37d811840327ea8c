"""How one implementation serves both the blocking and the async API.

An *operation* is a generator, and `Steps[T]` is the type of one that returns `T`. Whenever it has
to wait, it yields a *request*, such as `Sleep(1)`, and is then sent the reply or thrown the error.
`run` serves those requests by blocking, and `run_async` by awaiting. `methods.py` makes the public
methods from those two.
"""

import asyncio
import inspect
import select
import threading
import time
from collections.abc import Awaitable, Callable, Generator
from concurrent.futures import Future
from dataclasses import dataclass
from typing import Any, Protocol, TypeAlias, TypeVar

from askonce.runtime.threads import in_thread

T = TypeVar("T")


class Request(Protocol):
    """Something to wait for. `run` calls `block`, and `run_async` awaits `wait`."""

    def block(self) -> Any: ...
    async def wait(self) -> Any: ...


Steps: TypeAlias = Generator[Request, Any, T]


def done(value: T) -> Steps[T]:
    """An operation that returns `value` at once."""
    yield from ()
    return value


def run(steps: Steps[T]) -> T:
    try:
        request = next(steps)
        while True:
            try:
                reply = request.block()
            except BaseException as error:
                request = steps.throw(error)
            else:
                request = steps.send(reply)
    except StopIteration as done:
        result: T = done.value
        return result


async def run_async(steps: Steps[T]) -> T:
    try:
        request = next(steps)
        while True:
            try:
                reply = await request.wait()
            except BaseException as error:
                request = steps.throw(error)
            else:
                request = steps.send(reply)
    except StopIteration as done:
        result: T = done.value
        return result


class Socket:
    """Wait until a socket is readable or, with `writing`, until it is readable or writable.

    Raises TimeoutError at `deadline`.
    """

    def __init__(self, descriptor: int, *, writing: bool = False) -> None:
        self.deadline = 0.0
        self._descriptor = descriptor
        self._writing = writing
        self._poll = select.poll()
        self._poll.register(descriptor, select.POLLIN | (select.POLLOUT if writing else 0))

    def block(self) -> None:
        if not self._poll.poll(max(self.deadline - time.monotonic(), 0) * 1000):
            raise TimeoutError

    def is_ready(self) -> bool:
        return bool(self._poll.poll(0))

    async def wait(self) -> None:
        loop = asyncio.get_running_loop()
        woken = loop.create_future()
        loop.add_reader(self._descriptor, _wake, woken, True)
        if self._writing:
            loop.add_writer(self._descriptor, _wake, woken, True)
        try:
            await _until(self.deadline, woken)
        finally:
            loop.remove_reader(self._descriptor)
            if self._writing:
                loop.remove_writer(self._descriptor)


@dataclass(slots=True)
class WaitFor:
    """Wait for a future's result. Raises TimeoutError at `deadline`."""

    future: Future[Any]
    deadline: float | None

    def block(self) -> Any:
        timeout = None if self.deadline is None else self.deadline - time.monotonic()
        return self.future.result(timeout)

    async def wait(self) -> Any:
        loop, thread = asyncio.get_running_loop(), threading.get_ident()
        woken = loop.create_future()

        def finished(_: object) -> None:
            if threading.get_ident() == thread:
                _wake(woken, True)
            elif not loop.is_closed():
                loop.call_soon_threadsafe(_wake, woken, True)

        self.future.add_done_callback(finished)
        await (woken if self.deadline is None else _until(self.deadline, woken))
        return self.future.result()


@dataclass(slots=True)
class Sleep:
    seconds: float

    def block(self) -> None:
        time.sleep(self.seconds)

    async def wait(self) -> None:
        await asyncio.sleep(self.seconds)


@dataclass(slots=True)
class Compute:
    """Run a function of ours that cannot hang, off the event loop if there is one.

    `timeout_s` is how long it may wait for a free core in `model_queue.py`. Loading a model has no
    timeout. An `urgent` request is the last step of a call that is under way, and so goes first.
    """

    function: Callable[[], Any]
    timeout_s: float | None = None
    urgent: bool = False

    def block(self) -> Any:
        return self.function()

    async def wait(self) -> Any:
        return await WaitFor(in_thread(self.function), None).wait()


@dataclass(slots=True)
class Resolve:
    """Await a value if it is awaitable."""

    value: Any

    def block(self) -> Any:
        if inspect.isawaitable(self.value):
            if inspect.iscoroutine(self.value):
                self.value.close()
            raise AwaitableError("a blocking cache cannot await: use the async form of the cache")
        return self.value

    async def wait(self) -> Any:
        return await self.value if inspect.isawaitable(self.value) else self.value


def resolved(value: Awaitable[T]) -> Steps[T]:
    """The result of a call on a wrapped cache, whether that cache is async or blocking."""
    result: T = yield Resolve(value)
    return result


class AwaitableError(ValueError):
    """An async function or connection was given to the blocking API."""


@dataclass(slots=True)
class Call:
    """Call a user's function, blocking or async. Raises TimeoutError after `timeout_s`."""

    function: Callable[[], Any]
    timeout_s: float | None = None

    def block(self) -> Any:
        if self.timeout_s is None:
            return Resolve(self.function()).block()
        return Resolve(in_thread(self.function).result(self.timeout_s)).block()

    async def wait(self) -> Any:
        async with asyncio.timeout(self.timeout_s):
            if inspect.iscoroutinefunction(self.function):
                return await self.function()
            return await Resolve(await WaitFor(in_thread(self.function), None).wait()).wait()


def _wake(woken: asyncio.Future[bool], in_time: bool) -> None:
    if not woken.done():
        woken.set_result(in_time)


async def _until(deadline: float, woken: asyncio.Future[bool]) -> None:
    timer = woken.get_loop().call_later(deadline - time.monotonic(), _wake, woken, False)
    try:
        if not await woken:
            raise TimeoutError
    finally:
        timer.cancel()
