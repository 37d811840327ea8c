"""`askonce export`, which calls `admin/export.py`."""

import click

from askonce.cli import options, terminal
from askonce.cli.opening import output_file

RESTRICTIONS = {"reports": "Reports of wrong hits", "term_lists": "Lists of distinct terms"}
_LEFT_OUT = {
    "own_clock": "stored under the application's own clock",
    "too_large": "too large for a line that an import reads",
}


@click.command("export")
@click.argument("file", default="-")
@options.tenant
@options.url_and_namespace
def command(file: str, tenant: str | None, url: str | None, namespace: str) -> None:
    """Write live entries, reports and distinct terms as JSON Lines, to FILE or standard output."""
    from askonce.admin.connection import Selection, reading
    from askonce.admin.export import export_entries

    with (
        output_file(file) as output,
        reading(url) as connection,
        terminal.progress("Exporting") as bar,
    ):
        outcomes = export_entries(connection, Selection(namespace, tenant), output, bar)
    click.echo(f"Exported {terminal.entries(outcomes.pop('exported', 0))}.", err=True)
    for name, label in RESTRICTIONS.items():
        if count := outcomes.pop(name, 0):
            click.echo(f"{label}: {count:,}.", err=True)
    for reason, count in outcomes.items():
        click.echo(f"Left out {count:,}: {_LEFT_OUT[reason]}.", err=True)
