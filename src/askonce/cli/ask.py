"""`askonce ask`, which calls `SemanticCache.get` and `put`."""

from dataclasses import fields
from typing import Any

import click

from askonce import Answer, Scope, UnavailableError
from askonce.cli import options, terminal
from askonce.cli.opening import open_cache
from askonce.results import FAILURES


@click.command("ask")
@click.argument("question")
@click.option("--answer", help="Store this if the question misses.")
@click.option("--source", "sources", multiple=True, metavar="ID", help="What --answer cites.")
@click.option("--refresh", is_flag=True, help="Store --answer even if the question would hit.")
@options.ttl
@options.scope("The scope.", required=True)
@options.lookup
def command(
    question: str,
    answer: str | None,
    sources: tuple[str, ...],
    refresh: bool,
    scope: Scope,
    context: object,
    as_json: bool,
    **given: Any,
) -> None:
    """Look a question up as an application would. No LLM is called.

    The lookup counts in the statistics. Exits with 1 if it misses and nothing is stored.
    """
    if answer is None and (sources or refresh):
        raise click.UsageError("--source and --refresh need --answer.")
    fill = None if answer is None else Answer(answer, sources=sources, personal=False)
    with open_cache(**options.matching_keywords(**given)) as cache:
        result = cache.get(scope, question, context=context, refresh=refresh)
        if result.reason in FAILURES:
            raise UnavailableError(f"The lookup failed: {result.reason}")
        stored = fill is not None and not result.hit and cache.put(result, fill)
    if as_json:
        shown = {part.name: getattr(result, part.name) for part in fields(result) if part.repr}
        entry_id = result.entry_id and str(result.entry_id)
        terminal.print_json({**shown, "entry_id": entry_id, "stored": stored})
    else:
        refused = "no: it is blank or must not be shared, or a source is outdated"
        terminal.print_fields(
            {
                "Hit" if result.hit else "Miss": result.reason,
                "Answer": result.answer,
                "Sources": "\n".join(result.sources),
                "Matched" if result.hit else "Nearest": result.matched_question,
                "Cosine": result.similarity and f"{result.similarity:.3f}",
                "Because": result.detail,
                "Id" if result.hit else "Nearest id": result.entry_id,
                "Hit id": result.hit_id,
                "Stored": "yes" if stored else None if result.hit or not fill else refused,
            }
        )
    raise click.exceptions.Exit(0 if result.hit or stored else 1)
