"""Measuring wrong hits: estimating their share, listing labelled pairs, and applying a setting.

A *sample* is a hit that was generated afresh to compare: see `sampler.py`. A *report* is a pair of
questions that somebody marked as different: see `complaints.py`.
"""

from typing import Any

from sqlalchemy import (
    BigInteger,
    ColumnElement,
    Double,
    Integer,
    and_,
    cast,
    false,
    func,
    select,
    union_all,
)

from askonce.db.models import Counter, Entry, Sample, WrongPair
from askonce.db.statement import Statement, equal_to_params, param, seconds
from askonce.results import LabelledPair, WrongHitEstimate
from askonce.runtime.steps import Steps
from askonce.scope import Scope, checked_scope
from askonce.semantic.engine import Engine
from askonce.semantic.matcher import Setting
from askonce.semantic.partition import Partition
from askonce.semantic.restrictions.reports import is_repeat
from askonce.validation import checked_name, checked_number


def _selected(model: Any, *parts: str) -> ColumnElement[bool]:
    """The namespace's rows that match each of these parts of a scope. An empty part matches all."""
    matches = (param(part).in_(["", getattr(model, part)]) for part in parts)
    return and_(equal_to_params(model.namespace), *matches)


def _pairs_statement() -> Statement:
    reported = select(WrongPair.matched_question, WrongPair.question, false(), WrongPair.language)
    mostly_agreed = func.avg(cast(Sample.agreed, Integer)) > 0.5
    sampled = (
        select(Entry.question, Sample.question, mostly_agreed, Entry.language)
        .join_from(Sample, Entry)
        .where(Sample.agreed.is_not(None), _selected(Entry, *_SCOPE_PARTS))
        .group_by(Entry.question, Sample.question, Entry.language)
    )
    # A report holds for every prompt version.
    return Statement(union_all(reported.where(_selected(WrongPair, "tenant", "language")), sampled))


def _estimate_statement() -> Statement:
    calls = func.sum(Counter.calls)
    samples = cast(func.coalesce(calls, 0), BigInteger)
    wrong = cast(func.coalesce(calls.filter(Counter.reason == "disagreed"), 0), BigInteger)
    return Statement(
        select(
            samples,
            wrong,
            cast(wrong, Double) / func.nullif(samples, 0, type_=Double),
            func.coalesce(func.askonce.wilson_bound(wrong, samples, -1.96), 0),
            func.coalesce(func.askonce.wilson_bound(wrong, samples, 1.96), 1),
        ).where(
            _selected(Counter, *_SCOPE_PARTS),
            Counter.outcome == "sample",
            Counter.hour > func.now() - seconds(3600 * param("hours", Double)),
        )
    )


_SCOPE_PARTS = ("tenant", "language", "prompt_version")
_PAIRS = _pairs_statement()
_SAMPLED = _estimate_statement()


def apply_setting(engine: Engine, where: str | Scope, setting: Setting | None) -> Steps[None]:
    """Set the threshold and cutoff of text calls in a tenant or a scope. None takes that back.

    Within a second, every instance with this cache's embedder and check follows it.
    """
    scope = _tenant_or_scope(where)
    if setting is not None:
        if not isinstance(setting, tuple) or len(setting) != 2:
            raise ValueError("setting must be a Setting(threshold, cutoff), or None to remove it")
        threshold, cutoff = setting
        setting = Setting(
            checked_number("threshold", threshold, -1, 1), checked_number("cutoff", cutoff, 0, 1)
        )
    partition = Partition(engine.backend.namespace, scope, None, engine.matcher.embedders.name)
    yield from engine.settings.apply(partition, setting)


def labelled_pairs(engine: Engine, where: str | Scope | None = None) -> Steps[list[LabelledPair]]:
    """The reported and the sampled pairs of a tenant, a scope or the namespace, for `calibrate`.

    A sampled pair counts as the same question if most of its samples agreed. Repeats are left out:
    a wrong answer to one says nothing about matching.
    """
    rows = yield from engine.database.query_patiently(_PAIRS, **_filter(engine, where))
    return [LabelledPair(*row) for row in rows if not is_repeat(*row[:2])]


def wrong_hit_estimate(
    engine: Engine, where: str | Scope | None = None, *, hours: float = 7 * 24
) -> Steps[WrongHitEstimate]:
    """How many hits are wrong in a tenant, a scope or the namespace, by all instances' samples.

    Counts are kept by the clock hour, and `hours` includes the current one.
    """
    values = {**_filter(engine, where), "hours": checked_number("hours", hours, 1, 1e6)}
    yield from engine.backend.counters.flush()
    [row] = yield from engine.database.query_patiently(_SAMPLED, **values)
    return WrongHitEstimate(*row)


def _tenant_or_scope(where: str | Scope) -> Scope:
    """A tenant is a scope whose other parts are empty."""
    if isinstance(where, str):
        return checked_name("tenant", where), "", ""
    return checked_scope(where)


def _filter(engine: Engine, where: str | Scope | None) -> dict[str, str]:
    parts = ("", "", "") if where is None else _tenant_or_scope(where)
    named = dict(zip(_SCOPE_PARTS, parts, strict=True))
    return {"namespace": engine.backend.namespace, **named}
