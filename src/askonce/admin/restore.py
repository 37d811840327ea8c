"""Restoring an export. Nothing comes back that has expired or was purged in the meantime."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from uuid import UUID

from askonce.admin.bulk_write import Progress, checked_batches, writing
from askonce.admin.export import OPTIONAL, REQUIRED, Exported, parse_exported
from askonce.admin.purge_log import PurgeLog
from askonce.admin.session import Session
from askonce.backend.snapshot import take_snapshot
from askonce.evaluation.tables import Row, stream_json_rows
from askonce.results import Answer
from askonce.runtime.steps import run
from askonce.semantic.engine import Engine
from askonce.semantic.insert import Draft, write
from askonce.semantic.partition import Partition

_NOW = "SELECT date_part('epoch', now())"
_PRESENT = """
    SELECT question_key FROM askonce.entries
    WHERE question_key = ANY (%(keys)s) AND expires_at > now()
        AND stored_at < to_timestamp(%(started_at)s)
"""
_SNAPSHOT_LASTS_S = 600  # well within the hour after which the database refuses it
_WRITE_TAKES_S = 1  # a TTL starts when its row is written, and must not end later for that


def import_export(
    session: Session,
    path: Path,
    *,
    namespace: str | None = None,
    ignore_purges: bool = False,
    progress: Progress | None = None,
) -> Counter[str]:
    """Store an export's entries, by default in the namespace that they came from.

    Counts "imported", and why the others were not. A question that has an answer keeps it.
    """
    outcomes: Counter[str] = Counter()
    batches = checked_batches(path, lambda: _rows(path), parse_exported, progress)
    if not (first := next(batches, None)):
        return outcomes
    origin = first[0].partition.namespace
    namespace = origin if namespace is None else namespace
    with writing(session.url, namespace, outcomes) as engine:
        logged_in = set() if ignore_purges else {origin, namespace}
        restorer = _Restorer(session, engine, logged_in, outcomes)
        for batch in chain([first], batches):
            restorer.restore(batch)
    return outcomes


def _rows(path: Path) -> Iterator[Row]:
    if path.is_file() and not path.stat().st_size:
        return  # the export of an empty cache
    origin = None
    try:
        for row in stream_json_rows(path, [*REQUIRED, *OPTIONAL]):
            if absent := [name for name in REQUIRED if not row.get(name)]:
                raise row.error(f"no value for {', '.join(absent)}")
            origin = origin or row.raw["namespace"]
            if row.raw["namespace"] != origin:
                raise row.error("a second namespace begins here. Import each from its own file")
            yield row
    except ValueError as error:
        if origin or not path.is_file():
            raise
        raise ValueError(f"{error}\nIf these are FAQs and not an export, give --scope.") from None


class _Restorer:
    def __init__(
        self, session: Session, engine: Engine, logged_in: set[str], outcomes: Counter[str]
    ) -> None:
        self._session = session
        self._engine = engine
        self._logged_in = logged_in
        self._outcomes = outcomes
        self._started_at: float = session.value(_NOW)
        self._catch_up()

    def _catch_up(self) -> None:
        """The logs show the purges before this snapshot, and each write checks for later ones."""
        self._snapshot = run(take_snapshot(self._engine.database))
        self._logs = [PurgeLog(self._session, namespace) for namespace in self._logged_in]

    def restore(self, batch: list[Exported]) -> None:
        if self._session.value(_NOW) > self._snapshot.database_time + _SNAPSHOT_LASTS_S:
            self._catch_up()
        namespace = self._engine.backend.namespace
        partitions = [entry.partition._replace(namespace=namespace) for entry in batch]
        keys = [
            UUID(bytes=partition.question_key(entry.question))
            for partition, entry in zip(partitions, batch, strict=True)
        ]
        rows = self._session.rows(_PRESENT, keys=keys, started_at=self._started_at)
        present = {row["question_key"] for row in rows}
        wanted = defaultdict(list)
        for partition, key, entry in zip(partitions, keys, batch, strict=True):
            if key in present:
                self._outcomes["already_cached"] += 1
            elif any(log.covers(entry) for log in self._logs):
                self._outcomes["purged"] += 1
            else:
                wanted[partition].append(entry)
        for partition, entries in wanted.items():
            self._write(partition, entries)

    def _write(self, partition: Partition, entries: list[Exported]) -> None:
        now = self._session.value(_NOW) + _WRITE_TAKES_S
        drafts = [_draft(entry, now) for entry in entries if entry.expires_at > now]
        self._outcomes += Counter(expired=len(entries) - len(drafts))
        run(write(self._engine, partition, drafts, self._snapshot))


def _draft(entry: Exported, now: float) -> Draft:
    old = entry.answer
    answer = Answer(
        old.text,
        sources=old.sources,
        personal=False,
        ttl_s=entry.expires_at - now,
        metadata=old.metadata,
        tokens=old.tokens,
    )
    # `store` lets many vectors share one question text, and all of them must come back.
    return Draft(entry.question, answer, entry.vector, entry.seconds, replaces=False)
