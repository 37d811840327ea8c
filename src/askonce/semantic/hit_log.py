"""What a hit leaves behind in the database. All of it is written off the request path.

Each hit is noted on its entry, for eviction and for operators. A question that passed the match
check is also remembered as a paraphrase of the entry, so that it needs no model the next time, and
so that the hit's id can lead back to its words.
"""

from collections import deque
from typing import Any

from sqlalchemy import select
from sqlalchemy.dialects.postgresql import insert

from askonce.backend.backend import Backend
from askonce.backend.usage import UsageBuffer, Use
from askonce.db.models import Entry, Paraphrase
from askonce.db.statement import (
    FLOATS,
    HASHES,
    INTEGERS,
    TEXTS,
    Statement,
    as_columns,
    equal_to_params,
    param,
)
from askonce.runtime.steps import Steps
from askonce.runtime.threads import reset_now_and_after_fork
from askonce.semantic.restrictions.reports import is_repeat, pair_key
from askonce.semantic.search.entries import EntryRow

_ROW_BYTES = 400  # what a paraphrase or a sample takes with its index entries, besides its text
_MOST_BUFFERED = 20_000


def attach_statement(model: Any, *fields: str, **computed: Any) -> Statement:
    """Insert a row that belongs to an entry, from parameters and `computed` values.

    Nothing is inserted if the entry has been purged, or is locked by a purge that is still open.
    """
    key = Entry.tenant, Entry.scope_key, Entry.id
    values = (param(field, getattr(model, field).type) for field in fields)
    entry = select(*key, *values, *computed.values()).where(equal_to_params(*key))
    unlocked = entry.with_for_update(read=True, key_share=True, skip_locked=True)
    names = ["tenant", "scope_key", "entry_id", *fields, *computed]
    return Statement(
        insert(model).from_select(names, unlocked).on_conflict_do_nothing(), repeatable=False
    )


_REMEMBER = attach_statement(
    Paraphrase, "verdict_key", "pair_key", "question", "similarity", "is_repeat"
)
_TOUCH = Statement.calling(
    "touch_entries",
    repeatable=False,
    tenants=TEXTS,
    scope_keys=HASHES,
    ids=INTEGERS,
    hits=INTEGERS,
    added_bytes=INTEGERS,
    idle_s=FLOATS,
)


class HitLog:
    def __init__(self, backend: Backend, budget_name: str, max_size_mb: float) -> None:
        self._backend = backend
        self.usage = UsageBuffer(self._write_uses)  # by tenant, scope key and entry id
        self.budget = backend.add_cache(budget_name, max_size_mb, self.flush)
        reset_now_and_after_fork(self)

    def reset(self) -> None:
        self._paraphrases: deque[dict[str, Any]] = deque(maxlen=_MOST_BUFFERED)

    def note_attached(self, tenant: str, entry: EntryRow, text_length: int) -> None:
        """Count a paraphrase or a sample as part of its entry's size."""
        size = _ROW_BYTES + text_length
        self.usage.note((tenant, entry.scope_key, entry.id), hits=0, added_bytes=size)
        self.budget.written += size

    def remember(self, tenant: str, entry: EntryRow, question: str, verdict_key: bytes) -> None:
        """Save a question as a paraphrase of the entry that it was served."""
        self.note_attached(tenant, entry, len(question))
        paraphrase = {
            "tenant": tenant,
            "scope_key": entry.scope_key,
            "id": entry.id,
            "verdict_key": verdict_key,
            "pair_key": pair_key(self._backend.namespace, question, entry.question),
            "question": question,
            "similarity": entry.similarity,
            "is_repeat": is_repeat(question, entry.question),
        }
        self._paraphrases.append(paraphrase)
        self._backend.background.soon(self._write_paraphrases)

    def flush(self) -> Steps[None]:
        yield from self._write_paraphrases()
        yield from self.usage.flush()

    def _write_uses(self, uses: dict[tuple[str, bytes, int], Use]) -> Steps[None]:
        rows = [(*key, *use) for key, use in uses.items()]
        yield from self._backend.database.query(_TOUCH, **as_columns(_TOUCH.parameter_names, rows))

    def _write_paraphrases(self) -> Steps[None]:
        while True:
            try:
                paraphrase = self._paraphrases.popleft()
            except IndexError:
                return
            yield from self._backend.database.query(_REMEMBER, **paraphrase)
