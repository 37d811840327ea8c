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
    """A classifier's graph gives its `logits`. An embedder's gives the `mean` of the tokens."""
    bert = _Bert(checkpoint, config)
    is_classifier = config.get("architectures") == ["BertForSequenceClassification"]
    return bert.classifier() if is_classifier else bert.mean_pooler()


class _Bert(Encoder):
    def mean_pooler(self) -> onnx.ModelProto:
        x = self._embeddings()
        for layer in range(self._config["num_hidden_layers"]):
            x = self._after_attention(layer, self._attention(layer, x, x), x)
        return self._graph.finish({"mean": self._node("ReduceMean", x, axes=[0, 1], keepdims=0)})

    def classifier(self) -> onnx.ModelProto:
        x = self._embeddings()
        *layers, last = range(self._config["num_hidden_layers"])
        for layer in layers:
            x = self._after_attention(layer, self._attention(layer, x, x), x)
        # The output layer reads only the first token, so the last layer computes no other.
        first = self._first_token(x)
        x = self._after_attention(last, self._attention(last, first, x), first)
        x = self._node("Reshape", x, np.array([-1]))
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

    def _attention(self, layer: int, asking: str, x: str) -> str:
        """What each of the `asking` tokens draws from all the tokens of `x`."""
        name = f"encoder.layer.{layer}.attention.self"
        return self._node(
            "MultiHeadAttention",
            self._linear(f"{name}.query", asking),
            self._linear(f"{name}.key", x),
            self._linear(f"{name}.value", x),
            num_heads=self._config["num_attention_heads"],
        )
