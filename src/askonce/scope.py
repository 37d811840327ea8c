"""The scope that no answer leaves: a tenant, a language and a prompt version."""

import re
from functools import lru_cache
from typing import TypeAlias

from askonce.validation import checked_name

Scope: TypeAlias = tuple[str, str, str]


def make_scope(tenant: str, language: str, prompt_version: str) -> Scope:
    """Return `(tenant, language, prompt_version)`. A missing or blank part raises ValueError."""
    return (
        checked_name("tenant", tenant),
        checked_name("language", language),
        checked_name("prompt_version", prompt_version),
    )


def language_code(language: str) -> str:
    """The primary subtag of a scope's language: "en" for "en-US", "EN_gb" or "English"."""
    code = re.split(r"[^a-z]", language.strip().lower())[0]
    return "en" if code in ("eng", "english") else code


def checked_scope(scope: object) -> Scope:
    """Return `scope` if `make_scope` could have built it."""
    if not isinstance(scope, tuple) or len(scope) != 3:
        raise ValueError(
            "scope must be a (tenant, language, prompt_version) tuple: build it with make_scope"
        )
    try:
        return _known_scope(*scope)
    except TypeError:  # a part that cannot be hashed, which is no string either
        return make_scope(*scope)


_known_scope = lru_cache(maxsize=16_384)(make_scope)
