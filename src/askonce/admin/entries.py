"""Looks through the live entries, for `askonce entries`, the report and the console.

An entry's *paraphrases* are the other wordings that it has served.
"""

import re
from collections.abc import Sequence
from typing import Any

from sqlalchemy import (
    Connection,
    Text,
    and_,
    any_,
    cast,
    false,
    func,
    literal,
    literal_column,
    select,
    true,
)

from askonce.admin.connection import Record, Selection, records
from askonce.admin.views import LIVE_ENTRIES as LIVE
from askonce.db.models import Paraphrase, Sample, WrongPair
from askonce.validation import MAX_ID

_SUMMARY = (
    cast(LIVE.id, Text),  # JSON readers would round a number this large.
    *LIVE["tenant", "language", "prompt_version", "question", "answer", "sources", "hits"],
    LIVE.stored_at,
    # Python has no infinite datetime, so an entry that never expires gets None.
    func.nullif(LIVE.expires_at, literal_column("'infinity'")).label("expires_at"),
)
_DETAILS = LIVE[
    "used_at",
    "metadata",
    "tokens",
    "cost",
    "seconds",
    "size",
    "embedder",
    "dimensions",
    "context_hash",
]
_ORDERS = {"newest": [LIVE.id.desc()], "hits": [LIVE.hits.desc(), LIVE.id.desc()]}
_MOST_RELATED_ROWS = 50

_SERVED_BY_ENTRY = (
    (Paraphrase.tenant == LIVE.tenant)
    & (Paraphrase.scope_key == LIVE.scope_key)
    & (Paraphrase.entry_id == LIVE.id)
)
# A hit either repeated the entry's own question, or asked one of its paraphrases.
_REPEAT_ID = func.askonce.hit_id(LIVE.id, LIVE.scope_key).label("hit_id")
_PARAPHRASE_ID = func.askonce.hit_id(Paraphrase.entry_id, Paraphrase.verdict_key).label("hit_id")
_REPORTED = (
    select(1)
    .where(WrongPair.tenant == Paraphrase.tenant, WrongPair.pair_key == Paraphrase.pair_key)
    .exists()
    .label("reported")
)


def find_entries(
    connection: Connection,
    selection: Selection,
    *,
    words: Sequence[str] = (),
    language: str | None = None,
    prompt_version: str | None = None,
    source: str | None = None,
    order: str = "newest",
    answers_last: bool = False,
    limit: int = 20,
) -> list[Record]:
    """The entries that meet every filter that is given.

    The question, the answer or one paraphrase must hold all of the `words`. Each entry then comes
    with its `paraphrases` that hold them. With `answers_last`, the entries that have the words only
    in their answer come after the others.
    """
    query = select(*_SUMMARY).where(selection.of(LIVE)).limit(limit)
    if language is not None:
        query = query.where(LIVE.language == language)
    if prompt_version is not None:
        query = query.where(LIVE.prompt_version == prompt_version)
    if source is not None:
        query = query.where(literal(source) == any_(LIVE.sources))
    if not words:
        return records(connection, query.order_by(*_ORDERS[order]))

    in_question, in_answer, in_paraphrase = (
        and_(*(_holds(column, word) for word in words))
        for column in (LIVE.question, LIVE.answer, Paraphrase.question)
    )
    was_served = select(Paraphrase.entry_id).where(_SERVED_BY_ENTRY, in_paraphrase).exists()
    query = query.add_columns(LIVE.scope_key, was_served.label("was_served"))
    query = query.where(in_question | in_answer | was_served)
    if answers_last:
        query = query.order_by((in_question | was_served).desc())
    entries = records(connection, query.order_by(*_ORDERS[order]))
    for entry in entries:
        key, any_found = _pop_key(entry), entry.pop("was_served")
        entry["paraphrases"] = _paraphrases(connection, key, in_paraphrase) if any_found else []
    return entries


