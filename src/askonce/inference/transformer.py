"""A hub model and its tokenizer, loaded once in a process and shared by all its threads."""

import json
import os
import threading
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from askonce.errors import needs_extra
from askonce.inference.hub import fetch

# No real text averages longer tokens, so a text past this is refused without being tokenized.
_MAX_CHARS_PER_TOKEN = 32


class Transformer:
    """Runs one text, or one pair of texts, at a time on the calling thread."""

    def __init__(self, repo_id: str, adapter: Path | None) -> None:
        # Otherwise onnxruntime reports its use to Microsoft, from the moment it is imported.
        os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
        with needs_extra("models", f"The model {repo_id}"):
            import onnxruntime
            from tokenizers import Tokenizer

            from askonce.inference.conversion import converted

            path = converted(repo_id, adapter)
        self.config: dict[str, Any] = json.loads(fetch(repo_id, "config.json").read_bytes())
        self._encode = _encoder(Tokenizer.from_file(str(fetch(repo_id, "tokenizer.json"))))
        options = onnxruntime.SessionOptions()
        # A thread pool would not survive fork(), and its spinning starves a busy server.
        options.intra_op_num_threads = 1
        # The graph is already fused. Further fusion picks SkipLayerNormalization, which is slower.
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC
        self._session = onnxruntime.InferenceSession(path, options, ["CPUExecutionProvider"])

    def run(self, text: str | tuple[str, str], max_tokens: int) -> list[NDArray[np.float32]] | None:
        """Return the model's outputs, or None if the input has more than `max_tokens` tokens."""
        chars = len(text) if isinstance(text, str) else sum(map(len, text))
        if chars > max_tokens * _MAX_CHARS_PER_TOKEN:
            return None
        tokens = self._encode(text)
        if len(tokens) > max_tokens:
            return None
        inputs = {
            "ids": np.array([tokens.ids], dtype=np.int64),
            "type_ids": np.array([tokens.type_ids], dtype=np.int64),
        }
        outputs: list[NDArray[np.float32]] = self._session.run(None, inputs)
        return outputs


def _encoder(tokenizer: Any) -> Callable[[str | tuple[str, str]], Any]:
    """Encodes text whole, and takes a typed "[SEP]" for those characters, not the separator."""
    if hasattr(tokenizer, "compile"):
        return partial(
            tokenizer.compile().encode, padding=None, truncation=None, encode_special_tokens=True
        )
    # transformers holds tokenizers below 1.0, and many applications have it installed.
    tokenizer.no_padding()
    tokenizer.no_truncation()
    tokenizer.encode_special_tokens = True
    return lambda text: tokenizer.encode(text) if isinstance(text, str) else tokenizer.encode(*text)


_loaded: dict[tuple[str, Path | None], Transformer] = {}
_loading: dict[tuple[int, str], threading.Lock] = {}


def load_transformer(repo_id: str, adapter: Path | None = None) -> Transformer:
    """Return the process's one copy of a model, downloading and converting it on first use."""
    if (repo_id, adapter) not in _loaded:
        # Keyed by process: a child forked during a load would otherwise inherit a held lock.
        with _loading.setdefault((os.getpid(), repo_id), threading.Lock()):
            if (repo_id, adapter) not in _loaded:
                _loaded[repo_id, adapter] = Transformer(repo_id, adapter)
    return _loaded[repo_id, adapter]
