"""L2, the similarity tier: it uses the semantic cache's engine to find a reworded plan.

`Operations` asks it after L0 and L1 have missed. Its entries hold no values. Each holds a
*pointer*: the hash of a plan to read from L0 or L1. So whatever removes a value also removes it
from this tier. A pointer includes the digest of the value that was said not to be personal, and
never leads to a value that has replaced it.
"""

import math
from contextlib import suppress
from dataclasses import dataclass
from hashlib import sha256
from typing import Any, NamedTuple

from askonce.backend.backend import Backend
from askonce.backend.eviction import SIMILARITY_TIER
from askonce.backend.snapshot import take_snapshot
from askonce.caches.keys import ANSWER, CacheSpec, KeyPrefix
from askonce.caches.stores.protocol import Batch, WriteConditions
from askonce.caches.values import Query
from askonce.errors import UnavailableError
from askonce.matching import MatchCheck
from askonce.results import Answer, Reason
from askonce.runtime.steps import Steps
from askonce.semantic.engine import Engine
from askonce.semantic.get import find
from askonce.semantic.insert import Draft, write
from askonce.semantic.lookup import Lookup
from askonce.semantic.maintenance import load_models
from askonce.semantic.matcher import Judge, Matcher, warn_of_a_distance
from askonce.semantic.partition import Partition, hash_context
from askonce.sharing import personal_identifier
from askonce.validation import MAX_ANSWER_BYTES


@dataclass(frozen=True, kw_only=True)
class Similarity:
    """How L2 matches. Each option means what it does for `SemanticCache`."""

    threshold: float | None = None
    embedder: object = None
    check: MatchCheck | bool = True
    verifier: Judge | None = None
    max_size_mb: float = 4096

    def __post_init__(self) -> None:
        warn_of_a_distance(self.threshold, stacklevel=4)


class Pointer(NamedTuple):
    plan_hash: str
    value_digest: str

    def leads_to(self, data: bytes) -> bool:
        return self.value_digest == sha256(data).hexdigest()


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
            backend,
            matcher,
            ttl_s=math.inf,
            max_size_mb=options.max_size_mb,
            count=lambda *_: None,
            budget_name=SIMILARITY_TIER,
        )

    def load_models(self) -> Steps[None]:
        return load_models(self._engine)

    def find(
        self, spec: CacheSpec[Any], prefix: KeyPrefix, query: Query
    ) -> Steps[Pointer | Reason]:
        """The stored plan that asks the same, or why there is none."""
        lookup = Lookup(self._engine, self._partition(spec, prefix, query), query.text)
        yield from find([lookup])
        result = lookup.result
        assert result is not None
        return Pointer(**result.metadata) if result.hit else result.reason

    def add(
        self,
        spec: CacheSpec[Any],
        prefix: KeyPrefix,
        query: Query,
        batch: Batch,
        conditions: WriteConditions,
        given_ttl_s: float | None,
    ) -> Steps[None]:
        """Let rewordings of the query find the one value that was just stored, if it may be shared.

        An answer that holds only for the moment needs a TTL from the caller, not the default one.
        """
        [(plan_hash, packed)] = batch.items()
        if spec is ANSWER:
            may_share = yield from self._may_share_answer(query, packed.value, given_ttl_s)
        else:
            may_share = not personal_identifier(query.text)
        if not may_share:
            return
        pointer = Pointer(plan_hash, sha256(packed.value).hexdigest())
        entry = Answer(
            "",
            sources=map(str, conditions.dependencies),
            personal=False,
            ttl_s=conditions.ttl_s,
            metadata=pointer._asdict(),
        )
        partition = self._partition(spec, prefix, query)
        with suppress(UnavailableError):  # the value is stored, and only rewordings will miss it
            snapshot = conditions.snapshot or (yield from take_snapshot(self._engine.database))
            [vector] = yield from self._engine.matcher.embedders.embed(partition, [query.text])
            draft = Draft(query.text, entry, vector)
            yield from write(self._engine, partition, [draft], snapshot)

    def _may_share_answer(self, query: Query, answer: bytes, ttl_s: float | None) -> Steps[bool]:
        text = answer.decode(errors="ignore").replace("\0", " ")
        if len(text.encode()) > MAX_ANSWER_BYTES:
            return False
        as_text = Answer(text, sources=(), personal=False, ttl_s=ttl_s)
        return (yield from self._engine.sharing_gate.refusals([(query.text, as_text)])) == [None]

    def _partition(self, spec: CacheSpec[Any], prefix: KeyPrefix, query: Query) -> Partition:
        engine, scope = self._engine, (prefix.tenant, query.language, "")
        context_hash = hash_context([query.context, *prefix.versions])
        embedder = engine.matcher.embedders.name_for(query.language)
        return Partition(engine.backend.namespace, scope, context_hash, embedder, spec.name)
