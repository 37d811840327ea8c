"""A classifier of text pairs, such as an entailment model."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from askonce.inference.transformer import load_transformer


@dataclass(frozen=True, eq=False)
class Classification:
    """What a cross-encoder made of one pair."""

    logits: dict[str, float]
    """By the model's own label names, in its own order."""
    hidden: NDArray[np.float32]
    """The vector that the classifier's last layer turned into those logits."""


@dataclass(frozen=True)
class CrossEncoder:
    """A DeBERTa-v3 classifier from the hub. Safe across threads and fork()."""

    repo_id: str

    def load(self) -> None:
        """Download, convert and open the model, unless this process already has."""
        load_transformer(self.repo_id)

    def classify(self, pairs: Sequence[tuple[str, str]]) -> list[Classification | None]:
        """Classify each pair on its own. A pair too long for the model gives None."""
        return [self._classify(pair) for pair in pairs]

    def _classify(self, pair: tuple[str, str]) -> Classification | None:
        model = load_transformer(self.repo_id)
        # Our DeBERTa graph stops where the model begins to lump distances together.
        outputs = model.run(pair, max_tokens=model.config["position_buckets"] // 2)
        if outputs is None:
            return None
        logits, hidden = outputs
        labels = model.config["id2label"]
        return Classification({labels[str(i)]: float(x) for i, x in enumerate(logits)}, hidden)
