"""BERT and RoBERTa as ONNX graphs."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import onnx

from askonce.inference.encoder import Encoder


def supports(config: Mapping[str, Any]) -> bool:
    """Whether `build` computes the same function as the model with this configuration."""
    return (
        config["model_type"] in ("bert", "roberta")
        and config["hidden_act"] == "gelu"
        and config.get("position_embedding_type", "absolute") == "absolute"
    )


def build(checkpoint: Any, config: Mapping[str, Any]) -> onnx.ModelProto:
    """A sequence classifier gives `logits` and `hidden`; a bare encoder, its tokens' `mean`."""
    bert = _Bert(checkpoint, config)
    if config["architectures"][0].endswith("ForSequenceClassification"):
        return bert.classifier()
    return bert.mean_pooler()


class _Bert(Encoder):
    @property
    def _roberta(self) -> bool:
        return bool(self._config["model_type"] == "roberta")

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
        x = self._layer(last, x, queries=self._first_token(x))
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

    def _layer(self, number: int, x: str, queries: str) -> str:
        name = f"encoder.layer.{number}"
        attended = self._node(
            "MultiHeadAttention",
            self._linear(f"{name}.attention.self.query", queries),
            self._linear(f"{name}.attention.self.key", x),
            self._linear(f"{name}.attention.self.value", x),
            num_heads=self._config["num_attention_heads"],
        )
        return self._after_attention(number, attended, queries)
