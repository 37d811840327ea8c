"""What `askonce purge` and `askonce sweep` need beyond the methods of `SemanticCache`."""

from askonce.admin.connection import open_backend, opened
from askonce.backend.purges import BY_RULE, run_purge
from askonce.db.url import Url
from askonce.runtime.steps import run
from askonce.validation import checked_name


def purge_by_rule(
    url: Url | None, namespace: str, rule: str, *, dry_run: bool, **names: str
) -> int:
    """Purge a corpus, model or policy from the three caches, and return how many rows went."""
    for what, name in names.items():
        checked_name(what, name)
    with open_backend(url, namespace) as backend:
        if not dry_run:
            return run(run_purge(backend, BY_RULE[rule], None, **names))
        # These purges cannot count without deleting, so a dry run is never committed.
        with opened(backend.database.url) as connection:
            connection.execution_options(isolation_level="READ COMMITTED")
            return run(run_purge(backend, BY_RULE[rule], connection, **names))


def sweep_now(
    url: Url | None, namespace: str, max_size_mb: float | None, cache: str = "semantic"
) -> int:
    """Remove what has expired in every namespace, and return how many entries went.

    The application's size budget is not known here. So live entries are evicted only if
    `max_size_mb` is given, and only from that cache of that namespace.
    """
    with open_backend(url, namespace) as backend:
        if max_size_mb is not None:
            backend.add_cache(cache, max_size_mb)
        return run(backend.sweep())
