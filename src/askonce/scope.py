"""A scope is a tenant, a language and a prompt version. Every semantic cache call names one.

An answer is only ever served in the scope that it was stored in.
"""

import re
from functools import lru_cache
from typing import TypeAlias

from askonce.validation import checked_name

Scope: TypeAlias = tuple[str, str, str]

# Each group is a language's two-letter code, followed by other ways to write it.
_LANGUAGE_NAMES = """
    en eng english, ar ara arabic, bg bulgarian, ca catalan, cs czech, da danish,
    de deu ger german deutsch, el greek, es spa spanish español espanol, et estonian,
    fa persian farsi, fi finnish, fr fra fre french français francais, gl galician, gu gujarati,
    he iw hebrew, hi hin hindi, hr croatian, hu hungarian, hy armenian, id ind indonesian,
    it ita italian italiano, ja jpn japanese, ka georgian, ko kor korean, ku kurdish, lt lithuanian,
    lv latvian, mk macedonian, mn mongolian, mr marathi, ms malay, my burmese, nl nld dutch,
    no norwegian, pl pol polish, pt por portuguese português portugues, ro romanian,
    ru rus russian, sk slovak, sl slovenian, sq albanian, sr serbian, sv swedish, th thai,
    tr tur turkish, uk ukr ukrainian, ur urdu, vi vie vietnamese, zh zho chi cmn chinese mandarin
"""
_LANGUAGE_CODES = {
    name: names[0] for names in map(str.split, _LANGUAGE_NAMES.split(",")) for name in names
}


def make_scope(tenant: str, language: str, prompt_version: str) -> Scope:
    """Return `(tenant, language, prompt_version)`. A missing or blank part raises ValueError."""
    return (
        checked_name("tenant", tenant),
        checked_name("language", language),
        checked_name("prompt_version", prompt_version),
    )


@lru_cache(maxsize=1024)
def language_code(language: str) -> str:
    """The primary subtag of a scope's language: "en" for "en-US", "EN_gb" or "English"."""
    code = re.split(r"[\W\d_]", language.strip().lower())[0]
    return _LANGUAGE_CODES.get(code, code)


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
