"""The BERT and RoBERTa architectures as ONNX graphs over one unpadded sequence.

With no batch and no padding there is no attention mask, and no text can affect another's result.
"""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from safetensors import safe_open

from askonce.inference.graph import Floats, Graph, quantize_rows

_VOCABULARY_ROWS_AT_ONCE = 8192


def supports(config: Mapping[str, Any]) -> bool:
    """Whether `build` computes the same function as the model with this configuration."""
    return (
        config["model_type"] in ("bert", "roberta")
        and config["hidden_act"] == "gelu"
        and config.get("position_embedding_type", "absolute") == "absolute"
    )


def build(weights: Path, config: Mapping[str, Any]) -> onnx.ModelProto:
    """Convert a safetensors checkpoint to a model that takes `ids` and `type_ids`.

    A sequence classifier gives `logits` and `hidden`; a bare encoder gives its tokens' `mean`.
    """
    with safe_open(weights, framework="numpy") as checkpoint:
        bert = _Bert(checkpoint, config)
        if config["architectures"][0].endswith("ForSequenceClassification"):
            return bert.classifier()
        return bert.mean_pooler()


class _Bert:
    def __init__(self, checkpoint: Any, config: Mapping[str, Any]) -> None:
        self._checkpoint = checkpoint
        self._config = config
        family = config["model_type"]
        self._roberta = family == "roberta"
        self._keys = {key.removeprefix(f"{family}."): key for key in checkpoint.keys()}  # noqa: SIM118
        self._graph = Graph(inputs=["ids", "type_ids"])
        self._node = self._graph.node

    def mean_pooler(self) -> onnx.ModelProto:
        x = self._embeddings()
        for layer in range(self._config["num_hidden_layers"]):
            x = self._layer(layer, x, queries=x)
        return self._graph.finish({"mean": self._node("ReduceMean", x, axes=[0, 1], keepdims=0)})

    def classifier(self) -> onnx.ModelProto:
        x = self._embeddings()
        *layers, last = range(self._config["num_hidden_layers"])
        for layer in layers:
            x = self._layer(layer, x, queries=x)
        # The head reads only the first token, so the last layer need compute no other.
        x = self._layer(last, x, queries=self._node("Gather", x, np.array([0]), axis=1))
        x = self._node("Reshape", x, np.array([-1]))
        dense, output = (
            ("classifier.dense", "classifier.out_proj")
            if self._roberta
            else ("pooler.dense", "classifier")
        )
        hidden = self._node("Tanh", self._float_linear(dense, x))
        return self._graph.finish({"logits": self._float_linear(output, hidden), "hidden": hidden})

    def _embeddings(self) -> str:
        node = self._node
        first_position = self._config["pad_token_id"] + 1 if self._roberta else 0
        positions = self._tensor("embeddings.position_embeddings.weight")[first_position:]
        positions_used = node("Slice", positions, np.array([0]), node("Shape", "ids", start=1))
        types = node("Gather", self._tensor("embeddings.token_type_embeddings.weight"), "type_ids")
        return self._add_norm(
            "embeddings.LayerNorm", self._words(), node("Add", types, positions_used)
        )

    def _words(self) -> str:
        # A multilingual vocabulary is most of its model, so it is never whole in memory as floats.
        table = self._checkpoint.get_slice(self._keys["embeddings.word_embeddings.weight"])
        rows, width = table.get_shape()
        integers, scales = np.empty((rows, width), np.int8), np.empty(rows, np.float32)
        for start in range(0, rows, _VOCABULARY_ROWS_AT_ONCE):
            part = slice(start, min(start + _VOCABULARY_ROWS_AT_ONCE, rows))
            integers[part], scales[part] = quantize_rows(table[part].astype(np.float32), 127)
        words = self._node("Cast", self._node("Gather", integers, "ids"), to=onnx.TensorProto.FLOAT)
        return self._node("Mul", words, self._node("Gather", scales[:, None], "ids"))

    def _layer(self, number: int, x: str, queries: str) -> str:
        name = f"encoder.layer.{number}"
        attended = self._node(
            "MultiHeadAttention",
            self._linear(f"{name}.attention.self.query", queries),
            self._linear(f"{name}.attention.self.key", x),
            self._linear(f"{name}.attention.self.value", x),
            num_heads=self._config["num_attention_heads"],
        )
        attended = self._linear(f"{name}.attention.output.dense", attended)
        x = self._add_norm(f"{name}.attention.output.LayerNorm", attended, queries)
        # Outliers live in the feed-forward block. Scaling it by token halves the model's error.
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
        return self._node(
            "LayerNormalization",
            self._node("Add", x, residual),
            *self._parameters(name),
            epsilon=self._config["layer_norm_eps"],
        )

    def _parameters(self, name: str) -> tuple[Floats, Floats]:
        return self._tensor(f"{name}.weight"), self._tensor(f"{name}.bias")

    def _tensor(self, name: str) -> Floats:
        return np.asarray(self._checkpoint.get_tensor(self._keys[name]), dtype=np.float32)
