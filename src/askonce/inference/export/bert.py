"""The BERT encoder as an ONNX graph."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import onnx

from askonce.inference.export.checkpoint import Checkpoint
from askonce.inference.export.encoder import Encoder


def supports(config: Mapping[str, Any]) -> bool:
    """Whether `build` computes the same function as the model with this configuration."""
    return bool(
        config["model_type"] == "bert"
        and config["hidden_act"] == "gelu"
        and config.get("position_embedding_type", "absolute") == "absolute"
    )


def build(checkpoint: Checkpoint, config: Mapping[str, Any]) -> onnx.ModelProto:
    """The graph gives the `mean` of the tokens' vectors, which is the text's embedding."""
    return _Bert(checkpoint, config).mean_pooler()


class _Bert(Encoder):
    def mean_pooler(self) -> onnx.ModelProto:
        x = self._embeddings()
        for layer in range(self._config["num_hidden_layers"]):
            x = self._layer(layer, x)
        return self._graph.finish({"mean": self._node("ReduceMean", x, axes=[0, 1], keepdims=0)})

    def _embeddings(self) -> str:
        node = self._node
        positions = self._tensor("embeddings.position_embeddings.weight")
        positions_used = node("Slice", positions, np.array([0]), node("Shape", "ids", start=1))
        types = node("Gather", self._tensor("embeddings.token_type_embeddings.weight"), "type_ids")
        return self._add_norm(
            "embeddings.LayerNorm", self._words(), node("Add", types, positions_used)
        )

    def _layer(self, number: int, x: str) -> str:
        name = f"encoder.layer.{number}"
        attended = self._node(
            "MultiHeadAttention",
            self._linear(f"{name}.attention.self.query", x),
            self._linear(f"{name}.attention.self.key", x),
            self._linear(f"{name}.attention.self.value", x),
            num_heads=self._config["num_attention_heads"],
        )
        return self._after_attention(number, attended, x)
