"""Get, put, get-or-compute and invalidate, written once for every cache and every store.

The failure policy is here: an unavailable store is a counted miss or a skipped write.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Generic, NamedTuple

from askonce.backend.backend import Backend
from askonce.backend.counters import Outcome
from askonce.caches.keys import ANSWER, UNKNOWN_VERSION, CacheSpec, Dependency, KeyPrefix, V
from askonce.caches.stores.protocol import Store, StoredValue, WriteConditions
from askonce.caches.stores.similar import Pointer, SimilarPlans
from askonce.caches.turns import Computation
from askonce.caches.values import MAX_VALUE_BYTES, Query
from askonce.errors import UnavailableError
from askonce.keys import digest
from askonce.results import Reason
from askonce.runtime.steps import Call, Steps
from askonce.sharing import personal_identifier
from askonce.validation import checked_flag, checked_name, checked_number

_WRITE_AT_ONCE = 1_000
_BYTES_AT_ONCE = 2_000_000
_AS_GOOD_AS_NEVER_S = 1e10


class PutOptions(NamedTuple):
    """What a caller says of the values that it stores."""

    needs: Callable[[Any], frozenset[Dependency]]  # gives a value's dependencies
    ttl_seconds: float | None
    query: Query | None = None
    personal: bool | None = None


@dataclass
class Operations(Generic[V]):
    kind: CacheSpec[V]
    store: Store
    ttl_seconds: float
    backend: Backend | None = None  # which has the counters
    similar: SimilarPlans | None = None
    partners: list[Store] = field(default_factory=list)  # other stores that lose a corpus with it
    owner: object = None  # closes the instance when it is collected, so it is kept alive

    def get(self, prefix: KeyPrefix, hash: str, query: Query | None = None) -> Steps[V | None]:
        found = yield from self._find(prefix, self._checked(hash, query), query)
        if isinstance(found, Reason):
            self._count(prefix, "miss", found)
            return None
        return found

    def get_many(self, prefix: KeyPrefix, hashes: Iterable[str]) -> Steps[list[V | None]]:
        if isinstance(hashes, str):
            raise ValueError("expected a list of hashes, not a bare string")
        wanted = [checked_name(self.kind.hash_column, hash) for hash in hashes]
        try:
            found = yield from self._read(prefix, wanted)
        except UnavailableError:
            self._count(prefix, "miss", Reason.DATABASE_UNAVAILABLE, len(wanted))
            return [None] * len(wanted)
        tiers = [held.tier if held else None for held in found]
        for tier in sorted(filter(None, set(tiers))):
            self._count(prefix, "hit", tier, tiers.count(tier))
        if None in tiers:  # last, so that the span of a batch with any miss says so
            self._count(prefix, "miss", Reason.NO_MATCH, tiers.count(None))
        return [self.kind.unpack(held.data) if held else None for held in found]

    def put(self, prefix: KeyPrefix, hash: str, value: V, writing: PutOptions) -> Steps[None]:
        return self.put_many(prefix, {self._checked(hash): value}, writing)

    def put_many(
        self, prefix: KeyPrefix, values: Mapping[str, V], writing: PutOptions, moment: object = None
    ) -> Steps[None]:
        """Check every value, and only then store them."""
        if not isinstance(values, Mapping):
            raise ValueError(f"values must map hashes to values, not be a {type(values).__name__}")
        ttl_s = self._checked_ttl(writing)
        groups: dict[frozenset[Dependency], dict[str, bytes]] = {}
        for hash, value in values.items():
            if len(data := self.kind.pack(value)) > MAX_VALUE_BYTES:
                raise ValueError(f"value is over the limit of {MAX_VALUE_BYTES:,} bytes")
            groups.setdefault(writing.needs(value), {})[self._checked(hash, writing.query)] = data
        if writing.personal:
            self._count(prefix, "skipped", Reason.PERSONAL, len(values))
            return
        left = len(values)
        try:
            for dependencies, packed in groups.items():
                for batch in _batches(packed):
                    yield from self._write(
                        prefix, batch, WriteConditions(ttl_s, dependencies, moment), writing
                    )
                    left -= len(batch)
        except UnavailableError:
            self._count(prefix, "skipped", Reason.DATABASE_UNAVAILABLE, left)

    def get_or_compute(
        self, prefix: KeyPrefix, hash: str, compute: Computation[V], writing: PutOptions
    ) -> Steps[V]:
        if not callable(compute):
            raise ValueError("compute must be a function of no arguments that returns the value")
        self._checked(hash, writing.query)
        self._checked_ttl(writing)

        def alone(reason: Reason) -> Steps[V]:
            self._count(prefix, "miss", reason)
            value: V = yield Call(compute)
            return value

        def produce() -> Steps[tuple[V, bool]]:
            try:
                moment = yield from self.store.take_snapshot()
            except UnavailableError:
                return (yield from alone(Reason.DATABASE_UNAVAILABLE)), False
            value = yield from alone(reason)
            yield from self.put_many(prefix, {hash: value}, writing, moment)
            return value, True

        def stored_meanwhile() -> Steps[V | None]:
            found = yield from self._find(prefix, hash, None)
            return None if isinstance(found, Reason) else found

        if writing.personal:
            return (yield from alone(Reason.PERSONAL))
        if not isinstance(found := (yield from self._find(prefix, hash, writing.query)), Reason):
            return found
        if (reason := found) is Reason.DATABASE_UNAVAILABLE:
            return (yield from alone(reason))
        key = digest(self.kind.name, prefix.tenant, *map(str, prefix.versions), hash)
        return (yield from self.store.share(key, stored_meanwhile, produce))

    def invalidate(self, tenant: str, dependency: Dependency, connection: object) -> Steps[int]:
        removed = 0
        for store in [self.store, *(self.partners if dependency.rule == "corpus" else ())]:
            removed += yield from store.purge(tenant, dependency, connection)
        return removed

    def _find(self, prefix: KeyPrefix, hash: str, query: Query | None) -> Steps[V | Reason]:
        """Look in each tier. Returns the value and counts the hit, or returns why it missed."""
        tier = None
        try:
            [held] = yield from self._read(prefix, [hash])
            if not held and query and self.similar:
                pointer = yield from self.similar.find(self.kind, prefix, query)
                if isinstance(pointer, Reason):
                    return pointer
                tier, [held] = "L2", (yield from self._read(prefix, [pointer.plan_hash]))
                if held and not pointer.leads_to(held.data):
                    return Reason.NO_MATCH
        except UnavailableError:
            return Reason.DATABASE_UNAVAILABLE
        if not held:
            return Reason.NO_MATCH
        self._count(prefix, "hit", tier or held.tier)
        return self.kind.unpack(held.data)

    def _read(self, prefix: KeyPrefix, hashes: Sequence[str]) -> Steps[list[StoredValue | None]]:
        _refuse_unknown_version(prefix)
        return self.store.read(prefix, hashes)

    def _write(
        self,
        prefix: KeyPrefix,
        batch: Mapping[str, bytes],
        terms: WriteConditions,
        writing: PutOptions,
    ) -> Steps[None]:
        _refuse_unknown_version(prefix)
        refusal = yield from self.store.write(prefix, batch, terms)
        self._count(prefix, "skipped" if refusal else "stored", refusal or "", len(batch))
        if self.similar and writing.query and writing.personal is not None and not refusal:
            [(hash, data)] = batch.items()
            if self.kind is not ANSWER or not personal_identifier(data.decode(errors="replace")):
                pointer = Pointer.to(hash, data)
                yield from self.similar.add(self.kind, prefix, writing.query, pointer, terms)

    def _checked(self, hash: str, query: Query | None = None) -> str:
        if query is not None and not isinstance(query, Query):
            raise ValueError("query must be a Query(text, language, context)")
        return checked_name(self.kind.hash_column, hash)

    def _checked_ttl(self, writing: PutOptions) -> float | None:
        if writing.personal is not None:
            checked_flag("personal", writing.personal)
        given = self.ttl_seconds if writing.ttl_seconds is None else writing.ttl_seconds
        ttl_s = checked_number("ttl_seconds", given, 0)
        return ttl_s if 0 < ttl_s < _AS_GOOD_AS_NEVER_S else None

    def _count(self, prefix: KeyPrefix, outcome: Outcome, reason: str, calls: int = 1) -> None:
        if backend := self.backend:
            backend.wake()
            backend.counters.count(self.kind.name, (prefix.tenant, "", ""), outcome, reason, calls)


def _refuse_unknown_version(prefix: KeyPrefix) -> None:
    if prefix.versions[0] == UNKNOWN_VERSION:
        raise UnavailableError("the corpus version could not be read")


def _batches(values: Mapping[str, bytes]) -> Iterator[dict[str, bytes]]:
    batch: dict[str, bytes] = {}
    size = 0
    for hash, data in values.items():
        if len(batch) == _WRITE_AT_ONCE or size > _BYTES_AT_ONCE:
            yield batch
            batch, size = {}, 0
        batch[hash] = data
        size += len(data)
    yield batch
