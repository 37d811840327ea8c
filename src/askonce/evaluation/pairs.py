"""Reads labelled pairs, and scores them as the cache would, for `calibration.py`."""

import os
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from math import inf
from pathlib import Path
from typing import NamedTuple

from askonce.keys import plain_form
from askonce.results import LabelledPair
from askonce.runtime.steps import run
from askonce.semantic.matcher import Matcher
from askonce.semantic.partition import Partition
from askonce.semantic.restrictions.reports import pair_key
from askonce.semantic.search.nearest import TOLERANCE
from askonce.sharing import personal_identifier
from askonce.tables import read_rows
from askonce.vectors import Vector

_BATCH = 32
_MOST_THREADS = 8  # the models run outside the interpreter lock, but an embedder may be remote


class Scored(NamedTuple):
    """A setting serves a pair whose similarity and score reach its threshold and cutoff.

    Each is infinite where no setting makes a difference, as for a repeat or a veto.
    """

    pair: LabelledPair
    similarity: float
    score: float
    reason: str


def read_pairs(path: str | Path, language: str = "en") -> list[LabelledPair]:
    """Read the columns question_a, question_b, same and, if there is one, language."""
    pairs = []
    for row in read_rows(path, ["question_a", "question_b", "same"], ["language"]):
        values = row.string("question_a"), row.string("question_b"), row.flag("same")
        with row.naming_errors():
            pairs.append(LabelledPair(*values, row.get("language") or language))
    return pairs


def distinct(pairs: Iterable[LabelledPair]) -> list[LabelledPair]:
    """Each pair once, since a copy is no new evidence. Of two labels, "different" wins."""
    kept: dict[bytes, LabelledPair] = {}
    for pair in pairs:
        if not isinstance(pair, LabelledPair):
            raise ValueError(
                "pairs must be LabelledPair objects, such as read_pairs(path) returns, "
                f"not {type(pair).__name__}"
            )
        key = pair_key(pair.language, pair.question_a, pair.question_b)
        if key not in kept or (kept[key].same and not pair.same):
            kept[key] = pair
    return list(kept.values())


def partition_for(matcher: Matcher, language: str) -> Partition:
    return Partition(
        "calibration", ("any", language, "any"), None, matcher.embedders.name_for(language)
    )


def score(matcher: Matcher, pairs: Sequence[LabelledPair], floor: float) -> Iterator[Scored]:
    """Ask each second question of a cache that holds the first, for thresholds from `floor` up."""
    batches = (pairs[start : start + _BATCH] for start in range(0, len(pairs), _BATCH))
    with ThreadPoolExecutor(min(os.cpu_count() or 1, _MOST_THREADS)) as threads:
        try:
            for scored in threads.map(partial(_score_batch, matcher, floor), batches):
                yield from scored
        finally:
            threads.shutdown(cancel_futures=True)


def _score_batch(matcher: Matcher, floor: float, pairs: Sequence[LabelledPair]) -> list[Scored]:
    texts: dict[str, set[str]] = defaultdict(set)
    for pair in pairs:
        texts[pair.language] |= {pair.question_a, pair.question_b}
    vectors = {language: _vectors(matcher, language, texts[language]) for language in texts}
    return [_scored(matcher, pair, vectors[pair.language], floor) for pair in pairs]


def _vectors(matcher: Matcher, language: str, texts: set[str]) -> dict[str, Vector | None]:
    """Embed the texts, leaving out the personal ones, which the cache never embeds."""
    shared = sorted(text for text in texts if not personal_identifier(text))
    vectors = run(matcher.embedders.embed(partition_for(matcher, language), shared))
    return dict(zip(shared, vectors, strict=True))


def _scored(
    matcher: Matcher, pair: LabelledPair, vectors: dict[str, Vector | None], floor: float
) -> Scored:
    stored, asked = pair.question_a, pair.question_b
    if stored not in vectors or asked not in vectors:
        return Scored(pair, -inf, -inf, "a personal question is never shared")
    if plain_form(stored) == plain_form(asked):
        return Scored(pair, inf, inf, "the same text, which always hits")
    a, b = vectors[stored], vectors[asked]
    if a is None or b is None:
        return Scored(pair, -inf, -inf, "the embedder cannot read it whole")
    similarity = float(a @ b)
    if similarity < floor - TOLERANCE:
        return Scored(pair, similarity, -inf, f"below the threshold of {floor:g}")
    verdict = run(
        matcher.judge(partition_for(matcher, pair.language), asked, stored, similarity, 0)
    )
    return Scored(pair, similarity, verdict.score if verdict.passed else -inf, verdict.reason)
