"""Looking a question up by its text alone, with no model. `Lookup` runs these.

`SAME_TEXT` finds the newest entry with this very question, or else the newest that this wording
once passed the match check against. Its row says which of the two it is, then whether the tenant
has restrictions that could forbid the hit, and then holds an `EntryRow`.
"""

from typing import Any

from sqlalchemy import BigInteger, Double, Select, Uuid, cast, false, func, select, true, union_all
from sqlalchemy.orm import aliased

from askonce.db.models import Entry, Paraphrase
from askonce.db.statement import Statement, equal_to_params, param
from askonce.semantic.restrictions.tenants import HAS_RESTRICTIONS
from askonce.semantic.search.entries import ENTRY_COLUMNS, UNINDEXED_TENANT, is_live

# An entry with no dimensions was too long to embed. If ours are not known, any will do.
_DIMENSIONS = func.coalesce(param("dimensions", BigInteger), Entry.dimensions)
_USABLE = is_live() & Entry.dimensions.in_([0, _DIMENSIONS])


def _repeat() -> Select[Any]:
    return (
        select(true(), false(), cast(0, Double), *ENTRY_COLUMNS)
        .where(equal_to_params(Entry.question_key), Entry.tenant == UNINDEXED_TENANT, _USABLE)
        .order_by(Entry.id.desc())
    )


def _known_paraphrase() -> Select[Any]:
    entry = (
        select(*ENTRY_COLUMNS)
        .where(equal_to_params(Entry.tenant), _USABLE)
        .where(Entry.scope_key == Paraphrase.scope_key, Entry.id == Paraphrase.entry_id)
        .offset(0)  # keeps this a single probe, which the planner cannot turn into a join
        .lateral()
    )
    return (
        select(false(), HAS_RESTRICTIONS, 1 - Paraphrase.similarity, entry)
        .join_from(Paraphrase, entry, true())
        .where(equal_to_params(Paraphrase.verdict_key), Paraphrase.tenant == UNINDEXED_TENANT)
        .order_by(Paraphrase.entry_id.desc())
    )


def _in_other_context(key_column: str) -> Any:
    other = aliased(Entry)
    found = select(1).where(
        getattr(other, key_column) == param("context_free_key", Uuid),
        other.tenant == UNINDEXED_TENANT,
        other.context_hash.is_distinct_from(param("context_hash", Uuid)),
        is_live(other),
    )
    return found.offset(0).exists()


# The second half only runs if the first finds nothing.
SAME_TEXT = Statement(union_all(_repeat(), _known_paraphrase()).limit(1))

IN_OTHER_CONTEXT = _in_other_context("context_free_key") | _in_other_context("question_key")
"""A column that says whether the same text is cached under another context, or under none."""
