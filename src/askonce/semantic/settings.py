"""Calibrated settings, kept in the database so that every instance follows them."""

import time

from askonce.postgres.statement import Statement
from askonce.semantic.matcher import Matcher, Setting
from askonce.semantic.place import Place
from askonce.steps import Steps
from askonce.upkeep.instance import Instance

# A scope's own setting sorts before its tenant's, whose language is empty.
_READ = Statement("""
    SELECT threshold, cutoff FROM askonce.settings
    WHERE tenant = {tenant:text} AND namespace = {namespace:text} AND matcher = {matcher:text}
        AND (language, prompt_version) IN (('', ''), ({language:text}, {prompt_version:text}))
    ORDER BY language DESC LIMIT 1
""")
_APPLY = Statement("""
    INSERT INTO askonce.settings
        (tenant, namespace, language, prompt_version, matcher, threshold, cutoff)
    VALUES ({tenant:text}, {namespace:text}, {language:text}, {prompt_version:text}, {matcher:text},
        {threshold:float8}, {cutoff:float8})
    ON CONFLICT (tenant, namespace, language, prompt_version, matcher) DO UPDATE
    SET threshold = excluded.threshold, cutoff = excluded.cutoff, applied_at = excluded.applied_at
""")
_REMOVE = Statement("""
    DELETE FROM askonce.settings
    WHERE tenant = {tenant:text} AND namespace = {namespace:text} AND matcher = {matcher:text}
        AND language = {language:text} AND prompt_version = {prompt_version:text}
""")
_FRESH_S = 1.0


class Settings:
    def __init__(self, instance: Instance, matcher: Matcher) -> None:
        self._database = instance.database
        self._matcher = matcher
        self._known: dict[tuple[object, ...], Setting] = {}
        self._expires_at = 0.0

    def of(self, place: Place) -> Steps[Setting]:
        """The setting applied to the scope or its tenant, as of a second ago, else the default."""
        if (now := time.monotonic()) > self._expires_at:
            self._known, self._expires_at = {}, now + _FRESH_S
        known = self._known
        if (setting := known.get(key := (place.scope, place.embedder))) is None:
            default = self._matcher.default_setting(place)
            rows = yield from self._database.query(_READ, **self._row(place))
            setting = known[key] = Setting(*rows[0]) if rows else default
        return setting

    def apply(self, place: Place, setting: Setting | None) -> Steps[None]:
        if setting is None:
            yield from self._database.query_patiently(_REMOVE, **self._row(place))
        else:
            yield from self._database.query_patiently(
                _APPLY, **self._row(place), **setting._asdict()
            )
        self._known = {}

    def _row(self, place: Place) -> dict[str, str]:
        tenant, language, prompt_version = place.scope
        return {
            "tenant": tenant,
            "namespace": place.namespace,
            "language": language,
            "prompt_version": prompt_version,
            "matcher": self._matcher.scale(place.embedder),
        }
