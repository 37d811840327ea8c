"""The options that several commands share."""

import json
from collections.abc import Callable
from functools import reduce
from typing import TypeAlias

import click

_Decorator: TypeAlias = Callable[[Callable[..., None]], Callable[..., None]]

url = click.option("--url", metavar="URL", help="The database. Default: $ASKONCE_DATABASE_URL.")
namespace = click.option("--namespace", default="default", show_default=True)
as_json = click.option("--json", "as_json", is_flag=True, help="Print JSON instead of a table.")
scope = click.option(
    "--scope", nargs=3, required=True, metavar="TENANT LANGUAGE PROMPT_VERSION", help="Where."
)
embedder = click.option(
    "--embedder",
    metavar="NAME",
    help="'multilingual', or module:attribute for your own. Default: the bundled English model.",
)
threshold = click.option("--threshold", type=float, help="The lowest cosine similarity accepted.")
tenant = click.option("--tenant", help="Only this tenant. Default: all of the namespace.")
days = click.option(
    "--days", type=click.IntRange(1, 90), default=7, show_default=True, help="How far to look back."
)
ttl = click.option(
    "--ttl", "ttl_s", default=86_400.0, show_default=True, metavar="SECONDS", help="Or inf."
)


def _parse_context(_ctx: click.Context, _option: click.Parameter, text: str | None) -> object:
    try:
        return None if text is None else json.loads(text)
    except (ValueError, RecursionError):
        raise click.BadParameter("""write it as JSON, such as '{"plan": "pro"}'""") from None


context = click.option(
    "--context", metavar="JSON", callback=_parse_context, help="The application's `context`."
)


def together(*options: _Decorator) -> _Decorator:
    """Several options as one, listed in the order given."""
    return lambda function: reduce(lambda inner, option: option(inner), options[::-1], function)


def load_embedder(name: str | None) -> object:
    """What `--embedder` names, in a form that `embedder=` takes."""
    if name is None or ":" not in name:
        return name
    import pkgutil
    import sys

    sys.path.insert(0, "")  # the user's module is most likely in the current folder
    try:
        return pkgutil.resolve_name(name)
    except (ImportError, AttributeError, SyntaxError) as error:
        raise ValueError(f"cannot load the embedder {name!r}: {error}") from None
