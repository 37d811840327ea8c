"""Looking up one question: first by its text, and then by its meaning.

`get.py` makes a `Lookup` for each question and takes it through these steps. A *candidate* is a
stored entry whose vector is near enough to the question's. A *verdict* says whether it asks the
same thing.
"""

import random
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, TypeAlias

from sqlalchemy import select

from askonce.backend.snapshot import SNAPSHOT_COLUMNS, Snapshot, take_snapshot
from askonce.costs import Cost
from askonce.db.connection import Row
from askonce.db.statement import Statement
from askonce.errors import CheckUnavailableError, UnavailableError
from askonce.keys import digest
from askonce.matching import Verdict
from askonce.results import Reason, Result
from askonce.runtime.steps import Steps
from askonce.semantic.engine import Engine
from askonce.semantic.matcher import Setting
from askonce.semantic.partition import Partition
from askonce.semantic.restrictions.reports import folded
from askonce.semantic.restrictions.tenants import REPORTED, REWORDS_A_REPORT
from askonce.semantic.search.entries import ENTRY_COLUMNS, EntryRow
from askonce.semantic.search.nearest import NearestQuery
from askonce.semantic.search.same_text import IN_OTHER_CONTEXT, SAME_TEXT
from askonce.vectors import Vector

if TYPE_CHECKING:
    from askonce.semantic.learning.serving import Assessment

CANDIDATES = 3

NOT_STORABLE = (
    Reason.PERSONAL,
    Reason.DATABASE_UNAVAILABLE,
    Reason.EMBEDDER_UNAVAILABLE,
    Reason.OVERLOADED,
)
"""The answer to a miss with one of these reasons is never stored."""

_AT_MISS = (IN_OTHER_CONTEXT, *SNAPSHOT_COLUMNS)
_NEAREST = NearestQuery(*ENTRY_COLUMNS, wanted=CANDIDATES, at_miss=_AT_MISS)
_AT_MISS_ALONE = Statement(select(*_AT_MISS))

IsTooOld: TypeAlias = Callable[[Mapping[str, Any]], bool]
"""Says from an entry's metadata whether the caller wants it refreshed, and not served."""


@dataclass(slots=True)
class Miss:
    """What the result of a miss carries from `get` to `put`."""

    partition: Partition
    vector: Vector | None = None
    snapshot: Snapshot | None = None  # without one, the answer cannot be stored
    taken_at: float = 0.0  # by this host's clock, to tell how long the answer took
    withheld: tuple[EntryRow, Reason] | None = None  # the hit that was held back as a sample
    assessment: "Assessment | None" = None  # what a cache that learns made of the question


