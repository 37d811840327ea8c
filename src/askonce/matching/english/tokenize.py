"""Tidies an English text and splits it into words, each with its kind and its base form.

`pair` reads questions with this, and askonce.matching.answers reads answers.
"""

import re
import unicodedata
from dataclasses import dataclass
from decimal import Decimal
from enum import Enum

from text_to_num import alpha2digit

from askonce.matching.english import words as english
from askonce.matching.english.lexicon import look_up


class Kind(Enum):
    FILLER = "filler"
    MODAL = "modal"
    PRONOUN = "pronoun"
    QUESTION = "question word"
    COORDINATOR = "coordinator"
    LINK = "preposition"
    NEGATION = "negation"
    NUMBER = "number"
    DATE = "date"
    UNIT = "unit"
    IDENTIFIER = "identifier"
    CONTENT = "word"


@dataclass(frozen=True, slots=True, eq=False)
class Word:
    """One occurrence of a word. Two words with the same `key` mean the same.

    `rarity` runs from 0 for a small word to 4.5, and says how much a change of it matters.
    """

    text: str
    key: str
    kind: Kind
    rarity: float = 0.0
    is_name: bool = False
    tense: str = ""

    @property
    def is_plural(self) -> bool:
        """True of "cities", and also of a verb such as "works"."""
        return self.kind is Kind.CONTENT and self.text.endswith("s") and self.text != self.key


# The key and the kind of every listed word.
_LISTED = {
    word: (key, kind)
    for kind, words in {
        Kind.DATE: english.CALENDAR,
        Kind.UNIT: english.UNITS,
        Kind.NUMBER: english.ROMAN,
        Kind.FILLER: {word: word for word in [*english.FILLERS, *english.VERBS]},
        Kind.MODAL: english.MODALS,
        Kind.PRONOUN: english.PRONOUNS,
        Kind.QUESTION: english.QUESTION_WORDS,
        Kind.COORDINATOR: english.COORDINATORS,
        Kind.LINK: english.LINKS,
        Kind.NEGATION: dict.fromkeys(english.NEGATIONS, "not"),
    }.items()
    for word, key in words.items()
}
_QUOTES = str.maketrans("‘’´“”−", "'''\"\"-")
_INITIALS = re.compile(r"\b(?:[A-Za-z]\.){1,5}[A-Za-z]\b\.?")
_NUMBER = re.compile(r"-?(?:\d{1,3}(?:,\d{3})+|\d+|(?=\.\d))(?:\.\d+)?")
_ORDINAL = re.compile(r"(\d+)(?:st|nd|rd|th)")
_GLUED = "|".join(filter(str.isalpha, [*english.UNITS, *english.SHORT_UNITS, *english.SCALES]))
_TOKEN = re.compile(
    rf"""(?:(?<![\w).])|(?![-.])) {_NUMBER.pattern} (?=(?:{_GLUED})?(?!\w|[.:]\d))
       | (?<![\w-]) --?[^\W\d]\w*                     # --force
       | (?<=\w)'s\b
       | (?:(?<![\w.?!)])\.)? \w+ (?:(?:\.|::|:(?=\d))\w+)* (?:\+\+|[+\#](?!\w))?   # .env, a.b, c++
       | (?<=\s)-(?=\ \d) | (?<=\d)!(?!=) | \[\] | \{{\}} | \.\.(?=/)
       | [!:]=+ | -> | <-(?!\d) | [=<>&|/*+%^~@$\#\\]{{2,}}   # an operator is read whole
       | (?<=[+*/^])\ ?\( | \)(?=\ ?[+*/^]) | (?<=\d-)\(  # brackets in a sum
       | (?<=["'`])[.?!:;()-]{{1,3}}(?=["'`])      # punctuation that is asked about
       | (?<=\ )[.?!:;-]{{1,3}}(?=\ (?:do|mean|operator|in)\b)
       | [^\w\s.?!:;'"`()\[\]{{}}–—…-]""",
    re.VERBOSE | re.IGNORECASE,
)
_EMPHASIS = re.compile(r"(?<![\w*])(\*{1,3})(\w[^*]*)(?<=[\w.?!])\1(?![\w*])")
_HYPHEN = re.compile(r"(?<=[^\W\d])-(?=[^\W\d])")
_PRICE = re.compile(r"([$€£¥₹]) ?(\d(?:[,.]?\d)*(?:k\b| 1000+\b)?)")
_QUOTED_WORD = re.compile(r"""(?<!\w)["'`](\w+)["'`](?!\w)""")
_SENTENCE_START = re.compile(r"(?:^|[.?!:] )(\w+)")
_COMMON_ZIPF = 6.5


