"""Purges that the semantic cache has no method for, and the input of one that it has."""

from pathlib import Path
from typing import Literal

from askonce.admin.session import Session
from askonce.evaluation.tables import read_rows
from askonce.validation import checked_name


def purge_cached(
    session: Session,
    kind: Literal["corpus", "model", "policy"],
    namespace: str,
    tenant: str,
    *names: str,
    dry_run: bool,
) -> int:
    """Purge the embedding, retrieval or answer cache. A dry run purges and rolls back."""
    arguments = [checked_name("each name", name) for name in (namespace, tenant, *names)]
    call = f"SELECT askonce.purge_{kind}({', '.join(['%s'] * len(arguments))})"
    with session.connection.transaction(force_rollback=dry_run):
        session.connection.execute("SET TRANSACTION ISOLATION LEVEL READ COMMITTED")
        [(removed,)] = session.connection.execute(call, arguments)
    return int(removed)


def read_hashes(path: Path) -> dict[str, str]:
    """The content hash of each source, from a table with the columns `source` and `hash`."""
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
