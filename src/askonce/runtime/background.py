"""Background tasks, such as flushing counts and sweeping. Each `Backend` has its own set.

A task is an operation, and runs on a daemon thread. One more thread, the timer, starts the tasks
that repeat. Threads do not survive a fork, so a child's first request starts the timer again.
"""

import threading
import time
import weakref
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from functools import partial

from askonce.errors import AskonceError
from askonce.runtime.breaker import log
from askonce.runtime.steps import Steps, WaitFor, run
from askonce.runtime.threads import in_thread, reset_now_and_after_fork

Task = Callable[[], Steps[object]]

_TICK_S = 0.25


class BackgroundTasks:
    """Runs operations off the request path. A task that fails is not retried until it is due."""

    def __init__(self) -> None:
        self._regular: list[tuple[float, Task, Callable[[], bool]]] = []
        self._stopped = False
        reset_now_and_after_fork(self)

    def reset(self) -> None:
        self._lock = threading.RLock()
        self._running: dict[Task, Future[None]] = {}
        self._after_drop: deque[Task] = deque()
        self.timer_running = False

    def every(self, seconds: float, task: Task, when: Callable[[], bool] = lambda: True) -> None:
        """Repeat a task. One that is due waits until `when` returns true."""
        self._regular.append((seconds, task, when))

    def start_timer(self) -> None:
        with self._lock:
            if self._stopped:
                raise AskonceError("the cache is closed")
            if not self.timer_running:
                self.timer_running = True
                threading.Thread(target=self._run_timer, name="askonce-timer", daemon=True).start()

    def soon(self, task: Task) -> None:
        """Start a task, unless it is still running."""
        with self._lock, suppress(RuntimeError):  # raised if no thread can be started
            if task not in self._running and not self._stopped:
                self._running[task] = in_thread(partial(self._run, task))

    def finish(self, timeout_s: float) -> Steps[None]:
        """Wait for the tasks that are running now."""
        deadline = time.monotonic() + timeout_s
        with self._lock:
            running = list(self._running.values())
        with suppress(TimeoutError):
            for future in running:
                yield WaitFor(future, deadline)

    def when_dropped(self, owner: object, task: Task) -> None:
        """Run a task once `owner` is garbage collected.

        That can happen while any lock is held, so the task is only queued, for the timer to run.
        """
        weakref.finalize(owner, lambda: self._after_drop.append(task)).atexit = False

    def stop(self) -> None:
        self._stopped, self.timer_running = True, False

    def _run_timer(self) -> None:
        started = time.monotonic()
        last_run: dict[Task, float] = {}
        while not self._stopped:
            time.sleep(_TICK_S)
            while self._after_drop:
                run(self._after_drop.popleft()())
            now = time.monotonic()
            for seconds, task, when in self._regular:
                if now - last_run.get(task, started) >= seconds and when():
                    last_run[task] = now
                    self.soon(task)

    def _run(self, task: Task) -> None:
        try:
            run(task())
        except AskonceError as error:
            log.debug("A background task stopped: %s", error)
        except Exception:
            log.exception("A background task failed")
        finally:
            with self._lock:
                del self._running[task]
