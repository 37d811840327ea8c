"""Learning from wrong hits: reporting them, counting them, and applying a better setting."""

from askonce.db.statement import Statement
from askonce.keys import plain_form
from askonce.matching import nearly_exact
from askonce.results import LabelledPair, Result, WrongHitEstimate
from askonce.runtime.steps import Steps
from askonce.scope import Scope, checked_scope
from askonce.semantic.engine import Engine
from askonce.semantic.invalidate import invalidate_entry
from askonce.semantic.lookup import pair_key
from askonce.semantic.matcher import Setting
from askonce.semantic.partition import Partition
from askonce.validation import checked_name, checked_number

_REPORT = Statement("""
    INSERT INTO askonce.wrong_pairs
        (tenant, pair_key, namespace, language, question, matched_question)
    VALUES ({tenant:text}, {pair_key:uuid}, {namespace:text}, {language:text}, {question:text},
        {matched_question:text})
    ON CONFLICT DO NOTHING
""")
_IN_TENANT = "namespace = {namespace:text} AND {tenant:text} IN ('', tenant)"
_IN_LANGUAGE = _IN_TENANT + " AND {language:text} IN ('', language)"
_IN_SCOPE = _IN_LANGUAGE + " AND {prompt_version:text} IN ('', prompt_version)"
# A report holds throughout its tenant.
_PAIRS = Statement(f"""
    SELECT matched_question, question, false, language FROM askonce.wrong_pairs WHERE {_IN_LANGUAGE}
    UNION ALL
    SELECT entry.question, sample.question, avg(agreed::int) > 0.5, language
    FROM askonce.samples AS sample JOIN askonce.entries AS entry USING (tenant, scope_key)
    WHERE entry.id = entry_id AND agreed IS NOT NULL AND {_IN_SCOPE}
    GROUP BY entry.question, sample.question, language
""")
_SAMPLED = Statement(f"""
    SELECT samples, wrong, wrong::float8 / nullif(samples, 0),
        coalesce(askonce.wilson_bound(wrong, samples, -1.96), 0),
        coalesce(askonce.wilson_bound(wrong, samples, 1.96), 1)
    FROM (
        SELECT coalesce(sum(calls), 0)::int8 AS samples,
            coalesce(sum(calls) FILTER (WHERE reason = 'disagreed'), 0)::int8 AS wrong
        FROM askonce.counters WHERE {_IN_SCOPE} AND outcome = 'sample'
            AND hour > now() - {{hours:float8}} * interval '1 hour'
    ) AS sampled
""")


def report_wrong(engine: Engine, result: Result) -> Steps[None]:
    """Make the two questions of a wrong hit miss each other for good, throughout their tenant.

    If one only repeats the other, the answer itself is wrong, and its entry is purged.
    Raises UnavailableError if the report could not be saved.
    """
    if not isinstance(result, Result) or result.matched_question is None or not result.entry_id:
        raise ValueError("report_wrong takes a result that matched a stored question")
    (tenant, language, _), namespace = result.scope, engine.backend.namespace
    if _is_repeat(result.question, result.matched_question):
        yield from invalidate_entry(engine, result.entry_id, tenant=tenant)
    if plain_form(result.question) == plain_form(result.matched_question):
        return
    yield from engine.database.query_patiently(
        _REPORT,
        tenant=tenant,
        pair_key=pair_key(namespace, result.question, result.matched_question),
        namespace=namespace,
        language=language,
        question=result.question,
        matched_question=result.matched_question,
    )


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
    partition = Partition(engine.backend.namespace, scope, None, engine.matcher.name)
    yield from engine.settings.apply(partition, setting)


def labelled_pairs(engine: Engine, where: str | Scope | None = None) -> Steps[list[LabelledPair]]:
    """The reported and the sampled pairs of a tenant, a scope or the namespace, for `calibrate`.

    A sampled pair counts as the same question if most of its samples agreed. Repeats are left out:
    a wrong answer to one says nothing about matching.
    """
    rows = yield from engine.database.query_patiently(_PAIRS, **_filter(engine, where))
    return [LabelledPair(*row) for row in rows if not _is_repeat(*row[:2])]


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


def _is_repeat(question: str, other: str) -> bool:
    return nearly_exact(plain_form(question), plain_form(other))


def _tenant_or_scope(where: str | Scope) -> Scope:
    """A tenant is a scope whose other parts are empty."""
    if isinstance(where, str):
        return checked_name("tenant", where), "", ""
    return checked_scope(where)


def _filter(engine: Engine, where: str | Scope | None) -> dict[str, str]:
    parts = ("", "", "") if where is None else _tenant_or_scope(where)
    named = dict(zip(("tenant", "language", "prompt_version"), parts, strict=True))
    return {"namespace": engine.backend.namespace, **named}
