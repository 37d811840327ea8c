"""`explain`: which stored questions a `get` would weigh, and why each would pass or fail.

It takes a `Lookup` through the same steps as `get.py` does, but keeps every verdict and serves
nothing. The *named* entry is the one that the caller gave by its id. An entry keeps the hash of its
context, so a question can be looked up beside it without knowing what that context was.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from sqlalchemy import ARRAY, REAL, cast, select

from askonce.db.models import Entry
from askonce.db.statement import Statement, equal_to_params
from askonce.embedding.choice import configured_name
from askonce.errors import UnknownIdError
from askonce.results import Candidate, Reason
from askonce.runtime.steps import Steps
from askonce.scope import Scope, checked_scope
from askonce.semantic.engine import CACHE, Engine
from askonce.semantic.get import embed_all, lookup_for
from askonce.semantic.learning import serving
from askonce.semantic.lookup import CANDIDATES, Lookup
from askonce.semantic.matcher import Setting
from askonce.semantic.partition import Partition
from askonce.semantic.search.entries import ENTRY_COLUMNS, EntryRow, is_live
from askonce.semantic.search.nearest import TOLERANCE, NearestQuery
from askonce.sharing import personal_identifier
from askonce.validation import checked_entry_id, checked_name
from askonce.vectors import Vector

_NEAREST = NearestQuery(*ENTRY_COLUMNS, wanted=CANDIDATES)
_BELOW_THRESHOLD = 0.25  # how much less similar than the threshold an entry may be, to be listed
_SEEN_BEFORE = {Reason.EXACT: "the same text", Reason.KNOWN_PARAPHRASE: "it passed before"}


def explain(
    engine: Engine,
    scope: Scope | str,
    question: str,
    *,
    context: object = None,
    vector: ArrayLike | None = None,
    entry_id: int | None = None,
) -> Steps[list[Candidate]]:
    """The stored questions nearest to this one, and why each would pass or fail.

    `get` serves the first that passes. This counts and stores nothing. It raises UnavailableError
    where `get` would miss for a failure, and ValueError for a question with a personal identifier.

    With an `entry_id`, the question is looked up in that entry's scope and context, and that entry
    is always listed. `scope` may then be just the tenant.
    """
    named = None
    if entry_id is not None:
        if context is not None:
            raise ValueError("give a context or an entry's id, not both: the entry has its own")
        named = yield from _find_named_entry(engine, scope, checked_entry_id(entry_id))
        scope = named.scope
    lookup = lookup_for(engine, scope, question, context, vector)
    if named:
        lookup.partition = named.partition_like(lookup.partition)
    if found := personal_identifier(question):
        raise ValueError(f"this question is personal, and so never looked up: it holds {found}")
    setting = yield from engine.settings.of(lookup.partition)
    yield from embed_all([lookup])

    listed: list[Candidate] = []
    if seen := (yield from lookup.seen_before()):
        entry, reason = seen
        listed.append(entry.as_candidate(None, True, _SEEN_BEFORE[reason]))
    if lookup.vector is not None and engine.learner:
        learned = yield from serving.explain(lookup)
        if learned and not _is_listed(learned.entry_id, listed):
            listed.append(learned)
        setting = serving.same_words_setting(setting)
    if engine.matcher.check or not engine.learner:
        listed += yield from _nearest(lookup, setting, listed)
    if named and not _is_listed(named.id, listed):
        listed.append(named.left_out(lookup.vector, setting.threshold))
    return listed


def _is_listed(entry_id: int, listed: list[Candidate]) -> bool:
    return any(each.entry_id == entry_id for each in listed)


def _nearest(lookup: Lookup, setting: Setting, listed: list[Candidate]) -> Steps[list[Candidate]]:
    """Judge the candidates. If there are few, add the entries that just miss the threshold."""
    if lookup.vector is None:
        return []
    engine, threshold, weighed = lookup.engine, setting.threshold, []
    candidates = yield from lookup.candidates(threshold)
    for entry in candidates:
        if not _is_listed(entry.id, listed):
            verdict = yield from lookup.judge(entry, candidates, setting)
            weighed.append(entry.as_candidate(verdict.score, verdict.passed, verdict.reason))
    if room := CANDIDATES - len(candidates):
        lower = threshold - _BELOW_THRESHOLD
        rows = yield from engine.search.roughly_nearest(
            _NEAREST, lookup.partition, lookup.vector, lower, now=engine.now()
        )
        too_far = [e for e in map(EntryRow._make, rows) if e.similarity < threshold - TOLERANCE]
        for entry in too_far[:room]:
            if not _is_listed(entry.id, listed):
                weighed.append(entry.as_candidate(None, False, _below(threshold)))
    return weighed


def _below(threshold: float) -> str:
    return f"below the threshold of {threshold:g}"


class _NamedEntry(NamedTuple):
    id: int
    tenant: str
    language: str
    prompt_version: str
    context_hash: bytes | None
    embedder: str
    question: str
    answer: str
    embedding: list[float] | None

    @property
    def scope(self) -> Scope:
        return self.tenant, self.language, self.prompt_version

    def partition_like(self, ours: Partition) -> Partition:
        """The entry's partition, given this cache's own for the same scope and no context."""
        if configured_name(ours.embedder) != configured_name(self.embedder):
            raise ValueError(
                f"entry {self.id} was stored with the embedder {self.embedder!r}, "
                f"and cannot be compared by {ours.embedder!r}"
            )
        return ours._replace(context_hash=self.context_hash)

    def left_out(self, vector: Vector | None, threshold: float) -> Candidate:
        """Why this entry was not among the candidates for a question with this vector."""
        similarity, reason = 0.0, "there are no vectors to compare, so only the same text matches"
        if vector is not None and self.embedding and len(vector) == len(self.embedding):
            similarity = float(np.dot(vector, self.embedding))
            reason = _below(threshold) if similarity < threshold else "other entries are nearer"
        return Candidate(self.id, self.question, self.answer, similarity, None, False, reason)


_BY_ID = Statement(
    select(
        *(getattr(Entry, field) for field in _NamedEntry._fields[:-1]),
        cast(Entry.embedding, ARRAY(REAL)),
    ).where(
        equal_to_params(Entry.tenant, Entry.id, Entry.namespace), Entry.kind == CACHE, is_live()
    )
)


def _find_named_entry(engine: Engine, where: Scope | str, entry_id: int) -> Steps[_NamedEntry]:
    """The live entry with this id in a tenant or a scope. Raises UnknownIdError if it has none."""
    parts = (checked_name("tenant", where),) if isinstance(where, str) else checked_scope(where)
    rows = yield from engine.database.query_patiently(
        _BY_ID, tenant=parts[0], id=entry_id, namespace=engine.backend.namespace, now=engine.now()
    )
    for entry in map(_NamedEntry._make, rows):
        if entry.scope[: len(parts)] == parts:
            return entry
    raise UnknownIdError(f"there is no live entry {entry_id} in {where!r}")
