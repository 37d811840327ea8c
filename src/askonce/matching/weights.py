"""The fitted parameters, as fitting/fit_matching.py writes them."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from importlib.resources import files

Measures = Mapping[str, float]


@dataclass(frozen=True)
class Scorer:
    """A logistic regression over named measures."""

    bias: float
    weights: Measures

    def log_odds(self, measures: Measures) -> float:
        return self.bias + sum(weight * measures[name] for name, weight in self.weights.items())


@dataclass(frozen=True)
class Weights:
    """`words` needs no model. `screen` adds the cosine, and `model` adds entailment too."""

    words: Scorer
    screen: Scorer
    model: Scorer
    digest: str


@cache
def load_weights() -> Weights:
    content = files(__package__).joinpath("weights.json").read_bytes()
    scorers = {name: Scorer(**fitted) for name, fitted in json.loads(content).items()}
    return Weights(**scorers, digest=hashlib.sha256(content).hexdigest()[:12])
