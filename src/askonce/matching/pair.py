"""Two English questions, read and aligned once for every part of the check."""

import re
from dataclasses import dataclass

from rapidfuzz.distance import Postfix, Prefix

from askonce.matching import english
from askonce.matching.alignment import Alignment, Side, align
from askonce.matching.reading import Kind, read, tidy

# Alignment is quadratic and the model's time grows with length, so both stop here.
_MAX_CHARS = 600
_MAX_WORDS = 90
_SHORT_CHARS = 240
_CONTEXT_WORDS = 10
_WORD = re.compile(r"\w+")


@dataclass(frozen=True)
class Pair:
    """`a` and `b` are the questions without courtesy, contractions or typos, in lower case."""

    a: str
    b: str
    alignment: Alignment
    typed: tuple[str, str]
    is_excerpt: bool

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
    """Give the same pair in either order, or None when too long a stretch of the texts differs."""
    a, b = sorted((a, b), key=lambda text: (text.lower(), text))
    is_long = max(len(a), len(b)) > _SHORT_CHARS
    typed = _differing_stretch(a, b) if is_long else (a, b)
    if max(map(len, typed)) > _MAX_CHARS:
        return None
    a, b = map(tidy, typed)
    # Whoever asks "when" accepts a year or a date. Two questions that both name one must agree.
    if english.WHEN.match(a) or english.WHEN.match(b):
        a, b = (english.WHAT_DATE.sub("when", text) for text in (a, b))
    words = read(a), read(b)
    if max(map(len, words)) > _MAX_WORDS:
        return None
    alignment = align(*words)
    return Pair(_respell(a, alignment), _respell(b, alignment), alignment, typed, is_long)


def _differing_stretch(a: str, b: str) -> tuple[str, str]:
    """Cut a long shared start and end, which would drown out a small difference between them."""
    lower = [text.lower().split() for text in (a, b)]
    start = Prefix.similarity(*lower)
    end = Postfix.similarity(*(words[start:] for words in lower))
    start, end = max(start - _CONTEXT_WORDS, 0), max(end - _CONTEXT_WORDS, 0)
    a, b = (" ".join(text.split()[start : -end or None]) for text in (a, b))
    return a, b


def _respell(text: str, alignment: Alignment) -> str:
    text = _WORD.sub(lambda word: alignment.respelled.get(word[0], word[0]), text.lower())
    return text.rstrip(" .?!") + "?"


def _plain(side: Side) -> list[tuple[str, str, bool]]:
    return [
        (word.key, word.tense, word.is_plural)
        for word in side.written
        if word.key not in english.PADDING or word.kind not in {Kind.FILLER, Kind.COORDINATOR}
    ]
