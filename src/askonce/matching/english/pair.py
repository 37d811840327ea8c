"""Two English questions, read and aligned once for every part of the check."""

import re
from dataclasses import dataclass

from askonce.matching.english import words as english
from askonce.matching.english.align import Alignment, Side, align
from askonce.matching.english.tokenize import Kind, read, tidy

# Aligning takes time with the square of the length, so the rules read no more than this.
_MAX_CHARS = 600
_MAX_WORDS = 90
_WORD = re.compile(r"\w+")


@dataclass(frozen=True)
class Pair:
    """`a` and `b` are the questions without courtesy, contractions or typos, in lower case."""

    a: str
    b: str
    alignment: Alignment

    @property
    def has_same_words(self) -> bool:
        """Whether nothing differs but spelling, courtesy, articles and emphasis."""
        a, b = _plain(self.alignment.a), _plain(self.alignment.b)
        return bool(a) and a == b

    @property
    def is_rearranged(self) -> bool:
        """Whether, beyond that, only the order of the words differs."""
        return sorted(_plain(self.alignment.a)) == sorted(_plain(self.alignment.b))


def read_pair(a: str, b: str) -> Pair | None:
    """Read two questions. Their order does not matter. The result is None if one is too long."""
    a, b = sorted((a, b), key=lambda text: (text.lower(), text))
    if max(len(a), len(b)) > _MAX_CHARS:
        return None
    a, b = tidy(a), tidy(b)
    # Whoever asks "when" accepts a year or a date. Two questions that both name one must agree.
    if english.WHEN.match(a) or english.WHEN.match(b):
        a, b = (english.WHAT_DATE.sub("when", text) for text in (a, b))
    words = read(a), read(b)
    if max(map(len, words)) > _MAX_WORDS:
        return None
    alignment = align(*words)
    return Pair(_respell(a, alignment), _respell(b, alignment), alignment)


def _respell(text: str, alignment: Alignment) -> str:
    text = _WORD.sub(lambda word: alignment.respelled.get(word[0], word[0]), text.lower())
    return text.rstrip(" .?!") + "?"


def _plain(side: Side) -> list[tuple[str, str, bool]]:
    return [
        (word.key, word.tense, word.is_plural)
        for word in side.written
        if word.key not in english.PADDING or word.kind not in {Kind.FILLER, Kind.COORDINATOR}
    ]
