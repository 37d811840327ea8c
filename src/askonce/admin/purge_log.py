"""Tells `restore.py` whether an exported entry was purged later. If in doubt, it says yes.

The *purge log* is the table `purges`. Each SQL function that purges adds a row with its `kind`,
and a `target` that names what it purged as text.
"""

import math
from collections.abc import Iterator
from hashlib import sha256
from uuid import UUID

from sqlalchemy import Connection, func, select

from askonce.admin.export import Exported
from askonce.db.models import Purge

# The log keeps a purge for this long, and cuts its list of sources off at either limit.
_KEPT_S = 90 * 86_400
_LISTED_SOURCES, _LISTED_CHARS = 100, 2_000


def database_time(connection: Connection) -> float:
    """The database's clock, in seconds since 1970."""
    return float(connection.execute(select(func.date_part("epoch", func.now()))).scalar_one())


class PurgeLog:
    """When each thing in one namespace was last purged."""

    def __init__(self, connection: Connection, namespace: str) -> None:
        self._namespace = namespace
        self._begins_at = database_time(connection) - _KEPT_S
        self._latest: dict[tuple[str | None, str, str], float] = {}
        what = Purge.tenant, Purge.kind, Purge.target
        purges = select(*what, func.date_part("epoch", func.max(Purge.purged_at))).group_by(*what)
        for tenant, kind, target, at in connection.execute(purges.filter_by(namespace=namespace)):
            for covered in _covered(kind, target or ""):
                key = tenant, *covered
                self._latest[key] = max(self._latest.get(key, 0), at)
        self._kinds = {kind for _, kind, _ in self._latest}

    def covers(self, entry: Exported) -> bool:
        if entry.exported_at < self._begins_at:  # so the log cannot say
            return True
        if not self._kinds:
            return False
        # A purge counts if it came after the entry was stored, since it may have been uncommitted
        # during the export. A purge whose list of sources was cut off covers every entry that cites
        # any.
        tenant = entry.partition.scope[0]
        return any(
            self._purged_at(tenant, *name) >= entry.stored_at for name in self._names(entry)
        ) or (
            bool(entry.answer.sources)
            and self._purged_at(tenant, "any source", "") >= entry.exported_at
        )

    def erased_since(self, tenant: str, moment: float) -> bool:
        """Only erasing a tenant removes its reports and distinct terms."""
        erased_at = self._purged_at(tenant, *_erasure_of(tenant))
        return moment < self._begins_at or erased_at >= moment

    def _names(self, entry: Exported) -> Iterator[tuple[str, str]]:
        """Each kind of purge that could cover the entry, with what its target would be."""
        tenant, language, prompt_version = entry.partition.scope
        if "erase tenant" in self._kinds:
            yield _erasure_of(tenant)
        if "entry" in self._kinds:
            partition = entry.partition._replace(namespace=self._namespace)
            # Release 0.1.0 logged a question's key without its spacing, so try both keys.
            for key in (partition.question_key, partition.unspaced_key):
                yield "entry", str(UUID(bytes=key(entry.question)))
        if "scope" in self._kinds:
            yield from (
                ("scope", f"{a} / {b}") for a in (language, "*") for b in (prompt_version, "*")
            )
        # The log joins source ids with ", ", so an id that holds one is known by its first part.
        for id in entry.answer.sources:
            yield "source", id.partition(", ")[0]
        if not entry.answer.sources:
            yield "uncited", ""

    def _purged_at(self, tenant: str, kind: str, name: str) -> float:
        at = self._latest.get
        return max(at((tenant, kind, name), -math.inf), at((None, kind, name), -math.inf))


def _erasure_of(tenant: str) -> tuple[str, str]:
    return "erase tenant", sha256(tenant.encode()).hexdigest()


def _covered(kind: str, target: str) -> list[tuple[str, str]]:
    """Turn a row of the log into the kinds and names that `PurgeLog.covers` looks up."""
    if kind in ("entry", "refresh"):
        return [("entry", target.partition(" / ")[2])]
    if kind == "delete":  # The log names the scope of a plain DELETE, but not its rows.
        return [("scope", target)]
    if kind != "source":
        return [(kind, target)]
    ids = target.split(", ")
    cut_short = len(ids) >= _LISTED_SOURCES or len(target) >= _LISTED_CHARS
    return [(kind, id) for id in ids] + [("any source", "")] * cut_short
