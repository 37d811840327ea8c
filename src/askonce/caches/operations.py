"""Get, put, get-or-compute and invalidate, written once for every cache and every store.

`embedding.py`, `retrieval.py` and `answer.py` call these with a key. They check the values, count
the outcome, and turn a store that is unavailable into a miss or a skipped write.
"""

import time
from collections.abc import Awaitable, Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, Generic, NamedTuple, TypeAlias

from askonce.backend.backend import Backend
from askonce.backend.counters import Outcome
from askonce.backend.recent_misses import RecentMisses
from askonce.backend.single_flight import in_this_process
from askonce.backend.snapshot import UNKNOWN_SNAPSHOT
from askonce.caches.keys import ANSWER, UNKNOWN_VERSION, CacheSpec, Dependency, KeyPrefix, V
from askonce.caches.settings import CacheSettings
from askonce.caches.stores.memory import MemoryStore
from askonce.caches.stores.protocol import Store, StoredValue, WriteConditions
from askonce.caches.stores.similar import Pointer, SimilarPlans
from askonce.caches.values import MAX_VALUE_BYTES, Query
from askonce.costs import Cost, Costed, checked_cost
from askonce.errors import UnavailableError
from askonce.keys import digest
from askonce.results import Reason
from askonce.runtime.steps import Call, Resolve, Steps, resolved, run_async
from askonce.validation import checked_flag, checked_name, checked_number

Computation: TypeAlias = Callable[[], V | Costed[V] | Awaitable[V | Costed[V]]]

_WRITE_AT_ONCE = 1_000
_BYTES_AT_ONCE = 2_000_000
_AS_GOOD_AS_NEVER_S = 1e10


class PutOptions(NamedTuple):
    """The arguments of a `put` besides its key and its values."""

    dependencies_of: Callable[[Any], frozenset[Dependency]]  # takes a value
    ttl_seconds: float | None
    query: Query | None = None
    personal: bool | None = None


