"""Running a log of questions through a scratch cache, to see what caching would have done."""

import secrets
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import cycle, pairwise
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np
from sqlalchemy import delete

from askonce.comparators import asking
from askonce.db.models import Purge
from askonce.db.statement import Statement, equal_to_params
from askonce.db.url import Url
from askonce.errors import UnavailableError
from askonce.evaluation.question_log import UNKNOWN, LoggedQuestion
from askonce.keys import digest
from askonce.matching import MatchCheck, nearly_exact
from askonce.results import Answer, Reason, Result
from askonce.runtime.methods import steps_of
from askonce.runtime.steps import Steps, run
from askonce.scope import make_scope
from askonce.semantic.cache import SemanticCache
from askonce.semantic.engine import Engine
from askonce.semantic.maintenance import finish_learning
from askonce.semantic.matcher import Judge, Setting
from askonce.semantic.put import put_or_refuse
from askonce.semantic.sharing_gate import NOT_SHAREABLE
from askonce.validation import checked_number

_TENANT = "replay"  # every logged scope is folded into it, so that one call erases them all
_TIMEOUT_S = 30
_EXAMPLES = 10
_PERIODS = 20
_NO_RATE_LIMIT = 1e9
_FAILURES = {
    Reason.DATABASE_UNAVAILABLE: "the database",
    Reason.EMBEDDER_UNAVAILABLE: "the embedder",
    Reason.CHECK_UNAVAILABLE: "the match check or the verifier",
    Reason.OVERLOADED: "an overloaded model or database",
}
_FORGET_PURGES = Statement(delete(Purge).where(equal_to_params(Purge.namespace)))


@dataclass(frozen=True)
class WrongHit:
    question: str
    answer: str
    matched_question: str
    served_answer: str


@dataclass(frozen=True)
class Latency:
    """Of `get`, in milliseconds."""

    median: float
    p95: float
    p99: float


@dataclass(frozen=True)
class Period:
    """One stretch of the log, which ends after `until` questions."""

    until: int
    questions: int
    hits: int
    judged_hits: int
    wrong_hits: int


@dataclass(frozen=True)
class Replay:
    """What `replay` saw. A hit is judged if its row and the row it matched both have an answer.

    `wrong_rate` is the wrong share of the judged hits, and `examples` holds the first few.
    `periods` cuts the log into twenty, and `comparisons` counts those that learning made.
    """

    questions: int
    scopes: int
    hits: int
    hit_rate: float
    judged_hits: int
    wrong_hits: int
    wrong_rate: float | None
    reasons: dict[str, int]
    hit_ms: Latency | None
    miss_ms: Latency | None
    examples: list[WrongHit]
    periods: list[Period]
    comparisons: int


class _Replayed(NamedTuple):
    """What became of one question of the log."""

    hit: bool
    reason: str
    seconds: float | None = None  # None if there was no lookup.
    judged: bool = False
    mistake: WrongHit | None = None


def replay(
    log: Iterable[LoggedQuestion],
    *,
    url: Url | None = None,
    threshold: float | None = None,
    cutoff: float | None = None,
    embedder: object = None,
    check: MatchCheck | bool = True,
    verifier: Judge | None = None,
    comparator: Callable[[str, str], bool] = nearly_exact,
    wrong_hit_budget: float | None = None,
    learn_with: Callable[[str, str], bool] | None = None,
    instances: int = 1,
    ttl_questions: int | None = None,
    progress: Callable[[int, int], object] | None = None,
) -> Replay:
    """Ask each question in turn and store each miss, in a namespace that is removed afterwards.

    A hit is wrong unless `comparator(served answer, logged answer)` holds. `progress` is told how
    many questions are done, and of how many. The other keywords are the cache's and its setting's.

    With a `wrong_hit_budget` the cache learns, from `learn_with` or else from `comparator`. Several
    `instances` take the questions in each. An entry expires after `ttl_questions` more questions.
    Raises UnavailableError if the database or a model fails.
    """
    log = list(log)
    if not all(isinstance(logged, LoggedQuestion) for logged in log):
        raise ValueError("the log must hold LoggedQuestion objects, such as read_log(path) returns")
    if not log:
        raise ValueError("the log holds no questions")
    if cutoff is not None and (threshold is None or not check):
        raise ValueError("a cutoff needs a threshold beside it, and the match check")
    replayed: list[_Replayed] = []
    comparisons = 0

    def counted_comparison(cached: str, fresh: str, question: str) -> bool:
        nonlocal comparisons
        comparisons += 1
        return asking(learn_with or comparator, question)(cached, fresh)

    options: dict[str, Any] = {"embedder": embedder, "check": check, "verifier": verifier}
    if wrong_hit_budget is not None:
        if any(logged.cacheable and logged.answer is None for logged in log):
            raise ValueError("to learn from a log, every question in it needs its answer")
        options |= {"wrong_hit_budget": wrong_hit_budget, "comparator": counted_comparison}
        options["comparisons_per_minute"] = _NO_RATE_LIMIT
    if ttl_questions is not None:
        options["clock"] = SimpleNamespace(now=lambda: len(replayed))  # It ticks once a question.
        options["ttl_s"] = checked_number("ttl_questions", ttl_questions, 1)
    count = int(checked_number("instances", instances, 1, 16))
    with _scratch_caches(url, count, threshold=threshold, **options) as caches:
        if threshold is not None and cutoff is not None:
            caches[0].apply_setting(_TENANT, Setting(threshold, cutoff))
        caches[0].load_models({logged.scope[1] for logged in log})
        for logged, cache in zip(log, cycle(caches)):
            try:
                replayed.append(_replay_one(cache, logged, comparator))
            except UnavailableError as error:
                where = f"question {len(replayed) + 1:,} of {len(log):,}"
                raise UnavailableError(f"The replay stopped at {where}: {error}") from None
            if progress:
                progress(len(replayed), len(log))
    return _summary(replayed, len({logged.scope for logged in log}), comparisons)


