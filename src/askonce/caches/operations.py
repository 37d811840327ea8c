"""Get, put, get-or-compute and invalidate, written once for every cache and every store.

`embedding.py`, `retrieval.py` and `answer.py` call these with a key. They check the values, count
the outcome, and turn a store that is unavailable into a miss or a skipped write.
"""

import time
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Generic

from askonce.backend.backend import Backend
from askonce.backend.counters import Outcome
from askonce.backend.recent_misses import RecentMisses
from askonce.backend.snapshot import UNKNOWN_SNAPSHOT
from askonce.caches.keys import UNKNOWN_VERSION, CacheSpec, Dependency, KeyPrefix
from askonce.caches.settings import CacheSettings
from askonce.caches.stores.memory import MemoryStore
from askonce.caches.stores.protocol import Batch, Store, StoredValue, WriteConditions
from askonce.caches.stores.similar import SimilarPlans
from askonce.caches.values import Computation, Query, V, check_query
from askonce.caches.writes import PutOptions, as_costed, in_batches, pack
from askonce.costs import Cost, Costed
from askonce.errors import UnavailableError
from askonce.keys import digest
from askonce.results import Reason
from askonce.runtime.steps import Call, Steps
from askonce.validation import checked_name


@dataclass
class Operations(Generic[V]):
    """One of the three caches on one store."""

    spec: CacheSpec[V]
    store: Store
    ttl_seconds: float
    backend: Backend | None = None  # None for a cache with no database, which keeps no counts
    similar: SimilarPlans | None = None  # L2, if the cache is tiered
    # The other stores that its purges must reach: a retrieval cache lists the answer cache's.
    purged_together: list[Store] = field(default_factory=list)
    recent_misses: RecentMisses = field(default_factory=RecentMisses)
    # The `Caches` object closes its backend when it is garbage collected. This reference keeps it
    # alive for a caller who holds only `caches.answer`.
    owner: object = None

    @classmethod
    def in_memory(cls, spec: CacheSpec[V], max_mb: float, ttl_seconds: float) -> "Operations[V]":
        checked = CacheSettings(max_memory_mb=max_mb, ttl_seconds=ttl_seconds)
        return cls(spec, MemoryStore(checked.max_memory_mb), checked.ttl_seconds)

    def get(self, prefix: KeyPrefix, hash: str, query: Query | None = None) -> Steps[V | None]:
        check_query(query)
        read_at = time.monotonic()
        found = yield from self._find(prefix, self._checked(hash), query)
        if isinstance(found, Reason):
            yield from self._note_misses(prefix, [hash], found, read_at)
            return None
        return found

    def get_many(self, prefix: KeyPrefix, hashes: Iterable[str]) -> Steps[list[V | None]]:
        if isinstance(hashes, str):
            raise ValueError("expected a list of hashes, not a bare string")
        wanted = [self._checked(hash) for hash in hashes]
        read_at = time.monotonic()
        try:
            found = yield from self._read(prefix, wanted)
        except UnavailableError:
            yield from self._note_misses(prefix, wanted, Reason.DATABASE_UNAVAILABLE, read_at)
            return [None] * len(wanted)
        self._count_hits(prefix, [stored for stored in found if stored])
        if None in found:  # counted last, so that a batch with any miss is traced as a miss
            missed = [hash for hash, stored in zip(wanted, found, strict=True) if not stored]
            yield from self._note_misses(prefix, missed, Reason.NO_MATCH, read_at)
        return [self.spec.unpack(stored.data) if stored else None for stored in found]

    def put(
        self, prefix: KeyPrefix, hash: str, value: V | Costed[V], options: PutOptions
    ) -> Steps[None]:
        return self.put_many(prefix, {self._checked(hash): value}, options)

    def put_many(
        self,
        prefix: KeyPrefix,
        values: Mapping[str, V | Costed[V]],
        options: PutOptions,
        snapshot: object = None,
    ) -> Steps[None]:
        """Check every value, and only then store them.

        A value is refused if it was purged since a `get` of it missed. `get_or_compute` passes the
        `snapshot` of its own miss, and its one value is also refused if another was stored since.
        """
        if not isinstance(values, Mapping):
            raise ValueError(f"values must map hashes to values, not be a {type(values).__name__}")
        packed = {
            self._checked(hash): pack(self.spec, prefix, value, options.corpus_id)
            for hash, value in values.items()
        }
        ttl_s, yields_to_newer = options.ttl_s(self.ttl_seconds), snapshot is not None
        groups: defaultdict[WriteConditions, Batch] = defaultdict(dict)
        for hash, (value, dependencies) in packed.items():
            since = self.recent_misses.take((prefix, hash)) if snapshot is None else snapshot
            groups[WriteConditions(ttl_s, dependencies, since, yields_to_newer)][hash] = value
        if options.personal:
            self._count(prefix, "skipped", Reason.PERSONAL, len(values))
            return
        left = len(values)
        try:
            for conditions, group in groups.items():
                for batch in in_batches(group):
                    yield from self._write(prefix, batch, conditions, options)
                    left -= len(batch)
        except UnavailableError:
            self._count(prefix, "skipped", Reason.DATABASE_UNAVAILABLE, left)

    def get_or_compute(
        self, prefix: KeyPrefix, hash: str, compute: Computation[V], options: PutOptions
    ) -> Steps[V]:
        if not callable(compute):
            raise ValueError("compute must be a function of no arguments that returns the value")
        self._checked(hash)

        def compute_after_miss(reason: Reason) -> Steps[Costed[V]]:
            self._count(prefix, "miss", reason)
            started = time.monotonic()
            value, cost, seconds = as_costed((yield Call(compute)))
            return Costed(value, cost, seconds or time.monotonic() - started)

        def stored_meanwhile() -> Steps[V | None]:
            found = yield from self._find(prefix, hash, None)
            return None if isinstance(found, Reason) else found

        def produce(reason: Reason) -> Steps[tuple[V, bool]]:
            try:
                snapshot = yield from self.store.take_snapshot()
            except UnavailableError:
                return (yield from compute_after_miss(Reason.DATABASE_UNAVAILABLE)).value, False
            made = yield from compute_after_miss(reason)
            yield from self.put_many(prefix, {hash: made}, options, snapshot)
            return made.value, True

        if options.personal:
            return (yield from compute_after_miss(Reason.PERSONAL)).value
        found = yield from self._find(prefix, hash, options.query)
        if not isinstance(found, Reason):
            return found
        if found is Reason.DATABASE_UNAVAILABLE:
            return (yield from compute_after_miss(found)).value
        key = digest(self.spec.name, prefix.tenant, *map(str, prefix.versions), hash)
        return (yield from self.store.share(key, stored_meanwhile, lambda: produce(found)))

    def invalidate(self, tenant: str, dependency: Dependency, connection: object) -> Steps[int]:
        removed = 0
        for store in [self.store, *self.purged_together]:
            removed += yield from store.purge(tenant, dependency, connection)
        return removed

    def _find(self, prefix: KeyPrefix, hash: str, query: Query | None) -> Steps[V | Reason]:
        """Look in each tier. Returns the value and counts the hit, or returns why it missed."""
        tier = None
        try:
            [stored] = yield from self._read(prefix, [hash])
            if not stored and query and self.similar:
                pointer = yield from self.similar.find(self.spec, prefix, query)
                if isinstance(pointer, Reason):
                    return pointer
                tier = "L2"
                [stored] = yield from self._read(prefix, [pointer.plan_hash])
                if stored and not pointer.leads_to(stored.data):
                    return Reason.NO_MATCH
        except UnavailableError:
            return Reason.DATABASE_UNAVAILABLE
        if not stored:
            return Reason.NO_MATCH
        self._count(prefix, "hit", tier or stored.tier, 1, stored.seconds, stored.cost)
        return self.spec.unpack(stored.data)

    def _read(self, prefix: KeyPrefix, hashes: Sequence[str]) -> Steps[list[StoredValue | None]]:
        _refuse_unknown_version(prefix)
        return self.store.read(prefix, hashes)

    def _write(
        self, prefix: KeyPrefix, batch: Batch, conditions: WriteConditions, options: PutOptions
    ) -> Steps[None]:
        _refuse_unknown_version(prefix)
        refusal = yield from self.store.write(prefix, batch, conditions)
        self._count(prefix, "skipped" if refusal else "stored", refusal or "", len(batch))
        # Only a value that the caller has declared not personal may be served to other wordings.
        if self.similar and options.query and options.personal is not None and not refusal:
            yield from self.similar.add(
                self.spec, prefix, options.query, batch, conditions, options.ttl_seconds or None
            )

    def _note_misses(
        self, prefix: KeyPrefix, hashes: list[str], reason: Reason, read_at: float
    ) -> Steps[None]:
        """Count the misses, and keep a snapshot, so that a later purge refuses their `put`."""
        self._count(prefix, "miss", reason, len(hashes))
        snapshot = UNKNOWN_SNAPSHOT
        if reason is not Reason.DATABASE_UNAVAILABLE:
            with suppress(UnavailableError):
                snapshot = yield from self.store.take_snapshot(read_at=read_at)
        for hash in hashes:
            self.recent_misses.note((prefix, hash), snapshot)

    def _checked(self, hash: str) -> str:
        return checked_name(self.spec.hash_column, hash)

    def _count_hits(self, prefix: KeyPrefix, hits: list[StoredValue]) -> None:
        """Count the hits that have no cost all at once, which keeps a large batch quick."""
        for tier in sorted({stored.tier for stored in hits}):
            if took_s := [each.seconds for each in hits if each.tier == tier and not each.cost]:
                self._count(prefix, "hit", tier, len(took_s), seconds=sum(took_s))
        for stored in hits:
            if stored.cost:
                self._count(prefix, "hit", stored.tier, 1, stored.seconds, stored.cost)

    def _count(
        self,
        prefix: KeyPrefix,
        outcome: Outcome,
        reason: str,
        calls: int = 1,
        seconds: float = 0.0,
        cost: Cost | None = None,
    ) -> None:
        if backend := self.backend:
            backend.wake()
            scope, tokens = (prefix.tenant, "", ""), cost.tokens if cost else 0
            backend.counters.count(
                self.spec.name, scope, outcome, reason, calls, tokens, seconds, cost
            )


def _refuse_unknown_version(prefix: KeyPrefix) -> None:
    if prefix.versions[0] == UNKNOWN_VERSION:
        raise UnavailableError("the corpus version could not be read")
