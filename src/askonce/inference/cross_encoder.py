"""A cross-encoder: a model that reads two texts together and classifies the pair.

askonce.matching.model runs these for the match check and the sharing check.
"""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from askonce.inference.hub import HubModel
from askonce.inference.transformer import Transformer, load_transformer

MAX_TOKENS = 640
"""The most tokens that a pair may have, with three markers. A token is about four letters."""


@dataclass(frozen=True)
class CrossEncoder:
    """A BERT or DeBERTa-v3 classifier from the hub. It is safe across threads and fork()."""

    model: HubModel
    adapter: Path
    """A safetensors file of our changes to the model. `Checkpoint` describes its contents."""

    def load(self) -> Transformer:
        """Download, convert and open the model, unless this process already has."""
        return load_transformer(self.model, self.adapter)

    def log_odds(self, label: str, a: str, b: str) -> float | None:
        """The log odds that the pair has one of the model's own labels, or None if too long."""
        transformer = self.load()
        if (outputs := transformer.run((a, b), MAX_TOKENS)) is None:
            return None
        logits, at = outputs[0], transformer.config["label2id"][label]
        return float(logits[at] - np.logaddexp.reduce(np.delete(logits, at)))

    def only_output(self, a: str, b: str, max_tokens: int) -> float | None:
        """The output of a model that has just one, or None if the pair is too long."""
        outputs = self.load().run((a, b), max_tokens)
        return None if outputs is None else float(outputs[0][0])

    def added_probabilities(self, a: str, b: str, max_tokens: int) -> NDArray[np.float32] | None:
        """The probabilities from the output layer that the adapter adds, or None if too long."""
        if (outputs := self.load().run((a, b), max_tokens)) is None:
            return None
        probabilities: NDArray[np.float32] = np.exp(outputs[1] - np.logaddexp.reduce(outputs[1]))
        return probabilities
