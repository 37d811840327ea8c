"""The comparison that is safe in any language."""

import re
import unicodedata

_SENTENCE_MARKS = " .?!¿¡。？！؟।"
_QUOTES = str.maketrans("‘’“”，", "''\"\",")
_SPACE_AROUND_COMMA = re.compile(r"(?<!\d) ?, ?| ?, ?(?!\d)")
_CASED = re.compile(
    r"""(?<![A-Za-z]) [KMGT][Bb] (?=(?:ps|s)?\b)          # bits or bytes
      | (?<![A-Za-z]) [mM] (?:Wh?|Hz|Pa|Ω) \b             # milli or mega
      | (?:(?<=\d)|(?<=\d\ )) [mM][VAJN] \b
      | (?<![\w-]) -[A-Za-z]{1,3} \b                      # a command's flags
      | (?<!\d) [%\\][A-Za-z] \b                          # a format code or an escape""",
    re.VERBOSE,
)


def nearly_exact(a: str, b: str) -> bool:
    """Whether only letter case, spacing, quote style or the closing punctuation differ."""
    return _plain(a) == _plain(b) and not telling_case(a, b)


def telling_case(a: str, b: str) -> list[str]:
    """The spellings of a symbol that means something else in the other text's letter case.

    As "Mb" and "MB", "mW" and "MW", or "-d" and "-D". A lazy "mb" or "mw" may be either.
    """
    ours, theirs = set(_CASED.findall(a)), set(_CASED.findall(b))
    shared = {symbol.lower() for symbol in ours} & {symbol.lower() for symbol in theirs}
    clash = min(shared & {symbol.lower() for symbol in ours ^ theirs}, default=None)
    return sorted(symbol for symbol in ours | theirs if symbol.lower() == clash)


def _plain(text: str) -> str:
    # Not NFKC or casefold: they would make "2²" equal "22", and "Maße" equal "Masse".
    text = " ".join(unicodedata.normalize("NFC", text).lower().translate(_QUOTES).split())
    text = _SPACE_AROUND_COMMA.sub(",", text)
    bare = text.lstrip("¿¡").rstrip(_SENTENCE_MARKS)
    is_factorial = bare[-1:].isdigit() and text.partition(bare)[2].startswith("!")
    return bare + "!" if is_factorial else bare or text