@dataclass
class Operations(Generic[V]):
    """One of the three caches on one store. `V` is the type of its values."""

    spec: CacheSpec[V]
    store: Store
    ttl_seconds: float
    backend: Backend | None = None  # None for a cache with no database, which keeps no counts
    similar: SimilarPlans | None = None  # L2, if the cache is tiered
    # The other stores that a corpus purge must reach: a retrieval cache lists the answer cache's.
    dependent_stores: list[Store] = field(default_factory=list)
    recent_misses: RecentMisses = field(default_factory=RecentMisses)
    # The `Caches` object closes its backend when it is garbage collected. This reference keeps it
    # alive for a caller who holds only `caches.answer`.
    owner: object = None

    @classmethod
    def in_memory(cls, spec: CacheSpec[V], max_mb: float, ttl_seconds: float) -> "Operations[V]":
        checked = CacheSettings(max_memory_mb=max_mb, ttl_seconds=ttl_seconds)
        return cls(spec, MemoryStore(checked.max_memory_mb), checked.ttl_seconds)

    def get(self, prefix: KeyPrefix, hash: str, query: Query | None = None) -> Steps[V | None]:
        found = yield from self._find(prefix, self._checked(hash, query), query)
        if isinstance(found, Reason):
            yield from self._note_misses(prefix, [hash], found)
            return None
        return found

    def get_many(self, prefix: KeyPrefix, hashes: Iterable[str]) -> Steps[list[V | None]]:
        if isinstance(hashes, str):
            raise ValueError("expected a list of hashes, not a bare string")
        wanted = [checked_name(self.spec.hash_column, hash) for hash in hashes]
        try:
            found = yield from self._read(prefix, wanted)
        except UnavailableError:
            yield from self._note_misses(prefix, wanted, Reason.DATABASE_UNAVAILABLE)
            return [None] * len(wanted)
        self._count_hits(prefix, [stored for stored in found if stored])
        if None in found:  # counted last, so that a batch with any miss is traced as a miss
            missed = [hash for hash, stored in zip(wanted, found, strict=True) if not stored]
            yield from self._note_misses(prefix, missed, Reason.NO_MATCH)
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
        ttl_s = self._checked_ttl(options)
        given = {self._checked(hash, options.query): _costed(v) for hash, v in values.items()}
        packed = {
            hash: Costed(self.spec.pack(value), cost, seconds)
            for hash, (value, cost, seconds) in given.items()
        }
        if any(len(each.value) > MAX_VALUE_BYTES for each in packed.values()):
            raise ValueError(f"value is over the limit of {MAX_VALUE_BYTES:,} bytes")
        groups: dict[WriteConditions, dict[str, Costed[bytes]]] = {}
        for hash, (value, _, _) in given.items():
            since = self.recent_misses.take((prefix, hash)) if snapshot is None else snapshot
            conditions = WriteConditions(
                ttl_s, options.dependencies_of(value), since, yields_to_newer=snapshot is not None
            )
            groups.setdefault(conditions, {})[hash] = packed[hash]
        if options.personal:
            self._count(prefix, "skipped", Reason.PERSONAL, len(values))
            return
        left = len(values)
        try:
            for conditions, group in groups.items():
                for batch in _batches(group):
                    yield from self._write(prefix, batch, conditions, options)
                    left -= len(batch)
        except UnavailableError:
            self._count(prefix, "skipped", Reason.DATABASE_UNAVAILABLE, left)

    def get_or_compute(
        self, prefix: KeyPrefix, hash: str, compute: Computation[V], options: PutOptions
    ) -> Steps[V]:
        if not callable(compute):
            raise ValueError("compute must be a function of no arguments that returns the value")
        self._checked(hash, options.query)
        self._checked_ttl(options)

        def compute_after_miss(reason: Reason) -> Steps[Costed[V]]:
            self._count(prefix, "miss", reason)
            started = time.monotonic()
            value, cost, seconds = _costed((yield Call(compute)))
            return Costed(value, cost, seconds or time.monotonic() - started)

        def produce() -> Steps[tuple[V, bool]]:
            try:
                snapshot = yield from self.store.take_snapshot()
            except UnavailableError:
                return (yield from compute_after_miss(Reason.DATABASE_UNAVAILABLE)).value, False
            made = yield from compute_after_miss(reason)
            yield from self.put_many(prefix, {hash: made}, options, snapshot)
            return made.value, True

        def stored_meanwhile() -> Steps[V | None]:
            found = yield from self._find(prefix, hash, None)
            return None if isinstance(found, Reason) else found

        if options.personal:
            return (yield from compute_after_miss(Reason.PERSONAL)).value
        if not isinstance(found := (yield from self._find(prefix, hash, options.query)), Reason):
            return found
        if (reason := found) is Reason.DATABASE_UNAVAILABLE:
            return (yield from compute_after_miss(reason)).value
        key = digest(self.spec.name, prefix.tenant, *map(str, prefix.versions), hash)
        return (yield from self.store.share(key, stored_meanwhile, produce))

    def invalidate(self, tenant: str, dependency: Dependency, connection: object) -> Steps[int]:
        removed = 0
        for store in [self.store, *(self.dependent_stores if dependency.rule == "corpus" else ())]:
            removed += yield from store.purge(tenant, dependency, connection)
        return removed

    def _note_misses(self, prefix: KeyPrefix, hashes: list[str], reason: Reason) -> Steps[None]:
        """Count the misses, and keep a snapshot, so that a later purge refuses their `put`."""
        self._count(prefix, "miss", reason, len(hashes))
        snapshot = UNKNOWN_SNAPSHOT
        if reason != Reason.DATABASE_UNAVAILABLE:
            with suppress(UnavailableError):
                snapshot = yield from self.store.take_snapshot()
        for hash in hashes:
            self.recent_misses.note((prefix, hash), snapshot)

    def _find(self, prefix: KeyPrefix, hash: str, query: Query | None) -> Steps[V | Reason]:
        """Look in each tier. Returns the value and counts the hit, or returns why it missed."""
        tier = None
        try:
            [stored] = yield from self._read(prefix, [hash])
            if not stored and query and self.similar:
                pointer = yield from self.similar.find(self.spec, prefix, query)
                if isinstance(pointer, Reason):
                    return pointer
                tier, [stored] = "L2", (yield from self._read(prefix, [pointer.plan_hash]))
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
        self,
        prefix: KeyPrefix,
        batch: Mapping[str, Costed[bytes]],
        conditions: WriteConditions,
        options: PutOptions,
    ) -> Steps[None]:
        _refuse_unknown_version(prefix)
        refusal = yield from self.store.write(prefix, batch, conditions)
        self._count(prefix, "skipped" if refusal else "stored", refusal or "", len(batch))
        # Only a value that the caller has declared not personal may be served to other wordings.
        if self.similar and options.query and options.personal is not None and not refusal:
            [(hash, (data, _, _))] = batch.items()
            answer = data if self.spec is ANSWER else None
            if (
                yield from self.similar.may_share(
                    options.query, answer, options.ttl_seconds or None
                )
            ):
                pointer = Pointer.to(hash, data)
                yield from self.similar.add(self.spec, prefix, options.query, pointer, conditions)

    def _checked(self, hash: str, query: Query | None = None) -> str:
        if query is not None and not isinstance(query, Query):
            raise ValueError("query must be a Query(text, language, context)")
        return checked_name(self.spec.hash_column, hash)

    def _checked_ttl(self, options: PutOptions) -> float | None:
        if options.personal is not None:
            checked_flag("personal", options.personal)
        given = self.ttl_seconds if options.ttl_seconds is None else options.ttl_seconds
        ttl_s = checked_number("ttl_seconds", given, 0)
        return ttl_s if 0 < ttl_s < _AS_GOOD_AS_NEVER_S else None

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


def _costed(given: V | Costed[V]) -> Costed[V]:
    if not isinstance(given, Costed):
        return Costed(given)
    cost = None if given.cost is None else checked_cost(given.cost)
    return Costed(given.value, cost, checked_number("seconds", given.seconds, 0, 1e9))


def _refuse_unknown_version(prefix: KeyPrefix) -> None:
    if prefix.versions[0] == UNKNOWN_VERSION:
        raise UnavailableError("the corpus version could not be read")


def _batches(values: Mapping[str, Costed[bytes]]) -> Iterator[dict[str, Costed[bytes]]]:
    batch: dict[str, Costed[bytes]] = {}
    size = 0
    for hash, each in values.items():
        if len(batch) == _WRITE_AT_ONCE or size > _BYTES_AT_ONCE:
            yield batch
            batch, size = {}, 0
        batch[hash] = each
        size += len(each.value)
    yield batch


async def compute_once(
    key: Hashable,
    get: Callable[[], Awaitable[V | None]],
    put: Callable[..., Awaitable[None]],
    compute: Computation[V],
) -> V:
    """Get-or-compute for a user's own implementation, which has only `get` and `put`."""

    def produce() -> Steps[tuple[V, bool]]:
        value: V = _costed((yield Call(compute))).value
        yield Resolve(put(value=value))
        return value, True

    return await run_async(in_this_process.share(key, lambda: resolved(get()), produce))
