"""Splits a text in any language into words and sentences, for the rest of the match check."""

import re

from rapidfuzz.distance import Postfix, Prefix

# Chinese, Japanese and Thai put no spaces between words, and Korean adds endings without one.
_UNSPACED = "\u0e00-\u0e7f\u2e80-\ud7ff"
LETTER = rf"[^\W{_UNSPACED}]"
_WORD = re.compile(rf"{LETTER}+|[{_UNSPACED}](?<=\w)")
_SENTENCE_END = re.compile(r"(?<=[.?!؟।])\s+|(?<=[。？！])|\n")


def words(text: str) -> list[str]:
    """The words of a text in lower case. In a script without spaces, each character is one."""
    return _WORD.findall(text.lower())


def sentences(text: str) -> list[str]:
    """The sentences of a text. The end of a line ends one too."""
    return [sentence for part in _SENTENCE_END.split(text) if (sentence := part.strip())]


def shared_ends(a: list[str], b: list[str]) -> tuple[int, int]:
    """How many words two texts share at their start, and how many more at their end."""
    start = Prefix.similarity(a, b)
    return start, Postfix.similarity(a[start:], b[start:])
