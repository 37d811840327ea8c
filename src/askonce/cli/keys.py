"""`askonce keys`, which calls `admin/keys.py`."""

import sys

import click

from askonce.cli import options, terminal


@click.group("keys")
def command() -> None:
    """The keys that callers present to `askonce serve`."""


@command.command()
@click.option("--tenant", help="The one tenant that the key works in.")
@click.option("--all-tenants", is_flag=True, help="Let each request name its tenant.")
@click.option(
    "--allow",
    metavar="LIST",
    multiple=True,
    help="What it may do, as a list or 'all'. Default: proxy,get,put,purge,report,stats,questions. "
    "With questions, it can read what customers asked. The only other is provider_state, which "
    "lets it name files and conversations that the provider stores.",
)
@click.option("--label", help="A note on who has the key.")
@options.url_and_namespace
def create(
    tenant: str | None,
    all_tenants: bool,
    allow: tuple[str, ...],
    label: str | None,
    url: str | None,
    namespace: str,
) -> None:
    """Print a new key. Only its hash is stored, so it cannot be shown again."""
    from askonce.admin.connection import Selection, writing
    from askonce.admin.keys import DEFAULT_PERMISSIONS, Permission, create_key, id_of

    if (tenant is not None) == all_tenants:
        raise click.UsageError("Give either --tenant NAME or --all-tenants.")
    allowed = {name.strip() for names in allow for name in names.split(",")}
    if unknown := allowed - {"all", *Permission}:
        raise click.UsageError(
            f"{min(unknown)!r} is not a permission. Choose from: all, {', '.join(Permission)}"
        )
    permissions = sorted(Permission if "all" in allowed else allowed or DEFAULT_PERMISSIONS)
    selection = Selection(namespace, tenant)
    with writing(url) as connection:
        secret = create_key(connection, selection, permissions, label)
    click.echo(secret)
    if sys.stdout.isatty():
        click.echo(f"Its id is {id_of(secret)}. It allows: {', '.join(permissions)}.", err=True)


@command.command("list")
@options.tenant
@options.url_and_namespace
@options.as_json
def list_(tenant: str | None, url: str | None, namespace: str, as_json: bool) -> None:
    """Print each key's id and what it is bound to."""
    from askonce.admin.connection import Selection, reading
    from askonce.admin.keys import list_keys

    with reading(url) as connection:
        keys = list_keys(connection, Selection(namespace, tenant))
    if as_json:
        terminal.print_json(keys)
    elif not keys:
        click.echo("There are no keys. Make one with: askonce keys create --tenant NAME", err=True)
    else:
        rows = [
            (
                key["id"],
                key["tenant"] or "(all)",
                " ".join(key["permissions"]),
                key["label"],
                key["created_at"].date(),
                key["revoked_at"] and key["revoked_at"].date(),
            )
            for key in keys
        ]
        terminal.print_table(["Id", "Tenant", "Allows", "Label", "Created", "Revoked"], rows)


@command.command()
@click.argument("key", metavar="ID")
@options.url
def revoke(key: str, url: str | None) -> None:
    """Stop a key from working, on every server within seconds. Give its id or the whole key."""
    from askonce.admin.connection import writing
    from askonce.admin.keys import id_of, revoke_key

    with writing(url) as connection:
        if not revoke_key(connection, key):
            raise ValueError("There is no key with that id. See: askonce keys list")
    click.echo(f"Revoked {id_of(key)}.")
