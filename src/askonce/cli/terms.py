"""`askonce terms`, which calls `SemanticCache.distinct_terms` and `set_distinct_terms`."""

from collections.abc import Sequence
from typing import Any

import click

from askonce.cli import options, terminal
from askonce.cli.opening import open_cache

_common = options.combined(options.one_tenant, options.url_and_namespace, options.as_json)


@click.group("terms")
def command() -> None:
    """A tenant's terms that are never interchangeable, such as its plan names."""


@command.command("list")
@_common
def list_(**given: Any) -> None:
    """Print the tenant's terms."""
    _run(None, **given)


@command.command("set")
@click.argument("terms", metavar="TERM...", nargs=-1, required=True)
@_common
def set_(terms: tuple[str, ...], **given: Any) -> None:
    """Replace the tenant's terms. Put quotes around a term of several words."""
    _run(terms, **given)


@command.command()
@_common
def clear(**given: Any) -> None:
    """Remove the tenant's terms."""
    _run((), **given)


def _run(
    new_terms: Sequence[str] | None, tenant: str, url: str | None, namespace: str, as_json: bool
) -> None:
    with open_cache(url, namespace, check=False) as cache:
        if new_terms is not None:
            cache.set_distinct_terms(tenant, new_terms)
        terms = cache.distinct_terms(tenant)
    if as_json:
        terminal.print_json(terms)
    elif terms:
        click.echo("\n".join(map(terminal.printable, terms)))
    else:
        click.echo(f"The tenant {tenant!r} has no distinct terms.", err=True)
