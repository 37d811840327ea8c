"""The comparison that is safe in any language."""

import re
import unicodedata

_SENTENCE_MARKS = " .?!¿¡。？！؟।"
_QUOTES = str.maketrans("‘’“”，", "''\"\",")
_SPACE_AROUND_COMMA = re.compile(r"(?<!\d) ?, ?| ?, ?(?!\d)")


def nearly_exact(a: str, b: str) -> bool:
    """Whether only letter case, spacing, quote style or the closing punctuation differ."""
    return _plain(a) == _plain(b)


def _plain(text: str) -> str:
    # Not NFKC or casefold: they would make "2²" equal "22", and "Maße" equal "Masse".
    text = " ".join(unicodedata.normalize("NFC", text).lower().translate(_QUOTES).split())
    text = _SPACE_AROUND_COMMA.sub(",", text)
    bare = text.lstrip("¿¡").rstrip(_SENTENCE_MARKS)
    is_factorial = bare[-1:].isdigit() and text.partition(bare)[2].startswith("!")
    return bare + "!" if is_factorial else bare or text
