"""A connection pool that blocking and async callers share. Each `Database` has one.

psycopg_pool is not used because it has a separate class for each kind of caller, and taking a
connection from it costs a fifth of a whole lookup.
"""

import threading
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future

from psycopg import OperationalError

from askonce.db.connection import Connection
from askonce.runtime.steps import Steps, WaitFor
from askonce.runtime.threads import in_thread, reset_now_and_after_fork

# A forked child keeps its parent's connections here, unused. If they were garbage collected, that
# would end the parent's sessions.
_inherited: list[Connection] = []


class Pool:
    """Opens connections on demand, on a worker thread, so that no caller waits past a deadline."""

    def __init__(self, connect: Callable[[], Connection], max_size: int) -> None:
        self._connect = connect
        self._max_size = max_size
        self._closed = False
        self._idle: list[Connection] = []
        reset_now_and_after_fork(self)

    def reset(self) -> None:
        _inherited.extend(self._idle)
        self._idle = []
        self._size = 0  # idle, in use or being opened
        self._waiting: deque[Future[Connection]] = deque()
        self._lock = threading.RLock()

    def take_idle(self) -> Connection | None:
        try:
            return self._idle.pop()
        except IndexError:
            return None

    def take(self, deadline: float) -> Steps[Connection]:
        """Wait for a connection. Raises TimeoutError, or whatever stopped one from opening."""
        turn: Future[Connection] = Future()
        with self._lock:
            if connection := self.take_idle():
                return connection
            self._waiting.append(turn)
            self._grow()
        try:
            given: Connection = yield WaitFor(turn, deadline)
        except BaseException:
            with self._lock:
                if turn.cancel():
                    self._waiting.remove(turn)
                elif turn.exception() is None:  # it was given a connection just as it gave up
                    self.give_back(turn.result())
            raise
        return given

    def give_back(self, connection: Connection) -> None:
        with self._lock:
            if self._closed or not connection.reusable():
                self._drop(connection)
            elif self._waiting:
                self._waiting.popleft().set_result(connection)
            else:
                self._idle.append(connection)

    def drop_idle(self) -> None:
        """When one connection is lost, the idle ones almost surely are too."""
        with self._lock:
            while connection := self.take_idle():
                self._drop(connection)

    def close(self) -> None:
        self._closed = True
        self.drop_idle()

    def _drop(self, connection: Connection) -> None:
        connection.close()
        self._size -= 1
        if self._waiting:
            self._grow()

    def _grow(self) -> None:
        if self._size < self._max_size and not self._closed:
            self._size += 1
            try:
                in_thread(self._open)
            except RuntimeError as error:  # no thread to be had, as while Python 3.12 exits
                self._not_opened(OperationalError(str(error)))

    def _open(self) -> None:
        try:
            connection = self._connect()
        except Exception as error:
            self._not_opened(error)
        else:
            self.give_back(connection)

    def _not_opened(self, error: Exception) -> None:
        with self._lock:
            self._size -= 1
            # The waiting callers fail only if no other connection can come back to them.
            while self._waiting and not self._size:
                self._waiting.popleft().set_exception(error)
