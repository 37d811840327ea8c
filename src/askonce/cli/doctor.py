"""`askonce doctor`, which prints the checks of `admin/doctor.py`."""

from dataclasses import asdict

import click

from askonce.cli import options, terminal

_COLOURS = {"ok": "green", "warning": "yellow", "failed": "red", "unreachable": "red"}


@click.command("doctor")
@click.option("--role", help="Check this role's grants, and not those of the URL's own.")
@click.option("--read-only", is_flag=True, help="The role only needs to read.")
@click.option("--grants", is_flag=True, help="Only print the SQL that grants the role its rights.")
@options.url
@options.as_json
def command(
    role: str | None, read_only: bool, grants: bool, url: str | None, as_json: bool
) -> None:
    """Check the connection, versions, schema, grants, bloat and models.

    Each problem comes with its fix. Exits with 1 if a check fails; a warning does not.
    """
    from askonce.admin.connection import opened
    from askonce.admin.doctor import diagnose, running_url
    from askonce.admin.grants import grants_sql

    if grants:
        if not role:
            raise click.UsageError("--grants needs --role.")
        with opened(running_url(url)) as connection:
            click.echo(grants_sql(connection, role, read_only=read_only))
        return
    checks = diagnose(url, role, read_only=read_only)
    if as_json:
        terminal.print_json([asdict(check) for check in checks])
    else:
        for check in checks:
            status = click.style(f"{check.status:<7}", fg=_COLOURS[check.status])
            click.echo(f"{status} {check.name:<11} {terminal.printable(check.found)}")
            for line in check.fix.splitlines():
                click.secho(f"{'':<8}{terminal.printable(line)}", bold=True)
    statuses = {check.status for check in checks}
    raise click.exceptions.Exit(3 if "unreachable" in statuses else int("failed" in statuses))
