"""The fitted weights that turn measures of a pair into a score.

training/fit_weights.py writes them, and `scoring` applies them. A *measure* is one number that
describes a pair, such as its cosine or how many words were replaced.
"""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from math import exp
from pathlib import Path

from askonce.matching.model import CHECK_MODELS

WEIGHTS = Path(__file__).with_name("weights.json")
SAME_WORDS = 0.999
"""The score of two spellings of one question. No rewording reaches it."""


@dataclass(frozen=True)
class Scorer:
    """A logistic regression over named measures."""

    bias: float
    weights: Mapping[str, float]

    def score(self, measures: Mapping[str, float]) -> float:
        """A measure that does not apply to the pair is left out, and counts as zero."""
        terms = (weight * measures.get(name, 0) for name, weight in self.weights.items())
        log_odds = self.bias + sum(terms)
        return SAME_WORDS / (1 + exp(-max(log_odds, -50)))


@dataclass(frozen=True)
class Weights:
    """`words` scores English without the model. The other two score with it."""

    words: Scorer
    english: Scorer
    other_languages: Scorer
    digest: str
    """Changes with any weight here or in the models."""


@cache
def load_weights() -> Weights:
    content = WEIGHTS.read_bytes()
    scorers = {name: Scorer(**fitted) for name, fitted in json.loads(content).items()}
    models = (base.revision.encode() + adapter.read_bytes() for base, adapter in CHECK_MODELS)
    everything = content + b"".join(models)
    return Weights(**scorers, digest=hashlib.sha256(everything).hexdigest()[:12])
