"""The entry that `explain` was given by its id, which says where to look the question up.

An entry keeps the hash of its context, so nobody has to know what that context was.
"""

from typing import NamedTuple

import numpy as np
from sqlalchemy import ARRAY, REAL, cast, select

from askonce.db.models import Entry
from askonce.db.statement import Statement, equal_to_params
from askonce.embedding.choice import configured_name
from askonce.errors import UnknownIdError
from askonce.results import Candidate
from askonce.runtime.steps import Steps
from askonce.scope import Scope, checked_scope
from askonce.semantic.engine import CACHE, Engine
from askonce.semantic.partition import Partition
from askonce.semantic.search.nearest import is_live
from askonce.validation import checked_name
from askonce.vectors import Vector


class NamedEntry(NamedTuple):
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
            below = f"below the threshold of {threshold:g}"
            reason = below if similarity < threshold else "other entries are nearer"
        return Candidate(self.id, self.question, self.answer, similarity, None, False, reason)


_BY_ID = Statement(
    select(
        *(getattr(Entry, field) for field in NamedEntry._fields[:-1]),
        cast(Entry.embedding, ARRAY(REAL)),
    ).where(
        equal_to_params(Entry.tenant, Entry.id, Entry.namespace), Entry.kind == CACHE, is_live()
    )
)


def find_named_entry(
    engine: Engine, where: Scope | str, entry_id: int, context: object
) -> Steps[NamedEntry]:
    """The live entry with this id in a tenant or a scope. Raises UnknownIdError if it has none."""
    if not isinstance(entry_id, int) or not 0 < entry_id < 2**63:
        raise ValueError(f"entry_id must be a result's entry_id, as an int, not {entry_id!r}")
    if context is not None:
        raise ValueError("give a context or an entry's id, not both: the entry has its own context")
    parts = (checked_name("tenant", where),) if isinstance(where, str) else checked_scope(where)
    rows = yield from engine.database.query_patiently(
        _BY_ID, tenant=parts[0], id=entry_id, namespace=engine.backend.namespace, now=engine.now()
    )
    for entry in map(NamedEntry._make, rows):
        if entry.scope[: len(parts)] == parts:
            return entry
    raise UnknownIdError(f"there is no live entry {entry_id} in {where!r}")
