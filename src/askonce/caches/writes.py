"""Checking what a `put` was given, and making it ready for a store. `Operations` calls these."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from askonce.caches.keys import (
    ANSWER,
    EMBEDDING,
    EVERY_CORPUS,
    RETRIEVAL,
    CacheSpec,
    Dependency,
    KeyPrefix,
)
from askonce.caches.stores.protocol import Batch
from askonce.caches.values import MAX_VALUE_BYTES, Query, V, check_query
from askonce.costs import Costed, checked_cost
from askonce.validation import checked_flag, checked_name, checked_number

_WRITE_AT_ONCE = 1_000
_BYTES_AT_ONCE = 2_000_000
_AS_GOOD_AS_NEVER_S = 1e10
_MAX_CORPORA = 100  # a write locks each one, so a value with more belongs to every corpus


@dataclass(slots=True)
class PutOptions:
    """The arguments of a `put` besides its key and its values. Making one checks them."""

    ttl_seconds: float | None
    corpus_id: str | None = None
    query: Query | None = None
    personal: bool | None = None

    def __post_init__(self) -> None:
        if self.ttl_seconds is not None:
            self.ttl_seconds = checked_number("ttl_seconds", self.ttl_seconds, 0)
        if self.corpus_id is not None:
            checked_name("corpus_id", self.corpus_id)
        if self.personal is not None:
            checked_flag("personal", self.personal)
        check_query(self.query)

    def ttl_s(self, default: float) -> float | None:
        """How long the values live. None means for ever."""
        seconds = default if self.ttl_seconds is None else self.ttl_seconds
        return seconds if 0 < seconds < _AS_GOOD_AS_NEVER_S else None


def as_costed(given: V | Costed[V]) -> Costed[V]:
    if not isinstance(given, Costed):
        return Costed(given)
    cost = None if given.cost is None else checked_cost(given.cost)
    return Costed(given.value, cost, checked_number("seconds", given.seconds, 0, 1e9))


def pack(
    spec: CacheSpec[V], prefix: KeyPrefix, given: V | Costed[V], corpus_id: str | None
) -> tuple[Costed[bytes], frozenset[Dependency]]:
    """Check a value, and return its bytes and what it depends on."""
    value, cost, seconds = as_costed(given)
    if len(data := spec.pack(value)) > MAX_VALUE_BYTES:
        raise ValueError(f"value is over the limit of {MAX_VALUE_BYTES:,} bytes")
    chunks: Any = value if spec is RETRIEVAL else ()
    cited = frozenset(chunk.corpus_id for chunk in chunks)
    return Costed(data, cost, seconds), _dependencies(spec, prefix.versions, corpus_id, cited)


@lru_cache  # the values of a batch mostly have the same ones
def _dependencies(
    spec: CacheSpec[Any], versions: tuple[Any, ...], searched: str | None, cited: frozenset[str]
) -> frozenset[Dependency]:
    if spec is EMBEDDING:
        return frozenset([Dependency("model", versions)])
    # A search that names no corpus may have covered any, even one that gave no chunk.
    if searched is None or len(ids := {searched, *cited}) > _MAX_CORPORA:
        needs = [EVERY_CORPUS]
    else:
        needs = [Dependency("corpus", (id,)) for id in ids]
    if spec is ANSWER:
        _, policy_version = versions
        needs.append(Dependency("policy", (policy_version,)))
    return frozenset(needs)


def in_batches(values: Batch) -> Iterator[Batch]:
    """Split the values, so that no statement is too large to finish within the timeout."""
    batch: Batch = {}
    size = 0
    for hash, each in values.items():
        if len(batch) == _WRITE_AT_ONCE or size > _BYTES_AT_ONCE:
            yield batch
            batch, size = {}, 0
        batch[hash] = each
        size += len(each.value)
    yield batch
