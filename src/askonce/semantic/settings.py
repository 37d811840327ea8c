"""Calibrated settings, kept in the database so that every instance follows them."""

import time

from askonce.backend.backend import Backend
from askonce.db.statement import Statement
from askonce.runtime.steps import Steps
from askonce.semantic.matcher import Matcher, Setting
from askonce.semantic.partition import Partition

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
    def __init__(self, backend: Backend, matcher: Matcher) -> None:
        self._database = backend.database
        self._matcher = matcher
        self._known: dict[tuple[object, ...], Setting] = {}
        self._expires_at = 0.0

    def of(self, partition: Partition) -> Steps[Setting]:
        """The setting applied to the scope or its tenant, as of a second ago, else the default."""
        if (now := time.monotonic()) > self._expires_at:
            self._known, self._expires_at = {}, now + _FRESH_S
        known = self._known
        if (setting := known.get(key := (partition.scope, partition.embedder))) is None:
            default = self._matcher.default_setting(partition)
            rows = yield from self._database.query(_READ, **self._row(partition))
            setting = known[key] = Setting(*rows[0]) if rows else default
        return setting

    def apply(self, partition: Partition, setting: Setting | None) -> Steps[None]:
        if setting is None:
            yield from self._database.query_patiently(_REMOVE, **self._row(partition))
        else:
            yield from self._database.query_patiently(
                _APPLY, **self._row(partition), **setting._asdict()
            )
        self._known = {}

    def _row(self, partition: Partition) -> dict[str, str]:
        tenant, language, prompt_version = partition.scope
        return {
            "tenant": tenant,
            "namespace": partition.namespace,
            "language": language,
            "prompt_version": prompt_version,
            "matcher": self._matcher.scale(partition.embedder),
        }
