"""Splitting text into words, in any script, for `terms.py`, `reports.py` and `rewording.py`."""

import regex

from askonce.keys import unicode_form

# These scripts do not set every word apart with spaces, so each character counts as a word.
_UNSPACED = r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Hangul}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}ー]"
_WORD = regex.compile(
    rf"""{_UNSPACED}\p{{M}}*
       | [[\p{{L}}\p{{M}}\p{{N}}]--{_UNSPACED}]+
       | [\p{{S}}#%&@*]   # a symbol can be all that tells two names apart, as in C++ and C#""",
    regex.VERBOSE | regex.VERSION1,
)


def words(text: str) -> tuple[str, ...]:
    """The words and symbols of a text, in one letter case. Punctuation only separates them."""
    folded = unicode_form(text).casefold()
    # Turkish has an i with a dot and one without, in both cases. Here all four are the same.
    return tuple(_WORD.findall(folded.replace("i\u0307", "i").replace("\u0131", "i")))
