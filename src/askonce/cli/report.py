"""`askonce report`, which saves the page that `admin/report.py` renders."""

import click

from askonce.cli import options
from askonce.cli.opening import output_file


@click.command("report")
@click.argument("file", default="askonce-report.html")
@options.days
@options.tenant
@options.url_and_namespace
def command(file: str, days: int, tenant: str | None, url: str | None, namespace: str) -> None:
    """Write an HTML page of hit rates, savings, near misses and wrong hits.

    FILE is askonce-report.html by default. It needs no network, and it quotes users' questions.
    """
    from askonce.admin.connection import Selection, reading
    from askonce.admin.report import render_report

    with output_file(file) as output, reading(url) as connection:
        output.write(render_report(connection, Selection(namespace, tenant), days))
    click.echo(f"Wrote {click.format_filename(file)}", err=True)
