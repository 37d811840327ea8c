"""Tells whether two texts are the same but for how they were typed. It is safe in any language.

The match check starts with this, and it is all that matches in a language that no model reads.
"""

import re
import unicodedata

from askonce.matching.material import material

_SENTENCE_MARKS = " .?!¿¡。？！؟।"
_QUOTES = str.maketrans("“”，", '"",')
_LONG_RUN_OF_MARKS = re.compile(r"(\W{32})")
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
    """Whether only letter case, spacing, quote style or the closing punctuation differ.

    Inside a quotation, a program or other material, those differences count too.
    """
    if a == b:
        return True
    a, b = composed(a), composed(b)
    return _plain(a) == _plain(b) and not telling_case(a, b) and material(a) == material(b)


def composed(text: str) -> str:
    """The text with each accent joined to its letter (NFC), and with plain apostrophes."""
    # Normalizing a run of accents takes time with the square of its length, so runs are cut.
    parts = _LONG_RUN_OF_MARKS.split(text.replace("’", "'").replace("‘", "'"))
    return "".join(unicodedata.normalize("NFC", part) for part in parts)


def telling_case(a: str, b: str) -> list[str]:
    """The spellings of a symbol that means something else in the other text's letter case.

    Examples are "Mb" and "MB", "mW" and "MW", and "-d" and "-D". A careless "mb" may be either.
    """
    ours, theirs = set(_CASED.findall(a)), set(_CASED.findall(b))
    shared = {symbol.lower() for symbol in ours} & {symbol.lower() for symbol in theirs}
    clash = min(shared & {symbol.lower() for symbol in ours ^ theirs}, default=None)
    return sorted(symbol for symbol in ours | theirs if symbol.lower() == clash)


def _plain(text: str) -> str:
    # NFKC and casefold() would go too far. They make "2²" equal "22", and "Maße" equal "Masse".
    text = " ".join(text.lower().translate(_QUOTES).split())
    text = _SPACE_AROUND_COMMA.sub(",", text)
    bare = text.lstrip("¿¡").rstrip(_SENTENCE_MARKS)
    is_factorial = bare[-1:].isdigit() and text.partition(bare)[2].startswith("!")
    return bare + "!" if is_factorial else bare or text
