"""What the bundled models make of a pair of questions."""

from concurrent.futures import ThreadPoolExecutor
from math import log

import numpy as np

from askonce.embedding.bundled import BundledEmbedder
from askonce.inference import Classification, CrossEncoder

ENTAILMENT_MODEL = "cross-encoder/nli-deberta-v3-small"

_embedder = BundledEmbedder()
_entailment = CrossEncoder(ENTAILMENT_MODEL)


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
    """Whether each text follows from the other, or None if they are too long for the model."""
    # The model releases the GIL, so a second thread halves the wait.
    with ThreadPoolExecutor(1, "askonce-entailment") as pool:
        reverse = pool.submit(_entailment.classify, [(b, a)])
        [forward], [backward] = _entailment.classify([(a, b)]), reverse.result()
    if forward is None or backward is None:
        return None
    entailed = sorted(_log_odds(way, "entailment") for way in (forward, backward))
    contradicted = max(_log_odds(way, "contradiction") for way in (forward, backward))
    hidden = (forward.hidden + backward.hidden) / 2
    return {
        "less_entailed": entailed[0],
        "more_entailed": entailed[1],
        "contradicted": contradicted,
        **{f"h{i}": value for i, value in enumerate(hidden.tolist())},
    }


def _log_odds(result: Classification, label: str) -> float:
    others = [logit for name, logit in result.logits.items() if name != label]
    return result.logits[label] - float(np.logaddexp.reduce(others))
