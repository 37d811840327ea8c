"""A classifier of text pairs, such as an entailment model."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from askonce.inference.transformer import load_transformer


@dataclass(frozen=True)
class CrossEncoder:
    """A DeBERTa-v3 classifier from the hub. Safe across threads and fork()."""

    repo_id: str
    adapter: Path | None = None
    """A safetensors file of changes to the model: `M.up @ M.down` is added to each matrix `M`."""

    def load(self) -> None:
        """Download, convert and open the model, unless this process already has."""
        load_transformer(self.repo_id, self.adapter)

    def log_odds(self, label: str, a: str, b: str) -> float | None:
        """The log odds that the pair has this label, or None if it is too long for the model."""
        model = load_transformer(self.repo_id, self.adapter)
        # Our DeBERTa graph stops where the model begins to lump distances together.
        outputs = model.run((a, b), max_tokens=model.config["position_buckets"] // 2)
        if outputs is None:
            return None
        [logits] = outputs
        at = model.config["label2id"][label]
        return float(logits[at] - np.logaddexp.reduce(np.delete(logits, at)))
