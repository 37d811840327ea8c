"""Looking through the semantic cache's live entries."""

from askonce.admin.session import SELECTED, Record, Selection, Session

# An id is text, since JSON readers round numbers this large. Python has no infinite datetime.
_COLUMNS = """id::text, tenant, language, prompt_version, question, answer, sources, hits,
    stored_at, nullif(expires_at, 'infinity') AS expires_at"""
_ORDERS = {"newest": "entry.id DESC", "hits": "hits DESC, entry.id DESC"}
_RELATED = 50


def find_entries(
    session: Session,
    selection: Selection,
    *,
    text: str | None = None,
    language: str | None = None,
    prompt_version: str | None = None,
    source: str | None = None,
    order: str = "newest",
    limit: int = 20,
) -> list[Record]:
    """The entries that pass every filter given. `text` is sought in questions and answers."""
    return session.rows(
        f"""
        SELECT {_COLUMNS} FROM askonce.live_entries AS entry
        WHERE {SELECTED}
            AND language = coalesce(%(language)s, language)
            AND prompt_version = coalesce(%(prompt_version)s, prompt_version)
            AND (%(source)s::text IS NULL OR %(source)s = ANY (sources))
            AND (%(text)s::text IS NULL OR strpos(lower(question), lower(%(text)s)) > 0
                OR strpos(lower(answer), lower(%(text)s)) > 0)
        ORDER BY {_ORDERS[order]} LIMIT %(limit)s
        """,
        selection,
        text=text,
        language=language,
        prompt_version=prompt_version,
        source=source,
        limit=limit,
    )


def describe_entry(session: Session, selection: Selection, id: int) -> Record | None:
    """One entry in full, with its least similar paraphrases and its latest samples."""
    found = session.rows(
        f"""
        SELECT {_COLUMNS}, used_at, metadata, tokens, seconds, size, embedder, dimensions,
            context_hash, scope_key
        FROM askonce.live_entries WHERE {SELECTED} AND id = %(id)s LIMIT 1
        """,
        selection,
        id=id,
    )
    if not found:
        return None
    [entry] = found
    scope_key = entry.pop("scope_key")
    for table, columns, order in [
        ("paraphrases", "question, similarity", "similarity"),
        ("samples", "sampled_at, question, fresh_answer, agreed", "sampled_at DESC"),
    ]:
        entry[table] = session.rows(
            f"""
            SELECT {columns} FROM askonce.{table}
            WHERE tenant = %(tenant)s AND scope_key = %(scope_key)s AND entry_id = %(id)s
            ORDER BY {order} LIMIT {_RELATED}
            """,
            tenant=entry["tenant"],
            scope_key=scope_key,
            id=id,
        )
    return entry
