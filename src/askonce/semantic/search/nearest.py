"""The `ORDER BY` cosine distance query, which finds the live entries nearest to a vector.

`SemanticCache.lookup` and `Lookup.candidates` call `Search.nearest`. To avoid scanning a whole
scope, the query orders only the entries whose sketches (see `sketches.py`) are near enough:

- the *hinted* ones, which this process found in its own copy of the scope's sketches, and
- the *unseen* ones, which are newer than that copy, and whose sketches the database compares.

Where all vectors share a large common direction, as e5's do, many sketches are near. Recall then
holds, and a miss slows toward the cost of an exact scan.
"""

from bisect import bisect_right
from collections.abc import Sequence
from typing import Any

from sqlalchemy import BigInteger, Double, Select, any_, func, null, select, true
from sqlalchemy.dialects.postgresql import BIT
from sqlalchemy.orm import aliased

from askonce.backend.backend import Backend
from askonce.db.connection import Row
from askonce.db.models import Entry
from askonce.db.statement import INTEGERS, Statement, param
from askonce.runtime.steps import Steps
from askonce.semantic.partition import Partition
from askonce.semantic.search.entries import IN_SCOPE, is_live
from askonce.semantic.search.hints import Hints
from askonce.semantic.search.sketches import radius, rotate, signs
from askonce.validation import MAX_ID
from askonce.vectors import SKETCH_BITS, Vector

TOLERANCE = 1e-6  # float32 reports a true 0.96 as 0.95999998
_TIE = 2e-7  # two equal similarities can differ by this much in float32
_FIRST_TRY_PER_ROW = 8  # how many hinted entries the first query tries, for each row wanted
_MOST_PROBES = 500  # looking up this many entries by id is always cheap enough

_NOTHING = (null(),)  # a SELECT in SQLAlchemy must have at least one column
_DIFFERING_BITS = func.bit_count(Entry.sketch.op("#")(param("sketch", BIT(SKETCH_BITS))))
_UNSEEN = select(Entry.id).where(
    IN_SCOPE,
    Entry.id > param("last_id", BigInteger),
    param("radius", BigInteger) >= _DIFFERING_BITS,
)
_NEAREST_UNSEEN = Statement(_UNSEEN.where(is_live()).order_by(_DIFFERING_BITS).limit(_MOST_PROBES))


class NearestQuery:
    """Selects the distance and these columns of the nearest live entries, up to `wanted` of them.

    `at_miss` lists what the caller needs to know if none of them is served, such as a snapshot.
    Selecting that in the same statement spares a miss a round trip.
    """

    def __init__(self, *columns: Any, wanted: int, at_miss: Sequence[Any] = _NOTHING) -> None:
        self.wanted = wanted
        self.row_length = 1 + len(columns)

        def nearest_first(entry: Any) -> Select[Any]:
            distance = entry.embedding.cosine_distance(param("vector", Entry.embedding.type))
            # Distances up to `tied` count as equal, so that the newest of them comes first.
            distance = func.greatest(distance, param("tied", Double)).label("distance")
            query = select(distance, *(getattr(entry, column.key) for column in columns), *at_miss)
            limit = max(wanted, 2)  # a second row reveals a tie
            return query.where(is_live(entry)).order_by(distance, entry.id.desc()).limit(limit)

        ids = param("hinted", INTEGERS) + func.array(_UNSEEN.correlate(None).scalar_subquery())
        # Postgres 15 and 16 read all of a scope that they think is small to apply `id = ANY (...)`.
        # A lateral join with an OFFSET makes them look up each id instead.
        candidate = select(func.unnest(ids).label("id")).subquery()
        found = select(Entry).where(IN_SCOPE, Entry.id == candidate.c.id).offset(0).lateral()
        self.nearest = Statement(
            nearest_first(Entry).where(IN_SCOPE, Entry.id == any_(ids)),
            before_17=nearest_first(aliased(Entry, found)).select_from(
                candidate.join(found, true())
            ),
        )
        self.if_none_unseen = Statement(select(*at_miss).where(~_UNSEEN.exists()))


