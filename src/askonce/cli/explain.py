"""`askonce explain`, which prints what `SemanticCache.explain` returns."""

from dataclasses import asdict
from typing import Any

import click

from askonce import Scope
from askonce.cli import options, terminal
from askonce.cli.opening import open_cache
from askonce.errors import UnknownIdError

_NOTHING_NEAR = (
    "No stored question is near this one. Only entries with the same namespace, scope, context "
    "and embedder are compared. To look beside one entry, pass its id as --entry."
)


@click.command("explain")
@click.argument("question", required=False)
@options.scope("Where.")
@click.option("--entry", "entry_id", type=int, metavar="ID", help="Look where this entry is.")
@click.option("--hit", "hit_id", metavar="ID", help="Look where this hit was, for its question.")
@options.tenant
@options.lookup
def command(
    question: str | None,
    scope: Scope | None,
    entry_id: int | None,
    hit_id: str | None,
    tenant: str | None,
    context: object,
    as_json: bool,
    **given: Any,
) -> None:
    """Show the nearest stored questions, and why each passes or fails.

    Give one of --scope, --entry and --hit. The last two need no --context. It counts and stores
    nothing. Exits with 1 if none passes.
    """
    if [scope, entry_id, hit_id].count(None) != 2:
        raise click.UsageError("Give one of --scope, --entry and --hit.")
    if question is None and hit_id is None:
        raise click.UsageError("Give the QUESTION to explain.")
    if scope is None:
        entry = _entry(given["url"], given["namespace"], tenant, entry_id, hit_id)
        scope = entry["tenant"], entry["language"], entry["prompt_version"]
        entry_id = int(entry["id"])
        question = entry["asked"] if question is None else question
    assert question is not None
    with open_cache(**options.matching_keywords(**given)) as cache:
        candidates = cache.explain(scope, question, context=context, entry_id=entry_id)
    if as_json:
        terminal.print_json([{**asdict(c), "entry_id": str(c.entry_id)} for c in candidates])
    elif not candidates:
        click.echo(_NOTHING_NEAR)
    else:
        for candidate in candidates:
            terminal.print_fields(
                {
                    "Passes" if candidate.passed else "Fails": candidate.question,
                    "Because": candidate.reason,
                    "Cosine": f"{candidate.similarity:.3f}",
                    "Score": None if candidate.score is None else f"{candidate.score:.3f}",
                    "Answer": terminal.shortened(candidate.answer, 200),
                    "Id": candidate.entry_id,
                }
            )
            click.echo()
    raise click.exceptions.Exit(0 if any(candidate.passed for candidate in candidates) else 1)


def _entry(
    url: str | None, namespace: str, tenant: str | None, entry_id: int | None, hit_id: str | None
) -> dict[str, Any]:
    from askonce.admin.connection import Selection, reading
    from askonce.admin.entries import describe_entry, describe_hit

    with reading(url) as connection:
        if entry_id is None:
            entry = describe_hit(connection, Selection(namespace, tenant), str(hit_id))
        else:
            entry = describe_entry(connection, Selection(namespace, tenant), entry_id)
    if entry is None:
        named = f"the id {entry_id}" if hit_id is None else f"the hit {hit_id!r}"
        raise UnknownIdError(f"No live entry in the namespace {namespace!r} has {named}.")
    return entry