def tidy(text: str) -> str:
    """Spell out contractions, and drop the courtesy around the question."""
    text = " ".join(unicodedata.normalize("NFC", text).translate(_QUOTES).split())
    text = _EMPHASIS.sub(r"\2", text)
    text = _INITIALS.sub(lambda initials: initials[0].replace(".", ""), text)
    text = " ".join(without_contractions(text).split())
    text = english.CLOSING_COURTESY.sub("", english.OPENING_COURTESY.sub("", text)) or text
    for pattern, plain in english.FRAMES:
        text = pattern.sub(plain, text)
    return text


def without_contractions(text: str) -> str:
    for pattern, full in english.CONTRACTIONS:
        text = pattern.sub(full, text)
    return text


def read(text: str) -> list[Word]:
    """Split tidied text into words. Of the punctuation, only commas are kept."""
    in_digits = alpha2digit(_HYPHEN.sub(" ", text), "en", threshold=0)
    tokens = [token.strip() for token in _TOKEN.findall(_PRICE.sub(r"\2 \1", in_digits))]
    # Capitals mark a name only where the writer also uses lower case.
    cased = sum(token.islower() for token in tokens) > len(tokens) / 3
    openers = set(_SENTENCE_START.findall(text))
    quoted = set(_QUOTED_WORD.findall(text))
    words: list[Word] = []
    for before, token, after in zip(["", *tokens], tokens, [*tokens[1:], ""], strict=False):
        capital = cased and token not in openers and not token.islower() and token != "I"
        literal = token in quoted or (capital and token.isupper() and token.lower() in _LISTED)
        word = _word(before.lower(), token.lower(), after.lower(), capital, literal)
        if token == "A" and (cased or after.islower()) and token not in openers:
            word = Word("a", "a", Kind.IDENTIFIER)
        if words and words[-1].kind is Kind.NUMBER and word.text in english.SCALES:
            word = _scaled(words.pop(), word)
        words.append(word)
    return words


def _word(before: str, text: str, after: str, capital: bool, literal: bool) -> Word:
    """A `literal` word is quoted or in capitals, so it is no small word: "IT" is not "it"."""
    if _NUMBER.fullmatch(text):
        return Word(text, _number(text), Kind.NUMBER)
    if ordinal := _ORDINAL.fullmatch(text):
        is_day = before in english.MONTHS or after in english.MONTHS or after == "of"
        return Word(text, ordinal[1] if is_day else f"{ordinal[1]}th", Kind.NUMBER)
    if text in english.SHORT_UNITS and (before[-1:].isdigit() or before in {"°", "degrees"}):
        return Word(text, english.SHORT_UNITS[text], Kind.UNIT)
    if text == "/" and before.isdigit():
        return Word(text, text, Kind.IDENTIFIER)
    if text == "may" and (before in english.LINKS or before[:1].isdigit() or after[:1].isdigit()):
        return Word(text, text, Kind.DATE)
    if text == "us" and (literal or before in {"the", "in", "a"}):
        return Word(text, "usa", Kind.CONTENT, rarity=2.0, is_name=True)
    if text == "a" and (not after or after in english.LINKS or after in english.COORDINATORS):
        return Word(text, text, Kind.IDENTIFIER)
    if text == "i" and before in english.NUMBERED and not _follows_speaker(after):
        return Word(text, "1", Kind.NUMBER)
    if text in {"do", "have"} and not after:
        return Word(text, text, Kind.CONTENT, rarity=1.0)
    if text in _LISTED:
        key, kind = _LISTED[text]
        if kind in {Kind.UNIT, Kind.DATE, Kind.NUMBER}:
            return Word(text, key, kind, rarity=1.5)
        if literal and kind is not Kind.NEGATION:
            return Word(text, text, Kind.CONTENT, rarity=2.0, is_name=True)
        tense = "past" if text in english.PAST else ""
        return Word(text, english.VERBS.get(text, key), kind, tense=tense)
    if len(text) == 1 or not text.isalpha():
        return Word(text, text, Kind.IDENTIFIER)
    entry = look_up(text)
    rarity = min(max(_COMMON_ZIPF - entry.zipf, 0.3), 4.5)
    is_name = capital or entry.proper or not entry.known
    return Word(text, entry.lemma, Kind.CONTENT, rarity, is_name, entry.tense)


def _follows_speaker(word: str) -> bool:
    """As in "the class I booked", and not in "a type I error"."""
    return word in english.SPEAKERS_VERBS or (word.isalpha() and look_up(word).tense == "past")


def _number(text: str) -> str:
    # Only zero cents are dropped: version 3.10 is not 3.1, and code 007 is not 7.
    return text.replace(",", "").removesuffix(".00")


def _scaled(number: Word, scale: Word) -> Word:
    text = f"{number.text} {scale.text}"
    if not _NUMBER.fullmatch(number.key) or len(number.key) > 12:
        return Word(text, text, Kind.NUMBER)
    value = Decimal(number.key) * english.SCALES[scale.text]
    return Word(text, f"{value.normalize():f}", Kind.NUMBER)
