"""The embedding models that run in this process: one for English, and one for 50 languages."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from askonce.inference import HubModel, load_transformer
from askonce.scope import language_code

ENGLISH = "all-MiniLM-L6-v2"
MULTILINGUAL = "paraphrase-multilingual-MiniLM-L12-v2"


@dataclass(frozen=True)
class _Model:
    revision: str  # changing this would change the vectors, and so would need a new name
    max_tokens: int  # enough for a message of about 1,000 characters
    languages: str


_MODELS = {
    ENGLISH: _Model("1110a243fdf4706b3f48f1d95db1a4f5529b4d41", max_tokens=256, languages="en"),
    MULTILINGUAL: _Model(
        "e8f8c211226b894fcb81acc59f3b34ba3efd5f42",
        max_tokens=320,
        languages="ar bg ca cs da de el en es et fa fi fr gl gu he hi hr hu hy id it ja ka ko ku "
        "lt lv mk mn mr ms my nb nl no pl pt ro ru sk sl sq sr sv th tr uk ur vi zh",
    ),
}


def model_for(language: str) -> str:
    """The name of the bundled model that suits a scope's language best."""
    return ENGLISH if language_code(language) == "en" else MULTILINGUAL


class BundledEmbedder:
    """A sentence-transformers model as int8 on onnxruntime. Needs the `models` extra.

    A text's vector never depends on the other texts of a call. Safe across threads and fork().
    """

    in_process = True

    def __init__(self, model: str = ENGLISH) -> None:
        if model not in _MODELS:
            raise ValueError(f"no bundled model is called {model!r}: choose from {list(_MODELS)}")
        self.name = model
        self.languages: frozenset[str] | None = frozenset(_MODELS[model].languages.split())
        self.hub_model = HubModel(f"sentence-transformers/{model}", _MODELS[model].revision)
        self._max_tokens = _MODELS[model].max_tokens

    def load(self) -> None:
        """Download, convert and open the model, unless this process already has."""
        load_transformer(self.hub_model)

    def embed(self, texts: Sequence[str]) -> list[NDArray[np.float32] | None]:
        """Return a vector for each text, or None where it has more tokens than the model reads."""
        model = load_transformer(self.hub_model)
        outputs = (model.run(text, self._max_tokens) for text in texts)
        return [None if output is None else output[0] for output in outputs]