def describe_entry(connection: Connection, selection: Selection, id: int) -> Record | None:
    """One entry in full, with its least similar paraphrases and its latest samples."""
    if not 0 < id <= MAX_ID:  # Postgres would refuse a larger number, and not just find nothing.
        return None
    query = select(*_SUMMARY, *_DETAILS, LIVE.scope_key).where(selection.of(LIVE), LIVE.id == id)
    if not (found := records(connection, query.limit(1))):
        return None
    [entry] = found
    key = _pop_key(entry)
    samples = select(Sample.sampled_at, Sample.question, Sample.fresh_answer, Sample.agreed)
    samples = samples.filter_by(**key).order_by(Sample.sampled_at.desc())
    entry["paraphrases"] = _paraphrases(connection, key)
    entry["samples"] = records(connection, samples.limit(_MOST_RELATED_ROWS))
    return entry


def describe_hit(connection: Connection, selection: Selection, hit_id: str) -> Record | None:
    """The entry that served a hit, in full, with the `hit` and the question that was `asked`."""
    if not (parsed := re.fullmatch(r"([0-9]{1,19})-[0-9a-f]{16}", hit_id)):
        return None
    if not (entry := describe_entry(connection, selection, id := int(parsed[1]))):
        return None
    of_entry = (LIVE.tenant == entry["tenant"]) & (LIVE.id == id)
    paraphrase = select(Paraphrase.question, Paraphrase.similarity, Paraphrase.is_repeat, _REPORTED)
    paraphrase = paraphrase.where(of_entry, _SERVED_BY_ENTRY, literal(hit_id) == _PARAPHRASE_ID)
    repeat = select(LIVE.question, literal(1.0), true(), false())
    repeat = repeat.where(of_entry, literal(hit_id) == _REPEAT_ID)
    hits = records(connection, paraphrase.union_all(repeat))
    return entry | {"hit": hits[0], "asked": hits[0]["question"]} if hits else None


def find_partitions(
    connection: Connection, selection: Selection, named_id: int | None, limit: int
) -> list[Record]:
    """The partitions with the most entries, each with the id of its newest.

    The one that holds the entry `named_id` comes first whatever its size, and `is_named`.
    """
    parts = LIVE["tenant", "language", "prompt_version", "context_hash"]
    is_named = func.bool_or(LIVE.id == named_id if 0 < (named_id or 0) <= MAX_ID else false())
    query = select(
        *parts,
        func.max(LIVE.id).label("entry_id"),
        func.count().label("entries"),
        is_named.label("is_named"),
    ).where(selection.of(LIVE))
    query = query.group_by(LIVE.scope_key, *parts).order_by(is_named.desc(), func.count().desc())
    return records(connection, query.limit(limit))


def _holds(column: Any, text: str) -> Any:
    """In any letter case. ILIKE is faster, but in some databases knows only the letters A to Z."""
    if text.isascii():
        return column.icontains(text, autoescape=True)
    return column.regexp_match("".join(map(_in_any_case, text)))


def _in_any_case(character: str) -> str:
    forms = {form for form in (character, character.lower(), character.upper()) if len(form) == 1}
    return f"[{''.join(sorted(forms))}]" if len(forms) > 1 else re.escape(character)


def _pop_key(entry: Record) -> Record:
    """What an entry's paraphrases and samples are found by. This takes its scope key out."""
    scope_key = entry.pop("scope_key")
    return {"tenant": entry["tenant"], "scope_key": scope_key, "entry_id": int(entry["id"])}


def _paraphrases(connection: Connection, key: Record, *filters: Any) -> list[Record]:
    query = select(Paraphrase.question, Paraphrase.similarity, _PARAPHRASE_ID, _REPORTED)
    least_similar = query.filter_by(**key).where(*filters).order_by(Paraphrase.similarity)
    return records(connection, least_similar.limit(_MOST_RELATED_ROWS))
