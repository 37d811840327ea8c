"""The parts that BERT and its descendants have in common, as ONNX nodes.

A graph reads one unpadded sequence. So it needs no attention mask, and no text can affect
another's result.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
import onnx

from askonce.inference.export.checkpoint import Checkpoint
from askonce.inference.export.graph import Floats, Graph, quantize_rows

_VOCABULARY_ROWS_AT_ONCE = 8192


class Encoder:
    """Turns a checkpoint into a graph that takes `ids` and `type_ids`.

    A subclass adds `build`, and `supports`, which says whether the graph would compute the same
    function as the model with a given configuration.
    """

    def __init__(self, checkpoint: Checkpoint, config: Mapping[str, Any]) -> None:
        self._checkpoint = checkpoint
        self._config = config
        self._tensor = checkpoint.tensor
        self._graph = Graph(inputs=["ids", "type_ids"])
        self._node = self._graph.node

    def _words(self) -> str:
        # A multilingual vocabulary is most of its model. Converting it in slices saves memory.
        table = self._checkpoint.lazy_tensor("embeddings.word_embeddings.weight")
        rows, width = table.get_shape()
        integers, scales = np.empty((rows, width), np.int8), np.empty(rows, np.float32)
        for start in range(0, rows, _VOCABULARY_ROWS_AT_ONCE):
            part = slice(start, min(start + _VOCABULARY_ROWS_AT_ONCE, rows))
            integers[part], scales[part] = quantize_rows(table[part].astype(np.float32), 127)
        words = self._node("Cast", self._node("Gather", integers, "ids"), to=onnx.TensorProto.FLOAT)
        return self._node("Mul", words, self._node("Gather", scales[:, None], "ids"))

    def _first_token(self, x: str) -> str:
        return self._node("Gather", x, np.array([0]), axis=1)

    def _after_attention(self, layer: int, attended: str, residual: str) -> str:
        name = f"encoder.layer.{layer}"
        attended = self._linear(f"{name}.attention.output.dense", attended)
        x = self._add_norm(f"{name}.attention.output.LayerNorm", attended, residual)
        # A few tokens have huge values here. Scaling each token apart halves the rounding error.
        linear = self._graph.linear_by_token
        wide = self._node("Gelu", linear(x, *self._parameters(f"{name}.intermediate.dense")))
        narrow = linear(wide, *self._parameters(f"{name}.output.dense"))
        return self._add_norm(f"{name}.output.LayerNorm", narrow, x)

    def _linear(self, name: str, x: str) -> str:
        return self._graph.linear(x, *self._parameters(name))

    def _float_linear(self, name: str, x: str) -> str:
        weight, bias = self._parameters(name)
        return self._node("Add", self._node("MatMul", x, weight.T), bias)

    def _add_norm(self, name: str, x: str, residual: str) -> str:
        return self._norm(name, self._node("Add", x, residual))

    def _norm(self, name: str, x: str) -> str:
        epsilon = self._config["layer_norm_eps"]
        return self._node("LayerNormalization", x, *self._parameters(name), epsilon=epsilon)

    def _parameters(self, name: str) -> tuple[Floats, Floats]:
        return self._tensor(f"{name}.weight"), self._tensor(f"{name}.bias")