@dataclass(slots=True)
class Lookup:
    """The state of one question's lookup. `result` is None until the outcome is known."""

    engine: Engine
    partition: Partition
    question: str
    vector: Vector | None = None
    is_embedded: bool = False  # if so and there is no vector, only the same text can match
    refresh: bool = False
    is_too_old: IsTooOld | None = None
    result: Result | None = None
    verdict_key: bytes = b""  # what the question is remembered under if it passes the check
    at_miss: Row | None = None  # the columns `_AT_MISS`, if the search has brought them along

    def set_vector(self, vector: Vector | None) -> None:
        self.vector, self.is_embedded = vector, True

    def by_text(self) -> Steps[Result | None]:
        """Hit without a model if this very text was stored, or once passed as a paraphrase."""
        if self.refresh or (seen := (yield from self.seen_before())) is None:
            return None
        return self.serve(*seen)

    def seen_before(self) -> Steps[tuple[EntryRow, Reason] | None]:
        engine, partition, matcher = self.engine, self.partition, self.engine.matcher
        question_key = partition.question_key(self.question)
        setting = yield from engine.settings.of(partition)
        self.verdict_key = matcher.verdict_key(partition, question_key, setting)
        dimensions = matcher.embedders.dimensions if self.vector is None else len(self.vector)
        if dimensions is None and not matcher.embedders.is_identified:
            dimensions = 0  # so only a question that was too long to embed can match
        rows = yield from engine.database.query(
            SAME_TEXT,
            namespace=partition.namespace,
            tenant=partition.tenant,
            question_key=question_key,
            verdict_key=self.verdict_key,
            dimensions=dimensions,
            now=engine.now(),
        )
        if not rows:
            return None
        exact, has_restrictions, *columns = rows[0]
        entry = EntryRow(*columns)
        try:
            if has_restrictions and (yield from self.forbidden(entry.question)):
                return None
        except CheckUnavailableError:
            return None
        return entry, Reason.EXACT if exact else Reason.KNOWN_PARAPHRASE

    def by_meaning(self, setting: Setting | None = None) -> Steps[Result]:
        """Serve the nearest candidate that passes the checks."""
        setting = setting or (yield from self.engine.settings.of(self.partition))
        refused: dict[str, tuple[EntryRow, Verdict]] = {}
        candidates = yield from self.candidates(setting.threshold)
        for entry in candidates:
            if entry.question not in refused:
                try:
                    verdict = yield from self.judge(entry, candidates, setting)
                except CheckUnavailableError:
                    return self.miss(Reason.CHECK_UNAVAILABLE, entry)
                if verdict.passed:
                    question_key = self.partition.question_key(self.question)
                    matcher = self.engine.matcher
                    self.verdict_key = matcher.verdict_key(self.partition, question_key, setting)
                    return self.serve(entry, Reason.SIMILAR, verdict.reason)
                refused[entry.question] = entry, verdict
        covered = self.engine.matcher.covers(self.partition)
        if not refused:
            return self.miss(Reason.NO_MATCH if covered else Reason.LANGUAGE_NOT_COVERED)
        entry, verdict = next(iter(refused.values()))
        reason = Reason.DIFFERENT_QUESTION if covered else Reason.LANGUAGE_NOT_COVERED
        if verdict in (REPORTED, REWORDS_A_REPORT):
            reason = Reason.REPORTED_WRONG
        return self.miss(reason, entry, verdict.reason)

    def candidates(self, threshold: float) -> Steps[list[EntryRow]]:
        assert self.vector is not None
        rows, self.at_miss = yield from self.engine.search.nearest(
            _NEAREST, self.partition, self.vector, threshold, **self._miss_params()
        )
        return [EntryRow(*row) for row in rows]

    def judge(
        self, entry: EntryRow, candidates: list[EntryRow], setting: Setting
    ) -> Steps[Verdict]:
        """Judge one of the candidates. When several are close, each must score higher."""
        matcher = self.engine.matcher
        crowd = {folded(each.question): each.similarity for each in candidates}.values()
        cutoff = matcher.cutoff_among(self.partition, entry.similarity, crowd, setting.cutoff)
        verdict = yield from self.verdict(entry.question, entry.similarity, cutoff)
        if setting.cutoff <= verdict.score < cutoff:
            reason = f"{verdict.reason}; among {len(crowd)} candidates the cutoff is {cutoff:.3f}"
            return replace(verdict, reason=reason)
        return verdict

    def verdict(self, other: str, similarity: float, cutoff: float) -> Steps[Verdict]:
        """Whether another question asks the same, by the checks and the tenant's restrictions."""
        engine, partition = self.engine, self.partition
        if partition.differ_only_in_spacing(self.question, other):  # which no embedder can see
            return Verdict(False, 0.0, "the spacing differs, in a program or between quotes")
        verdict = yield from engine.matcher.judge(
            partition, self.question, other, similarity, cutoff
        )
        if verdict.passed:
            return (yield from self.forbidden(other)) or verdict
        return verdict

    def forbidden(self, other: str) -> Steps[Verdict | None]:
        """Why the tenant forbids serving the other question's answer, or None if it does not.

        Every hit but an exact repeat must ask this first, however sure it is. It raises
        CheckUnavailableError if the embedder fails while the pair is compared with a report.
        """
        return self.engine.restrictions.refusal(self.partition, self.question, self.vector, other)

    def miss(
        self,
        reason: Reason,
        nearest: EntryRow | None = None,
        detail: str = "",
        withheld: tuple[EntryRow, Reason] | None = None,
    ) -> Result:
        return Result(
            self.partition.scope,
            self.question,
            hit=False,
            reason=reason,
            similarity=nearest and nearest.similarity,
            matched_question=nearest and nearest.question,
            entry_id=nearest and nearest.id,
            detail=detail,
            _miss=Miss(self.partition, self.vector, withheld=withheld),
        )

    def finish(self) -> Steps[Result]:
        """Return the result. A miss is counted, and gets the snapshot that `put` will send."""
        result = self.result
        assert result is not None
        if result.hit:
            return result
        if isinstance(miss := result._miss, Miss) and result.reason not in NOT_STORABLE:
            database = self.engine.database
            try:
                if self.at_miss is None:
                    [self.at_miss] = yield from database.query(
                        _AT_MISS_ALONE, tenant=self.partition.tenant, **self._miss_params()
                    )
                in_other_context, *snapshot = self.at_miss
                miss.snapshot = yield from take_snapshot(database, snapshot)
                miss.taken_at = time.time()
                if in_other_context and result.reason is Reason.NO_MATCH:
                    detail = "this question is cached under another context"
                    result = replace(result, reason=Reason.OTHER_CONTEXT, detail=detail)
            except UnavailableError as error:
                result = replace(result, reason=Reason.of_failure(error))
        self.engine.count(result.scope, "miss", result.reason)
        return result

    def _miss_params(self) -> dict[str, Any]:
        return {
            "context_free_key": self.partition.context_free_key(self.question),
            "context_hash": self.partition.context_hash,
            "now": self.engine.now(),
        }

    def serve(self, entry: EntryRow, reason: Reason, detail: str = "") -> Result:
        engine, scope = self.engine, self.partition.scope
        if self.is_too_old and self.is_too_old(entry.metadata_ or {}):
            return self.miss(Reason.REFRESH)
        if engine.sample_rate and random.random() < engine.sample_rate:
            return self.miss(Reason.SAMPLED, entry, detail, withheld=(entry, reason))
        cost = Cost(**entry.cost) if entry.cost else None
        engine.count(scope, "hit", reason, 1, entry.tokens, entry.seconds, cost)
        engine.hit_log.usage.note((scope[0], entry.scope_key, entry.id))
        key = entry.scope_key if reason == Reason.EXACT else self._paraphrase_key(reason)
        if reason not in (Reason.EXACT, Reason.KNOWN_PARAPHRASE):
            engine.hit_log.remember(scope[0], entry, self.question, key)
        return Result(
            scope,
            self.question,
            hit=True,
            reason=reason,
            answer=entry.answer,
            similarity=entry.similarity,
            matched_question=entry.question,
            sources=tuple(entry.sources),
            metadata=entry.metadata_ or {},
            entry_id=entry.id,
            detail=detail,
            hit_id=f"{entry.id}-{key[:8].hex()}",  # `askonce.hit_id` in SQL gives the same
        )

    def _paraphrase_key(self, reason: Reason) -> bytes:
        """A hit that did not pass the check is noted under a key that `by_text` never looks for."""
        if reason in (Reason.SIMILAR, Reason.KNOWN_PARAPHRASE):
            return self.verdict_key
        return digest(reason, self.partition.question_key(self.question).hex())