class Search:
    def __init__(self, backend: Backend, max_hint_bytes: float) -> None:
        self._database = backend.database
        self.hints = Hints(backend, max_hint_bytes)

    def nearest(
        self,
        query: NearestQuery,
        partition: Partition,
        vector: Vector,
        threshold: float,
        **values: Any,
    ) -> Steps[tuple[list[Row], Row | None]]:
        """The rows that reach the threshold: nearest first, and of ties the newest.

        It also returns the columns `at_miss`, unless the database had no row to send them with.
        `values` has their parameters, and the caller's clock as `now`.
        """
        statement, wanted = query.nearest, query.wanted
        tenant, scope_key = partition.scope[0], partition.scope_key(len(vector))
        hint = self.hints.of(tenant, scope_key)
        if hint.lookups_left < 0:
            yield from self.hints.update(hint)
        table, rotated = hint.table, rotate(vector)
        sketch = signs(rotated)
        ids, distances = table.near(rotated, sketch, threshold)
        tried = _FIRST_TRY_PER_ROW * wanted
        values |= {
            "vector": vector,
            "tied": 0.0,
            "tenant": tenant,
            "scope_key": scope_key,
            "hinted": ids[:tried],
            "last_id": table.last_id,
            "sketch": sketch,
            "radius": radius(threshold),
        }
        # With no hinted entry, this is most likely a miss. Asking only whether any unseen entry is
        # near costs the server a fifth as much as the full query.
        if table.size and not ids:
            rows = yield from self._database.query_with(query.if_none_unseen, values)
            if rows:
                hint.update_soon_if_slow()
                return [], rows[0]
        rows = yield from self._database.query_with(statement, values)

        if len(ids) > tried:
            # The entries tried may have been purged, or may not be the nearest ones after all. So
            # try every entry whose sketch is near enough to beat the result so far.
            to_beat = 1 - rows[wanted - 1][0] if len(rows) >= wanted else threshold
            values["radius"] = radius(max(to_beat, threshold))
            needed = bisect_right(distances, values["radius"])
            if needed > 2 * tried and len(rows) < 2:  # most of those tried are gone
                hint.rebuild_soon()
            if needed > max(_MOST_PROBES, table.size // 4):
                values.update(hinted=[], last_id=0)  # a scan is cheaper than so many probes
            else:
                values.update(hinted=ids[:needed])
            if needed > tried:
                rows = yield from self._database.query_with(statement, values)

        farthest = 1 - threshold + TOLERANCE
        # If the best two rows tie, more may. Ask again with those distances made equal, so that the
        # newest of them all comes first.
        if len(rows) > 1 and rows[1][0] <= min(tied := rows[0][0] + _TIE, farthest):
            values["tied"] = min(tied, farthest)
            rows = yield from self._database.query_with(statement, values)
        hint.update_soon_if_slow()
        near_enough = [row[: query.row_length] for row in rows[:wanted] if row[0] <= farthest]
        return near_enough, rows[0][query.row_length :] if rows else None

    def roughly_nearest(
        self,
        query: NearestQuery,
        partition: Partition,
        vector: Vector,
        threshold: float,
        **values: Any,
    ) -> Steps[list[Row]]:
        """Like `nearest`, but only among the few hundred entries whose sketches are nearest.

        `explain` uses this for a low threshold, at which `nearest` would read most of a scope.
        """
        scope, rotated = partition.scope_params(len(vector)), rotate(vector)
        table = self.hints.of(**scope).table
        values |= {**scope, "sketch": signs(rotated), "radius": radius(threshold)}
        hinted, _ = table.near(rotated, values["sketch"], threshold)
        unseen = yield from self._database.query(_NEAREST_UNSEEN, last_id=table.last_id, **values)
        ids = hinted[:_MOST_PROBES] + [id for (id,) in unseen]
        rows = yield from self._database.query(
            query.nearest, vector=vector, tied=0.0, hinted=ids, last_id=MAX_ID, **values
        )
        return [row[: query.row_length] for row in rows if row[0] <= 1 - threshold + TOLERANCE]
