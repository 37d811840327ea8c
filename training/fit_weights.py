"""Fit the weights that turn the match check's measures into a score.

    python training/fit_weights.py DATA

They are fitted on pairs that tune_model.py held out. A full cache offers the check only the
nearest stored questions, so of the pairs that differ, only each question's nearest are used.
"""

import json
import random
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import asdict, dataclass

import numpy as np
from labelled import Example, data_folder, examples
from scipy.optimize import minimize
from scipy.special import expit

from askonce.matching import SIMILARITY_FLOOR
from askonce.matching.check import WORDS_FLOOR
from askonce.matching.comparison import Comparison
from askonce.matching.english.features import measure_words
from askonce.matching.model import same_log_odds
from askonce.matching.scoring import MOST_LOG_ODDS, measure_texts, obvious_score
from askonce.matching.weights import WEIGHTS, Scorer

# How many pairs of each label are taken from a source, at most.
SAMPLES = {
    "languages": 600,
    "messages": 300,
    "intents": 250,
    "families": 300,
    "triples": 150,
    "pairs": 250,
    "comqa": 400,
    "ambigqa": 200,
    "paws_wiki": 120,
}

# The range that a weight may take. Whatever the data suggest, a difference may not help a pair.
HELPS, HARMS, EITHER = (0, np.inf), (-np.inf, 0), (-np.inf, np.inf)
PENALTY = 10


@dataclass(frozen=True)
class Recipe:
    measures: dict[str, tuple[float, float]]
    shares: dict[str, tuple[int, int]]
    """How much each source counts: its pairs that ask the same, and its others."""


# With no model to ask, a changed small word or an added one must cost something. The data hold too
# few pairs that differ in nothing else to learn it.
WORDS = Recipe(
    {"shared": EITHER}
    | dict.fromkeys(["any_new", "added", "replaced", "one_replaced", "rarest_replaced"], HARMS)
    | dict.fromkeys(["new_units", "related_forms", "yes_or_no"], HARMS)
    | dict.fromkeys(["answer_types", "pivoted", "regrouped"], HARMS)
    | dict.fromkeys(["link_replaced", "pronoun_replaced", "modal_replaced"], (-np.inf, -0.8))
    | dict.fromkeys(["negation", "tense", "plural"], (-np.inf, -0.8))
    | dict.fromkeys(["only_added", "new_modifiers", "new_phrases"], (-np.inf, -0.3)),
    {
        "families": (700, 700),
        "triples": (300, 300),
        "pairs": (500, 500),
        "comqa": (1000, 700),
        "ambigqa": (0, 500),
        "paws_wiki": (200, 200),
    },
)
ANY_LANGUAGE = {"model": HELPS, "is_message": EITHER, "number_added": HARMS}
# Wrong pairs are picked for their high cosine here, so a free fit would give closeness no weight.
# Real traffic says otherwise. The limits on it and on `zh_ja` were set by the benchmark's totals.
ENGLISH = Recipe(
    ANY_LANGUAGE | {"closeness": (1.5, np.inf)},
    {
        "messages": (500, 500),
        "intents": (400, 400),
        "families": (400, 400),
        "triples": (150, 150),
        "pairs": (300, 300),
        "comqa": (700, 500),
        "ambigqa": (0, 300),
        "paws_wiki": (150, 200),
    },
)
# The English sentences of PAWS stand in for rearranged ones, of which the other languages have few.
# Wrong pairs count double, since the model has had less practice in each of these languages.
OTHER_LANGUAGES = Recipe(
    ANY_LANGUAGE | {"rearranged": HARMS, "zh_ja": (-np.inf, -1), "zh_ja_closeness": (1.5, np.inf)},
    {"languages": (1000, 2000), "paws_wiki": (100, 600)},
)


def nearest_wrong(pairs: list[Example]) -> list[Example]:
    """The pairs in which one question is the other's nearest wrong candidate."""
    nearest = {}
    for pair in sorted(pairs, key=lambda pair: pair.similarity):
        nearest[pair.a] = nearest[pair.b] = pair
    return list(dict.fromkeys(nearest.values()))


