"""A model's weights, read from its safetensors file as they are needed."""

import re
from pathlib import Path
from typing import Any, cast

import numpy as np
from safetensors import safe_open
from safetensors.numpy import load_file

from askonce.inference.export.graph import Floats


class Checkpoint:
    """Tensors by their name within the encoder, with an adapter's changes merged in.

    An adapter is a safetensors file. Where it holds `M.up` and `M.down`, their product is added to
    the model's matrix `M`. Its other tensors are new ones, which the model does not have.
    """

    def __init__(self, path: Path, adapter: Path | None) -> None:
        self._file = cast(Any, safe_open(path, framework="numpy"))
        keys = self._file.keys()
        self._keys = {re.sub(r"^(bert|deberta)\.", "", key): key for key in keys}
        self._changes = load_file(adapter) if adapter else {}

    def tensor(self, name: str) -> Floats:
        if name in self._changes:
            return self._changes[name].astype(np.float32)
        tensor = np.asarray(self._file.get_tensor(self._keys[name]), dtype=np.float32)
        if f"{name}.up" in self._changes:
            up, down = self._changes[f"{name}.up"], self._changes[f"{name}.down"]
            tensor = tensor + np.matmul(up, down, dtype=np.float32)
        return tensor

    def lazy_tensor(self, name: str) -> Any:
        """A tensor that is read from disk a slice at a time. Adapters do not change it."""
        return self._file.get_slice(self._keys[name])
