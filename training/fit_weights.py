"""Fit the weights that turn the match check's measures into a score.

    python training/fit_weights.py DATA

They are fitted on the pairs that tune_model.py held out. The figures printed are from leaving each
source of pairs out of this fit in turn. The model itself has seen other pairs of most sources.
"""

import argparse
import json
from collections import Counter
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np
from labelled import Example, examples
from scipy.optimize import minimize
from scipy.special import expit

from askonce.matching import SIMILARITY_FLOOR
from askonce.matching.features import measure_words
from askonce.matching.model import measure_entailment, measure_similarity
from askonce.matching.pair import read_pair
from askonce.matching.scoring import SCREEN_MARGIN, settle
from askonce.matching.verdict import SAME_WORDS
from askonce.matching.weights import WEIGHTS, Scorer

# How much each source counts: its pairs that ask the same, and its others.
SHARES = {
    "families": (700, 700),
    "triples": (300, 300),
    "pairs": (500, 500),
    "comqa": (1000, 700),
    "ambigqa": (0, 500),
    "paws_wiki": (200, 200),
}
# Ridge penalties by kind of measure. The model generalises better than word counts do, so beside
# it they are held back.
PENALTIES = {
    "words": {"word": 10},
    "screen": {"word": 10, "similarity": 10},
    "model": {"word": 30, "similarity": 10, "entailment": 1},
}
# With no model to ask, a changed small word or an added one must cost something. The data hold too
# few pairs that differ in nothing else to learn it.
LEAST_COSTS = {
    **dict.fromkeys(["link_replaced", "pronoun_replaced", "modal_replaced"], 0.8),
    **dict.fromkeys(["negation", "tense", "plural"], 0.8),
    **dict.fromkeys(["only_added", "new_modifiers", "new_phrases"], 0.3),
}
CUTOFFS = [0.6, 0.7, 0.75, 0.78, 0.8, 0.85, 0.9, 0.95]


@dataclass(frozen=True)
class Measured:
    source: str
    same: bool
    settled: float | None
    """The score, when the floor or a rule decides the pair without any weights."""
    measures: dict[str, float]


def unseen(examples: list[Example]) -> list[Example]:
    """The held-out pairs, but for those whose two questions were also written elsewhere."""

    def questions(example: Example) -> set[str]:
        return {text.lower().rstrip("?. ") for text in (example.a, example.b)}

    seen = {text for each in examples if not each.held_out for text in questions(each)}
    return [each for each in examples if each.held_out and not questions(each) <= seen]


def measure(example: Example) -> Measured:
    source, same = example.source, example.same
    pair = read_pair(example.a, example.b) if example.similarity >= SIMILARITY_FLOOR else None
    if pair and (settled := settle(pair)):
        return Measured(source, same, settled[0], {})
    if not pair or not (entailment := measure_entailment(pair.a, pair.b)):
        return Measured(source, same, 0.0, {})
    measures = measure_words(pair) | measure_similarity(example.similarity) | entailment
    return Measured(source, same, None, measures)


def kind_of(name: str) -> str:
    if name in measure_similarity(0):
        return "similarity"
    return "entailment" if name == "entailment" else "word"


def bounds_of(name: str, stage: str, scale: float) -> tuple[float | None, float | None]:
    """Whatever the data suggest, a difference may not help a pair, nor likeness harm it."""
    if name == "shared":
        return None, None
    if kind_of(name) == "word":
        return None, (-LEAST_COSTS.get(name, 0) * scale if stage == "words" else 0)
    return 0, None


def fit(stage: str, pairs: list[Measured]) -> Scorer:
    """Logistic regression on the pairs that no rule decides."""
    pairs = [pair for pair in pairs if pair.settled is None]
    sizes = Counter((pair.source, pair.same) for pair in pairs)
    names = [name for name in pairs[0].measures if kind_of(name) in PENALTIES[stage]]
    x = np.array([[pair.measures[name] for name in names] for pair in pairs], float)
    y = np.array([pair.same for pair in pairs])
    share = np.array([SHARES[p.source][not p.same] / sizes[p.source, p.same] for p in pairs])
    mean, spread = x.mean(axis=0), x.std(axis=0) + 1e-9
    x = np.column_stack([(x - mean) / spread, np.ones(len(x))])
    penalty = np.array([*(PENALTIES[stage][kind_of(name)] for name in names), 0])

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


def scores(scorers: dict[str, Scorer], pair: Measured) -> tuple[float, float, float]:
    """By the word check alone, with the model, and the most that the screen would allow."""
    if pair.settled is not None:
        return pair.settled, pair.settled, 0.0
    odds = {stage: scorer.log_odds(pair.measures) for stage, scorer in scorers.items()}
    ceiling = odds["screen"] + SCREEN_MARGIN
    return tuple(SAME_WORDS * expit([odds["words"], min(odds["model"], ceiling), ceiling]))


def validate(pairs: list[Measured]) -> None:
    left_out = {}
    for source in sorted({pair.source for pair in pairs if pair.same}):
        scorers = {
            stage: fit(stage, [p for p in pairs if p.source != source]) for stage in PENALTIES
        }
        left_out[source] = [
            np.array([scores(scorers, p) for p in pairs if (p.source, p.same) == (source, same)])
            for same in (True, False)
        ]
    for column, title in enumerate(["word check", "with the model", "reaching the model"]):
        print(f"\n{title}: % of same / % of different pairs")
        print("cutoff", *(f"{source:>12}" for source in [*left_out, "mean"]))
        for cutoff in CUTOFFS:
            rates = [[100 * np.mean(s[:, column] >= cutoff) for s in g] for g in left_out.values()]
            rates.append(np.mean(rates, axis=0))
            print(f"{cutoff:6}", *(f"{right:6.1f} /{wrong:4.1f}" for right, wrong in rates))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    pairs = [measure(example) for example in unseen(list(examples(parser.parse_args().data)))]
    fitted = {stage: asdict(fit(stage, pairs)) for stage in PENALTIES}
    WEIGHTS.write_text(json.dumps(fitted, indent=1) + "\n")
    validate(pairs)


if __name__ == "__main__":
    main()
