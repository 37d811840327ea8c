"""Counting calls in memory, and adding them to the `counters` table in batches."""

import threading
import time
from collections import defaultdict
from typing import Literal, TypeAlias

from askonce.db.database import Database
from askonce.db.statement import Statement
from askonce.errors import UnavailableError
from askonce.runtime import telemetry
from askonce.runtime.steps import Steps
from askonce.runtime.threads import reset_now_and_after_fork
from askonce.scope import Scope

Outcome: TypeAlias = Literal["hit", "miss", "stored", "skipped", "sample"]
_Key: TypeAlias = tuple[str, Scope, Outcome, str]

# Counts that began before a tenant was erased must not bring its name back, nor slip in while
# the erasure is still uncommitted. Rows are locked in one order, so that flushes never deadlock.
_ADD = Statement("""
    INSERT INTO askonce.counters AS counter
    SELECT tenant, {namespace:text}, date_trunc('hour', now(), 'UTC'), cache, language,
        prompt_version, outcome, reason, calls, tokens, seconds
    FROM unnest({tenants:text[]}, {caches:text[]}, {languages:text[]}, {prompt_versions:text[]},
        {outcomes:text[]}, {reasons:text[]}, {calls:int8[]}, {tokens:int8[]}, {seconds:float8[]},
        {ages_s:float8[]}
    ) AS new (tenant, cache, language, prompt_version, outcome, reason, calls, tokens, seconds, age)
    WHERE askonce.refusal(
        ARRAY[askonce.mark_key('erased', {namespace:text}, tenant)],
        pg_current_snapshot(), now() - make_interval(secs => least(age, 3000))) IS NULL
    ORDER BY tenant, cache, language, prompt_version, outcome, reason
    ON CONFLICT ON CONSTRAINT counters_pkey DO UPDATE SET calls = counter.calls + excluded.calls,
        tokens_saved = counter.tokens_saved + excluded.tokens_saved,
        seconds_saved = counter.seconds_saved + excluded.seconds_saved
""")
_BATCH = 250


class Counters:
    def __init__(self, database: Database, namespace: str) -> None:
        self._database = database
        self._namespace = namespace
        reset_now_and_after_fork(self)

    def reset(self) -> None:
        self._lock = threading.Lock()
        self._pending: dict[_Key, list[float]] = {}  # calls, tokens, seconds, and since when
        self._totals: defaultdict[tuple[str, Outcome], int] = defaultdict(int)

    def count(
        self,
        cache: str,
        scope: Scope,
        outcome: Outcome,
        reason: str = "",
        calls: int = 1,
        tokens: int = 0,
        seconds: float = 0.0,
    ) -> None:
        if telemetry.enabled():
            telemetry.count(self._namespace, cache, outcome, reason, calls, tokens, seconds)
        key = (cache, scope, outcome, reason)
        with self._lock:
            self._totals[cache, outcome] += calls
            if sums := self._pending.get(key):
                sums[0] += calls
                sums[1] += tokens
                sums[2] += seconds
            else:
                self._pending[key] = [calls, tokens, seconds, time.monotonic()]

    def hit_rate(self, cache: str) -> float:
        with self._lock:
            hits, misses = self._totals[cache, "hit"], self._totals[cache, "miss"]
        return hits / (hits + misses) if hits else 0.0

    def flush(self) -> Steps[None]:
        """Write what is pending. Counts that an outage holds up wait for the next flush."""
        with self._lock:
            pending, self._pending = list(self._pending.items()), {}
        for start in range(0, len(pending), _BATCH):
            try:
                yield from self._add(pending[start : start + _BATCH])
            except UnavailableError:
                self._put_back(pending[start:])
                raise

    def _add(self, batch: list[tuple[_Key, list[float]]]) -> Steps[None]:
        caches, scopes, outcomes, reasons = zip(*(key for key, _ in batch), strict=True)
        tenants, languages, prompt_versions = zip(*scopes, strict=True)
        calls, tokens, seconds, since = zip(*(sums for _, sums in batch), strict=True)
        yield from self._database.query(
            _ADD,
            namespace=self._namespace,
            tenants=tenants,
            caches=caches,
            languages=languages,
            prompt_versions=prompt_versions,
            outcomes=outcomes,
            reasons=reasons,
            calls=calls,
            tokens=tokens,
            seconds=seconds,
            # The statement may reach the server up to a deadline from now.
            ages_s=[time.monotonic() + self._database.timeout_s - first for first in since],
        )

    def _put_back(self, unwritten: list[tuple[_Key, list[float]]]) -> None:
        with self._lock:
            for key, sums in unwritten:
                for index, newer in enumerate(self._pending.get(key, [])[:3]):
                    sums[index] += newer
                self._pending[key] = sums
