"""A process's copies of the sketches of its busy scopes. Each copy is called a hint.

`Search` scans a hint for the ids that could be near a vector. The database then decides among
them, and adds the entries that the hint has not seen yet. So a hint that is out of date only costs
time, and never changes an answer.
"""

import threading
import time
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import BigInteger, func, select

from askonce.backend.backend import Backend
from askonce.db.models import Entry
from askonce.db.statement import Statement, param
from askonce.runtime.steps import Steps
from askonce.runtime.threads import reset_now_and_after_fork
from askonce.semantic.search.entries import IN_SCOPE
from askonce.semantic.search.table import EMPTY, SketchTable

_newer = (
    select(Entry.id, Entry.sketch)
    .where(IN_SCOPE, Entry.id > param("last_id", BigInteger))
    .order_by(Entry.id)
    .limit(param("limit", BigInteger))
    .subquery()
    .c
)
# The rows come back as one string of bytes, which numpy reads without a Python loop.
_NEWER_SKETCHES = Statement(
    select(func.string_agg(func.int8send(_newer.id).op("||")(func.bit_send(_newer.sketch)), ""))
)
_ROW = np.dtype([("id", ">i8"), ("length", ">i4"), ("words", np.uint64, 8)])

_LOOKUPS_PER_UPDATE = 128
_ROWS_IN_A_REQUEST = 2_000  # more than this are loaded in the background
_ROWS_IN_BACKGROUND = 5_000
_SLOW_LOOKUP_S = 0.002
_REBUILD_AFTER_S = 300
_FORGET_AFTER_S = 900
_BYTES_PER_HINT = 800


@dataclass(slots=True)
class Hint:
    tenant: str
    scope_key: bytes
    table: SketchTable = EMPTY
    # Lookups until the next update. It starts at 1, so a scope that is asked once is never loaded.
    lookups_left: int = 1
    updating: bool = False
    used_at: float = 0.0
    updated_at: float = 0.0
    # Updates only add rows. A rebuild reads the scope from the start, which drops deleted rows.
    built_at: float = field(default_factory=time.monotonic)
    built_size: int = 0

    def update_soon_if_slow(self) -> None:
        """If the lookup that just ended was slow, there may be many rows that we have not seen."""
        if (
            time.monotonic() - self.used_at > _SLOW_LOOKUP_S
            and self.used_at - self.updated_at > 0.25
        ):
            self.lookups_left = 0

    def rebuild_soon(self) -> None:
        """Make a rebuild due in ten seconds, after a lookup met many purged or expired entries."""
        self.built_at = min(self.built_at, self.used_at - _REBUILD_AFTER_S + 10)


class Hints:
    def __init__(self, backend: Backend, max_bytes: float) -> None:
        self._backend = backend
        self._max_bytes = max_bytes
        self._hints: dict[bytes, Hint] = {}
        self.bytes = 0
        reset_now_and_after_fork(self)
        backend.background.every(60, self._forget_idle)

    def reset(self) -> None:
        self._lock = threading.Lock()
        for hint in self._hints.values():
            hint.updating = False

    def of(self, tenant: str, scope_key: bytes) -> Hint:
        """The scope's hint, which starts empty. Each call counts as one lookup."""
        hint = self._hints.get(scope_key)
        if hint is None:
            with self._lock:
                self._make_room(_BYTES_PER_HINT)
                if (hint := self._hints.get(scope_key)) is None:
                    hint = self._hints[scope_key] = Hint(tenant, scope_key)
                    self.bytes += _BYTES_PER_HINT
        hint.used_at = time.monotonic()
        hint.lookups_left -= 1
        return hint

    def update(self, hint: Hint) -> Steps[None]:
        """Add a few newer rows now, and leave anything larger to the background."""
        with self._lock:
            if hint.updating:
                return
            hint.updating = True
        hint.lookups_left, hint.updated_at = _LOOKUPS_PER_UPDATE, hint.used_at
        task = None
        try:
            table, more = yield from self._extended(hint, hint.table, _ROWS_IN_A_REQUEST)
            hint.built_size = hint.built_size or table.size
            self._install(hint, table)
            if more:
                task = self._load(hint, table)
            elif (
                table.size > 1.5 * hint.built_size + 1_000
                or hint.used_at - hint.built_at > _REBUILD_AFTER_S
            ):
                task = self._load(hint, EMPTY)
        finally:
            if task is None:
                hint.updating = False
            else:
                self._backend.background.soon(lambda: task)

    def _load(self, hint: Hint, table: SketchTable) -> Steps[None]:
        """Read the rest of a scope. Starting from an empty table drops the rows that are gone."""
        try:
            if table.size <= _ROWS_IN_A_REQUEST:
                hint.built_at, hint.built_size = time.monotonic(), 0
            more = True
            while more:
                table, more = yield from self._extended(hint, table, _ROWS_IN_BACKGROUND)
                if not more or table.last_id > hint.table.last_id:
                    self._install(hint, table)
            hint.built_size = hint.built_size or table.size
        finally:
            hint.updating = False

    def _extended(
        self, hint: Hint, table: SketchTable, limit: int
    ) -> Steps[tuple[SketchTable, bool]]:
        """The table with up to `limit` newer rows, and whether there are more to be had."""
        # If a scope does not fit in memory, its oldest rows stay here and SQL scans the rest.
        room = SketchTable.rows_that_fit(self._max_bytes - _BYTES_PER_HINT) - table.size
        if room <= 0:
            return table, False
        [(packed,)] = yield from self._backend.database.query(
            _NEWER_SKETCHES,
            tenant=hint.tenant,
            scope_key=hint.scope_key,
            last_id=table.last_id,
            limit=min(limit, room),
        )
        if packed is None:
            return table, False
        rows: NDArray[np.void] = np.frombuffer(packed, _ROW)
        return table.extended(rows["id"], rows["words"]), len(rows) == limit

    def _install(self, hint: Hint, table: SketchTable) -> None:
        with self._lock:
            growth = table.nbytes - hint.table.nbytes
            self._make_room(growth, sparing=hint)
            hint.table = table
            if self._hints.get(hint.scope_key) is hint:
                self.bytes += growth

    def _make_room(self, needed: int, sparing: Hint | None = None) -> None:
        if self.bytes + needed > self._max_bytes:
            for hint in sorted(self._hints.values(), key=lambda hint: hint.used_at):
                if self.bytes + needed > 0.9 * self._max_bytes and hint is not sparing:
                    self._forget(hint)

    def _forget(self, hint: Hint) -> None:
        del self._hints[hint.scope_key]
        self.bytes -= _BYTES_PER_HINT + hint.table.nbytes

    def _forget_idle(self) -> Steps[None]:
        long_ago = time.monotonic() - _FORGET_AFTER_S
        with self._lock:
            for hint in [hint for hint in self._hints.values() if hint.used_at < long_ago]:
                self._forget(hint)
        yield from ()
