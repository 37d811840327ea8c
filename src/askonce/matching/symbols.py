"""Compares the numbers and identifiers of two texts, in any language.

A model finds "error E102" very like "error E120", so these are never left to it. The match check's
vetoes call this for every pair that the English rules do not read.
"""

import re
import unicodedata

from text_to_num import alpha2digit

from askonce.matching.text import words

_SPELLED_NUMBERS = {"de", "en", "es", "fr", "it", "nl", "pt"}  # the languages that text2num reads
# People write numbers up to this one as words, so the other text may hold it in a form we miss.
_LARGEST_SPELLED = 12
_NUMBER = re.compile(r"(?:(?<![\w)])-)?\d+(?:[.,:]\d+)*")
_IDENTIFIER = re.compile(
    r"""(?<!\w) [A-Za-z]+ (?:[\d_]\w*|\+\+|\#)           # E102, user_id, C++
      | (?<=[a-z]\ ) [A-HJ-Z] (?![\w'.À-ž-])            # the B of "plan B"
      | (?<![\wÀ-ž-]) --?[A-Za-z][\w-]*                 # a command's flag
      | [=<>&|*+%^~$€£¥₹₽₩×÷]+ | (?<=\d)\ ?[/-](?=\ ?\d)""",
    re.VERBOSE | re.ASCII,
)


def numbers(text: str, language: str) -> list[str]:
    """The numbers of a text in order, in the digits 0 to 9."""
    if language in _SPELLED_NUMBERS:
        text = alpha2digit(text, language, threshold=2)  # "one" is also an article
    return [
        "".join(str(unicodedata.digit(char, char)) for char in number)
        for number in _NUMBER.findall(text)
    ]


def symbols_differ(a: str, b: str, language: str, *, is_one_sentence: bool) -> str | None:
    """Say which number or identifier rules out a match, or return None.

    In a message of several sentences, a number that only one text has may be small talk or part
    of a signature. That is left to the score.
    """
    ours, theirs = numbers(a, language), numbers(b, language)
    only_a, only_b = sorted({*ours} - {*theirs}), sorted({*theirs} - {*ours})
    is_added = is_one_sentence and not all(map(_may_be_spelled, only_a + only_b))
    if (only_a and only_b) or is_added:
        return f"number differs: {' / '.join(map(repr, only_a[:1] + only_b[:1]))}"
    if (
        ours != theirs
        and sorted(ours) == sorted(theirs)
        and _without_digits(a) == _without_digits(b)
    ):
        return "numbers swapped"
    ours, theirs = ([each.strip().lower() for each in _IDENTIFIER.findall(t)] for t in (a, b))
    only_a, only_b = sorted({*ours} - {*theirs}), sorted({*theirs} - {*ours})
    if only_a and only_b:
        return f"identifier differs: {only_a[0]!r} / {only_b[0]!r}"
    return None


def _may_be_spelled(number: str) -> bool:
    return number.isdigit() and len(number) <= 2 and int(number) <= _LARGEST_SPELLED


def _without_digits(text: str) -> list[str]:
    return words(_NUMBER.sub("", text))
