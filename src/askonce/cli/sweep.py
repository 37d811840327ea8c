"""`askonce sweep`, which calls `admin/removal.py`."""

import click

from askonce.cli import options, terminal


@click.command("sweep")
@click.option("--max-size-mb", type=float, help="Also evict the least used, to fit in this.")
@click.option(
    "--cache",
    type=click.Choice(["semantic", "embedding", "retrieval", "answer"]),
    default="semantic",
    show_default=True,
    help="Which of the namespace's caches --max-size-mb is for.",
)
@options.url_and_namespace
@options.as_json
def command(
    max_size_mb: float | None, cache: str, url: str | None, namespace: str, as_json: bool
) -> None:
    """Remove expired entries and old records, in every namespace.

    Running caches do this by themselves. No live entry goes unless you give a size.
    """
    from askonce.admin.removal import sweep_now

    with terminal.console(stderr=True).status("Sweeping"):
        removed = sweep_now(url, namespace, max_size_mb, cache)
    if as_json:
        terminal.print_json({"entries": removed})
    else:
        click.echo(f"Removed {terminal.entries(removed)}.")
