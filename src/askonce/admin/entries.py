"""Looks through the semantic cache's live entries, for `askonce entries` and the HTML report."""

from sqlalchemy import Connection, Text, any_, cast, func, literal, literal_column, select

from askonce.admin.connection import Record, Selection, records
from askonce.admin.views import LIVE_ENTRIES as LIVE
from askonce.db.models import Paraphrase, Sample

_SUMMARY = (
    cast(LIVE.id, Text),  # JSON readers would round a number this large.
    *LIVE["tenant", "language", "prompt_version", "question", "answer", "sources", "hits"],
    LIVE.stored_at,
    # Python has no infinite datetime, so an entry that never expires gets None.
    func.nullif(LIVE.expires_at, literal_column("'infinity'")).label("expires_at"),
)
_DETAILS = LIVE[
    "used_at", "metadata", "tokens", "seconds", "size", "embedder", "dimensions", "context_hash"
]
_ORDERS = {"newest": [LIVE.id.desc()], "hits": [LIVE.hits.desc(), LIVE.id.desc()]}
_MOST_RELATED_ROWS = 50


def find_entries(
    connection: Connection,
    selection: Selection,
    *,
    text: str | None = None,
    source: str | None = None,
    order: str = "newest",
    limit: int = 20,
    **equal_to: str | None,
) -> list[Record]:
    """The entries that hold `text` in their question or answer, and that cite `source`.

    Any other keyword names a column, such as `language`. A filter that is None is left out.
    """
    filters = [LIVE[name] == value for name, value in equal_to.items() if value is not None]
    if source is not None:
        filters.append(literal(source) == any_(LIVE.sources))
    if text is not None:
        in_question = LIVE.question.icontains(text, autoescape=True)
        filters.append(in_question | LIVE.answer.icontains(text, autoescape=True))
    query = select(*_SUMMARY).where(selection.of(LIVE), *filters)
    return records(connection, query.order_by(*_ORDERS[order]).limit(limit))


def describe_entry(connection: Connection, selection: Selection, id: int) -> Record | None:
    """One entry in full, with its least similar paraphrases and its latest samples."""
    query = select(*_SUMMARY, *_DETAILS, LIVE.scope_key).where(selection.of(LIVE), LIVE.id == id)
    if not (found := records(connection, query.limit(1))):
        return None
    [entry] = found
    key = {"tenant": entry["tenant"], "scope_key": entry.pop("scope_key"), "entry_id": id}
    paraphrases = select(Paraphrase.question, Paraphrase.similarity).order_by(Paraphrase.similarity)
    samples = select(Sample.sampled_at, Sample.question, Sample.fresh_answer, Sample.agreed)
    samples = samples.order_by(Sample.sampled_at.desc())
    for name, related in [("paraphrases", paraphrases), ("samples", samples)]:
        entry[name] = records(connection, related.filter_by(**key).limit(_MOST_RELATED_ROWS))
    return entry
