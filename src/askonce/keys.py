"""The hashes that rows are found by, and the rules for when two texts count as the same.

`semantic/partition.py` builds an entry's keys from these. They are part of the stored format, so
changing what they return takes a migration.
"""

import re
import unicodedata
from hashlib import blake2b, sha256

# Unicode's tags for another shape of the same character, such as a full-width letter. Superscripts
# and fractions are left out, because 2⁵ is not 25.
_SAME_MEANING = ("<wide>", "<narrow>", "<compat>", "<initial>", "<medial>", "<final>", "<isolated>")
# Normalizing a run of combining marks takes quadratic time, so text with a longer run than this is
# left as it is. No language needs more than 30.
_MOST_MARKS_IN_A_ROW = 256

_UNUSUAL_SPACING = re.compile(r"  |[\t\r\n]")
_LOOKS_LAID_OUT = re.compile(
    r"""[][(){};<>#|`=:]       # the punctuation of programs and data files
      | \n[ \t]*[-*][ ]        # an item of a list
      | \n[^\n]*\n[ \t]        # an indented line, after two others""",
    re.VERBOSE,
)
_QUOTE_OR_BRACKET = r"""(?:[]["`“”„«»(){}]|(?<![A-Za-z])'|'(?![A-Za-z]))"""  # not an apostrophe
_QUOTED_STRETCH = re.compile(f"{_QUOTE_OR_BRACKET}.*{_QUOTE_OR_BRACKET}", re.DOTALL)


def digest(*parts: str) -> bytes:
    """Hash strings to 16 bytes. They are joined with NUL, so only the last may contain one."""
    return blake2b("\0".join(parts).encode(), digest_size=16).digest()


def plain_form(question: str) -> str:
    """The question without differences in spacing or Unicode form."""
    return " ".join(unicode_form(question).split())


def unicode_form(text: str) -> str:
    """The text with one spelling for each character that Unicode can spell in several ways."""
    if text.isascii() or _has_a_run_of_marks(text) or unicodedata.is_normalized("NFKC", text):
        return text
    folded = {
        ord(char): unicodedata.normalize("NFKC", char)
        for char in set(text)
        if unicodedata.decomposition(char).startswith(_SAME_MEANING)
    }
    return unicodedata.normalize("NFC", text.translate(folded))


def with_spacing(key: bytes, question: str) -> bytes:
    """Add the question's spacing to a key made from its plain form, if that spacing may matter.

    Spacing may matter in a program, a data file or a list that spans several lines, and between
    quotes or brackets.
    """
    if not _UNUSUAL_SPACING.search(question):
        return key
    text = question.rstrip(" \t\r\n").lstrip("\r\n")
    quoted = _QUOTED_STRETCH.search(text)
    if ("\n" in text and _LOOKS_LAID_OUT.search(text)) or (
        quoted and _UNUSUAL_SPACING.search(quoted[0])
    ):
        return sha256(key + text.encode()).digest()[:16]  # SHA-256, so a migration can do it in SQL
    return key


def _has_a_run_of_marks(text: str) -> bool:
    if len(text) <= _MOST_MARKS_IN_A_ROW:
        return False
    marks = "".join(
        c for c in set(text) if unicodedata.combining(unicodedata.normalize("NFKD", c)[0])
    )
    runs = re.findall(f"[{marks}]+", text) if marks else []
    return max(map(len, runs), default=0) > _MOST_MARKS_IN_A_ROW
