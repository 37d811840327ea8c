"""A circuit breaker. `Database` has one, and so does each model and each user's judging function.

After a few failures in a row, calls fail at once instead of waiting for their deadline. Now and
then one call is let through, to see whether the outage is over.
"""

import logging
import time
from collections.abc import Callable
from typing import TypeVar

from askonce.errors import OverloadedError, SetupError, UnavailableError
from askonce.runtime.model_queue import MODEL_QUEUE
from askonce.runtime.steps import AwaitableError, Call, Compute, Steps

T = TypeVar("T")

log = logging.getLogger("askonce")

_FAILURES_TO_OPEN = 3
_SHORTEST_PAUSE_S = 0.25
_PAUSE_PER_SECOND_LOST = 3
_QUIET_S = 60


class Breaker:
    """Guards one dependency, and logs each outage of it once.

    The pause between tries grows with the time that a failure costs. A refused connection is
    tried again almost at once, and a hang only after several deadlines.
    """

    def __init__(
        self,
        name: str,
        error_type: type[UnavailableError] = UnavailableError,
        *,
        meanwhile: str = "The cache misses",
    ) -> None:
        """A failure raises `error_type`. The log says what happens `meanwhile`."""
        self._name = name
        self._error_type = error_type
        self._meanwhile = meanwhile
        self.failures = 0  # in a row
        self._pause_s = 0.0
        self._retry_at = 0.0
        self._warned = False
        self._quiet_until = 0.0

    def admit(self) -> None:
        """Raise UnavailableError unless a call may go ahead."""
        if self.failures >= _FAILURES_TO_OPEN:
            now = time.monotonic()
            if now < self._retry_at:
                raise self._error_type(f"the {self._name} keeps failing and will be tried shortly")
            self._retry_at = now + self._pause_s  # only this call is let through for now

    def succeeded(self) -> None:
        self.failures = 0
        if self._warned:
            self._warned = False
            log.info("The %s is back", self._name)

    def failed(self, cause: str, started: float) -> UnavailableError:
        """Note a failure, and return the error to raise for it."""
        now = time.monotonic()
        self.failures += 1
        self._pause_s = max(_SHORTEST_PAUSE_S, _PAUSE_PER_SECOND_LOST * min(now - started, 10))
        self._retry_at = now + self._pause_s
        if not self._warned and now >= self._quiet_until:
            self._warned, self._quiet_until = True, now + _QUIET_S
            log.warning(
                "The %s failed (%s). %s until it is back", self._name, cause, self._meanwhile
            )
        return self._error_type(f"the {self._name} failed: {cause}")

    def call(
        self, request: Call | Compute, accept: Callable[..., T] = lambda reply: reply
    ) -> Steps[T]:
        """Run a model, and return its reply after `accept` has checked and converted it.

        If the model or `accept` raises, that counts as a failure and becomes an UnavailableError.
        """
        self.admit()
        started = time.monotonic()
        try:
            if isinstance(request, Compute):
                reply = accept((yield from MODEL_QUEUE.run(request)))
            else:
                reply = accept((yield request))
        except (SetupError, AwaitableError, OverloadedError):
            raise
        except Exception as error:
            # Only the type is logged: a client's message may quote an API key or a question.
            cause = str(error) if isinstance(error, UnavailableError) else type(error).__name__
            raise self.failed(cause, started) from error
        self.succeeded()
        return reply
