"""`report_wrong` and `apply_setting`: teaching every instance what to serve."""

from askonce.arguments import checked_name, checked_number
from askonce.keys import plain_form
from askonce.postgres.statement import Statement
from askonce.results import Result
from askonce.scope import Scope, checked_scope
from askonce.semantic.engine import Engine
from askonce.semantic.finding import pair_key
from askonce.semantic.matcher import Setting
from askonce.semantic.place import Place
from askonce.semantic.purging import invalidate_entry
from askonce.steps import Steps

_REPORT = Statement("""
    INSERT INTO askonce.wrong_pairs
        (tenant, pair_key, namespace, language, question, matched_question)
    VALUES ({tenant:text}, {pair_key:uuid}, {namespace:text}, {language:text}, {question:text},
        {matched_question:text})
    ON CONFLICT DO NOTHING
""")


def report_wrong(engine: Engine, result: Result) -> Steps[None]:
    """Make the two questions of a wrong hit miss each other for good, throughout their tenant.

    If they are the same question, the answer itself is wrong, and its entry is purged instead.
    Raises UnavailableError if the report could not be saved.
    """
    if not isinstance(result, Result) or result.matched_question is None or not result.entry_id:
        raise ValueError("report_wrong takes a result that matched a stored question")
    (tenant, language, _), namespace = result.scope, engine.instance.namespace
    if plain_form(result.question) == plain_form(result.matched_question):
        yield from invalidate_entry(engine, result.entry_id, tenant=tenant)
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
    scope = (
        (checked_name("tenant", where), "", "") if isinstance(where, str) else checked_scope(where)
    )
    if setting is not None:
        threshold, cutoff = setting
        setting = Setting(
            checked_number("threshold", threshold, -1, 1), checked_number("cutoff", cutoff, 0, 1)
        )
    place = Place(engine.instance.namespace, scope, None, engine.matcher.name)
    yield from engine.settings.apply(place, setting)
