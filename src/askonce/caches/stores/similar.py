"""L2, the similarity tier: it uses the semantic cache's engine to find a reworded plan.

`Operations` asks it after L0 and L1 have missed. Its entries hold no values. Each holds a
*pointer*: the hash of a plan to read from L0 or L1. So whatever removes a value also removes it
from this tier. A pointer includes the digest of the value that was said not to be personal, and
never leads to a value that has replaced it.
"""

import math
from dataclasses import dataclass
from hashlib import sha256
from typing import Any, NamedTuple

from askonce.backend.backend import Backend
from askonce.caches.keys import CacheSpec, KeyPrefix
from askonce.caches.stores.protocol import WriteConditions
from askonce.caches.values import Query
from askonce.matching import MatchCheck
from askonce.results import Answer, Reason
from askonce.runtime.steps import Steps
from askonce.scope import Scope
from askonce.semantic.engine import Engine
from askonce.semantic.get import find
from askonce.semantic.matcher import Judge, Matcher
from askonce.semantic.put import warm


@dataclass(frozen=True, kw_only=True)
class Similarity:
    """How L2 matches. Each option means what it does for `SemanticCache`."""

    threshold: float | None = None
    embedder: object = None
    check: MatchCheck | bool = True
    verifier: Judge | None = None
    max_size_mb: float = 4096  # one budget with a SemanticCache of the same namespace


class Pointer(NamedTuple):
    plan_hash: str
    value_digest: str

    @classmethod
    def to(cls, plan_hash: str, data: bytes) -> "Pointer":
        return cls(plan_hash, sha256(data).hexdigest())

    def leads_to(self, data: bytes) -> bool:
        return self == Pointer.to(self.plan_hash, data)


class SimilarPlans:
    def __init__(self, backend: Backend, options: Similarity) -> None:
        matcher = Matcher(
            options.threshold,
            options.embedder,
            options.check,
            options.verifier,
            backend.database.timeout_s,
        )
        # The cache that asks counts the call, so this engine counts nothing.
        self._engine = Engine(
            backend, matcher, ttl_s=math.inf, max_size_mb=options.max_size_mb, count=lambda *_: None
        )

    def load_models(self) -> Steps[None]:
        return self._engine.matcher.load()

    def find(
        self, spec: CacheSpec[Any], prefix: KeyPrefix, query: Query
    ) -> Steps[Pointer | Reason]:
        """The stored plan that asks the same, or why there is none."""
        scope, context = _scope_and_context(spec, prefix, query)
        [lookup] = yield from find(self._engine, scope, [query.text], context, False, None, False)
        result = lookup.result
        assert result is not None
        return Pointer(**result.metadata) if result.hit else result.reason

    def add(
        self,
        spec: CacheSpec[Any],
        prefix: KeyPrefix,
        query: Query,
        pointer: Pointer,
        conditions: WriteConditions,
    ) -> Steps[None]:
        scope, context = _scope_and_context(spec, prefix, query)
        entry = Answer(
            f"(in askonce.{spec.name}s)",
            sources=map(str, conditions.dependencies),
            personal=False,
            ttl_s=conditions.ttl_s,
            metadata=pointer._asdict(),
        )
        yield from warm(self._engine, scope, {query.text: entry}, context=context)


def _scope_and_context(
    spec: CacheSpec[Any], prefix: KeyPrefix, query: Query
) -> tuple[Scope, object]:
    return (prefix.tenant, query.language, f"({spec.name}s)"), [query.context, *prefix.versions]
