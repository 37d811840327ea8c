"""Fit the match check's weights: python fitting/fit_matching.py DATA

DATA holds the public pairs in fit/, which docs/matching.md credits. Nothing else in it is read.
The figures printed are from leaving each group of pairs out in turn, and the default cutoffs in
askonce.matching.check are chosen from them. Needs the `models` extra and scipy.
"""

import argparse
import csv
import json
import random
from collections import Counter
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from itertools import combinations
from pathlib import Path

import numpy as np
from scipy.optimize import minimize
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.special import expit

from askonce.embedding import BundledEmbedder
from askonce.matching import SIMILARITY_FLOOR
from askonce.matching.features import measure_words
from askonce.matching.model import cosine, measure_entailment, measure_similarity
from askonce.matching.pair import read_pair
from askonce.matching.scoring import SAME_WORDS, SCREEN_MARGIN, settle
from askonce.matching.weights import Scorer

HERE = Path(__file__).parent
WEIGHTS = HERE.parent / "src/askonce/matching/weights.json"
# The file, its group, and how many of its pairs to take.
PUBLIC = [
    ("comqa", "trivia", 1872),
    ("ambigqa", "trivia", 2500),
    ("situatedqa", "trivia", 300),
    ("paws_wiki", "paws", 1200),
]
# Ridge penalties by kind of measure. The model generalises better than word counts do, so beside
# it they are held back hard.
PENALTIES = {
    "words": {"word": 10},
    "screen": {"word": 10, "similarity": 10},
    "model": {"word": 250, "order": 10, "similarity": 10, "entailment": 10, "hidden": 15},
}
ORDER = {"list_reordered", "moved", "pivoted", "regrouped", "relinked"}
# With no model to ask, a changed small word must cost something. The data hold too few pairs that
# differ in nothing else to learn it.
LEAST_COSTS = dict.fromkeys(
    ["link_replaced", "pronoun_replaced", "modal_replaced", "negation", "tense"], 0.8
)
# A cache meets many wrong candidates for each right one.
NEIGHBOUR_WEIGHT = 5
CUTOFFS = [0.6, 0.65, 0.7, 0.75, 0.8, 0.85, 0.9, 0.95]


@dataclass(frozen=True)
class Example:
    group: str
    same: bool
    similarity: float
    settled: float | None
    """The score, when a rule decides the pair without any weights."""
    measures: dict[str, float]


def read(path: Path) -> list[dict[str, str]]:
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file, delimiter="\t"))


def neighbours(rows: list[dict[str, str]]) -> Iterator[tuple[str, str, str, bool]]:
    """The wrong candidates that a full cache turns up, which no set of labelled pairs holds.

    Each question is paired with the nearest that no chain of same-answer pairs links it to. The
    very nearest are skipped, since most of those are duplicates that were never linked.
    """
    pairs = [(row["question_a"], row["question_b"]) for row in rows]
    questions, ends = np.unique(pairs, return_inverse=True)
    links = coo_array((np.ones(len(pairs)), ends.reshape(-1, 2).T), shape=(len(questions),) * 2)
    _, topics = connected_components(links)
    vectors = np.array(BundledEmbedder().embed(questions.tolist()))
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    near = vectors @ vectors.T
    near[(topics[:, None] == topics) | (near > 0.82)] = 0
    found = {(min(i, j), max(i, j)) for i, j in enumerate(near.argmax(axis=1)) if near[i, j] > 0.6}
    return (("neighbours", str(questions[i]), str(questions[j]), False) for i, j in sorted(found))


def labelled_pairs(data: Path) -> Iterator[tuple[str, str, str, bool]]:
    ours = [(path, path.stem, None) for path in sorted((HERE / "pairs").glob("*.tsv"))]
    public = [(data / "fit" / f"{name}.tsv", group, count) for name, group, count in PUBLIC]
    for path, group, count in ours + public:
        rows = read(path)
        if count and count < len(rows):
            rows = random.Random(0).sample(rows, count)
        yield from ((group, r["question_a"], r["question_b"], r["same"] == "1") for r in rows)
    yield from neighbours(read(data / "fit/comqa.tsv"))
    for block in (HERE / "families.txt").read_text(encoding="utf-8").split("\n\n")[1:]:
        lines = enumerate(block.strip().splitlines())
        questions = [(line, text) for line, texts in lines for text in texts.split(" = ")]
        for (i, a), (j, b) in combinations(questions, 2):
            # The other lines were written to lie close to the block's first question.
            if i == j or a == questions[0][1] or (i == 0 and random.Random(a + b).random() < 0.25):
                yield "families", a, b, i == j


