"""The one path that every purge takes, from either kind of cache and from the command line.

Each purge is a SQL function in `db/sql`, which operators and triggers also call. To add a kind of
purge, see CONTRIBUTING.md.

L0 is the three caches' copy of values inside each process. A process trusts that copy for at most
`L0_LEASE_S` before it asks the database what was purged.
"""

from dataclasses import dataclass
from typing import Any

from sqlalchemy import BigInteger, Boolean, Text

from askonce.backend.backend import Backend
from askonce.db.statement import TEXTS, Statement
from askonce.db.transaction import scalar_in
from askonce.runtime.steps import Sleep, Steps

L0_LEASE_S = 0.1
_CLOCK_DRIFT = 1.01  # we wait 1% longer, in case another host's clock runs slower than ours


@dataclass(frozen=True)
class PurgeFunction:
    statement: Statement
    reaches_l0: bool  # whether it can remove values of the three caches


def _function(name: str, /, *, reaches_l0: bool = False, **parameter_types: Any) -> PurgeFunction:
    return PurgeFunction(Statement.calling(name, namespace=Text, **parameter_types), reaches_l0)


SOURCES = _function("purge_sources", ids=TEXTS, tenant=Text, dry_run=Boolean)
SYNC = _function("sync_sources", tenant=Text, ids=TEXTS, hashes=TEXTS, dry_run=Boolean)
SCOPE = _function("purge_scope", tenant=Text, language=Text, prompt_version=Text, dry_run=Boolean)
WHOLE_TENANT = PurgeFunction(SCOPE.statement, reaches_l0=True)
"""`purge_scope` with no language or prompt version, which also takes retrievals and answers."""
ENTRY = _function("purge_entry", tenant=Text, id=BigInteger, dry_run=Boolean)
ERASE_TENANT = _function("erase_tenant", tenant=Text, dry_run=Boolean, reaches_l0=True)
BUMP_CORPUS = _function("bump_corpus", tenant=Text, name=Text, reaches_l0=True)
BY_RULE = {
    "model": _function("purge_model", tenant=Text, name=Text, version=Text, reaches_l0=True),
    "corpus": _function("purge_corpus", tenant=Text, name=Text, reaches_l0=True),
    "policy": _function("purge_policy", tenant=Text, name=Text, reaches_l0=True),
}
"""The three caches' purges, by what they invalidate."""


def run_purge(
    backend: Backend, purge: PurgeFunction, connection: object, **values: object
) -> Steps[int]:
    """Run a purge in the backend's namespace, and return the number that its function returns.

    With a `connection`, the purge joins that transaction. Without one it commits, and then waits
    until no process can still serve from L0 what it removed.
    """
    values["namespace"] = backend.namespace
    if connection is not None:
        return int((yield from scalar_in(connection, purge.statement, values)))
    [(number,)] = yield from backend.database.query_patiently(purge.statement, **values)
    if purge.reaches_l0 and not values.get("dry_run"):
        yield Sleep(L0_LEASE_S * _CLOCK_DRIFT)
    return int(number)
