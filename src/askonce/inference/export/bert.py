"""The BERT encoder as an ONNX graph."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import onnx

from askonce.inference.export.encoder import Encoder


class Bert(Encoder):
    @staticmethod
    def supports(config: Mapping[str, Any]) -> bool:
        return bool(
            config["model_type"] == "bert"
            and config["hidden_act"] == "gelu"
            and config.get("position_embedding_type", "absolute") == "absolute"
        )

    def build(self) -> onnx.ModelProto:
        """A classifier's graph gives its `logits`. An embedder's gives the `mean` of the tokens."""
        x = self._embeddings()
        *layers, last = range(self._config["num_hidden_layers"])
        for layer in layers:
            x = self._layer(layer, x, x)
        if self._config.get("architectures") != ["BertForSequenceClassification"]:
            mean = self._node("ReduceMean", self._layer(last, x, x), axes=[0, 1], keepdims=0)
            return self._graph.finish({"mean": mean})
        # The output layer reads only the first token, so the last layer computes no other.
        x = self._node("Reshape", self._layer(last, self._first_token(x), x), np.array([-1]))
        hidden = self._node("Tanh", self._float_linear("pooler.dense", x))
        return self._graph.finish({"logits": self._float_linear("classifier", hidden)})

    def _embeddings(self) -> str:
        node = self._node
        positions = self._tensor("embeddings.position_embeddings.weight")
        positions_used = node("Slice", positions, np.array([0]), node("Shape", "ids", start=1))
        types = node("Gather", self._tensor("embeddings.token_type_embeddings.weight"), "type_ids")
        return self._add_norm(
            "embeddings.LayerNorm", self._words(), node("Add", types, positions_used)
        )

    def _layer(self, layer: int, asking: str, x: str) -> str:
        """The layer's output for the `asking` tokens, which attend to all the tokens of `x`."""
        name = f"encoder.layer.{layer}.attention.self"
        attended = self._node(
            "MultiHeadAttention",
            self._linear(f"{name}.query", asking),
            self._linear(f"{name}.key", x),
            self._linear(f"{name}.value", x),
            num_heads=self._config["num_attention_heads"],
        )
        return self._after_attention(layer, attended, asking)
