"""The small model: logistic regressions over hashed features, which need only numpy.

One regression scores each echo (see `echoes.py`). Three more read the question and the opening of
the answer, and score whether the answer is personal, random, or about the present moment.
`SharingCheck` runs it on every answer, and training/sharing_fit.py writes its weights.
"""

from dataclasses import dataclass
from functools import cache
from itertools import pairwise
from pathlib import Path
from zlib import crc32

import numpy as np
from numpy.typing import NDArray

from askonce.sharing.echoes import Echo, find_echoes
from askonce.sharing.words import Text, describe

WEIGHTS = Path(__file__).with_name("weights.npz")
KINDS = ("personal", "random", "now")
TEXT_SLOTS = 2**17
ECHO_SLOTS = 2**18
WEIGHT_STEP = 1 / 16
"""Weights are saved as single bytes, in multiples of this."""

# A request stands at the start or the end of a message, and an answer gives its value early.
QUESTION_END_TOKENS = 30
ANSWER_OPENING_TOKENS = 40
_LONGEST_NGRAM = 5


@dataclass(frozen=True, slots=True)
class Scores:
    """Log odds that an answer must not be shared: for each of `KINDS`, and for its worst echo."""

    kinds: dict[str, float]
    echo: Echo | None
    echo_log_odds: float


def score(question: Text, answer: Text) -> Scores:
    text_weights, _ = load_weights()
    slots, values = text_features(question, answer)
    kinds = dict(zip(KINDS, (values @ text_weights[slots]).tolist(), strict=True))
    return Scores(kinds, *worst_echo(question, answer))


def worst_echo(question: Text, answer: Text) -> tuple[Echo | None, float]:
    """The echo that is most likely to be the asker's own, and its log odds."""
    _, weights = load_weights()
    worst, highest = None, -np.inf
    for echo in find_echoes(question, answer):
        log_odds = float(weights[hashed(echo.form + echo.wording, ECHO_SLOTS)].sum())
        if log_odds > highest:
            worst, highest = echo, log_odds
    return worst, highest


@cache
def load_weights() -> tuple[NDArray[np.float32], NDArray[np.float32]]:
    with np.load(WEIGHTS) as saved:
        return saved["text"] * np.float32(WEIGHT_STEP), saved["echo"] * np.float32(WEIGHT_STEP)


def hashed(features: list[str], slots: int) -> list[int]:
    return [crc32(feature.encode(errors="replace")) % slots for feature in features]


def text_features(question: Text, answer: Text) -> tuple[NDArray[np.int64], NDArray[np.float64]]:
    """The weight slots that the two texts use, and the value of each."""
    asked = question.spellings
    if len(asked) > 2 * QUESTION_END_TOKENS:
        asked = asked[:QUESTION_END_TOKENS] + asked[-QUESTION_END_TOKENS:]
    groups = [np.array(hashed(["bias"], TEXT_SLOTS))]
    for side, spellings in (("q", asked), ("a", answer.spellings[:ANSWER_OPENING_TOKENS])):
        tokens = list(map(describe, spellings))
        words = ["|", *(token.plain for token in tokens), "|"]
        shapes = ["|", *(token.shape for token in tokens), "|"]
        named = {f"{side} {word}" for word in words}
        named.update(f"{side} {a} {b}" for a, b in pairwise(words))
        named.update(f"{side} shape {a} {b}" for a, b in pairwise(shapes))
        groups.append(np.array(hashed(list(named), TEXT_SLOTS)))
        groups.append(_character_ngrams(f" {' '.join(words[1:-1])} ", seed=ord(side)))
    sizes = np.array([len(group) for group in groups])
    return np.concatenate(groups), np.repeat(np.maximum(sizes, 1) ** -0.35, sizes)


def _character_ngrams(text: str, seed: int) -> NDArray[np.int64]:
    """Hash every run of 3 to 5 characters. They carry over to other forms of a known word."""
    characters = np.frombuffer(text.encode("utf-32-le", "replace"), np.uint32).astype(np.int64)
    hashes, runs = characters + seed * 0x110000, []
    for length in range(2, _LONGEST_NGRAM + 1):
        hashes = (hashes[:-1] * 1_000_003 + characters[length - 1 :]) % 2_147_483_647
        runs.append(hashes)
    return np.unique(np.concatenate(runs[1:]) % TEXT_SLOTS)
