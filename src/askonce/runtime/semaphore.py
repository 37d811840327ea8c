"""A semaphore that blocking and async callers share, which the standard library does not have.

`ModelQueue` uses it to limit how many callers run a model at once, and `Database` to limit how
many connections the purges hold.
"""

import threading
from collections import deque
from concurrent.futures import Future

from askonce.runtime.steps import Steps, WaitFor
from askonce.runtime.threads import reset_now_and_after_fork


class Semaphore:
    """Callers get a slot in the order that they came, except that urgent ones go first."""

    def __init__(self, count: int) -> None:
        self.count = count
        reset_now_and_after_fork(self)

    def reset(self) -> None:
        self._lock = threading.RLock()
        self._free = self.count
        self._urgent: deque[Future[None]] = deque()
        self._others: deque[Future[None]] = deque()

    def waiting(self, *, urgent: bool) -> int:
        """How many callers are ahead of one that starts to wait now."""
        return len(self._urgent) + (0 if urgent else len(self._others))

    def acquire(self, deadline: float | None, *, urgent: bool = False) -> Steps[None]:
        """Take a slot, to be given back with `release`. Raises TimeoutError at the deadline."""
        with self._lock:
            if self._free:
                self._free -= 1
                return
            queue = self._urgent if urgent else self._others
            turn: Future[None] = Future()
            queue.append(turn)
        try:
            yield WaitFor(turn, deadline)
        except BaseException:
            with self._lock:
                if turn.cancel():
                    queue.remove(turn)
                else:  # it was given a slot just as it gave up
                    self.release()
            raise

    def release(self) -> None:
        with self._lock:
            if queue := self._urgent or self._others:
                queue.popleft().set_result(None)
            else:
                self._free += 1
