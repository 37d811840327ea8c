"""The fitted parameters, as the scripts in training/ write them."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path

WEIGHTS = Path(__file__).with_name("weights.json")
ADAPTER = Path(__file__).with_name("adapter.safetensors")
"""Tunes the model to find entailment only between questions that ask the same."""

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
    content = WEIGHTS.read_bytes()
    scorers = {name: Scorer(**fitted) for name, fitted in json.loads(content).items()}
    digest = hashlib.sha256(content + ADAPTER.read_bytes()).hexdigest()[:12]
    return Weights(**scorers, digest=digest)
