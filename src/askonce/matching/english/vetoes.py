"""Differences between English questions that change the answer, however alike the rest is.

`Comparison.veto` calls this.
"""

from collections.abc import Iterator, Sequence
from itertools import pairwise, product, takewhile, zip_longest

from askonce.matching.english import words as english
from askonce.matching.english.align import Alignment, Side
from askonce.matching.english.opposites import are_opposite
from askonce.matching.english.order import swapped_roles
from askonce.matching.english.pair import Pair
from askonce.matching.english.tokenize import Kind, Word

# These are often no number or symbol at all: "which one", "first of all", "salt & pepper".
_LOOSE = {"1", "1st", "&", "=", "*"}
_SMALL_CONTRASTS = [("and", "or"), ("can", "must")]
_EXACT_KINDS = (Kind.NUMBER, Kind.DATE, Kind.IDENTIFIER)
_NOUNS = {Kind.CONTENT, Kind.NUMBER, Kind.UNIT}
_CLAUSE_ENDS = {",", "but", "if", "when", "because", "while"}
_DIRECTIONS = ({"to", "from"}, {"in", "out"}, {"to", "out"})
# "Where do I turn it off?" is "How do I turn it off?", and "When will it come?" is "How long".
_SAME_ASKS = ({"a place", "a method"}, {"a time", "a duration"}, {"a time", "a frequency"})


def english_veto(pair: Pair) -> str | None:
    """Say why the two questions cannot share an answer, or return None."""
    return next(_vetoes(pair), None)


def exact_word_veto(alignment: Alignment, *, even_if_added: bool) -> str | None:
    """A number, date or identifier in place of another, or also one that only one side has."""
    for kind in _EXACT_KINDS:
        ours, theirs = alignment.a.only(kind), alignment.b.only(kind)
        is_firm = [any(word.text not in _LOOSE for word in side) for side in (ours, theirs)]
        if all(is_firm) or (even_if_added and (any(is_firm) or (ours and theirs))):
            return f"{kind.value} differs: {quoted(ours, theirs)}"
    return None


def quoted(*sides: Sequence[Word]) -> str:
    """The first few words of each side, for a reason."""
    return " / ".join(repr(" ".join(w.text for w in side[:3])[:40]) for side in sides if side)


def _vetoes(pair: Pair) -> Iterator[str]:
    a, b = pair.alignment.a, pair.alignment.b
    for x, y in product(a.extra, b.extra):
        if are_opposite(x.key, y.key) or are_opposite(x.text, y.text):
            yield f"opposites: {quoted([x], [y])}"
    yield from _negation(a, b)
    yield from _negation(b, a)
    if reason := exact_word_veto(pair.alignment, even_if_added=True):
        yield reason
    if a.only(Kind.UNIT) and b.only(Kind.UNIT):
        yield f"unit differs: {quoted(a.only(Kind.UNIT), b.only(Kind.UNIT))}"
    names_a, names_b = ([word for word in side.extra if word.is_name] for side in (a, b))
    names_a, names_b = _unrelated(names_a, b.extra), _unrelated(names_b, a.extra)
    if names_a and names_b:
        yield f"name differs: {quoted(names_a, names_b)}"
    yield from _only_difference(a, b)
    yield from _only_difference(b, a)
    if swapped := swapped_roles(pair.alignment):
        yield f"roles swapped: {quoted(swapped[:1], swapped[1:])}"
    for (x, around_x), (y, around_y) in product(_extra_links(a), _extra_links(b)):
        if {x.key, y.key} in _DIRECTIONS and any(map(str.__eq__, around_x, around_y)):
            yield f"direction differs: {quoted([x], [y])}"
    asks_a, asks_b = _asks(pair.a), _asks(pair.b)
    ask_alike = any(x == y or {x, y} in _SAME_ASKS for x, y in product(asks_a, asks_b))
    if asks_a and asks_b and not ask_alike:
        yield f"one asks for {min(asks_a)}, the other for {min(asks_b)}"


def _asks(text: str) -> set[str]:
    """The kinds of answer that a tidied question plainly asks for."""
    return {wanted for wanted, pattern in english.ASKS.items() if pattern.search(text)}


def _only_difference(side: Side, other: Side) -> Iterator[str]:
    """Small words that matter only when they are all that differs. A rewording uses them freely."""
    ours, theirs = side.only(Kind.CONTENT), other.only(Kind.CONTENT)
    if theirs:
        return
    if qualifiers := [word for word in side.extra if word.text in english.QUALIFIERS]:
        yield f"qualifier added: {quoted(qualifiers)}"
    for word, after in zip_longest(other.written, other.written[1:]):
        # Before a noun, as in "which us state", the pronoun is the name typed in lower case.
        is_pronoun = word in other.only(Kind.PRONOUN) and not (after and after.kind in _NOUNS)
        if is_pronoun and any(name.is_name and name.text == word.text for name in side.extra):
            yield f"name differs: only one has {quoted([word])} as a name"
    if ours:
        return
    if _tense_differs(side, other):
        yield "tense differs: only one asks about the past"
    if (bounds := _bounds(side)) and not _bounds(other):
        yield f"qualifier added: {quoted(bounds)}"
    here, there = ({word.key for word in each.written} for each in (side, other))
    for x, y in _SMALL_CONTRASTS:
        if x in here - there and y in there - here:
            yield f"one says {x!r}, the other {y!r}"


def _tense_differs(side: Side, other: Side) -> bool:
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


def _bounds(side: Side) -> list[Word]:
    """Words that turn a number or a date into a limit, as in "over 50" and "by Monday"."""
    return [
        word
        for word, after in pairwise(side.words)
        if word.text in english.BOUNDS and after.kind in {Kind.NUMBER, Kind.DATE}
    ]


def _unrelated(names: Sequence[Word], others: Sequence[Word]) -> list[Word]:
    """Leave out a long name that the other side has with an ending, as Postgres and PostgreSQL."""
    return [name for name in names if all(name.key[:7] != word.key[:7] for word in others)]


def _negation(side: Side, other: Side) -> Iterator[str]:
    negations = side.only(Kind.NEGATION)
    implied = any(w.key in english.FAILURES or w.text.startswith("un") for w in other.extra)
    if negations and not implied:
        yield f"negation differs: {quoted(negations)}"
    denied = {word.key for clause in _negated(other) for word in clause}
    said = {word.key for word in other.words}
    for first, *_ in _negated(side):
        if denied and first.key in said - denied and not _is_subject(first, side):
            yield f"negation differs: only one denies {quoted([first])}"


def _negated(side: Side) -> Iterator[list[Word]]:
    """The content words from each negation to the end of its clause."""
    for at, word in enumerate(side.words):
        if word.kind is Kind.NEGATION:
            clause = takewhile(lambda w: w.key not in _CLAUSE_ENDS, side.words[at + 1 :])
            if telling := [w for w in clause if w.kind not in {Kind.PRONOUN, Kind.LINK}]:
                yield telling


def _is_subject(word: Word, side: Side) -> bool:
    """Whether it is the subject. "Why is not my card working" denies "working", not "card"."""
    opening = side.written[: side.written.index(word)]
    return all(w.kind not in {Kind.CONTENT, Kind.IDENTIFIER} for w in opening)


def _extra_links(side: Side) -> list[tuple[Word, tuple[str, str]]]:
    """Each preposition that the other side lacks, with its two neighbours."""
    words = [w for w in side.words if w.kind is not Kind.PRONOUN]
    keys = ["", *(word.key for word in words), ""]
    links = side.only(Kind.LINK)
    return [(w, (keys[at], keys[at + 2])) for at, w in enumerate(words) if w in links]
