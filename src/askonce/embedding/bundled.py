"""The embedding models that run in this process."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from askonce.inference import load_transformer
from askonce.scope import language_code

ENGLISH = "all-MiniLM-L6-v2"
MULTILINGUAL = "paraphrase-multilingual-MiniLM-L12-v2"


@dataclass(frozen=True)
class _Model:
    max_tokens: int  # where sentence-transformers truncates: the model was not tuned past it
    languages: str


_MODELS = {
    ENGLISH: _Model(max_tokens=256, languages="en"),
    MULTILINGUAL: _Model(
        max_tokens=128,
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
        self._repo_id = f"sentence-transformers/{model}"
        self._max_tokens = _MODELS[model].max_tokens

    def load(self) -> None:
        """Download, convert and open the model, unless this process already has."""
        load_transformer(self._repo_id)

    def embed(self, texts: Sequence[str]) -> list[NDArray[np.float32] | None]:
        """Return a vector for each text, or None where it has more tokens than the model reads."""
        model = load_transformer(self._repo_id)
        outputs = (model.run(text, self._max_tokens) for text in texts)
        return [None if output is None else output[0] for output in outputs]
