"""What hits leave behind, written off the request path: their use, and verdicts to remember."""

import threading
import time
from collections import deque
from typing import Any

from askonce.backend.backend import Backend
from askonce.db.statement import Statement
from askonce.runtime.steps import Steps
from askonce.runtime.threads import reset_now_and_after_fork

_TOUCH = Statement("""
    SELECT FROM askonce.touch_entries({tenants:text[]}, {scope_keys:uuid[]}, {ids:int8[]},
        {hits:int8[]}, {sizes:int8[]}, {idle_s:float8[]})
""")
# The entry may have been purged since, or be locked by a purge that is still open.
_REMEMBER = Statement("""
    INSERT INTO askonce.paraphrases
    SELECT tenant, scope_key, id, {verdict_key:uuid}, {pair_key:uuid}, {question:text},
        {similarity:float8}
    FROM askonce.entries
    WHERE tenant = {tenant:text} AND scope_key = {scope_key:uuid} AND id = {id:int8}
    FOR KEY SHARE SKIP LOCKED
    ON CONFLICT DO NOTHING
""")
_BATCH = 500
_MOST_BUFFERED = 20_000
ROW_BYTES = 400  # a paraphrase or a sample and its index entries, besides its text


class Usage:
    def __init__(self, backend: Backend) -> None:
        self._backend = backend
        reset_now_and_after_fork(self)

    def reset(self) -> None:
        self._lock = threading.Lock()
        self._used: dict[tuple[str, bytes, int], list[float]] = {}  # hits, added bytes, when
        self._verdicts: deque[dict[str, Any]] = deque(maxlen=_MOST_BUFFERED)

    def touch(self, tenant: str, scope_key: bytes, id: int, hits: int = 1, size: int = 0) -> None:
        key, now = (tenant, scope_key, id), time.monotonic()
        with self._lock:
            if used := self._used.get(key):
                used[:] = used[0] + hits, used[1] + size, now
            elif len(self._used) < _MOST_BUFFERED:
                self._used[key] = [hits, size, now]

    def remember(self, **paraphrase: Any) -> None:
        self._verdicts.append(paraphrase)
        self._backend.background.soon(self._write_verdicts)

    def flush(self) -> Steps[None]:
        yield from self._write_verdicts()
        with self._lock:
            used, self._used = [(*key, *sums) for key, sums in self._used.items()], {}
        now = time.monotonic()
        for start in range(0, len(used), _BATCH):
            tenants, keys, ids, hits, sizes, times = zip(*used[start : start + _BATCH], strict=True)
            yield from self._backend.database.query(
                _TOUCH,
                tenants=tenants,
                scope_keys=keys,
                ids=ids,
                hits=hits,
                sizes=sizes,
                idle_s=[now - at for at in times],
            )

    def _write_verdicts(self) -> Steps[None]:
        while True:
            try:
                paraphrase = self._verdicts.popleft()
            except IndexError:
                return
            yield from self._backend.database.query(_REMEMBER, **paraphrase)
