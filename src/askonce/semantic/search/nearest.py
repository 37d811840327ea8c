"""Finding the live entries nearest to a vector: the process hints, and the database decides."""

import time
from bisect import bisect_right
from typing import Any

from askonce.backend.backend import Backend
from askonce.db.connection import Row
from askonce.db.statement import Statement
from askonce.runtime.steps import Steps
from askonce.semantic.search.hints import Hints
from askonce.semantic.search.sketches import radius, rotate, signs
from askonce.vectors import Vector

# Each entry is judged by the time base it was stored under: the other side of the OR is NULL.
# A pooler can move a connection to a standby, which may still hold purged entries.
LIVE = """(expires_at > now() OR {now:float8} - clock_stored_at < ttl_s)
    AND NOT pg_is_in_recovery()"""

TOLERANCE = 1e-6  # float32 reports a true 0.96 as 0.95999998
_TIE = 2e-7  # and equal similarities can differ in its last digit
_SLOW_S = 0.002
_CROWD = 500

_IN_SCOPE = "askonce.entries WHERE tenant = {tenant:text} AND scope_key = {scope_key:uuid}"
_UNSEEN = f"""SELECT id FROM {_IN_SCOPE}
    AND id > {{last_id:int8}} AND bit_count(sketch # {{sketch:"bit"}}) <= {{radius:int8}}"""
_ANY_UNSEEN = Statement(f"{_UNSEEN} LIMIT 1")


def nearest_statement(columns: str, limit: int) -> Statement:
    """Select the distance, id and `columns` of the nearest among hinted and unseen entries."""
    candidates = f"{{hinted:int8[]}} || ARRAY({_UNSEEN})"

    def nearest_of(rows: str) -> str:
        return f"""
            SELECT greatest(embedding <=> {{vector:vector}}, {{tied:float8}}) AS distance, id,
                {columns}
            FROM {rows} AND {LIVE} ORDER BY distance, id DESC LIMIT {limit}
        """

    return Statement(
        nearest_of(f"{_IN_SCOPE} AND id = ANY ({candidates})"),
        # Where they expect a small scope, older planners read all of it to apply that ANY.
        before_17=nearest_of(f"""(SELECT unnest({candidates})) AS candidate (wanted),
            LATERAL (SELECT * FROM {_IN_SCOPE} AND id = wanted OFFSET 0) AS entry WHERE true"""),
    )


class Search:
    def __init__(self, backend: Backend, max_hint_bytes: float) -> None:
        self._database = backend.database
        self.hints = Hints(backend, max_hint_bytes)

    def nearest(
        self,
        statement: Statement,
        tenant: str,
        scope_key: bytes,
        vector: Vector,
        threshold: float,
        wanted: int,
        now: float | None,
    ) -> Steps[list[Row]]:
        """Up to `wanted` rows that reach the threshold: nearest first, and of ties the newest."""
        hint = self.hints.of(tenant, scope_key)
        if hint.lookups_left < 0:
            yield from self.hints.update(hint)
        table, rotated = hint.table, rotate(vector)
        sketch = signs(rotated)
        ids, distances = table.near(rotated, sketch, threshold)
        tried = 8 * wanted
        values: dict[str, Any] = {
            "vector": vector,
            "tied": 0.0,
            "tenant": tenant,
            "scope_key": scope_key,
            "now": now,
            "hinted": ids[:tried],
            "last_id": table.last_id,
            "sketch": sketch,
            "radius": radius(threshold),
        }
        # Most misses end at the smaller statement, which costs the server a fifth as much.
        if ids or not table.size or (yield from self._database.query(_ANY_UNSEEN, **values)):
            rows = yield from self._database.query(statement, **values)
        else:
            rows = []

        if len(ids) > tried:
            # Those tried may have been purged, or lucky. Try all that could still beat the result.
            to_beat = 1 - rows[wanted - 1][0] if len(rows) >= wanted else threshold
            values["radius"] = radius(max(to_beat, threshold))
            needed = bisect_right(distances, values["radius"])
            if needed > 2 * tried and len(rows) < 2:
                hint.crowded()
            if needed > max(_CROWD, table.size // 4):
                values.update(hinted=[], last_id=0)  # a scan is cheaper than so many probes
            else:
                values.update(hinted=ids[:needed])
            if needed > tried:
                rows = yield from self._database.query(statement, **values)

        farthest = 1 - threshold + TOLERANCE
        if len(rows) > 1 and rows[1][0] <= min(tied := rows[0][0] + _TIE, farthest):
            values["tied"] = min(tied, farthest)
            rows = yield from self._database.query(statement, **values)
        if time.monotonic() - hint.used_at > _SLOW_S:
            hint.hurry()
        return [row for row in rows[:wanted] if row[0] <= farthest]
