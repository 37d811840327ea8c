"""Worker threads for blocking calls, and resetting objects in a forked child.

`in_thread` stands in for the standard executor, which joins its threads at exit, so that one hung
embedder would keep a process alive. Every class that holds a lock, a socket or a buffer calls
`reset_now_and_after_fork`, since a child must not share those with its parent.
"""

import contextvars
import os
import threading
import weakref
from collections.abc import Callable
from concurrent.futures import Future
from queue import Empty, Queue
from typing import Protocol, TypeVar

T = TypeVar("T")

_IDLE_S = 30


class Resettable(Protocol):
    def reset(self) -> None:
        """Set up the state that belongs to one process: locks, sockets, threads and buffers."""


_resettable: weakref.WeakSet[Resettable] = weakref.WeakSet()


def reset_now_and_after_fork(owner: Resettable) -> None:
    owner.reset()
    _resettable.add(owner)


def _after_fork() -> None:
    for owner in list(_resettable):
        owner.reset()


os.register_at_fork(after_in_child=_after_fork)


class _Workers:
    def reset(self) -> None:
        # Not SimpleQueue: if it is imported before gevent patches Python, it blocks every greenlet.
        self._jobs: Queue[Callable[[], None]] = Queue()
        self._idle = threading.Semaphore(0)

    def start(self, job: Callable[[], None]) -> None:
        if not self._idle.acquire(blocking=False):
            threading.Thread(target=self._work, name="askonce", daemon=True).start()
        self._jobs.put(job)

    def _work(self) -> None:
        while True:
            try:
                self._jobs.get(timeout=_IDLE_S)()
            except Empty:
                if self._idle.acquire(blocking=False):
                    return
            else:
                self._idle.release()


_workers = _Workers()
reset_now_and_after_fork(_workers)


def in_thread(function: Callable[[], T]) -> Future[T]:
    """Call `function` on a worker thread at once, with the caller's context variables."""
    future: Future[T] = Future()
    context = contextvars.copy_context()

    def job() -> None:
        try:
            future.set_result(context.run(function))
        except BaseException as error:
            future.set_exception(error)

    _workers.start(job)
    return future
