"""Finds the words of a question that its answer repeats, and describes each for the small model.

Such a word is an echo. Most echoes are harmless, such as the product that was asked about. What
tells a name or an order number from those is its spelling, its rarity and the words around it on
both sides: "this is Tom." in the question, and "Hi Tom!" in the answer.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product

from askonce.sharing.words import Text, Token, describe

# Words this common in English ("the", "will") count only where the answer capitalises them.
_FUNCTION_WORD_ZIPF = 6
_NEAR = 3
_EDGE = Token("|", "|", (), False, 0, 0)


@dataclass(frozen=True, slots=True)
class Echo:
    """A repeated word, as its position among the tokens of each text, and its features.

    `form` holds the features that mean the same in every language, and `wording` the others.
    """

    in_question: int
    in_answer: int
    form: list[str]
    wording: list[str]


def find_echoes(question: Text, answer: Text) -> Iterator[Echo]:
    """Yield a bounded number of echoes for each distinct word of the answer."""
    asked: dict[str, list[int]] = {}
    for stems, places in _distinct_words(question):
        for stem in stems:
            known = asked.get(stem, places)
            asked[stem] = sorted({min(known[0], places[0]), max(known[-1], places[-1])})
    for stems, places in _distinct_words(answer):
        stem = next(filter(asked.__contains__, stems), None)
        word = describe(answer.spellings[places[0]])
        if stem is None or (word.english_zipf >= _FUNCTION_WORD_ZIPF and word.shape != "Aa"):
            continue
        for in_question, in_answer in product(asked[stem], places):
            yield _echo(question, in_question, answer, in_answer)


def _distinct_words(text: Text) -> Iterator[tuple[tuple[str, ...], list[int]]]:
    """Each spelling's stems, with the first and the last place where it stands.

    In a script without spaces, every two neighbouring characters count as a word.
    """
    spellings = text.spellings
    first: dict[str, int] = {}
    last: dict[str, int] = {}
    unspaced = {spelling for spelling in set(spellings) if describe(spelling).is_unspaced}
    pairs = set()
    for place, word in enumerate(spellings):
        if word in unspaced:
            following = spellings[place + 1] if place + 1 < len(spellings) else ""
            if following in unspaced:
                pairs.add(pair := word + following)
                first.setdefault(pair, place)
                last[pair] = place
                continue
        first.setdefault(word, place)
        last[word] = place
    for word, place in first.items():
        stems = (word,) if word in pairs else describe(word).stems
        if stems:
            yield stems, [place] if place == last[word] else [place, last[word]]


def _echo(question: Text, in_question: int, answer: Text, in_answer: int) -> Echo:
    asked, answered = _around(question, in_question), _around(answer, in_answer)
    word, repeated = asked[_NEAR], answered[_NEAR]
    rarity = f"{repeated.english_zipf}{repeated.other_zipf}"
    shapes = f"{word.shape} {repeated.shape}"
    form = [
        "echo",
        f"shapes {shapes}",
        f"english {repeated.shape} {repeated.english_zipf}",
        f"rarity {repeated.shape} {rarity}",
        f"length {repeated.shape} {min(len(repeated.plain), 9)}",
        f"same {word.stems[0] == repeated.stems[0]} {repeated.shape}",
    ]
    wording = [f"word {repeated.plain}", f"ending {repeated.plain[-3:]}"]
    kind = repeated.shape if "0" not in repeated.shape else "0"
    for side, tokens in (("q", asked), ("a", answered)):
        b3, b2, b1, shape, a1, a2, _ = [token.shape for token in tokens]
        form += [
            f"{side} before {b1} {shape}",
            f"{side} after {shape} {a1}",
            f"{side} around {b1} {shape} {a1}",
            f"{side} two before {b2} {b1} {shape} {a1}",
            f"{side} two after {b1} {shape} {a1} {a2}",
            f"{side} three before {b3} {b2} {b1} {a1}",
        ]
        b3, b2, b1, _, a1, a2, a3 = [token.plain for token in tokens]
        wording += [
            f"{side} -1 {b1}",
            f"{side} -1 {b1} {kind}",
            f"{side} -2 {b2} {b1}",
            f"{side} -2 {b2} {b1} {kind}",
            f"{side} -3 {b3} {b2} {b1}",
            f"{side} +1 {a1}",
            f"{side} +2 {a1} {a2}",
            f"{side} +3 {a2} {a3}",
            f"{side} second {a2}",
            f"{side} between {b1} {a1}",
            *(f"{side} near {kind} {near}" for near in (b3, b2, b1)),
            *(f"{side} near {near}" for near in (b3, b2)),
        ]
    return Echo(in_question, in_answer, form, wording)


def _around(text: Text, place: int) -> list[Token]:
    places = range(place - _NEAR, place + _NEAR + 1)
    return [describe(text.spellings[i]) if 0 <= i < len(text.spellings) else _EDGE for i in places]
