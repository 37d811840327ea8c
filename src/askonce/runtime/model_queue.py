"""Running this process's own models on its cores, and turning calls away when there are too many.

`Breaker.call` sends every `Compute` request through here. Running more models at once than there
are cores only makes all of them late. So the others queue, and a call that could not reach the
front before its timeout is refused at once.
"""

import os
import time
from typing import Any

from askonce.errors import OverloadedError
from askonce.runtime.semaphore import Semaphore
from askonce.runtime.steps import Compute, Steps

_RUNS_PER_CALL = 3  # a lookup embeds its question, and may then check a few candidates
_LONGEST_COUNTED_S = 0.05  # caps the average, which one large batch would otherwise inflate


class ModelQueue:
    def __init__(self) -> None:
        self._cores = Semaphore((os.cpu_count() or 1) + 1)
        self._loaders = Semaphore(4)
        self._seconds_per_run = 0.01  # a moving average

    def run(self, request: Compute) -> Steps[Any]:
        """Raises OverloadedError if the request cannot start within its timeout."""
        if request.timeout_s is None:  # it loads a model, and so waits in a queue of its own
            yield from self._loaders.acquire(None)
            try:
                return (yield request)
            finally:
                self._loaders.release()

        runs_ahead = self._cores.waiting(urgent=request.urgent) * _RUNS_PER_CALL
        if runs_ahead * self._seconds_per_run / self._cores.count > request.timeout_s:
            raise OverloadedError("too many calls are waiting for the models")
        try:
            deadline = time.monotonic() + request.timeout_s
            yield from self._cores.acquire(deadline, urgent=request.urgent)
        except TimeoutError:
            raise OverloadedError("the models were busy until the deadline") from None
        started = time.monotonic()
        try:
            return (yield request)
        finally:
            self._cores.release()
            seconds = min(time.monotonic() - started, _LONGEST_COUNTED_S)
            self._seconds_per_run += (seconds - self._seconds_per_run) / 20


MODEL_QUEUE = ModelQueue()
