"""Stores the entries of an export file again, for `askonce import`.

Nothing comes back that has expired or was purged in the meantime. The purge log shows the purges
up to a snapshot of the database, and each write is refused if a later purge covers it.
"""

from collections import Counter, defaultdict
from itertools import chain
from pathlib import Path

from sqlalchemy import Connection, Double, any_, func, select, true

from askonce.admin.bulk_write import checked_batches, importing_engine
from askonce.admin.connection import open_backend, opened, verified_url
from askonce.admin.export import Progress
from askonce.admin.export_reader import ExportedEntry, ExportedRestriction, export_rows, parse_row
from askonce.admin.purge_log import PurgeLog, database_time
from askonce.backend.snapshot import (
    SNAPSHOT_PARAMS,
    not_erased_since,
    snapshot_values,
    take_snapshot,
)
from askonce.db.models import Entry
from askonce.db.statement import HASHES, Statement, param
from askonce.db.url import Url
from askonce.runtime.steps import run
from askonce.semantic.complaints import (
    SAVE_REPORT,
    SET_TERMS,
    checked_terms,
    distinct_terms,
    report_params,
)
from askonce.semantic.engine import Engine
from askonce.semantic.insert import write
from askonce.semantic.partition import Partition
from askonce.semantic.search.entries import UNINDEXED_TENANT

# The database refuses a write whose snapshot is an hour old, so a long import takes new ones.
_SNAPSHOT_LASTS_S = 600
# A TTL starts when its row is written. Shortening it by this keeps the expiry from moving later.
_WRITE_TAKES_S = 1

# Which of these questions had a live answer before the import began.
_ANSWERED = Statement(
    select(Entry.question_key).where(
        Entry.question_key == any_(param("keys", HASHES)),
        Entry.tenant == UNINDEXED_TENANT,
        (Entry.expires_at > func.now()).is_(true()),  # which keeps the index on expiry out
        Entry.stored_at < func.to_timestamp(param("before", Double)),
    )
)
# These return no row, and write nothing, if the tenant was erased after the log was read.
_NOT_ERASED = not_erased_since(param("tenant"), *SNAPSHOT_PARAMS)
_SAVE_REPORT = Statement(SAVE_REPORT.query.where(_NOT_ERASED))
_SET_TERMS = Statement(SET_TERMS.query.where(_NOT_ERASED))


def restore_export(
    url: Url | None,
    path: Path,
    *,
    namespace: str | None = None,
    ignore_purges: bool = False,
    progress: Progress | None = None,
) -> Counter[str]:
    """Store an export's entries, by default in the namespace that they came from.

    A cached question keeps its answer. Reports and distinct terms are added to the tenant's own,
    unless it was erased since. Returns how many entries were "imported", how many "reports" and
    "term_lists", and how many were skipped for each reason.

    Where the purge log cannot tell, an entry counts as purged: a purge of over 100 sources covers
    every entry that cites any, a plain DELETE covers its whole scope, and an export may be older
    than the log's 90 days. With `ignore_purges` the log is not asked, but an entry that cites an
    outdated content hash is still skipped.
    """
    url = verified_url(url)
    outcomes: Counter[str] = Counter()
    batches = checked_batches(path, lambda: export_rows(path), parse_row, progress)
    if not (first := next(batches, None)):
        return outcomes
    origin = first[0].namespace
    namespace = origin if namespace is None else namespace
    with open_backend(url, namespace) as backend, opened(url) as connection:
        purged_in = set() if ignore_purges else {origin, namespace}
        restorer = _Restorer(connection, importing_engine(backend, outcomes), purged_in, outcomes)
        for batch in chain([first], batches):
            restorer.restore(batch)
    return outcomes


class _Restorer:
    """Writes batches of lines, except those that were purged in a namespace of `purged_in`."""

    def __init__(
        self, connection: Connection, engine: Engine, purged_in: set[str], outcomes: Counter[str]
    ) -> None:
        self._connection = connection
        self._engine = engine
        self._purged_in = purged_in
        self._outcomes = outcomes
        self._started_at = database_time(connection)
        self._catch_up()

    def _catch_up(self) -> None:
        # The snapshot comes first, so that no purge falls between it and the logs.
        self._snapshot = run(take_snapshot(self._engine.database))
        self._logs = [PurgeLog(self._connection, namespace) for namespace in self._purged_in]

    def restore(self, batch: list[ExportedEntry | ExportedRestriction]) -> None:
        if database_time(self._connection) > self._snapshot.database_time + _SNAPSHOT_LASTS_S:
            self._catch_up()
        by_partition = defaultdict(list)
        for line in batch:
            if isinstance(line, ExportedEntry):
                by_partition[line.partition].append(line)
            else:
                self._outcomes[self._restrict(line)] += 1
        for origin, entries in by_partition.items():
            partition = origin._replace(namespace=self._engine.backend.namespace)
            self._write(partition, self._wanted(partition, entries))

    def _restrict(self, line: ExportedRestriction) -> str:
        """Add a report or terms to what the tenant has, and return the outcome to count."""
        if any(log.erased_since(line.tenant, line.exported_at) for log in self._logs):
            return "purged"
        engine, namespace = self._engine, self._engine.backend.namespace
        if line.report:
            outcome, statement = "reports", _SAVE_REPORT
            values = report_params(namespace, line.tenant, *line.report)
        else:
            outcome, statement = "term_lists", _SET_TERMS
            terms = checked_terms(run(distinct_terms(engine, line.tenant)) + line.terms)
            values = {"namespace": namespace, "tenant": line.tenant, "terms": terms}
        values |= snapshot_values(self._snapshot)
        return outcome if run(engine.database.query_patiently(statement, **values)) else "purged"

    def _wanted(self, partition: Partition, entries: list[ExportedEntry]) -> list[ExportedEntry]:
        """The entries that are neither cached already nor purged. The others are counted."""
        keys = [partition.question_key(entry.draft.question) for entry in entries]
        answered = self._engine.database.query(
            _ANSWERED, tenant=partition.tenant, keys=keys, before=self._started_at
        )
        present, wanted = {key for (key,) in run(answered)}, []
        for key, entry in zip(keys, entries, strict=True):
            if key in present:
                self._outcomes["already_cached"] += 1
            elif any(log.covers(entry) for log in self._logs):
                self._outcomes["purged"] += 1
            else:
                wanted.append(entry)
        return wanted

    def _write(self, partition: Partition, entries: list[ExportedEntry]) -> None:
        now = database_time(self._connection) + _WRITE_TAKES_S
        live = [entry for entry in entries if entry.expires_at > now]
        drafts = [entry.draft._replace(ttl_s=entry.expires_at - now) for entry in live]
        self._outcomes += Counter(expired=len(entries) - len(drafts))
        run(write(self._engine, partition, drafts, self._snapshot))
