"""Whether a purge on record covers an exported entry. In doubt, it does."""

import math
from hashlib import sha256
from uuid import UUID

from askonce.admin.export import Exported
from askonce.admin.session import Session

_PURGES = """
    SELECT tenant, kind, coalesce(target, '') AS target,
        date_part('epoch', max(purged_at)) AS purged_at
    FROM askonce.purges WHERE namespace = %(namespace)s GROUP BY tenant, kind, target
"""
# How long the log remembers, and how much of a list of sources.
_KEPT_S = 90 * 86_400
_LISTED_SOURCES, _LISTED_CHARS = 100, 2_000


class PurgeLog:
    """One namespace's purges, as the SQL functions logged them."""

    def __init__(self, session: Session, namespace: str) -> None:
        self._namespace = namespace
        self._begins_at: float = session.value("SELECT date_part('epoch', now())") - _KEPT_S
        self._latest: dict[tuple[str | None, str, str], float] = {}
        for purge in session.rows(_PURGES, namespace=namespace):
            for kind, name in _covered(purge["kind"], purge["target"]):
                key = purge["tenant"], kind, name
                self._latest[key] = max(self._latest.get(key, 0), purge["purged_at"])

    def covers(self, entry: Exported) -> bool:
        tenant, language, prompt_version = entry.partition.scope
        question_key = entry.partition._replace(namespace=self._namespace).question_key(
            entry.question
        )
        sources = entry.answer.sources
        names = [
            ("erase tenant", sha256(tenant.encode()).hexdigest()),
            ("entry", str(UUID(bytes=question_key))),
            *(("scope", f"{a} / {b}") for a in (language, "*") for b in (prompt_version, "*")),
            *([("source", id.partition(", ")[0]) for id in sources] or [("uncited", "")]),
        ]
        # Counting from `stored_at` catches a purge that was still open during the export.
        return (
            entry.exported_at < self._begins_at
            or any(self._purged_at(tenant, *name) >= entry.stored_at for name in names)
            or (bool(sources) and self._purged_at(tenant, "any source", "") >= entry.exported_at)
        )

    def _purged_at(self, tenant: str, kind: str, name: str) -> float:
        return max(self._latest.get((whose, kind, name), -math.inf) for whose in (tenant, None))


def _covered(kind: str, target: str) -> list[tuple[str, str]]:
    if kind == "entry":
        return [(kind, target.partition(" / ")[2])]
    if kind == "delete":  # the log names the scope of a plain DELETE, but not its rows
        return [("scope", target)]
    if kind != "source":
        return [(kind, target)]
    ids = target.split(", ")
    cut_short = len(ids) >= _LISTED_SOURCES or len(target) >= _LISTED_CHARS
    return [(kind, id) for id in ids] + [("any source", "")] * cut_short
