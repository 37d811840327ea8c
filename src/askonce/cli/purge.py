"""`askonce purge`"""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, Literal

import click

from askonce import Scope
from askonce.cli import options, terminal
from askonce.cli.opening import open_cache, signed_url

_common = options.together(
    click.option("--dry-run", is_flag=True, help="Only count what would go."),
    click.option("-y", "--yes", is_flag=True, help="Do not ask for confirmation."),
    options.url,
    options.namespace,
    options.as_json,
)
_one_tenant = click.option("--tenant", required=True)


@click.group("purge")
def command() -> None:
    """Remove entries from every instance's view at once.

    Every purge but that of sources or of one entry asks first, unless given --yes.
    """


@command.command()
@click.argument("ids", metavar="ID...", nargs=-1, required=True)
@options.tenant
@_common
def source(ids: tuple[str, ...], tenant: str | None, **given: Any) -> None:
    """Remove the entries that cite any of these sources."""
    _semantic(None, "invalidate_sources", ids, tenant=tenant, **given)


@command.command()
@click.argument("id", type=int)
@_one_tenant
@_common
def entry(id: int, tenant: str, **given: Any) -> None:
    """Remove one entry."""
    _semantic(None, "invalidate_entry", id, tenant=tenant, **given)


@command.command()
@click.argument("scope", nargs=3, metavar="TENANT LANGUAGE PROMPT_VERSION")
@_common
def scope(scope: Scope, **given: Any) -> None:
    """Remove a scope's entries."""
    _semantic(f"the scope {scope}", "invalidate_scope", scope, **given)


@command.command("prompt-version")
@click.argument("version")
@options.tenant
@_common
def prompt_version(version: str, tenant: str | None, **given: Any) -> None:
    """Remove a prompt version's entries."""
    what = f"the prompt version {version!r} of {repr(tenant) if tenant else 'every tenant'}"
    _semantic(what, "invalidate_prompt_version", version, tenant=tenant, **given)


@command.command()
@click.argument("name")
@_common
def tenant(name: str, **given: Any) -> None:
    """Remove a tenant's entries, and keep its settings and counts."""
    _semantic(f"the tenant {name!r}", "invalidate_tenant", name, **given)


@command.command("erase-tenant")
@click.argument("name")
@_common
def erase_tenant(name: str, **given: Any) -> None:
    """Remove every row that names a tenant, from every table."""
    _semantic(f"every row that names the tenant {name!r}", "erase_tenant", name, **given)


@command.command("all")
@_common
def all_(**given: Any) -> None:
    """Remove every entry of the namespace's semantic cache."""
    _semantic("the whole semantic cache", "invalidate_all", **given)


@command.command()
@click.argument("file", type=click.Path(path_type=Path))
@_one_tenant
@_common
def sync(file: Path, tenant: str, **given: Any) -> None:
    """Remove what cites a source that changed or is gone.

    FILE lists all of the tenant's sources, in the columns source and hash.
    """
    from askonce.admin.purging import read_hashes

    hashes = read_hashes(file)
    what = f"what these {len(hashes):,} sources of {tenant!r} outdate"
    _semantic(what, "sync_sources", hashes, tenant=tenant, **given)


@command.command()
@click.argument("id")
@_one_tenant
@_common
def corpus(id: str, tenant: str, **given: Any) -> None:
    """Remove a corpus from the retrieval and answer caches."""
    _cached("corpus", tenant, id, **given)


@command.command()
@click.argument("id")
@click.argument("version")
@_one_tenant
@_common
def model(id: str, version: str, tenant: str, **given: Any) -> None:
    """Remove a model version from the embedding cache."""
    _cached("model", tenant, id, version, **given)


@command.command()
@click.argument("version")
@_one_tenant
@_common
def policy(version: str, tenant: str, **given: Any) -> None:
    """Remove a policy version from the answer cache."""
    _cached("policy", tenant, version, **given)


def _semantic(
    what: str | None,
    method: str,
    *arguments: object,
    url: str | None,
    namespace: str,
    dry_run: bool,
    yes: bool,
    as_json: bool,
    **keywords: object,
) -> None:
    with open_cache(url, namespace, check=False) as cache:
        purge = partial(getattr(cache, method), *arguments, **keywords)
        _run(purge, what, namespace, dry_run, yes, as_json)


def _cached(
    kind: Literal["corpus", "model", "policy"],
    tenant: str,
    *names: str,
    url: str | None,
    namespace: str,
    **flags: bool,
) -> None:
    from askonce.admin.purging import purge_cached
    from askonce.admin.session import connected

    with connected(signed_url(url)) as session:
        purge = partial(purge_cached, session, kind, namespace, tenant, *names)
        _run(purge, f"the {kind} {' '.join(names)!r} of {tenant!r}", namespace, **flags)


def _run(
    purge: Callable[..., int],
    what: str | None,
    namespace: str,
    dry_run: bool,
    yes: bool,
    as_json: bool,
) -> None:
    """Purge and print the count. `what` describes a wide purge, which must be confirmed."""
    if what and not (dry_run or yes):
        count = terminal.entries(purge(dry_run=True))
        click.confirm(
            f"Purge {what} in the namespace {namespace!r}: {count}?", abort=True, err=True
        )
    removed = purge(dry_run=dry_run)
    if as_json:
        terminal.print_json({"entries": removed, "dry_run": dry_run})
    else:
        click.echo(f"{'Would purge' if dry_run else 'Purged'} {terminal.entries(removed)}.")
