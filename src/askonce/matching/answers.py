"""The default comparator: do two English answers to one question say the same?

Generated answers are never worded alike, and one often says more than the other. So this looks
for a contradiction, and otherwise only asks that they speak of the same things.
"""

import re
from collections import defaultdict
from collections.abc import Sequence
from itertools import chain, dropwhile, product

from askonce.matching.english.opposites import are_opposite
from askonce.matching.english.tokenize import Kind, Word, read, without_contractions
from askonce.matching.exact import nearly_exact

# List markers, emphasis and citations: none of them is a number or a name.
_MARKUP = re.compile(r"^[ \t]*(?:(?:step )?\d{1,2}[.):]|[-*•>#]+) |[*`]+|\[\^?\d+\]", re.I | re.M)
_SENTENCE_END = re.compile(r"(?<=[.?!;])\s+|\n")
_YES_OR_NO = re.compile(r"\W*(?:(yes|yep)\b|(?:no|nope)(?= ?(?:[,.!:;–—-]|$)))", re.I)
_CONDITIONS = {"if", "when", "unless", "once", "until"}
_JOINTS = {",", "but", "because", "while", "so", "although"}
_TELLING = {Kind.CONTENT, Kind.IDENTIFIER, Kind.NUMBER, Kind.DATE}
_IN_HOURS = {"minute": 1 / 60, "hour": 1, "day": 24, "week": 168, "month": 720, "year": 8640}
_OPENING_WORDS = 60
_STEM = 5  # letters
_LEAST_SHARED = 0.25  # of the shorter answer's stems


def answers_agree(cached: str, fresh: str) -> bool:
    """Whether two answers share their subject, and no yes or no, number or name conflicts."""
    if nearly_exact(cached, fresh):
        return True
    a, b = _Claims(cached), _Claims(fresh)
    said_both = a.says_yes is not None and b.says_yes is not None
    if said_both and a.says_yes != b.says_yes:
        return False
    if _facts_conflict(a, b) or _denies(a, b) or _denies(b, a) or _opposed(a, b):
        return False
    if said_both:
        return True
    if a.is_negative != b.is_negative:
        return False
    if a.amounts["numbers"] & b.amounts["numbers"]:
        return True
    shared, fewest = len(a.stems & b.stems), min(len(a.stems), len(b.stems))
    return shared > 0 and shared >= _LEAST_SHARED * fewest


class _Claims:
    """What an answer says, in the parts that can be compared.

    `says_yes` is None unless it opens with a yes or a no. `denied` holds the word that each negated
    clause denies, and `affirmed` every word of the other clauses. `is_negative` says that it opens
    with a no, or else with a negated sentence.
    """

    def __init__(self, text: str) -> None:
        text = _MARKUP.sub("", text.replace("’", "'"))
        stance = _YES_OR_NO.match(text)
        self.says_yes = bool(stance[1]) if stance else None
        text = without_contractions(text[stance.end() :] if stance else text)
        sentences = [words for part in _SENTENCE_END.split(text) if (words := read(part))]
        self.words = [word for sentence in sentences for word in sentence]
        self.stems = {_stem(word) for word in self.words if word.kind in _TELLING}
        self.amounts = _amounts(self.words)
        self.affirmed: set[str] = set()
        self.denied: set[str] = set()
        for clause in chain.from_iterable(map(_clauses, sentences)):
            if _is_negated(clause):
                after = dropwhile(lambda word: word.kind is not Kind.NEGATION, clause)
                self.denied.update([word.key for word in after if word.kind in _TELLING][:1])
            else:
                self.affirmed.update(word.key for word in clause)
        claims = [clause for words in sentences[:1] for clause in _clauses(words)]
        self.is_negative = not self.says_yes if stance else any(map(_is_negated, claims))


def _facts_conflict(a: _Claims, b: _Claims) -> bool:
    """Whether each gives an amount, a date or a name that the other lacks."""
    for unit in a.amounts.keys() & b.amounts.keys():
        if a.amounts[unit] - b.amounts[unit] and b.amounts[unit] - a.amounts[unit]:
            return True
    return bool(_own_facts(a, b) & _own_facts(b, a))


def _own_facts(one: _Claims, other: _Claims) -> set[str]:
    """Which of "date", "identifier" and "name" occur among the words that the other lacks."""
    keys = {word.key for word in other.words}
    own = [word for word in one.words if word.key not in keys]
    kinds = {word.kind.value for word in own if word.kind in {Kind.DATE, Kind.IDENTIFIER}}
    return kinds | {"name" for word in own if word.is_name}


def _amounts(words: list[Word]) -> dict[str, set[str]]:
    """The numbers given in each unit, and under "numbers" and "units" all of either.

    Durations are turned into hours, so that "two weeks" equals "14 days".
    """
    amounts = defaultdict(set)
    units = {word for word in words if word.kind is Kind.UNIT}
    for at, word in enumerate(words):
        if word.kind is Kind.NUMBER:
            value, near = word.key, words[at + 1 : at + 2] + words[max(at - 1, 0) : at]
            if unit := next((w for w in near if w in units and not w.text.endswith("ly")), None):
                units.remove(unit)
                measure = unit.key
                if measure in _IN_HOURS and value.isdecimal():
                    measure, value = "time", f"{float(value) * _IN_HOURS[measure]:g}"
                amounts[measure].add(value)
                amounts["units"].add(measure)
            amounts["numbers"].add(value)
    amounts["other units"] = {unit.key for unit in units}  # as in "100 requests a minute"
    return amounts


def _clauses(sentence: Sequence[Word]) -> list[list[Word]]:
    """The clauses that claim something. A condition, such as "if it is late", does not."""
    clauses: list[list[Word]] = [[]]
    for word in sentence:
        if word.key in _CONDITIONS or word.key in _JOINTS:
            clauses.append([])
        clauses[-1].append(word)
    return [clause for clause in clauses if clause and clause[0].key not in _CONDITIONS]


def _is_negated(words: Sequence[Word]) -> bool:
    return any(word.kind is Kind.NEGATION for word in words)


def _denies(one: _Claims, other: _Claims) -> bool:
    return bool((one.denied - one.affirmed) & (other.affirmed - other.denied))


def _opposed(a: _Claims, b: _Claims) -> bool:
    """Whether the openings affirm opposites, as "enabled" and "disabled"."""
    own_a, own_b = (
        {word.key for word in one.words[:_OPENING_WORDS]} & one.affirmed - other.affirmed
        for one, other in ((a, b), (b, a))
    )
    return any(are_opposite(x, y) for x, y in product(own_a, own_b))


def _stem(word: Word) -> str:
    return word.key[:_STEM] if word.kind is Kind.CONTENT else word.key