@contextmanager
def _scratch_caches(url: Url | None, count: int, **options: Any) -> Iterator[list[SemanticCache]]:
    namespace = f"replay-{secrets.token_hex(8)}"
    open_cache = partial(SemanticCache, url=url, namespace=namespace, timeout_s=_TIMEOUT_S)
    with ExitStack() as stack:
        caches = [stack.enter_context(open_cache(**options)) for _ in range(count)]
        cache = caches[0]
        cache.invalidate_tenant(_TENANT, dry_run=True)  # raises if the database is down
        try:
            yield caches
        finally:
            try:
                for each in caches:
                    each.flush()
                cache.erase_tenant(_TENANT)
                run(steps_of(cache, _forget_purges))
            except UnavailableError as error:
                left = f"The replay's entries, in the namespace {namespace}, expire in a day"
                raise UnavailableError(f"{error}. {left}") from None


def _forget_purges(engine: Engine) -> Steps[None]:
    """Erasing the tenant leaves a row in the purge log, which is the namespace's last trace."""
    yield from engine.database.query(_FORGET_PURGES, namespace=engine.backend.namespace)


def _replay_one(
    cache: SemanticCache, logged: LoggedQuestion, comparator: Callable[[str, str], bool]
) -> _Replayed:
    if not logged.cacheable:
        return _Replayed(False, "not_cacheable")
    scope = make_scope(_TENANT, logged.scope[1], digest(*logged.scope).hex())
    started = time.perf_counter()
    result = cache.get(scope, logged.question, context=logged.context)
    seconds = time.perf_counter() - started
    if result.reason in _FAILURES:
        raise UnavailableError(f"{_FAILURES[result.reason]} failed")
    if not result.hit:
        _store(cache, result, logged)
    served, mistake = result.answer, None
    if served is None or served == UNKNOWN or logged.answer is None:
        return _Replayed(result.hit, result.reason.value, seconds)
    if not comparator(served, logged.answer):
        mistake = WrongHit(logged.question, logged.answer, str(result.matched_question), served)
    return _Replayed(result.hit, result.reason.value, seconds, judged=True, mistake=mistake)


def _store(cache: SemanticCache, miss: Result, logged: LoggedQuestion) -> None:
    answer = Answer(logged.answer or UNKNOWN, sources=[], personal=False)
    refusal = run(steps_of(cache, put_or_refuse, miss, answer))
    if refusal is not None and refusal not in NOT_SHAREABLE:
        raise UnavailableError("the database did not store its answer")
    run(steps_of(cache, finish_learning))  # live traffic leaves time for that between questions


def _summary(replayed: Sequence[_Replayed], scopes: int, comparisons: int) -> Replay:
    hits, judged = sum(each.hit for each in replayed), sum(each.judged for each in replayed)
    mistakes = [each.mistake for each in replayed if each.mistake]
    return Replay(
        questions=len(replayed),
        scopes=scopes,
        hits=hits,
        hit_rate=hits / len(replayed),
        judged_hits=judged,
        wrong_hits=len(mistakes),
        wrong_rate=len(mistakes) / judged if judged else None,
        reasons=dict(Counter(each.reason for each in replayed).most_common()),
        hit_ms=_latency([each.seconds for each in replayed if each.hit and each.seconds]),
        miss_ms=_latency([each.seconds for each in replayed if not each.hit and each.seconds]),
        examples=mistakes[:_EXAMPLES],
        periods=_periods(replayed),
        comparisons=comparisons,
    )


def _periods(replayed: Sequence[_Replayed]) -> list[Period]:
    edges = sorted({len(replayed) * n // _PERIODS for n in range(_PERIODS + 1)})
    periods = []
    for start, end in pairwise(edges):
        stretch = replayed[start:end]
        hits, judged = sum(each.hit for each in stretch), sum(each.judged for each in stretch)
        wrong = sum(each.mistake is not None for each in stretch)
        periods.append(Period(end, len(stretch), hits, judged, wrong))
    return periods


def _latency(seconds: Sequence[float]) -> Latency | None:
    if not seconds:
        return None
    return Latency(*(1000 * np.percentile(seconds, [50, 95, 99])).round(3).tolist())
