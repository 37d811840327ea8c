"""What the bundled models make of a pair of questions."""

from math import log

import numpy as np

from askonce.embedding.bundled import BundledEmbedder
from askonce.inference import CrossEncoder
from askonce.matching.weights import ADAPTER

ENTAILMENT_MODEL = "cross-encoder/nli-deberta-v3-xsmall"

_embedder = BundledEmbedder()
_entailment = CrossEncoder(ENTAILMENT_MODEL, ADAPTER)


def load_models() -> None:
    _embedder.load()
    _entailment.load()


def cosine(a: str, b: str) -> float | None:
    """The bundled English model's similarity, or None if a text is too long for it."""
    x, y = _embedder.embed([a, b])
    if x is None or y is None:
        return None
    return float(x @ y / (np.linalg.norm(x) * np.linalg.norm(y)))


def measure_similarity(similarity: float) -> dict[str, float]:
    return {"cosine": similarity, "closeness": -log(1.02 - min(similarity, 1))}


def measure_entailment(a: str, b: str) -> dict[str, float] | None:
    """The tuned model's log odds that the two ask the same, or None if they are too long for it."""
    log_odds = _entailment.log_odds("entailment", a, b)
    return None if log_odds is None else {"entailment": log_odds}
