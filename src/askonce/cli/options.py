"""The options that several commands share. A command takes each one as a decorator."""

import json
from collections.abc import Callable
from functools import reduce
from typing import Any, TypeAlias

import click

from askonce.validation import DAYS_KEPT, imported_if_named

_Decorator: TypeAlias = Callable[[Callable[..., None]], Callable[..., None]]


def combined(*options: _Decorator) -> _Decorator:
    """Several options as one, listed in the order given."""
    return lambda function: reduce(lambda inner, option: option(inner), options[::-1], function)


def scope(help: str, *, required: bool = False) -> _Decorator:
    parts = "TENANT LANGUAGE PROMPT_VERSION"
    return click.option("--scope", nargs=3, required=required, metavar=parts, help=help)


url = click.option(
    "--url",
    metavar="URL",
    help="The database, or a module:function that returns its URL. Default: $ASKONCE_DATABASE_URL.",
)
url_and_namespace = combined(url, click.option("--namespace", default="default", show_default=True))
as_json = click.option("--json", "as_json", is_flag=True, help="Print JSON instead of a table.")
embedder = click.option(
    "--embedder",
    metavar="NAME",
    help="'multilingual', or module:attribute for your own. Default: a bundled model.",
)
matching = combined(
    embedder,
    click.option("--no-check", is_flag=True, help="Match by cosine similarity alone."),
    click.option("--no-model", is_flag=True, help="Use the word check without the model."),
)
"""How questions are matched. Pass the values of these options to `matching_keywords`."""
language = click.option(
    "--language", metavar="TAG", help="The language of rows that name none. Default: en."
)
threshold = click.option("--threshold", type=float, help="The lowest cosine similarity accepted.")
tenant = click.option("--tenant", help="Only this tenant. Default: all of the namespace.")
one_tenant = click.option("--tenant", required=True)
days = click.option(
    "--days",
    type=click.IntRange(1, DAYS_KEPT),
    default=7,
    show_default=True,
    help="How far to look back.",
)
ttl = click.option(
    "--ttl",
    "ttl_s",
    default=86_400.0,
    show_default=True,
    metavar="SECONDS",
    help="How long new entries live, or inf.",
)


def _parse_context(_ctx: click.Context, _option: click.Parameter, text: str | None) -> object:
    try:
        return None if text is None else json.loads(text)
    except (ValueError, RecursionError):
        raise click.BadParameter("""write it as JSON, such as '{"plan": "pro"}'""") from None


context = click.option(
    "--context", metavar="JSON", callback=_parse_context, help="The application's `context`."
)
lookup = combined(context, threshold, matching, url_and_namespace, as_json)
"""What `ask` and `explain` both take."""


def matching_keywords(
    embedder: str | None, no_check: bool, no_model: bool, **rest: Any
) -> dict[str, Any]:
    """The `embedder=` and `check=` that those options ask for, with any other keywords."""
    from askonce.matching import MatchCheck

    check = False if no_check else MatchCheck(model=False if no_model else None)
    return {"embedder": imported_if_named("embedder", embedder), "check": check, **rest}
