"""Pairs each word of one question with the word that says the same in the other.

`pair` calls this. The words that are left without a partner are a side's *extra* words, and most
of the vetoes and measures look at those.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

from askonce.matching.english.lexicon import is_typo, look_up
from askonce.matching.english.tokenize import Kind, Word

_LONGEST_ACRONYM = 5


@dataclass(frozen=True)
class Side:
    """One question of a pair."""

    written: Sequence[Word]
    words: Sequence[Word]
    """Without fillers and modals, which move about freely as a question is reworded."""
    extra: Sequence[Word]
    """The words that the other question does not have."""

    def only(self, *kinds: Kind) -> list[Word]:
        """The words of these kinds that only this question has."""
        return [word for word in self.extra if word.kind in kinds]


@dataclass(frozen=True)
class Run:
    """`length` words that both questions have in a row, starting at `a` and at `b`."""

    a: int
    b: int
    length: int


@dataclass(frozen=True)
class Alignment:
    """`runs` are in the order of `a`. `respelled` maps each typo to the word that was meant."""

    a: Side
    b: Side
    runs: Sequence[Run]
    respelled: dict[str, str]


def align(a: Sequence[Word], b: Sequence[Word]) -> Alignment:
    """Match up two questions, seeing through typos, split compounds and acronyms."""
    a, b = _labelled(a, b), _labelled(b, a)
    a, b = _join(a, b), _join(b, a)
    typos_a, typos_b = _typos(a, b), _typos(b, a)
    written_a = [replace(typos_a.get(word, word)) for word in a]
    written_b = [replace(typos_b.get(word, word)) for word in b]
    a, b = (
        [word for word in written if word.kind not in {Kind.FILLER, Kind.MODAL}]
        for written in (written_a, written_b)
    )
    respelled = {typed.text: meant.text for typed, meant in (typos_a | typos_b).items()}
    runs = _runs(a, b)
    return Alignment(
        _side(written_a, a, b, {run.a + i for run in runs for i in range(run.length)}),
        _side(written_b, b, a, {run.b + i for run in runs for i in range(run.length)}),
        runs,
        respelled,
    )


def _side(
    written: Sequence[Word], words: Sequence[Word], other: Sequence[Word], matched: set[int]
) -> Side:
    # Saying a word twice adds nothing, unless it is a negation, a number or a symbol.
    said = {w.key for w in other if w.kind not in {Kind.NEGATION, Kind.NUMBER, Kind.IDENTIFIER}}
    extra = [w for i, w in enumerate(words) if i not in matched and w.key not in said]
    return Side(written, words, extra)


def _labelled(words: Sequence[Word], other: Sequence[Word]) -> list[Word]:
    """Read "vitamin a" or "to us" as the other question does, if it has "vitamin A" or "to US"."""
    labels = {(x.key, y.text): y for x, y in pairwise(other) if y.key == "usa" or _is_label(y)}
    return [*words[:1], *(labels.get((x.key, y.text), y) for x, y in pairwise(words))]


def _is_label(word: Word) -> bool:
    return word.text == "a" and word.kind is Kind.IDENTIFIER


def _join(words: Sequence[Word], other: Sequence[Word]) -> list[Word]:
    """Replace each phrase that the other question writes as one word with that word."""
    keys = {word.key for word in words}
    targets = {
        spelling: word
        for word in other
        if word.key not in keys and word.kind in {Kind.CONTENT, Kind.IDENTIFIER, Kind.UNIT}
        for spelling in (word.text, word.key)
    }
    joined, start = [], 0
    while start < len(words):
        word, length = next(_as_one_word(words, start, targets), (words[start], 1))
        joined.append(word)
        start += length
    return joined


def _as_one_word(
    words: Sequence[Word], start: int, targets: dict[str, Word]
) -> Iterator[tuple[Word, int]]:
    phrase = words[start : start + _LONGEST_ACRONYM]
    if len(phrase) < 2 or not targets:
        return
    first, second = phrase[:2]
    spellings = [first.text + second.text, first.key + second.key]
    if first.kind is Kind.NEGATION:
        spellings.append(f"un{second.text}")
    yield from ((targets[spelling], 2) for spelling in spellings if spelling in targets)
    if first.kind not in {Kind.CONTENT, Kind.NUMBER}:
        return
    for length in range(len(phrase), 1, -1):
        initials = "".join(w.text[0] for w in phrase[:length] if w.key not in {"of", "and"})
        target = targets.get(initials)
        if target and phrase[length - 1].kind is Kind.CONTENT:
            entry = look_up(initials)
            if target.is_name or not entry.known:
                yield target, length


def _typos(words: Sequence[Word], other: Sequence[Word]) -> dict[Word, Word]:
    keys = {word.key for word in other}
    return {
        typed: meant
        for typed in words
        if typed.kind is Kind.CONTENT and typed.key not in keys and not look_up(typed.text).known
        for meant in other
        if is_typo(typed.text, meant.text) or is_typo(typed.text, meant.key)
    }


def _runs(a: Sequence[Word], b: Sequence[Word]) -> list[Run]:
    """Take the longest shared stretches first, so a repeated word goes with its own phrase."""
    places = defaultdict(list)
    for j, word in enumerate(b):
        places[word.key].append(j)
    lengths: dict[tuple[int, int], int] = {}
    for i in reversed(range(len(a))):
        for j in places[a[i].key]:
            lengths[i, j] = 1 + lengths.get((i + 1, j + 1), 0)
    runs: list[Run] = []
    free_a, free_b = set(range(len(a))), set(range(len(b)))
    for i, j in sorted(lengths, key=lambda at: (-lengths[at], abs(at[0] - at[1]))):
        length = 0
        while length < lengths[i, j] and i + length in free_a and j + length in free_b:
            free_a.remove(i + length)
            free_b.remove(j + length)
            length += 1
        if length:
            runs.append(Run(i, j, length))
    return sorted(runs, key=lambda run: run.a)
