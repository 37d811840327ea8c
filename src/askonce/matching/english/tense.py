"""Tells a change of tense that changes the question from one that is only loose usage."""

from askonce.matching.english import words as english
from askonce.matching.english.align import Side
from askonce.matching.english.tokenize import Kind


def tense_differs(side: Side, other: Side) -> bool:
    """Whether `side` asks about the past, and `other` about the future or a state that may change.

    People say "is" and "was" alike of settled facts: "who is the first president of Ghana".
    """
    if _tenses(side) != {"past"}:
        return False
    if _tenses(other) == {"future"}:
        return True
    is_same = [word.key for word in side.written] == [word.key for word in other.written]
    return is_same and _tenses(other) == {"present"} and _may_change(side)


def _tenses(side: Side) -> set[str]:
    """The times that the auxiliary verbs point to."""
    tenses = set()
    for at, word in enumerate(side.written):
        rest = side.written[at + 1 :]
        if word.text in english.FUTURE:
            tenses.add("future")
        elif word.text in {"has", "have"}:
            tenses.add("past" if any(w.tense == "past" for w in rest) else "present")
        elif word.text in english.PAST:
            tenses.add("past")
        elif word.text in english.PRESENT:
            tenses.add("present")
    return tenses


def _may_change(side: Side) -> bool:
    """As in "was the site down" or "who was the mayor of Lyon", with no rank or date to fix it."""
    keys = [word.key for word in side.written]
    if any(word.kind is Kind.NUMBER or word.tense == "past" for word in side.words):
        return False
    return keys[0] == "be" or (keys[:3] == ["who", "be", "the"] and keys[4:5] == ["of"])
