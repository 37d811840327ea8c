"""The small model: logistic regressions over hashed features, which need only numpy.

One regression scores each echo (see `echoes.py`). Three more read the question and the opening of
the answer, and score whether the answer is personal, random, or about the present moment.
`SharingCheck` runs it on every answer, and training/sharing_fit.py writes its weights.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from itertools import pairwise
from pathlib import Path
from zlib import crc32

import numpy as np
from numpy.typing import NDArray

from askonce.sharing.echoes import find_echoes
from askonce.sharing.tokens import Text, Token, describe

WEIGHTS = Path(__file__).with_name("weights.npz")
KINDS = ("personal", "random", "now")
TEXT_SLOTS = 2**20
ECHO_SLOTS = 2**20
WEIGHT_STEP = 1 / 24
"""Weights are saved as single bytes, in multiples of this."""

# A request stands at the start or the end of a message, and an answer gives its value early.
QUESTION_END_TOKENS = 30
ANSWER_OPENING_TOKENS = 40
_EXCERPT_TOKENS = 40
_LONGEST_NGRAM = 5
# Added to an echo's log odds. A doubtful echo is a leak more often than a doubtful text is.
_ECHO_MARGIN = 0.75
MOST_ECHOES = 5000
"""An answer with more echoes than this rewrites a long document. It is refused unread."""


@dataclass(frozen=True, slots=True)
class Suspicion:
    """One of `KINDS`, its log odds, and the parts of the question and answer that show it."""

    kind: str
    log_odds: float
    excerpts: tuple[str, str]


def suspicions(question: str, answer: str, other_text: str) -> list[Suspicion]:
    """One for each of `KINDS`, and one for the worst echo in the answer or the other text."""
    asked, answered = Text(question), Text(answer)
    text_weights, _ = load_weights()
    slots, values = text_features(asked, answered)
    scores = (values @ text_weights.take(slots, axis=0) * WEIGHT_STEP).tolist()
    excerpts = _ends(asked), answered.between(0, ANSWER_OPENING_TOKENS)
    found = [Suspicion(kind, score, excerpts) for kind, score in zip(KINDS, scores, strict=True)]
    texts = [answered, Text(other_text)] if other_text else [answered]
    echoes = [echo for text in texts if (echo := _worst_echo(asked, text))]
    return found + sorted(echoes, key=lambda echo: echo.log_odds)[-1:]


def _worst_echo(question: Text, answer: Text) -> Suspicion | None:
    """The echo that is most likely to be the asker's own, with the text around it."""
    _, weights = load_weights()
    worst, highest = None, -np.inf
    for count, echo in enumerate(find_echoes(question, answer)):
        if count == MOST_ECHOES:
            highest = np.inf
            break
        log_odds = float(weights[hashed(echo.form + echo.wording, ECHO_SLOTS)].sum()) * WEIGHT_STEP
        if log_odds > highest:
            worst, highest = echo, log_odds
    if worst is None:
        return None
    excerpts = _around(question, worst.in_question), _around(answer, worst.in_answer)
    return Suspicion("personal", highest + _ECHO_MARGIN, excerpts)


def _ends(question: Text) -> str:
    length = len(question.spellings)
    if length <= 2 * QUESTION_END_TOKENS:
        return question.between(0, length)
    end = question.between(length - QUESTION_END_TOKENS, length)
    return f"{question.between(0, QUESTION_END_TOKENS)} {end}"


def _around(text: Text, place: int) -> str:
    """A short text is returned whole, so that one run of the large model serves every suspicion."""
    start = max(min(place - _EXCERPT_TOKENS // 2, len(text.spellings) - _EXCERPT_TOKENS), 0)
    return text.between(start, start + _EXCERPT_TOKENS)


@cache
def load_weights() -> tuple[NDArray[np.int8], NDArray[np.int8]]:
    with np.load(WEIGHTS) as saved:
        return saved["text"], saved["echo"]


def hashed(features: Iterable[str], slots: int) -> NDArray[np.int64]:
    """The weight slot of each feature. They are encoded in one call, since none holds a tab."""
    encoded = "\t".join(features).encode(errors="replace").split(b"\t")
    return np.fromiter(map(crc32, encoded), np.int64, len(encoded)) % slots


def text_features(question: Text, answer: Text) -> tuple[NDArray[np.int64], NDArray[np.float64]]:
    """The weight slots that the two texts use, and the value of each."""
    asked = question.spellings
    if len(asked) > 2 * QUESTION_END_TOKENS:
        asked = asked[:QUESTION_END_TOKENS] + asked[-QUESTION_END_TOKENS:]
    said = list(map(describe, asked))
    opening = list(map(describe, answer.spellings[:ANSWER_OPENING_TOKENS]))
    groups = [hashed(_what_is_new(said, opening), TEXT_SLOTS)]
    for side, tokens in (("q", said), ("a", opening)):
        words = ["|", *(token.plain for token in tokens), "|"]
        shapes = ["|", *(token.shape for token in tokens), "|"]
        named = {f"{side} {word}" for word in words}
        named.update(f"{side} {a} {b}" for a, b in pairwise(words))
        named.update(f"{side} shape {a} {b}" for a, b in pairwise(shapes))
        named.update(f"either {word[:5]}" for word in words)
        groups.append(hashed(named, TEXT_SLOTS))
        groups.append(_character_ngrams(f" {' '.join(words[1:-1])} ", seed=ord(side)))
    sizes = np.array([len(group) for group in groups])
    return np.concatenate(groups), np.repeat(np.maximum(sizes, 1) ** -0.35, sizes)


def _what_is_new(question: list[Token], answer: list[Token]) -> list[str]:
    """The kinds of word that the answer adds: a time, a price or a password shows here."""
    asked = {token.stems for token in question}
    new = [token for token in answer if token.stems and token.stems not in asked]
    kinds = {
        f"new {token.shape} {bool(token.english_zipf or token.other_zipf)} {len(token.plain) // 3}"
        for token in new
    }
    has_number = any("0" in token.shape for token in new)
    return ["bias", f"adds {min(len(new), 4)} {has_number}", f"number {has_number}", *kinds]


def _character_ngrams(text: str, seed: int) -> NDArray[np.int64]:
    """Hash every run of 3 to 5 characters. They carry over to other forms of a known word."""
    characters = np.frombuffer(text.encode("utf-32-le", "replace"), np.uint32).astype(np.int64)
    hashes, runs = characters + seed * 0x110000, []
    for length in range(2, _LONGEST_NGRAM + 1):
        hashes = (hashes[:-1] * 1_000_003 + characters[length - 1 :]) % 2_147_483_647
        runs.append(hashes)
    slots = np.sort(np.concatenate(runs[1:]) % TEXT_SLOTS)
    is_first = np.ones(len(slots), bool)
    is_first[1:] = slots[1:] != slots[:-1]
    return slots[is_first]  # as np.unique would, which takes as long as all the rest
