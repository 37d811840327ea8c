"""`askonce db`, whose commands call `db/migrate.py`, `db/citus.py` and `db/local`."""

import click

from askonce.cli import options


@click.group("db")
def command() -> None:
    """Migrate or shard the database, and manage the local one."""


@command.command()
@options.url
@click.option("--sql", is_flag=True, help="Print the SQL instead of running it.")
@click.option("--since", metavar="REVISION", help="With --sql: the revision the database is at.")
def upgrade(url: str | None, sql: bool, since: str | None) -> None:
    """Create the askonce schema, or bring it up to date."""
    from alembic.util import CommandError

    from askonce.db import migrate
    from askonce.db.revision import REVISION

    if sql:
        try:
            click.echo(migrate.upgrade_sql(since))
        except CommandError:
            raise ValueError(f"--since {since} is not a revision, such as {REVISION}.") from None
    elif since is not None:
        raise click.UsageError("--since needs --sql.")
    else:
        migrate.upgrade(url)
        click.echo(f"The askonce schema is at revision {REVISION}.")


@command.command()
@options.url
def distribute(url: str | None) -> None:
    """Shard the tables by tenant over a Citus cluster."""
    from askonce.db import citus

    citus.distribute(url)
    click.echo("The askonce tables are sharded by tenant.")


@command.command()
def start() -> None:
    """Start the local Postgres, installing it on first use."""
    from askonce.db.database import ready_local_url

    click.echo(ready_local_url())


@command.command()
def stop() -> None:
    """Stop the local Postgres. Its data stays."""
    from askonce.db.url import local_server

    local_server().stop()
    click.echo("The local Postgres is stopped.")


@command.command()
def status() -> None:
    """Say whether the local Postgres runs. Exits with 1 if it does not."""
    from askonce.db.url import local_server

    server = local_server()
    pid = server.pid
    state = f"running as process {pid}" if pid else "stopped"
    click.echo(f"The local Postgres is {state}. Its data is in {server.data_folder}")
    raise click.exceptions.Exit(0 if pid else 1)


@command.command()
def url() -> None:
    """Print the local Postgres's URL, as for psql "$(askonce db url)"."""
    from askonce.db.url import local_server

    click.echo(local_server().url)
