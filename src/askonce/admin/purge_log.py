"""Tells `restore.py` whether an exported entry was purged later. If in doubt, it says yes.

The *purge log* is the table `purges`. Each SQL function that purges adds a row with its `kind`,
and a `target` that names what it purged as text. A row with no tenant covers all of them.
"""

import math
from collections.abc import Iterator
from hashlib import sha256
from itertools import product
from uuid import UUID

from sqlalchemy import Connection, func, select

from askonce.admin.export_reader import ExportedEntry
from askonce.db.models import Purge
from askonce.validation import DAYS_KEPT

# The log cuts a list of sources off at either limit.
_LISTED_SOURCES, _LISTED_CHARS = 100, 2_000
_ANY_SOURCE = ("any source", "")  # The kind and name under which such a list is recorded here.


def database_time(connection: Connection) -> float:
    """The database's clock, in seconds since 1970."""
    return float(connection.execute(select(func.date_part("epoch", func.now()))).scalar_one())


class PurgeLog:
    """When each thing in one namespace was last purged."""

    def __init__(self, connection: Connection, namespace: str) -> None:
        self._namespace = namespace
        self._begins_at = database_time(connection) - DAYS_KEPT * 86_400
        self._latest: dict[tuple[str | None, str, str], float] = {}  # By tenant, kind and name.
        what = Purge.tenant, Purge.kind, Purge.target
        purges = select(*what, func.date_part("epoch", func.max(Purge.purged_at))).group_by(*what)
        for tenant, kind, target, at in connection.execute(purges.filter_by(namespace=namespace)):
            for covered in _covered(kind, target or ""):
                key = tenant, *covered
                self._latest[key] = max(self._latest.get(key, 0), at)
        self._kinds = {kind for _, kind, _ in self._latest}

    def covers(self, entry: ExportedEntry) -> bool:
        if entry.exported_at < self._begins_at:  # The log no longer reaches back that far.
            return True
        if not self._kinds:
            return False
        tenant = entry.partition.tenant
        # A purge whose list of sources was cut off may have named any of the entry's.
        cites_any = bool(entry.draft.answer.sources)
        if cites_any and self._purged_at(tenant, *_ANY_SOURCE) >= entry.exported_at:
            return True
        # Even a purge from before the export counts, since it may not have committed by then.
        return any(self._purged_at(tenant, *name) >= entry.stored_at for name in self._names(entry))

    def erased_since(self, tenant: str, moment: float) -> bool:
        """Only erasing a tenant removes its reports and distinct terms."""
        erased_at = self._purged_at(tenant, *_erasure_of(tenant))
        return moment < self._begins_at or erased_at >= moment

    def _names(self, entry: ExportedEntry) -> Iterator[tuple[str, str]]:
        """Each kind of purge that could cover the entry, and the name that it would have logged.

        Names that are slow to work out are left out unless the log holds their kind.
        """
        tenant, language, prompt_version = entry.partition.scope
        if "erase tenant" in self._kinds:
            yield _erasure_of(tenant)
        if "entry" in self._kinds:
            partition = entry.partition._replace(namespace=self._namespace)
            # Release 0.1.0 logged a question's key without its spacing, so try both keys.
            for key in (partition.question_key, partition.unspaced_key):
                yield "entry", str(UUID(bytes=key(entry.draft.question)))
        if "scope" in self._kinds:
            for parts in product((language, "*"), (prompt_version, "*")):
                yield "scope", " / ".join(parts)
        # The log joins source ids with ", ", so an id that holds one is known by its first part.
        for id in entry.draft.answer.sources:
            yield "source", id.partition(", ")[0]
        if not entry.draft.answer.sources:
            yield "uncited", ""

    def _purged_at(self, tenant: str, kind: str, name: str) -> float:
        at = self._latest.get
        return max(at((tenant, kind, name), -math.inf), at((None, kind, name), -math.inf))


def _erasure_of(tenant: str) -> tuple[str, str]:
    return "erase tenant", sha256(tenant.encode()).hexdigest()


def _covered(kind: str, target: str) -> list[tuple[str, str]]:
    """Turn a row of the log into the kinds and names that `PurgeLog.covers` looks up."""
    if kind in ("entry", "refresh"):  # The target is the entry's id, then its question's key.
        return [("entry", target.partition(" / ")[2])]
    if kind == "delete":  # The log names the scope of a plain DELETE, but not its rows.
        return [("scope", target)]
    if kind != "source":
        return [(kind, target)]
    sources = [(kind, id) for id in target.split(", ")]
    cut_off = len(sources) >= _LISTED_SOURCES or len(target) >= _LISTED_CHARS
    return [*sources, _ANY_SOURCE] if cut_off else sources
