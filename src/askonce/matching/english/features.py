"""Measures of how two English questions differ, which the fitted weights turn into a score.

A word is *new* when the other question has neither it nor a related form of it.
"""

from collections.abc import Sequence
from itertools import pairwise
from math import log1p

from askonce.matching.english import words as english
from askonce.matching.english.align import Side
from askonce.matching.english.lexicon import are_related
from askonce.matching.english.order import measure_order
from askonce.matching.english.pair import Pair
from askonce.matching.english.tokenize import Kind, Word
from askonce.matching.english.vetoes import quoted

_TELLING = {Kind.CONTENT, Kind.UNIT, Kind.DATE, Kind.NUMBER, Kind.IDENTIFIER}


def measure_words(pair: Pair) -> dict[str, float]:
    """Every measure but `shared` is zero for the same words, and grows with the difference."""
    a, b = pair.alignment.a, pair.alignment.b
    new_a, new_b = _new_words(a, b), _new_words(b, a)
    less, more = sorted((_weight(new_a), _weight(new_b)))
    shared = _weight([word for word in a.words if word not in a.extra])
    new = new_a + new_b
    yes_or_no = [bool(english.ASKS_YES_OR_NO.search(text)) for text in (pair.a, pair.b)]
    return {
        "shared": log1p(shared),
        "any_new": bool(new),
        "added": log1p(more - less),
        "replaced": log1p(less),
        "only_added": bool(more and not less),
        "one_replaced": len(new_a) == len(new_b) == 1,
        "rarest_replaced": min(max((w.rarity for w in n), default=0) for n in (new_a, new_b)),
        "new_modifiers": log1p(_modifiers(a, new_a) + _modifiers(b, new_b)),
        "new_phrases": log1p(_phrases(a, new_a) + _phrases(b, new_b)),
        "new_units": any(word.kind is not Kind.CONTENT for word in new),
        "related_forms": len(a.only(*_TELLING) + b.only(*_TELLING)) > len(new),
        "answer_types": bool(_answer_type(a) and _answer_type(b)),
        "negation": bool(a.only(Kind.NEGATION) or b.only(Kind.NEGATION)),
        "link_replaced": bool(a.only(Kind.LINK) and b.only(Kind.LINK)),
        "pronoun_replaced": bool(a.only(Kind.PRONOUN) and b.only(Kind.PRONOUN)),
        "yes_or_no": yes_or_no[0] != yes_or_no[1],
        "tense": _is_past(a) != _is_past(b),
        "plural": bool(_plurals(a, b) ^ _plurals(b, a)),
        "modal_replaced": bool(_modals(a) - _modals(b) and _modals(b) - _modals(a)),
        **measure_order(pair.alignment),
    }


def describe_difference(pair: Pair) -> str:
    """The first few words that differ, for a verdict's reason."""
    a, b = pair.alignment.a, pair.alignment.b
    words = quoted(_new_words(a, b), _new_words(b, a)) or quoted(a.extra, b.extra)
    return f"words differ: {words}" if words else "the same words, put another way"


def _new_words(side: Side, other: Side) -> list[Word]:
    """Small words, such as prepositions, are left out."""
    asks_by_pronoun = any(w.key in {"when", "where", "who"} for w in other.only(Kind.QUESTION))
    implied = _answer_type(side) if asks_by_pronoun else None
    return [
        word
        for word in side.only(*_TELLING)
        if word is not implied
        if word.is_name
        or not any(are_related(word.key, twin.key) for twin in other.only(Kind.CONTENT))
    ]


def _weight(words: Sequence[Word]) -> float:
    return sum(word.rarity for word in words)


def _answer_type(side: Side) -> Word | None:
    """The "city" of "what city", if the other question lacks it: "where" may stand for both."""
    for (before, word), after in zip(pairwise(side.written), side.written[2:], strict=False):
        if before.key == "what" and word in side.extra and after.kind is not Kind.CONTENT:
            return word
    return None


def _modifiers(side: Side, new: Sequence[Word]) -> int:
    """New words that narrow a shared one, as "business" does in "business account"."""
    return sum(
        word in new and after.kind is Kind.CONTENT and after not in side.extra
        for word, after in pairwise(side.written)
    )


def _phrases(side: Side, new: Sequence[Word]) -> int:
    """New words that come with their own preposition, as in "on Android"."""
    return sum(
        before.kind is Kind.LINK and before in side.extra and word in new
        for before, word in pairwise(side.words)
    )


def _is_past(side: Side) -> bool:
    return any(word.tense == "past" for word in side.written)


def _plurals(side: Side, other: Side) -> set[str]:
    return {word.key for word in side.words if word.is_plural} & {word.key for word in other.words}


def _modals(side: Side) -> set[str]:
    return {word.key for word in side.written if word.kind is Kind.MODAL}
