"""`Restrictions`: whether a tenant forbids serving one question's answer for another.

`Lookup.forbidden` asks before every hit but an exact repeat. A process keeps a copy of each
tenant's reports and distinct terms, and first asks the database whether they have changed. So a
change holds on every instance as soon as it commits, and a tenant with neither pays for one query.
"""

import threading
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial

from cachetools import LRUCache, TTLCache
from sqlalchemy import Double, exists, func, select

from askonce.backend.backend import Backend
from askonce.db.models import DistinctTerms, WrongPair
from askonce.db.statement import Statement, equal_to_params, param
from askonce.errors import CheckUnavailableError, EmbedderUnavailableError
from askonce.keys import digest
from askonce.matching import Verdict
from askonce.runtime.steps import Compute, Steps
from askonce.runtime.threads import reset_now_and_after_fork
from askonce.semantic.matcher import Matcher
from askonce.semantic.partition import CALLER, Partition
from askonce.semantic.restrictions.reports import Report, Reports, is_repeat
from askonce.semantic.restrictions.rewording import Question, rewords
from askonce.semantic.restrictions.terms import Terms
from askonce.semantic.settings import AppliedSettings
from askonce.vectors import Vector

REPORTED = Verdict(False, 0.0, "this pair was reported as wrong")
REWORDS_A_REPORT = Verdict(False, 0.0, "this pair rewords one that was reported as wrong")

_MOST_TENANTS = 10_000
_KEEP_S = 3_600  # reading it all again now and then picks up rows that were restored from a dump
_VECTOR_BYTES = 32 * 2**20

_OWN_REPORTS = equal_to_params(WrongPair.namespace, WrongPair.tenant)
_OWN_TERMS = equal_to_params(DistinctTerms.tenant, DistinctTerms.namespace)
_REPORTED_AT = func.date_part("epoch", WrongPair.reported_at)
_LATEST_REPORT = (
    select(_REPORTED_AT).where(_OWN_REPORTS).order_by(WrongPair.reported_at.desc()).limit(1)
).scalar_subquery()
_TERMS_HASH = select(DistinctTerms.terms_hash).where(_OWN_TERMS).scalar_subquery()

HAS_RESTRICTIONS = exists().where(_OWN_REPORTS) | exists().where(_OWN_TERMS)
"""A column for another statement to select, given the parameters `namespace` and `tenant`."""
READ_TERMS = Statement(select(DistinctTerms.terms_hash, DistinctTerms.terms).where(_OWN_TERMS))

_STATE = Statement(select(func.coalesce(_LATEST_REPORT, 0), _TERMS_HASH))
# A tenant's reports commit in the order of their times: see `askonce.save_report`.
_NEWER_REPORTS = Statement(
    select(_REPORTED_AT, *(getattr(WrongPair, name) for name in Report._fields)).where(
        _OWN_REPORTS, WrongPair.reported_at > func.to_timestamp(param("after", Double))
    )
)
_STILL_REPORTED = Statement(
    select(1).where(
        equal_to_params(WrongPair.tenant, *(getattr(WrongPair, name) for name in Report._fields))
    )
)


@dataclass
class _Copy:
    """One tenant's restrictions, as this process last read them."""

    reports: Reports = field(default_factory=Reports)
    terms: tuple[int | None, Terms] = (None, Terms())  # with their hash in the database


class Restrictions:
    def __init__(self, backend: Backend, matcher: Matcher, settings: AppliedSettings) -> None:
        self._database, self._namespace = backend.database, backend.namespace
        self._matcher, self._settings = matcher, settings
        reset_now_and_after_fork(self)

    def reset(self) -> None:
        self._lock = threading.Lock()  # for the two caches, which change even when they are read
        self._copies: TTLCache[str, _Copy] = TTLCache(_MOST_TENANTS, _KEEP_S)
        self._vectors: LRUCache[bytes, Vector] = LRUCache(_VECTOR_BYTES, lambda v: v.nbytes)

    def refusal(
        self, partition: Partition, question: str, vector: Vector | None, other: str
    ) -> Steps[Verdict | None]:
        """Why the tenant forbids this pair, or None. `vector` is the question's, if it is known."""
        tenant = partition.tenant
        while copy := (yield from self._current_copy(tenant)):
            # A match check knows where order matters. Without one, it is taken to matter always.
            in_order = self._matcher.check is None
            if difference := copy.terms[1].difference(question, other, in_order=in_order):
                return Verdict(False, 0.0, difference)
            exact = copy.reports.of_this_pair(self._namespace, question, other)
            report = exact or (yield from self._reworded(copy, partition, question, vector, other))
            if report is None:
                break
            if (
                yield from self._database.query(_STILL_REPORTED, tenant=tenant, **report._asdict())
            ):
                return REPORTED if exact else REWORDS_A_REPORT
            with self._lock:  # that report has been deleted, so read them all again
                self._copies.pop(tenant, None)
        return None

    def _current_copy(self, tenant: str) -> Steps[_Copy | None]:
        """Bring the tenant's copy up to date. Returns None if it has no restrictions."""
        query = partial(self._database.query, namespace=self._namespace, tenant=tenant)
        [(latest_report, terms_hash)] = yield from query(_STATE)
        if not latest_report and terms_hash is None:
            return None
        with self._lock:
            copy = self._copies.setdefault(tenant, _Copy())
        if terms_hash != copy.terms[0]:
            [(terms_hash, terms)] = (yield from query(READ_TERMS)) or [(None, [])]
            copy.terms = terms_hash, (yield Compute(partial(Terms, terms)))
        if latest_report > copy.reports.latest:
            rows = yield from query(_NEWER_REPORTS, after=copy.reports.latest)
            yield Compute(partial(copy.reports.add, rows))
        return copy

    def _reworded(
        self, copy: _Copy, partition: Partition, question: str, vector: Vector | None, other: str
    ) -> Steps[Report | None]:
        """A report that the pair is a rewording of. Only the few related ones are embedded."""
        if is_repeat(question, other) or not (related := copy.reports.related(question, other)):
            return None
        threshold = (yield from self._settings.of(partition)).threshold
        texts = [text for report in related for text in report[1:]]
        if (
            vector is None
            or len(vector) != self._matcher.embedders.dimensions
            or partition.embedder == CALLER
        ):
            known = yield from self._embedded(partition, [*texts, question])
        else:
            known = yield from self._embedded(partition, texts)
            known[question] = Question(question, vector)
        if not any(known[question].is_near(known[text], threshold) for text in texts):
            return None  # most pairs end here, before the other question is embedded
        pair = known[question], (yield from self._embedded(partition, [other]))[other]
        for report in related:
            if rewords(pair, (known[report.question], known[report.matched_question]), threshold):
                return report
        return None

    def _embedded(self, partition: Partition, texts: Sequence[str]) -> Steps[dict[str, Question]]:
        """Each text with its vector. There is none where callers bring their own vectors."""
        keys = {text: digest(partition.embedder, text) for text in texts}
        with self._lock:
            vectors = {text: self._vectors.get(key) for text, key in keys.items()}
        missing = [text for text, vector in vectors.items() if vector is None]
        if missing and partition.embedder != CALLER:
            try:
                embedded = yield from self._matcher.embedders.embed(partition, missing)
            except EmbedderUnavailableError as error:
                raise CheckUnavailableError(str(error)) from error
            with self._lock:
                for text, vector in zip(missing, embedded, strict=True):
                    if vector is not None:
                        vectors[text] = self._vectors[keys[text]] = vector
        return {text: Question(text, vector) for text, vector in vectors.items()}
