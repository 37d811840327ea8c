"""The options that several commands share."""

import click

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


def load_embedder(name: str | None) -> object:
    """What `--embedder` names, in a form that `embedder=` takes."""
    if name is None or ":" not in name:
        return name
    import pkgutil
    import sys

    sys.path.insert(0, "")  # the user's module is most likely in the current folder
    try:
        return pkgutil.resolve_name(name)
    except (ImportError, AttributeError) as error:
        raise ValueError(f"cannot load the embedder {name!r}: {error}") from None
