"""`askonce report-wrong`, which calls `SemanticCache.report_wrong` with a hit's id."""

import click

from askonce.cli import options, terminal
from askonce.cli.opening import open_cache

_OUTCOMES = {
    "blocked": "Reported. The two questions, and rewordings of them, now miss each other.",
    "purged": "The question repeated the stored one, so the answer itself was wrong. It is purged.",
}


@click.command("report-wrong")
@click.argument("hit_id")
@options.one_tenant
@options.url_and_namespace
@options.as_json
def command(hit_id: str, tenant: str, url: str | None, namespace: str, as_json: bool) -> None:
    """Report that a hit served the wrong answer.

    Every hit carries its id, and `askonce entries search` finds it from the asker's words.
    """
    with open_cache(url, namespace, check=False) as cache:
        outcome = cache.report_wrong(hit_id, tenant=tenant)
    if as_json:
        terminal.print_json({"outcome": outcome})
    else:
        click.echo(_OUTCOMES[outcome])
