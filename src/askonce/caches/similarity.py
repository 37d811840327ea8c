"""L2: the semantic engine finds the plan that a paraphrase stands for.

Its entries hold no values, only plan hashes to read from L0 or L1. So whatever removes a value,
be it a purge, its TTL, eviction or an operator, removes it from this tier in the same instant.
"""

import math
from dataclasses import dataclass
from typing import Any

from askonce.caches.shelves import Kind, Shelf
from askonce.caches.stores.protocol import Terms
from askonce.caches.values import Query
from askonce.matching import MatchCheck
from askonce.results import Answer, Reason
from askonce.scope import Scope
from askonce.semantic.engine import Engine
from askonce.semantic.filling import warm
from askonce.semantic.matcher import Judge, Matcher
from askonce.semantic.reading import find
from askonce.steps import Steps
from askonce.upkeep.instance import Instance


@dataclass(frozen=True, kw_only=True)
class Similarity:
    """How L2 matches. Each option means what it does for `SemanticCache`."""

    threshold: float | None = None
    embedder: object = None
    check: MatchCheck | bool = True
    verifier: Judge | None = None
    max_size_mb: float = 4096  # one budget with a SemanticCache of the same namespace


class SimilarPlans:
    def __init__(self, instance: Instance, options: Similarity) -> None:
        matcher = Matcher(
            options.threshold,
            options.embedder,
            options.check,
            options.verifier,
            instance.database.timeout_s,
        )
        self._engine = Engine(instance, matcher, ttl_s=math.inf, max_size_mb=options.max_size_mb)
        self._engine.count = lambda *_, **__: None  # the cache that asked counts the call

    def load_models(self) -> Steps[None]:
        return self._engine.matcher.load()

    def find(self, kind: Kind[Any], shelf: Shelf, query: Query) -> Steps[str | Reason]:
        """The hash of a stored plan that asks the same, or why there is none."""
        scope, context = _place(kind, shelf, query)
        [finding] = yield from find(self._engine, scope, [query.text], context, False, None, False)
        result = finding.result
        assert result is not None
        return str(result.metadata["plan_hash"]) if result.hit else result.reason

    def add(
        self, kind: Kind[Any], shelf: Shelf, query: Query, plan_hash: str, terms: Terms
    ) -> Steps[None]:
        scope, context = _place(kind, shelf, query)
        pointer = Answer(
            f"(in askonce.{kind.table})",
            sources=map(str, terms.dependencies),
            personal=False,
            ttl_s=terms.ttl_s,
            metadata={"plan_hash": plan_hash},
        )
        yield from warm(self._engine, scope, {query.text: pointer}, context=context)


def _place(kind: Kind[Any], shelf: Shelf, query: Query) -> tuple[Scope, object]:
    return (shelf.tenant, query.language, f"({kind.table})"), [query.context, *shelf.versions]
