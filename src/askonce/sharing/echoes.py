"""Finds the words of a question that its answer repeats, and describes each for the small model.

Such a word is an echo. Most echoes are harmless, such as the product that was asked about. What
tells a name or an order number from those is its spelling, its rarity and the words around it on
both sides: "this is Tom." in the question, and "Hi Tom!" in the answer.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise, product

from askonce.sharing.tokens import Text, Token, describe, is_unspaced, stems

# Words this common in English ("the", "will") count only where the answer capitalises them.
_FUNCTION_WORD_ZIPF = 6
_NEAR = 3
_FAR = 7
_EDGE = Token("|", "|", (), 0, 0)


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
    """Yield at most four echoes for each distinct word of the answer."""
    asked: dict[str, tuple[int, int]] = {}
    for word, (first, last) in _places(question).items():
        for stem in stems(word):
            earliest, latest = asked.get(stem, (first, last))
            asked[stem] = min(first, earliest), max(last, latest)
    for word, places in _places(answer).items():
        asked_at = next(filter(None, map(asked.get, stems(word))), None)
        if not asked_at:
            continue
        token = describe(word)
        if token.english_zipf >= _FUNCTION_WORD_ZIPF and token.shape != "Aa":
            continue
        for in_question, in_answer in product(set(asked_at), set(places)):
            yield _echo(question, in_question, answer, in_answer)


def _places(text: Text) -> dict[str, tuple[int, int]]:
    """The first and the last place of each spelling.

    In a script without spaces, every two neighbouring characters count as a word.
    """
    words = text.spellings
    if unspaced := {word for word in words if not word.isascii() and is_unspaced(word)}:
        words = [a + b if a in unspaced and b in unspaced else a for a, b in pairwise([*words, ""])]
    last = {word: place for place, word in enumerate(words)}
    first = dict(zip(reversed(words), range(len(words) - 1, -1, -1), strict=True))
    return {word: (first[word], place) for word, place in last.items()}


def _echo(question: Text, in_question: int, answer: Text, in_answer: int) -> Echo:
    asked, answered = _around(question, in_question), _around(answer, in_answer)
    word, repeated = asked[_NEAR], answered[_NEAR]
    rarity = f"{repeated.english_zipf}{repeated.other_zipf}"
    shapes = f"{word.shape} {repeated.shape}"
    # A word in a passage that the answer quotes has the same neighbours in both texts.
    same = "".join("01"[a.plain == b.plain] for a, b in zip(asked, answered, strict=True))
    length = len(question.spellings)
    from_edge = min(in_question, length - 1 - in_question)
    form = [
        f"neighbours {same}",
        f"next neighbours {same[_NEAR - 1 : _NEAR + 2]} {repeated.shape}",
        f"place {min(length.bit_length(), 9)} {min(from_edge.bit_length(), 7)}",
        "echo",
        f"shapes {shapes}",
        f"english {repeated.shape} {repeated.english_zipf}",
        f"rarity {repeated.shape} {rarity}",
        f"length {repeated.shape} {min(len(repeated.plain), 9)}",
        f"same {word.stems[0] == repeated.stems[0]} {repeated.shape}",
    ]
    wording = [
        f"word {repeated.plain}",
        f"start {repeated.plain[:5]}",
        f"ending {repeated.plain[-3:]}",
    ]
    for side, text, place in (("q", question, in_question), ("a", answer, in_answer)):
        earlier = text.spellings[max(place - _FAR, 0) : place]
        wording += {f"{side} earlier {describe(spelling).plain}" for spelling in earlier}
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
        ]
    return Echo(in_question, in_answer, form, wording)


def _around(text: Text, place: int) -> list[Token]:
    places = range(place - _NEAR, place + _NEAR + 1)
    return [describe(text.spellings[i]) if 0 <= i < len(text.spellings) else _EDGE for i in places]