def unseen(everything: list[Example]) -> list[Example]:
    """The held-out pairs, but for those whose two questions were also written elsewhere."""

    def questions(pair: Example) -> set[str]:
        return {text.lower().rstrip("?. ") for text in (pair.a, pair.b)}

    seen = {text for pair in everything if not pair.held_out for text in questions(pair)}
    return [pair for pair in everything if pair.held_out and not questions(pair) <= seen]


def sample(held_out: list[Example]) -> list[Example]:
    groups = defaultdict(list)
    for pair in held_out:
        is_long = pair.source == "paws_wiki" and len(pair.a + pair.b) > 240
        if pair.source in SAMPLES and not is_long and pair.similarity >= SIMILARITY_FLOOR:
            groups[pair.source, pair.same].append(pair)
    chosen = []
    for (source, same), pairs in groups.items():
        pairs = pairs if same else nearest_wrong(pairs)
        random.Random(0).shuffle(pairs)
        chosen += pairs[: SAMPLES[source]]
    return chosen


@dataclass(frozen=True)
class Measured:
    source: str
    same: bool
    measures: dict[str, float]


def measured(pairs: list[Example], *, model: bool) -> Iterator[Measured]:
    """The pairs that no rule decides, which are the only ones that a score is needed for."""
    for pair in pairs:
        comparison = Comparison.of(pair.a, pair.b, pair.language)
        if comparison.veto(model=model) or obvious_score(comparison):
            continue
        if model:
            log_odds = min(same_log_odds(*comparison.texts), MOST_LOG_ODDS)
            measures = measure_texts(comparison, pair.similarity) | {"model": log_odds}
            yield Measured(pair.source, pair.same, measures)
        elif comparison.english:
            yield Measured(pair.source, pair.same, measure_words(comparison.english))


def fit(recipe: Recipe, pairs: list[Measured]) -> Scorer:
    """A logistic regression with a ridge penalty, and with a limit on the sign of each weight."""
    pairs = [pair for pair in pairs if pair.source in recipe.shares]
    sizes = Counter((pair.source, pair.same) for pair in pairs)
    names = list(recipe.measures)
    x = np.array([[pair.measures.get(name, 0) for name in names] for pair in pairs], float)
    y = np.array([pair.same for pair in pairs])
    share = np.array([recipe.shares[p.source][not p.same] / sizes[p.source, p.same] for p in pairs])
    mean, spread = x.mean(axis=0), x.std(axis=0) + 1e-9
    x = np.column_stack([(x - mean) / spread, np.ones(len(x))])
    penalty = np.array([*(1 if name == "model" else PENALTY for name in names), 0])

    def loss(w):
        z = x @ w
        value = share @ (np.logaddexp(0, z) - y * z) + penalty @ w**2 / 2
        return value, x.T @ (share * (expit(z) - y)) + penalty * w

    bounds = [*(np.array([recipe.measures[name] for name in names]) * spread[:, None]), EITHER]
    *w, bias = minimize(loss, np.zeros(x.shape[1]), jac=True, bounds=bounds).x
    w = np.array(w) / spread
    weights = {name: round(float(v), 4) for name, v in zip(names, w, strict=True) if v}
    return Scorer(round(float(bias - w @ mean), 4), weights)


def main() -> None:
    held_out = unseen(list(examples(data_folder(__doc__))))
    near = [p for p in held_out if p.source in WORDS.shares and p.similarity >= WORDS_FLOOR]
    judged = list(measured(sample(held_out), model=True))
    scorers = {
        "words": fit(WORDS, list(measured(near, model=False))),
        "english": fit(ENGLISH, judged),
        "other_languages": fit(OTHER_LANGUAGES, judged),
    }
    fitted = {name: asdict(scorer) for name, scorer in scorers.items()}
    WEIGHTS.write_text(json.dumps(fitted, indent=1) + "\n")


if __name__ == "__main__":
    main()
