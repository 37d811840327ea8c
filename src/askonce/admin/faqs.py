"""Warming a scope from a table of questions and answers."""

import json
import re
from collections import Counter
from functools import partial
from pathlib import Path

from askonce.admin.bulk_write import Progress, checked_batches, writing
from askonce.admin.export import MARKER
from askonce.evaluation.tables import Row, read_rows
from askonce.results import Answer, Reason
from askonce.runtime.steps import run
from askonce.scope import Scope
from askonce.semantic.put import warm
from askonce.validation import MAX_QUESTION_BYTES, checked_name

_SCOPE_COLUMNS = ("tenant", "language", "prompt_version")
_OPTIONAL = ("sources", "source", "personal", MARKER, *_SCOPE_COLUMNS)


def import_faqs(
    url: str,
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

    Counts "imported", and why the others were not.
    """
    read = partial(read_rows, path, ["question", "answer"], _OPTIONAL)
    batches = checked_batches(path, read, partial(_parse, scope), progress)
    outcomes: Counter[str] = Counter()
    with writing(url, namespace, outcomes, embedder, ttl_s) as engine:
        run(engine.matcher.load([scope[1]]))
        rows = 0
        for batch in batches:
            run(warm(engine, scope, batch, context=context))
            rows += len(batch)
    outcomes[Reason.PERSONAL.value] += rows - outcomes.total()  # which `warm` drops uncounted
    return +outcomes


def _parse(scope: Scope, row: Row) -> tuple[str, Answer]:
    if row.get(MARKER):
        raise row.error("this is an export, whose entries keep their own scopes. Leave --scope out")
    for column, part in zip(_SCOPE_COLUMNS, scope, strict=True):
        if row.get(column) not in (None, part):
            raise row.error(f"{column} is {row[column]!r}, not {part!r}. Give each scope a file")
    personal = bool(row.get("personal")) and row.flag("personal")
    question, text = row.string("question"), row["answer"]
    try:
        sources = [id for column in ("sources", "source") for id in _ids(row.get(column) or "")]
        answer = Answer(text, sources=sources, personal=personal)
        return checked_name("question", question, MAX_QUESTION_BYTES), answer
    except (ValueError, RecursionError) as error:
        raise row.error(error) from None


def _ids(cell: str) -> list[str]:
    """A misread id would escape its purge, so a cell that can be read two ways is refused."""
    advice = 'Put ";" between ids, or write a JSON list such as ["a", "b"]'
    if cell.startswith("["):
        try:
            return list(json.loads(cell))
        except ValueError:
            raise ValueError(f"the sources {cell[:80]!r} are not valid JSON. {advice}") from None
    if re.search("[,|]", cell):
        raise ValueError(f"the sources {cell[:80]!r} could be one id or several. {advice}")
    return [id.strip() for id in re.split("[;\n]", cell) if id.strip()]
