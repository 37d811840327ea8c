"""Background work, on daemon threads that start with a process's first chore."""

import threading
import time
import weakref
from collections.abc import Callable, Hashable
from concurrent.futures import Future
from contextlib import suppress
from functools import partial
from queue import Empty, SimpleQueue

from askonce.errors import AskonceError
from askonce.runtime.breaker import log
from askonce.runtime.steps import Steps, WaitFor, run
from askonce.runtime.threads import in_thread, reset_now_and_after_fork

Task = Callable[[], Steps[object]]

_TICK_S = 0.25


class BackgroundTasks:
    """Runs operations off the request path. One that fails is dropped: its next run makes up."""

    def __init__(self) -> None:
        self._regular: list[tuple[float, Task]] = []
        self._stopped = False
        reset_now_and_after_fork(self)

    def reset(self) -> None:
        self._lock = threading.RLock()
        self._running: dict[Hashable, Future[None]] = {}
        self._requests: SimpleQueue[Task] = SimpleQueue()
        self.ticking = False

    def every(self, seconds: float, chore: Task) -> None:
        self._regular.append((seconds, chore))

    def start_ticking(self) -> None:
        with self._lock:
            if self._stopped:
                raise AskonceError("the cache is closed")
            if not self.ticking:
                self.ticking = True
                threading.Thread(target=self._tick, name="askonce-chores", daemon=True).start()

    def soon(self, chore: Task, name: Hashable = None) -> None:
        """Start a chore, unless one of that name (by default, the same one) is still running."""
        name = name or chore
        with self._lock, suppress(RuntimeError):  # no thread to be had just now
            if name not in self._running and not self._stopped:
                self._running[name] = in_thread(partial(self._run, chore, name))

    def finish(self, timeout_s: float) -> Steps[None]:
        """Wait for the chores that are running now."""
        deadline = time.monotonic() + timeout_s
        with self._lock:
            running = list(self._running.values())
        with suppress(TimeoutError):
            for future in running:
                yield WaitFor(future, deadline)

    def when_dropped(self, owner: object, chore: Task) -> None:
        """Run a chore once `owner` is collected, which can happen inside any lock."""
        weakref.finalize(owner, lambda: self._requests.put(chore)).atexit = False

    def stop(self) -> None:
        self._stopped, self.ticking = True, False

    def _tick(self) -> None:
        started = time.monotonic()
        last_run: dict[Task, float] = {}
        while not self._stopped:
            with suppress(Empty):
                last_chore = self._requests.get(timeout=_TICK_S)
                run(last_chore())
            now = time.monotonic()
            for seconds, chore in self._regular:
                if now - last_run.get(chore, started) >= seconds:
                    last_run[chore] = now
                    self.soon(chore)

    def _run(self, chore: Task, name: Hashable) -> None:
        try:
            run(chore())
        except AskonceError as error:
            log.debug("A background task stopped: %s", error)
        except Exception:
            log.exception("A background task failed")
        finally:
            with self._lock:
                del self._running[name]
