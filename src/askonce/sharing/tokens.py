"""Splits a text in any language into tokens, and describes each token for the small model.

A token is a word, a line break or a punctuation mark. Where a script puts no spaces between words
(Chinese, Japanese, Thai) or joins endings to them (Korean), each character is a token.
"""

import unicodedata
from dataclasses import dataclass
from functools import cache, lru_cache

import regex
from wordfreq import available_languages, cB_to_zipf, read_cBpack

from askonce.keys import unicode_form

_UNSPACED = r"\p{Han}\p{Hiragana}\p{Hangul}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
_KATAKANA = r"\p{Katakana}ー"
# Naming a-z first spares most letters the slow tests of their script.
_WORD = rf"[a-z[^\W{_UNSPACED}{_KATAKANA}]]{{1,48}}"
# A number keeps its separators: "INV-20931", "3.12" and "54,000" are one token each.
_MORE_DIGITS = rf"(?:-|(?<=\d)[.,:/])(?=\d){_WORD}"
_TOKEN = regex.compile(
    rf"({_WORD}(?:{_MORE_DIGITS}){{0,5}}|[{_KATAKANA}]{{1,24}}|\n|\S)", regex.VERSION1
)
is_unspaced = regex.compile(f"[{_UNSPACED}]").match
_IS_LETTERS = regex.compile(r"[\p{L}\p{M}]+").fullmatch
_IS_WORD = regex.compile(r"\w").match
_ACCENTS = regex.compile(r"(?<=[\p{Latin}\p{Greek}\p{Cyrillic}])\p{Mn}+")
_LINE_BREAKS = regex.compile(r"[\r\n]+")
_REPEATS = regex.compile(r"(.)\1+")
_DIGITS = regex.compile(r"\d")
_SEPARATORS = regex.compile(r"[-.,:/]")
_LONG_NUMBERS = regex.compile(r"\d{4,}")
_LONGEST_SHAPE = 5
_SHORTEST_STEM = 3
_LONGEST_ENDING = 3
_OTHER_LANGUAGES = "ar cs de el es fa fi fr he hi id it nl pl pt ru sv tr uk vi"


@dataclass(frozen=True, slots=True)
class Token:
    """What is known about one spelling, whatever text it stands in."""

    plain: str
    """In lower case, without accents, and with every digit as 0."""
    shape: str
    """Its kinds of character: "Aa" for "Maria", "0" for "2048", "a0" for "hunter22"."""
    stems: tuple[str, ...]
    """Empty for punctuation."""
    english_zipf: int
    """The log10 of its uses per billion English words: 7 for "the", and 0 for any under 3."""
    other_zipf: int
    """The same in the other language that uses it most, and 0 for any under 4."""


class Text:
    """A text with its tokens. `spellings[i]` is the i-th token as it was written."""

    def __init__(self, text: str) -> None:
        text = _LINE_BREAKS.sub("\n", text)
        # The tokens alternate with the spaces around them.
        self._parts: list[str] = _TOKEN.split(unicode_form(text))
        self.spellings = self._parts[1::2]

    def between(self, start: int, end: int) -> str:
        """The text from token `start` up to token `end`, as it was written."""
        return "".join(self._parts[2 * start + 1 : 2 * end])


@lru_cache(maxsize=20_000)
def describe(spelling: str) -> Token:
    english, other = _zipf_tables()
    plain = _plain(spelling)
    return Token(
        plain=_DIGITS.sub("0", plain),
        shape=_shape(spelling) if _IS_WORD(spelling) else plain,
        stems=stems(spelling),
        english_zipf=english.get(spelling.casefold(), 0),
        other_zipf=other.get(spelling.casefold(), 0),
    )


@lru_cache(maxsize=20_000)
def stems(spelling: str) -> tuple[str, ...]:
    """Two spellings that share a stem count as one word: "Anna" and "anno", "A-1234" and "1234"."""
    word = _plain(spelling)
    if word.isalpha() or (not word.isascii() and _IS_LETTERS(word)):
        shortest = max(_SHORTEST_STEM, len(word) - _LONGEST_ENDING, (len(word) + 1) // 2)
        return (word, *[word[:length] for length in range(len(word) - 1, shortest - 1, -1)])
    return (_SEPARATORS.sub("", word), *_LONG_NUMBERS.findall(word)) if _IS_WORD(spelling) else ()


def _plain(spelling: str) -> str:
    if spelling.isascii():
        return spelling.lower()
    decomposed = unicodedata.normalize("NFKD", spelling).casefold()
    return unicodedata.normalize("NFC", _ACCENTS.sub("", decomposed))


def _shape(word: str) -> str:
    kinds = "".join(map(_kind_of_character, word))
    shape = _REPEATS.sub(r"\1", kinds)
    if len(shape) <= _LONGEST_SHAPE:
        return shape
    return "0mixed" if "0" in shape else shape[:3]


def _kind_of_character(character: str) -> str:
    if character.isdigit():
        return "0"
    if character.isupper():
        return "A"
    if character.islower():
        return "a"
    return character if character.isascii() else "x"


@cache
def _zipf_tables() -> tuple[dict[str, int], dict[str, int]]:
    return _zipf_table(["en"], 3), _zipf_table(_OTHER_LANGUAGES.split(), 4)


def _zipf_table(languages: list[str], lowest: int) -> dict[str, int]:
    """Only the common words are kept, because wordfreq's own lookup would hold every list."""
    table: dict[str, int] = {}
    files = available_languages("small")
    for language in languages:
        for centibels, words in enumerate(read_cBpack(files[language])):
            zipf = int(cB_to_zipf(-centibels))
            if zipf >= lowest:
                table.update((word, zipf) for word in words if table.get(word, 0) < zipf)
    return table
