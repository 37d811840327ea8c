"""Single-flight for a streamed call, which `transport.py` uses when streams are to wait.

`ask` holds its lease for as long as its `generate` function runs, but a stream has to be handed to
its reader long before the answer is whole. So `ask` runs in the background, with a `generate` that
only waits for the stream to end.
"""

import asyncio
from concurrent.futures import Future
from contextvars import copy_context
from dataclasses import dataclass
from threading import Thread

from askonce.integrations.chat import Turn
from askonce.results import Answer, Result
from askonce.runtime.steps import Steps, WaitFor, run, run_async


class NoReplyError(Exception):
    """Ends `ask` when the provider gave no whole reply, so that the next caller takes its turn."""


class StreamFlight:
    """Call `join`. Unless that returns a hit, call `finish` or `abandon` later."""

    def __init__(self, turn: Turn) -> None:
        self._turn = turn
        self._task: asyncio.Task[None] | None = None  # An event loop does not keep its tasks.
        self._found: Future[Result] = Future()
        self._answer: Future[Answer] = Future()
        self._ended: Future[None] = Future()

    def join(self) -> Steps[Result]:
        """Wait for a hit. A miss means that this caller is the one to ask the provider."""
        self._task = yield _InBackground(self._ask())
        found: Result = yield WaitFor(self._found, None)
        return found

    def finish(self, answer: Answer | None) -> Steps[None]:
        """Hand over the answer and wait until it is stored. None means that there is no answer."""
        if answer is None:
            self.abandon()
        else:
            self._answer.set_result(answer)
            yield WaitFor(self._ended, None)

    def abandon(self) -> None:
        self._answer.set_exception(NoReplyError())
        if self._task and not self._found.done():  # It has not had its turn, and need not wait.
            self._task.cancel()

    def _generate(self, miss: Result) -> Steps[Answer]:
        self._found.set_result(miss)
        answer: Answer = yield WaitFor(self._answer, None)
        return answer

    def _ask(self) -> Steps[None]:
        try:
            result = yield from self._turn.ask(self._generate)
        except Exception as error:
            (self._ended if self._found.done() else self._found).set_exception(error)
        else:
            if not self._found.done():
                self._found.set_result(result)
            self._ended.set_result(None)


@dataclass(slots=True)
class _InBackground:
    """A step that starts other steps, in a thread or a task, and does not wait for them."""

    steps: Steps[None]

    def block(self) -> None:
        Thread(target=copy_context().run, args=(run, self.steps), daemon=True).start()

    async def wait(self) -> asyncio.Task[None]:
        return asyncio.create_task(run_async(self.steps))