def examine(group: str, a: str, b: str, same: bool) -> Example:
    pair, similarity = read_pair(a, b), cosine(a, b)
    if pair and (settled := settle(pair)):
        return Example(group, same, similarity, settled[0], {})
    if not pair or not (entailment := measure_entailment(pair.a, pair.b)):
        return Example(group, same, similarity, 0.0, {})
    measures = measure_words(pair) | measure_similarity(similarity) | entailment
    return Example(group, same, similarity, None, measures)


def kind_of(name: str, stage: str) -> str:
    if name[1:].isdigit():
        return "hidden"
    if name in measure_similarity(0):
        return "similarity"
    if name.endswith(("entailed", "contradicted")):
        return "entailment"
    return "order" if name in ORDER and stage == "model" else "word"


def bounds_of(name: str, stage: str, scale: float) -> tuple[float | None, float | None]:
    """Whatever the data suggest, a difference may not help a pair, nor similarity harm it."""
    kind = kind_of(name, stage)
    if kind in {"word", "order"} and name != "shared":
        return None, -LEAST_COSTS.get(name, 0) * scale if stage == "words" else 0
    return 0 if kind == "similarity" else None, None


def fit(stage: str, examples: list[Example]) -> Scorer:
    """Logistic regression in which each group, and each label within it, counts the same."""
    sizes = Counter((example.group, example.same) for example in examples)
    examples = [e for e in examples if e.settled is None and e.similarity >= SIMILARITY_FLOOR]
    kinds = {name: kind_of(name, stage) for name in examples[0].measures}
    names = [name for name, kind in kinds.items() if kind in PENALTIES[stage]]
    x = np.array([[example.measures[name] for name in names] for example in examples], float)
    y = np.array([example.same for example in examples])
    share = np.array([600 / sizes[example.group, example.same] for example in examples])
    share[[example.group == "neighbours" for example in examples]] *= NEIGHBOUR_WEIGHT
    mean, spread = x.mean(axis=0), x.std(axis=0) + 1e-9
    spread[[kinds[name] == "hidden" for name in names]] = 1
    x = np.column_stack([(x - mean) / spread, np.ones(len(x))])
    penalty = np.array([*(PENALTIES[stage][kinds[name]] for name in names), 0])

    def loss(w):
        z = x @ w
        value = share @ (np.logaddexp(0, z) - y * z) + penalty @ w**2 / 2
        return value, x.T @ (share * (expit(z) - y)) + penalty * w

    bounds = [bounds_of(name, stage, scale) for name, scale in zip(names, spread, strict=True)]
    bounds.append((None, None))
    *w, bias = minimize(loss, np.zeros(x.shape[1]), jac=True, bounds=bounds).x
    w = np.array(w) / spread
    weights = {name: round(float(v), 4) for name, v in zip(names, w, strict=True) if v}
    return Scorer(round(float(bias - w @ mean), 4), weights)


def scores(scorers: dict[str, Scorer], example: Example) -> tuple[float, float, float]:
    """By the word check alone, with the model, and the most that the screen would allow."""
    if example.similarity < SIMILARITY_FLOOR:
        return 0.0, 0.0, 0.0
    if example.settled is not None:
        return example.settled, example.settled, 0.0
    odds = {stage: scorer.log_odds(example.measures) for stage, scorer in scorers.items()}
    ceiling = odds["screen"] + SCREEN_MARGIN
    return tuple(SAME_WORDS * expit([odds["words"], min(odds["model"], ceiling), ceiling]))


def validate(examples: list[Example]) -> None:
    held_out = {}
    for group in sorted({example.group for example in examples if example.same}):
        others = [example for example in examples if example.group != group]
        scorers = {stage: fit(stage, others) for stage in PENALTIES}
        held_out[group] = [
            np.array([scores(scorers, e) for e in examples if (e.group, e.same) == (group, same)])
            for same in (True, False)
        ]
    for column, title in enumerate(["word check", "with the model", "reaching the model"]):
        print(f"\n{title}: % of same / % of different pairs")
        print("cutoff", *(f"{group:>12}" for group in [*held_out, "mean"]))
        for cutoff in CUTOFFS:
            rates = [[100 * np.mean(s[:, column] >= cutoff) for s in g] for g in held_out.values()]
            rates.append(np.mean(rates, axis=0))
            print(f"{cutoff:6}", *(f"{right:6.1f} /{wrong:4.1f}" for right, wrong in rates))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    examples = [examine(*pair) for pair in labelled_pairs(parser.parse_args().data)]
    fitted = {stage: asdict(fit(stage, examples)) for stage in PENALTIES}
    WEIGHTS.write_text(json.dumps(fitted, indent=1) + "\n")
    validate(examples)


if __name__ == "__main__":
    main()
