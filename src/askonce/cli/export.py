"""`askonce export`"""

from functools import partial

import click

from askonce.cli import options, terminal
from askonce.cli.opening import output_file

_LEFT_OUT = {
    "own_clock": "stored under the application's own clock",
    "too_large": "too large for a line that an import reads",
}


@click.command("export")
@click.argument("file", default="-")
@options.tenant
@options.url
@options.namespace
def command(file: str, tenant: str | None, url: str | None, namespace: str) -> None:
    """Write the semantic cache's live entries as JSON Lines, to FILE or standard output."""
    from askonce.admin.export import count_exportable, export_entries
    from askonce.admin.session import Selection, reading

    selection = Selection(namespace, tenant)
    with output_file(file) as output, reading(url) as session, terminal.progress() as progress:
        task = progress.add_task("Exporting", total=count_exportable(session, selection))
        outcomes = export_entries(session, selection, output, partial(progress.advance, task))
    click.echo(f"Exported {terminal.entries(outcomes.pop('exported', 0))}.", err=True)
    for reason, count in outcomes.items():
        click.echo(f"Left out {count:,}: {_LEFT_OUT[reason]}.", err=True)
