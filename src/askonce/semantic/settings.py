"""The thresholds and cutoffs that `apply_setting` has set for a tenant or a scope.

They are kept in the database, so that every instance follows them. Each `Lookup` asks for its
scope's setting, and gets it from memory for up to a second.
"""

import time

from sqlalchemy import Double, delete, func, select, tuple_
from sqlalchemy.dialects.postgresql import insert

from askonce.backend.backend import Backend
from askonce.db import models
from askonce.db.statement import Statement, equal_to_params, param, params_for
from askonce.runtime.steps import Steps
from askonce.semantic.matcher import Matcher, Setting
from askonce.semantic.partition import Partition

_Row = models.Setting
_SCOPE_COLUMNS = _Row.language, _Row.prompt_version
# A tenant's setting has an empty language and prompt version, so a scope's own sorts before it.
_READ = Statement(
    select(_Row.threshold, _Row.cutoff)
    .where(equal_to_params(_Row.tenant, _Row.namespace, _Row.matcher))
    .where(tuple_(*_SCOPE_COLUMNS).in_([tuple_("", ""), tuple_(*params_for(*_SCOPE_COLUMNS))]))
    .order_by(_Row.language.desc())
    .limit(1)
)
_KEY = list(_Row.__table__.primary_key)
_VALUES = {"threshold": param("threshold", Double), "cutoff": param("cutoff", Double)}
_APPLY = Statement(
    insert(_Row)
    .values({each.key: each for each in params_for(*_KEY)} | _VALUES)
    .on_conflict_do_update(index_elements=_KEY, set_={**_VALUES, "applied_at": func.now()})
)
_REMOVE = Statement(delete(_Row).where(equal_to_params(*_KEY)))
_FRESH_S = 1.0


class AppliedSettings:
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
            "matcher": self._matcher.settings_name(partition.embedder),
        }
