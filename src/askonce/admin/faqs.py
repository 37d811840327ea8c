"""Fills a scope from a table of questions and answers, for `askonce import --scope`."""

import json
import re
from collections import Counter
from functools import partial
from pathlib import Path

from askonce.admin.bulk_write import checked_batches, importing_engine
from askonce.admin.connection import open_backend
from askonce.admin.export import MARKER, Progress
from askonce.db.url import Url
from askonce.results import Answer
from askonce.runtime.steps import run
from askonce.scope import Scope
from askonce.semantic.put import warm
from askonce.tables import Row, read_rows
from askonce.validation import MAX_QUESTION_BYTES, checked_name, checked_number

_SCOPE_COLUMNS = ("tenant", "language", "prompt_version")
_OPTIONAL = ("sources", "source", "personal", MARKER, *_SCOPE_COLUMNS)


def import_faqs(
    url: Url | None,
    path: Path,
    scope: Scope,
    *,
    namespace: str = "default",
    embedder: object = None,
    context: object = None,
    ttl_s: float = 86_400,
    progress: Progress | None = None,
) -> Counter[str]:
    """Embed and store each row, in place of any earlier answer to its question.

    Returns how many rows were "imported", and how many were skipped for each reason.
    """
    checked_number("ttl_s", ttl_s, 0)
    read = partial(read_rows, path, ["question", "answer"], _OPTIONAL)
    outcomes: Counter[str] = Counter()
    with open_backend(url, namespace) as backend:
        batches = checked_batches(path, read, partial(_parse, scope, ttl_s), progress)
        engine = importing_engine(backend, outcomes, embedder)
        run(engine.matcher.load([scope[1]]))
        rows = 0
        for batch in batches:
            run(warm(engine, scope, batch, context=context))
            rows += len(batch)
    # Of the rows that have the same question, `warm` stores the last and does not count the others.
    outcomes["repeated"] += rows - outcomes.total()
    return +outcomes


def _parse(scope: Scope, ttl_s: float, row: Row) -> tuple[str, Answer]:
    if row.get(MARKER):
        raise row.error("this is an export, whose entries keep their own scopes. Leave --scope out")
    for column, part in zip(_SCOPE_COLUMNS, scope, strict=True):
        if row.get(column) not in (None, part):
            raise row.error(f"{column} is {row[column]!r}, not {part!r}. Give each scope a file")
    personal = bool(row.get("personal")) and row.flag("personal")
    question, text = row.string("question"), row["answer"]
    with row.naming_errors():
        sources = [id for column in ("sources", "source") for id in _ids(row.get(column) or "")]
        answer = Answer(text, sources=sources, personal=personal, ttl_s=ttl_s)
        return checked_name("question", question, MAX_QUESTION_BYTES), answer


def _ids(cell: str) -> list[str]:
    """The source ids in a cell. An unclear cell is refused, as a purge would miss a misread id."""
    advice = 'Put ";" between ids, or write a JSON list such as ["a", "b"]'
    if cell.startswith("["):
        try:
            return list(json.loads(cell))
        except ValueError:
            raise ValueError(f"the sources {cell[:80]!r} are not valid JSON. {advice}") from None
    if cell.startswith("{"):  # A JSON object, or an array as Postgres writes it.
        raise ValueError(f"the sources {cell[:80]!r} are not a list of ids. {advice}")
    if re.search("[,|]", cell):
        raise ValueError(f"the sources {cell[:80]!r} could be one id or several. {advice}")
    return [id.strip() for id in re.split("[;\n]", cell) if id.strip()]
