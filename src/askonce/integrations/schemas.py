"""Checking a reply against the JSON schema of its request, for `shapes.py`, in bounded time.

In the proxy the schema comes from any caller. A few lines of it can ask for years of work, by a
pattern that backtracks or by references that each lead to two more. So patterns run on RE2, which
never backtracks, and every keyword first looks at the clock. A reply that cannot be checked in this
way is not stored.
"""

import json
import time
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from functools import cache
from typing import Any

import re2
from jsonschema import Draft202012Validator, ValidationError
from jsonschema.validators import extend, validator_for
from referencing import Registry

_MOST_SECONDS = 0.5  # of this thread's own time, so that a busy machine changes nothing
_MOST_SCHEMA_CHARS = 500_000
_MOST_PATTERN_STEPS = 50_000_000
# The library follows these with Python's own patterns, or without passing a keyword's clock.
_UNBOUNDED = {"patternProperties", "unevaluatedProperties", "unevaluatedItems"}
_REFERENCES = ("$ref", "$dynamicRef", "$recursiveRef")

_RE2_OPTIONS = re2.Options()
_RE2_OPTIONS.log_errors = False
_RE2_OPTIONS.max_mem = 2**20

_deadline: ContextVar[float] = ContextVar("askonce.schema_deadline")


def fits(value: object, schema: Any) -> bool:
    """Whether the value is known to fit. It is not if the schema is wrong, or is too much work."""
    _deadline.set(time.thread_time() + _MOST_SECONDS)
    try:
        if len(text := json.dumps(schema)) > _MOST_SCHEMA_CHARS:
            return False
        draft = validator_for(schema, Draft202012Validator)
        vetted = json.loads(text, object_hook=_vetted)
        # With an empty registry, a reference to a URL is an error and is never fetched.
        validator = _timed(draft)(vetted, registry=Registry(), format_checker=draft.FORMAT_CHECKER)
        return bool(validator.is_valid(value))
    except Exception:  # The library has no one error for a wrong schema.
        return False


def _vetted(fields: dict[str, Any]) -> dict[str, Any]:
    """Wherever the library meets `$schema`, it would go back to its own keywords."""
    targets = [fields[name] for name in _REFERENCES if isinstance(fields.get(name), str)]
    if _UNBOUNDED & fields.keys() or not all(target.startswith("#") for target in targets):
        raise ValueError("the schema cannot be checked in bounded time")
    for name in ("$schema", "$id"):
        if isinstance(fields.get(name), str):
            del fields[name]
    return fields


@cache
def _timed(draft: Any) -> Any:
    """The validator class of a draft of JSON Schema, with a deadline on each keyword."""

    def with_deadline(keyword: Callable[..., object]) -> Callable[..., object]:
        def check(*arguments: object) -> object:
            if time.thread_time() > _deadline.get():
                raise TimeoutError
            return keyword(*arguments)

        return check

    keywords = draft.VALIDATORS | {"pattern": _pattern, "uniqueItems": _unique_items}
    timed = {name: with_deadline(keyword) for name, keyword in keywords.items()}
    return extend(draft, timed)  # type: ignore[no-untyped-call]


def _pattern(_: object, pattern: str, value: object, __: object) -> Iterator[ValidationError]:
    if isinstance(value, str):
        compiled = re2.compile(pattern, _RE2_OPTIONS)
        if compiled.programsize * len(value) > _MOST_PATTERN_STEPS:
            raise TimeoutError
        if not compiled.search(value):
            yield ValidationError("the text does not match the pattern")


def _unique_items(_: object, wanted: bool, value: object, __: object) -> Iterator[ValidationError]:
    """The library's own compares every pair of objects."""
    if wanted and isinstance(value, list):
        texts = {json.dumps(item, sort_keys=True) for item in value}
        if len(texts) < len(value):
            yield ValidationError("an item is repeated")
