"""One question's way to an entry: by its text, then by its vector and the match check."""

import random
from dataclasses import dataclass, replace

from askonce.db.statement import Statement
from askonce.errors import UnavailableError
from askonce.keys import digest, plain_form
from askonce.matching import Verdict
from askonce.results import Reason, Result
from askonce.runtime.steps import Steps
from askonce.semantic.engine import CACHE, Engine
from askonce.semantic.matcher import Setting
from askonce.semantic.miss import ENTRY_COLUMNS, EntryRow, Miss
from askonce.semantic.partition import Partition
from askonce.semantic.search.nearest import LIVE, nearest_statement
from askonce.semantic.usage import ROW_BYTES
from askonce.vectors import Vector

CANDIDATES = 3

_USABLE = f"{LIVE} AND dimensions IN (0, coalesce({{dimensions:int8}}, dimensions))"

# The second half only runs if the first finds nothing. The collation keeps the planner off the
# primary keys, and each OFFSET keeps it from turning a probe into a join over the whole table.
SEEN_BEFORE = Statement(f"""
    (SELECT true, 0::float8, id, {ENTRY_COLUMNS} FROM askonce.entries
    WHERE question_key = {{question_key:uuid}} AND tenant = {{tenant:text}} COLLATE "default"
        AND {_USABLE}
    ORDER BY id DESC LIMIT 1)
    UNION ALL
    (SELECT false, 1 - similarity, entry.* FROM askonce.paraphrases AS known, LATERAL (
        SELECT id, {ENTRY_COLUMNS} FROM askonce.entries
        WHERE tenant = {{tenant:text}} AND scope_key = known.scope_key AND id = entry_id
            AND {_USABLE}
        OFFSET 0) AS entry
    WHERE verdict_key = {{verdict_key:uuid}} AND tenant = {{tenant:text}} COLLATE "default"
        AND NOT EXISTS (
            SELECT FROM askonce.wrong_pairs
            WHERE tenant = {{tenant:text}} AND pair_key = known.pair_key OFFSET 0)
    ORDER BY entry_id DESC LIMIT 1)
    LIMIT 1
""")
NEAREST_ENTRIES = nearest_statement(ENTRY_COLUMNS, limit=CANDIDATES)
_REPORTED = Statement("""
    SELECT true FROM askonce.wrong_pairs WHERE tenant = {tenant:text} AND pair_key = {pair_key:uuid}
""")
REPORTED_WRONG = Verdict(False, 0.0, "this pair was reported as wrong")


class CheckUnavailableError(UnavailableError):
    """The match check or the verifier could not say."""


def pair_key(namespace: str, question: str, other: str) -> bytes:
    """The same for either order, and whatever the letter case or closing punctuation."""
    return digest(namespace, *sorted([_folded(question), _folded(other)]))


def _folded(question: str) -> str:
    return plain_form(question).lower().rstrip("?!. ")


