"""The two tuned models: a large one that judges, and a small one that spares it the clear cases.

The *large model* is a multilingual *entailment* model, one that was trained to say whether a
sentence follows from another. Our *adapter*, a small file of changes that training/tune_model.py
writes, teaches it two jobs: whether two questions ask the same, and whether an answer may be shared
with other users. A process loads it once for both.

The *small model* reads only English, and is eight times as fast. training/distil_model.py teaches
it to predict what the large one would say about two questions.
"""

from pathlib import Path

import numpy as np

from askonce.embedding.bundled import BundledEmbedder, model_for
from askonce.inference import CrossEncoder, HubModel

LARGE_MODEL = CrossEncoder(
    HubModel("MoritzLaurer/mDeBERTa-v3-base-mnli-xnli", "8adb042d524ecd5c26d3e3ba0e3fbcf7e2d0864c"),
    adapter=Path(__file__).with_name("adapter.safetensors"),
)
SMALL_MODEL = CrossEncoder(
    HubModel("cross-encoder/ms-marco-MiniLM-L6-v2", "233902d25c440f23af6f7d6e94d2946bac0bee0a"),
    adapter=Path(__file__).with_name("small_adapter.safetensors"),
)
CHECK_MODELS = [(each.model, each.adapter) for each in (LARGE_MODEL, SMALL_MODEL)]
SHARING_LABELS = ("ok", "personal", "random", "now")

_SHARING_MAX_TOKENS = 256
# The small model has seen few pairs that are longer than this, so it is not asked about them.
_SMALL_MAX_TOKENS = 96


def guessed_log_odds(a: str, b: str) -> float | None:
    """The small model's guess at `same_log_odds`, or None if the questions are too long for it."""
    return SMALL_MODEL.only_output(a, b, _SMALL_MAX_TOKENS)


def same_log_odds(a: str, b: str) -> float | None:
    """The log odds that two questions ask the same, or None if they are too long for the model."""
    return LARGE_MODEL.log_odds("entailment", a, b)


def sharing_probabilities(question: str, answer: str) -> dict[str, float] | None:
    """How likely each of `SHARING_LABELS` is for this answer. The four add up to 1.

    "ok" may be served to anyone. "personal" repeats or depends on something about the asker,
    "random" should differ each time, and "now" holds only for the moment. The result is None if
    the two texts together have more than 256 tokens, which is about 1,000 characters of English.
    The time is about a millisecond for each token. Raises SetupError without the `models` extra.
    """
    probabilities = LARGE_MODEL.added_probabilities(question, answer, _SHARING_MAX_TOKENS)
    if probabilities is None:
        return None
    return dict(zip(SHARING_LABELS, probabilities.tolist(), strict=True))


def cosine(a: str, b: str, language: str) -> float | None:
    """The similarity by the language's bundled embedder, or None if a text is too long for it."""
    x, y = BundledEmbedder(model_for(language)).embed([a, b])
    if x is None or y is None:
        return None
    return float(x @ y / (np.linalg.norm(x) * np.linalg.norm(y)))
