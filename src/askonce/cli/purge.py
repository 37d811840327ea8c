"""`askonce purge`, with a command for each kind of purge. All of them end in `backend/purges.py`.

A *wide* purge is one that can remove a lot. It shows its count and asks before it runs.
"""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import click

from askonce import Scope
from askonce.cli import options, terminal
from askonce.cli.opening import open_cache, url_naming_the_user

_common = options.combined(
    click.option("--dry-run", is_flag=True, help="Only count what would go."),
    click.option("-y", "--yes", is_flag=True, help="Do not ask for confirmation."),
    options.url_and_namespace,
    options.as_json,
)


@click.group("purge")
def command() -> None:
    """Remove entries, so that no instance serves them again.

    Each command except `source` and `entry` asks first, unless it is given --yes.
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
@options.one_tenant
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
    """Remove a tenant's entries, retrievals and answers. Its settings and counts stay."""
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
    """Remove every entry, retrieval and answer of the namespace."""
    _semantic("every entry, retrieval and answer", "invalidate_all", **given)


@command.command()
@click.argument("file", type=click.Path(path_type=Path))
@options.one_tenant
@_common
def sync(file: Path, tenant: str, **given: Any) -> None:
    """Remove what cites a source that changed or is gone.

    FILE lists all of the tenant's sources, in the columns source and hash.
    """
    hashes = _read_hashes(file)
    what = f"what these {len(hashes):,} sources of {tenant!r} outdate"
    _semantic(what, "sync_sources", hashes, tenant=tenant, **given)


def _read_hashes(path: Path) -> dict[str, str]:
    from askonce.tables import read_rows

    hashes: dict[str, str] = {}
    for row in read_rows(path, ["source", "hash"]):
        if hashes.setdefault(row["source"], row["hash"]) != row["hash"]:
            raise row.error(f"{row['source']!r} is listed with two hashes. Remove one")
    if not hashes:  # A failed export leaves such a file, and it would mean "every source is gone".
        raise ValueError(
            f"{path} lists no sources, so a sync would purge every answer that cites one. "
            "To empty the tenant, run: askonce purge tenant"
        )
    return hashes


@command.command()
@click.argument("id")
@options.one_tenant
@_common
def corpus(id: str, tenant: str, **given: Any) -> None:
    """Remove a corpus from the retrieval and answer caches."""
    _by_rule("corpus", tenant, {"name": id}, **given)


@command.command()
@click.argument("id")
@click.argument("version")
@options.one_tenant
@_common
def model(id: str, version: str, tenant: str, **given: Any) -> None:
    """Remove a model version from the embedding cache."""
    _by_rule("model", tenant, {"name": id, "version": version}, **given)


@command.command()
@click.argument("version")
@options.one_tenant
@_common
def policy(version: str, tenant: str, **given: Any) -> None:
    """Remove a policy version from the answer cache."""
    _by_rule("policy", tenant, {"name": version}, **given)


def _semantic(
    what: str | None, method: str, *arguments: object, url: str | None, namespace: str, **given: Any
) -> None:
    """Purge through the method of `SemanticCache` with this name. `given` goes on to `_run`."""
    from askonce.db.database import wait_until_awake

    wait_until_awake(url)
    with open_cache(url, namespace, check=False) as cache:
        _run(partial(getattr(cache, method), *arguments), what, namespace, **given)


def _by_rule(
    rule: str, tenant: str, names: dict[str, Any], url: str | None, namespace: str, **given: Any
) -> None:
    """Purge a corpus, model or policy from the three caches."""
    from askonce.admin.removal import purge_by_rule
    from askonce.db.database import wait_until_awake

    wait_until_awake(url)
    purge = partial(
        purge_by_rule, url_naming_the_user(url), namespace, rule, tenant=tenant, **names
    )
    _run(purge, f"the {rule} {' '.join(names.values())!r} of {tenant!r}", namespace, **given)


def _run(
    purge: Callable[..., int],
    what: str | None,
    namespace: str,
    dry_run: bool,
    yes: bool,
    as_json: bool,
    **keywords: object,
) -> None:
    """Call `purge` with the keywords, and print its count. `what` describes a wide purge."""
    if what and not (dry_run or yes):
        count = terminal.entries(purge(dry_run=True, **keywords))
        click.confirm(
            f"Purge {what} in the namespace {namespace!r}: {count}?", abort=True, err=True
        )
    removed = purge(dry_run=dry_run, **keywords)
    if as_json:
        terminal.print_json({"entries": removed, "dry_run": dry_run})
    else:
        click.echo(f"{'Would purge' if dry_run else 'Purged'} {terminal.entries(removed)}.")