@dataclass(slots=True)
class Lookup:
    """The state of one question on its way. `result` is None until the outcome is known."""

    engine: Engine
    partition: Partition
    question: str
    vector: Vector | None = None
    result: Result | None = None

    def recall(self) -> Steps[Result | None]:
        """Hit without a model if this very text was stored, or once passed as a paraphrase."""
        seen = yield from self.seen_before()
        return self._serve(*seen) if seen else None

    def seen_before(self) -> Steps[tuple[EntryRow, Reason] | None]:
        engine, partition = self.engine, self.partition
        question_key = partition.question_key(self.question)
        setting = yield from engine.settings.of(partition)
        dimensions = engine.matcher.dimensions if self.vector is None else len(self.vector)
        rows = yield from engine.database.query(
            SEEN_BEFORE,
            tenant=partition.scope[0],
            question_key=question_key,
            verdict_key=engine.matcher.verdict_key(partition, question_key, setting),
            dimensions=dimensions,
            now=engine.now(),
        )
        if not rows:
            return None
        exact, *entry = rows[0]
        return EntryRow(*entry), Reason.EXACT if exact else Reason.KNOWN_PARAPHRASE

    def match(self) -> Steps[Result]:
        """Serve the nearest candidate that passes the checks."""
        if self.vector is None:
            return self.miss(Reason.TOO_LONG)
        setting = yield from self.engine.settings.of(self.partition)
        refused: dict[str, tuple[EntryRow, Verdict]] = {}
        candidates = yield from self.candidates(setting.threshold)
        for entry in candidates:
            if entry.question not in refused:
                try:
                    verdict = yield from self.judge(entry, candidates, setting)
                except CheckUnavailableError:
                    return self.miss(Reason.CHECK_UNAVAILABLE, entry)
                if verdict.passed:
                    result = self._serve(entry, Reason.SIMILAR, verdict.reason)
                    if result.hit:
                        self._remember(entry, setting)
                    return result
                refused[entry.question] = entry, verdict
        covered = self.engine.matcher.covers(self.partition)
        if not refused:
            return self.miss(Reason.NO_MATCH if covered else Reason.LANGUAGE_NOT_COVERED)
        entry, verdict = next(iter(refused.values()))
        reason = Reason.DIFFERENT_QUESTION if covered else Reason.LANGUAGE_NOT_COVERED
        return self.miss(
            Reason.REPORTED_WRONG if verdict is REPORTED_WRONG else reason, entry, verdict.reason
        )

    def candidates(self, threshold: float) -> Steps[list[EntryRow]]:
        assert self.vector is not None
        engine, partition, vector = self.engine, self.partition, self.vector
        rows = yield from engine.search.nearest(
            NEAREST_ENTRIES,
            partition.scope[0],
            partition.scope_key(len(vector)),
            vector,
            threshold,
            CANDIDATES,
            engine.now(),
        )
        return [EntryRow(*row) for row in rows]

    def judge(
        self, entry: EntryRow, candidates: list[EntryRow], setting: Setting
    ) -> Steps[Verdict]:
        engine, partition = self.engine, self.partition
        check, count = engine.matcher.check, len({_folded(each.question) for each in candidates})
        cutoff = check.cutoff_among(count, setting.cutoff) if check else setting.cutoff
        try:
            verdict = yield from engine.matcher.judge(
                partition, self.question, entry.question, entry.similarity, cutoff
            )
        except UnavailableError as error:
            raise CheckUnavailableError(str(error)) from error
        if setting.cutoff <= verdict.score < cutoff:
            reason = f"{verdict.reason}; among {count} candidates the cutoff is {cutoff:.3f}"
            return replace(verdict, reason=reason)
        if verdict.passed:
            key = pair_key(partition.namespace, self.question, entry.question)
            if (
                yield from engine.database.query(_REPORTED, tenant=partition.scope[0], pair_key=key)
            ):
                return REPORTED_WRONG
        return verdict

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

    def _serve(self, entry: EntryRow, reason: Reason, detail: str = "") -> Result:
        engine, scope = self.engine, self.partition.scope
        if engine.sample_rate and random.random() < engine.sample_rate:
            return self.miss(Reason.SAMPLED, entry, detail, withheld=(entry, reason))
        engine.count(CACHE, scope, "hit", reason, 1, entry.tokens, entry.seconds)
        engine.usage.touch(scope[0], entry.scope_key, entry.id)
        return Result(
            scope,
            self.question,
            hit=True,
            reason=reason,
            answer=entry.answer,
            similarity=entry.similarity,
            matched_question=entry.question,
            sources=tuple(entry.sources),
            metadata=entry.metadata or {},
            entry_id=entry.id,
            detail=detail,
        )

    def _remember(self, entry: EntryRow, setting: Setting) -> None:
        engine, partition, question = self.engine, self.partition, self.question
        tenant, size = partition.scope[0], ROW_BYTES + len(question)
        engine.usage.touch(tenant, entry.scope_key, entry.id, hits=0, size=size)
        engine.budget.written += size
        engine.usage.remember(
            tenant=tenant,
            scope_key=entry.scope_key,
            id=entry.id,
            verdict_key=engine.matcher.verdict_key(
                partition, partition.question_key(question), setting
            ),
            pair_key=pair_key(partition.namespace, question, entry.question),
            question=question,
            similarity=entry.similarity,
        )
