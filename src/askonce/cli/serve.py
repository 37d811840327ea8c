"""`askonce serve`, which calls `server/launch.py`."""

from pathlib import Path

import click

from askonce.errors import needs_extra


@click.command("serve")
@click.option("--host", help="The address to listen on. Default: 127.0.0.1.")
@click.option("--port", type=int, help="Default: 8000.")
@click.option("--workers", type=int, help="How many processes answer. Default: 1.")
@click.option(
    "--openai-url",
    metavar="URL",
    help="Such as https://api.openai.com/v1. The provider's key is $OPENAI_API_KEY.",
)
@click.option(
    "--anthropic-url",
    metavar="URL",
    help="Such as https://api.anthropic.com. The provider's key is $ANTHROPIC_API_KEY.",
)
@click.option(
    "--url", "database_url", metavar="URL", help="The database. Default: $ASKONCE_DATABASE_URL."
)
@click.option(
    "--config",
    envvar="ASKONCE_CONFIG",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="A TOML file of settings. Variables such as $ASKONCE_TTL_S override it.",
)
def command(config: Path | None, **given: object) -> None:
    """Serve the cache over HTTP: a proxy for OpenAI and Anthropic, an API and a console."""
    with needs_extra("serve", "askonce serve"):
        from askonce.server.launch import serve
        from askonce.server.settings import read_settings

    serve(read_settings(config, **given))
