"""`askonce explain`, which prints what `SemanticCache.explain` returns."""

from dataclasses import asdict
from typing import Any

import click

from askonce import Scope
from askonce.cli import options, terminal
from askonce.cli.ask import lookup_options
from askonce.cli.opening import open_cache

_NOTHING_NEAR = (
    "No stored question is near this one. Only entries with the same namespace, scope, context "
    "and embedder are compared: `askonce entries show` prints those of an entry."
)


@click.command("explain")
@click.argument("question")
@lookup_options
def command(question: str, scope: Scope, context: object, as_json: bool, **given: Any) -> None:
    """Show the nearest stored questions, and why each passes or fails.

    It counts and stores nothing. Exits with 1 if none passes.
    """
    with open_cache(**options.matching_keywords(**given)) as cache:
        candidates = cache.explain(scope, question, context=context)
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
