"""The comparison that is safe in any language."""

import re
import unicodedata

_SENTENCE_MARKS = " .?!¿¡。？！؟।"
_QUOTES = str.maketrans("‘’“”，", "''\"\",")
_SPACE_AROUND_COMMA = re.compile(r"(?<!\d) ?, ?| ?, ?(?!\d)")
_DATA_UNIT = re.compile(r"(?<![A-Za-z])[KMGT][Bb](?=(?:ps|s)?\b)")


def nearly_exact(a: str, b: str) -> bool:
    """Whether only letter case, spacing, quote style or the closing punctuation differ."""
    return _plain(a) == _plain(b) and not bits_for_bytes(a, b)


def bits_for_bytes(a: str, b: str) -> bool:
    """Whether one text has "Mb" where the other has "MB". A lazy "mb" may be either."""
    ours, theirs = set(_DATA_UNIT.findall(a)), set(_DATA_UNIT.findall(b))
    return any(unit[0] + unit[1].swapcase() in theirs for unit in ours - theirs)


def _plain(text: str) -> str:
    # Not NFKC or casefold: they would make "2²" equal "22", and "Maße" equal "Masse".
    text = " ".join(unicodedata.normalize("NFC", text).lower().translate(_QUOTES).split())
    text = _SPACE_AROUND_COMMA.sub(",", text)
    bare = text.lstrip("¿¡").rstrip(_SENTENCE_MARKS)
    is_factorial = bare[-1:].isdigit() and text.partition(bare)[2].startswith("!")
    return bare + "!" if is_factorial else bare or text
