"""A hub model and its tokenizer, loaded once in a process and shared by all its threads.

`BundledEmbedder` and `CrossEncoder` get theirs from `load_transformer`.
"""

import json
import os
import threading
from contextlib import AbstractContextManager
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from askonce.errors import needs_extra
from askonce.inference.folders import GRAPH, downloaded_folder
from askonce.inference.hub import HubModel
from askonce.inference.tokenizer import load_tokenizer

# No real text averages longer tokens, so a text past this is refused without being tokenized.
_MAX_CHARS_PER_TOKEN = 32
_MODELS_EXTRA = (
    "huggingface_hub",
    "onnx",
    "onnxruntime",
    "safetensors",
    "sentencepiece",
    "tokenizers",
)


def models_installed() -> bool:
    """Whether the packages of the `models` extra are installed. It imports none of them."""
    return all(map(find_spec, _MODELS_EXTRA))


def models_extra(feature: str) -> AbstractContextManager[None]:
    """Import the packages of the `models` extra within this."""
    # Otherwise onnxruntime reports its use to Microsoft, from the moment it is imported.
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    return needs_extra("models", feature)


class Transformer:
    """Runs one text, or one pair of texts, at a time on the calling thread."""

    def __init__(self, model: HubModel, adapter: Path | None) -> None:
        with models_extra(f"The model {model.repo_id}"):
            from askonce.inference.export.conversion import converted, open_session

            folder = downloaded_folder(model, adapter) or converted(model, adapter)
            self._session = open_session(folder / GRAPH)
            self._tokenize = load_tokenizer(folder)
        self.config: dict[str, Any] = json.loads((folder / "config.json").read_bytes())

    def run(self, text: str | tuple[str, str], max_tokens: int) -> list[NDArray[np.float32]] | None:
        """Return the model's outputs, or None if the input has more than `max_tokens` tokens."""
        texts = (text,) if isinstance(text, str) else text
        if sum(map(len, texts)) > max_tokens * _MAX_CHARS_PER_TOKEN:
            return None
        tokens = self._tokenize(*texts)
        if len(tokens.ids) > max_tokens:
            return None
        inputs = {
            "ids": np.array([tokens.ids], dtype=np.int64),
            "type_ids": np.array([tokens.type_ids], dtype=np.int64),
        }
        outputs: list[NDArray[np.float32]] = self._session.run(None, inputs)
        return outputs


_loaded: dict[tuple[HubModel, Path | None], Transformer] = {}
_loading: dict[tuple[int, HubModel], threading.Lock] = {}


def load_transformer(model: HubModel, adapter: Path | None = None) -> Transformer:
    """Return the process's one copy of a model, downloading and converting it on first use."""
    if (model, adapter) not in _loaded:
        # Each process has its own lock. A child forked during a load would inherit a held one.
        with _loading.setdefault((os.getpid(), model), threading.Lock()):
            if (model, adapter) not in _loaded:
                _loaded[model, adapter] = Transformer(model, adapter)
    return _loaded[model, adapter]
