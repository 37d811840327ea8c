"""The purge methods of `SemanticCache`. Each checks its arguments, and calls `backend/purges.py`.

All of them return how many entries went, and raise if they fail. `dry_run=True` only counts.
With `connection=` (a psycopg connection, or a SQLAlchemy session or connection), a purge joins the
application's transaction and commits or rolls back with it.
"""

from collections.abc import Iterable, Mapping

from askonce.backend import purges
from askonce.runtime.steps import Steps
from askonce.scope import Scope, checked_scope
from askonce.semantic.engine import Engine
from askonce.validation import checked_entry_id, checked_flag, checked_name, checked_sources


def invalidate_source(
    engine: Engine,
    source_id: str,
    *,
    tenant: str | None = None,
    dry_run: bool = False,
    connection: object = None,
) -> Steps[int]:
    """Remove every entry built from a source, in one tenant or in all of the namespace.

    From then on, an answer is refused if it cites the source by a content hash that
    any of the last ten syncs gave it. Any other hash is accepted, until the next sync.
    """
    return invalidate_sources(
        engine, [source_id], tenant=tenant, dry_run=dry_run, connection=connection
    )


def invalidate_sources(
    engine: Engine,
    source_ids: Iterable[str],
    *,
    tenant: str | None = None,
    dry_run: bool = False,
    connection: object = None,
) -> Steps[int]:
    """Remove every entry built from any of these sources, in one tenant or in all."""
    ids = list(checked_sources(source_ids))
    return _purge(engine, purges.SOURCES, dry_run, connection, ids=ids, tenant=_one_or_all(tenant))


def sync_sources(
    engine: Engine,
    hashes: Mapping[str, str],
    *,
    tenant: str,
    dry_run: bool = False,
    connection: object = None,
) -> Steps[int]:
    """Take the content hash of every source that a tenant has, and purge what has changed.

    An answer is removed if it cites a source that has changed, is gone or had no hash before. If
    any source is new, the answers that cite nothing, such as "I don't know", are removed too.
    """
    given = checked_sources(hashes)
    if None in given.values():
        raise ValueError("sync_sources takes a dict that maps every source id to its content hash")
    values = {"tenant": checked_name("tenant", tenant), "hashes": list(given.values())}
    return _purge(engine, purges.SYNC, dry_run, connection, ids=list(given), **values)


def invalidate_scope(
    engine: Engine, scope: Scope, *, dry_run: bool = False, connection: object = None
) -> Steps[int]:
    """Remove every entry of a scope, as when it has new documents to answer from."""
    return _purge_scope(engine, dry_run, connection, *checked_scope(scope))


def invalidate_tenant(
    engine: Engine, tenant: str, *, dry_run: bool = False, connection: object = None
) -> Steps[int]:
    """Remove a tenant's entries, retrievals and answers. Its settings, reports and counts stay."""
    return _purge_scope(engine, dry_run, connection, checked_name("tenant", tenant))


def invalidate_prompt_version(
    engine: Engine,
    prompt_version: str,
    *,
    tenant: str | None = None,
    dry_run: bool = False,
    connection: object = None,
) -> Steps[int]:
    """Remove every entry of a prompt version, in one tenant or in all."""
    version = checked_name("prompt_version", prompt_version)
    return _purge_scope(engine, dry_run, connection, _one_or_all(tenant), prompt_version=version)


def invalidate_all(
    engine: Engine, *, dry_run: bool = False, connection: object = None
) -> Steps[int]:
    """Remove every entry, retrieval and answer of the namespace."""
    return _purge_scope(engine, dry_run, connection)


def invalidate_entry(
    engine: Engine, entry_id: int, *, tenant: str, dry_run: bool = False, connection: object = None
) -> Steps[int]:
    """Remove the entry with a result's `entry_id`, and the others of its learned group.

    The answers that are then being generated for its scope are refused.
    """
    entry_id, tenant = checked_entry_id(entry_id), checked_name("tenant", tenant)
    return _purge(engine, purges.ENTRY, dry_run, connection, tenant=tenant, id=entry_id)


def erase_tenant(
    engine: Engine, tenant: str, *, dry_run: bool = False, connection: object = None
) -> Steps[int]:
    """Remove every row that names a tenant of the namespace, from every table."""
    return _purge(
        engine, purges.ERASE_TENANT, dry_run, connection, tenant=checked_name("tenant", tenant)
    )


def _one_or_all(tenant: str | None) -> str | None:
    return None if tenant is None else checked_name("tenant", tenant)


def _purge_scope(
    engine: Engine,
    dry_run: bool,
    connection: object,
    tenant: str | None = None,
    language: str | None = None,
    prompt_version: str | None = None,
) -> Steps[int]:
    """Purge the scopes that have these parts. A part that is None matches every value."""
    purge = purges.SCOPE if prompt_version else purges.WHOLE_TENANT
    parts = {"tenant": tenant, "language": language, "prompt_version": prompt_version}
    return _purge(engine, purge, dry_run, connection, **parts)


def _purge(
    engine: Engine, purge: purges.PurgeFunction, dry_run: bool, connection: object, **values: object
) -> Steps[int]:
    dry_run = checked_flag("dry_run", dry_run)
    return purges.run_purge(engine.backend, purge, connection, dry_run=dry_run, **values)
