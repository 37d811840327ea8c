"""The DeBERTa-v3 sequence classifier as an ONNX graph.

It is BERT without position embeddings: attention is biased by how far apart two tokens are.
The graph takes up to `position_buckets // 2` tokens, within which each distance has its own
embedding.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
import onnx

from askonce.inference.checkpoint import Checkpoint
from askonce.inference.encoder import Encoder
from askonce.inference.graph import Floats

_V3 = {
    "model_type": "deberta-v2",
    "architectures": ["DebertaV2ForSequenceClassification"],
    "hidden_act": "gelu",
    "norm_rel_ebd": "layer_norm",
    "position_biased_input": False,
    "share_att_key": True,
    "type_vocab_size": 0,
}


def supports(config: Mapping[str, Any]) -> bool:
    """Whether `build` computes the same function as the model with this configuration."""
    return _V3.items() <= config.items() and "conv_kernel_size" not in config


def build(checkpoint: Checkpoint, config: Mapping[str, Any]) -> onnx.ModelProto:
    """The model gives `logits`."""
    return _Deberta(checkpoint, config).classifier()


class _Deberta(Encoder):
    def __init__(self, checkpoint: Checkpoint, config: Mapping[str, Any]) -> None:
        super().__init__(checkpoint, config)
        node = self._node
        self._heads = config["num_attention_heads"]
        reach = config["position_buckets"] // 2
        self._distance_embeddings = self._normalized_distances(reach)

        # n tokens use the 2n - 1 distances around zero. Work out which lies between each two.
        count = node("Shape", "ids", start=1)
        self._distances_used = (
            node("Sub", np.array([reach]), count),
            node("Add", np.array([reach - 1]), count),
        )
        positions = node("Range", np.array(0), node("Squeeze", count), np.array(1))
        distances = node("Sub", node("Unsqueeze", positions, np.array([1])), positions)
        zero = node("Sub", count, np.array([1]))
        per_head = np.array([1, self._heads, 1, 1])
        self._query_to_key = node("Expand", node("Add", zero, distances), per_head)
        self._key_to_query = node("Expand", node("Sub", zero, distances), per_head)

    def classifier(self) -> onnx.ModelProto:
        x = self._norm("embeddings.LayerNorm", self._words())
        *layers, last = range(self._config["num_hidden_layers"])
        for layer in layers:
            x = self._after_attention(layer, self._attention(layer, x), x)
        # The head reads only the first token, so the last layer need finish no other.
        attended = self._first_token(self._attention(last, x))
        x = self._after_attention(last, attended, self._first_token(x))
        x = self._node("Reshape", x, np.array([-1]))
        hidden = self._node("Gelu", self._float_linear("pooler.dense", x))
        return self._graph.finish({"logits": self._float_linear("classifier", hidden)})

    def _attention(self, layer: int, x: str) -> str:
        name = f"encoder.layer.{layer}.attention.self"
        query, key, value = (self._linear(f"{name}.{p}_proj", x) for p in ("query", "key", "value"))
        by_query = self._by_distance(query, f"{name}.key_proj", self._query_to_key)
        by_key = self._by_distance(key, f"{name}.query_proj", self._key_to_query)
        bias = self._node("Add", by_query, self._node("Transpose", by_key, perm=[0, 1, 3, 2]))
        inputs = (query, key, value, "", "", bias)
        return self._node("MultiHeadAttention", *inputs, num_heads=self._heads, scale=self._scale)

    @property
    def _scale(self) -> float:
        # Three scores are summed: by content, and by distance from either side.
        return float((3 * self._config["hidden_size"] / self._heads) ** -0.5)

    def _by_distance(self, x: str, projection: str, picks: str) -> str:
        """Score each token against every distance, then pick its distance to each other token."""
        node = self._node
        weight, bias = self._parameters(projection)
        table = (self._distance_embeddings @ weight.T + bias) * np.float32(self._scale)
        table = table.reshape(len(table), self._heads, -1).transpose(1, 2, 0)
        used = node("Slice", table, *self._distances_used, np.array([2]))
        by_head = node("Reshape", x, np.array([1, 0, self._heads, -1]))
        scores = node("MatMul", node("Transpose", by_head, perm=[0, 2, 1, 3]), used)
        return node("GatherElements", scores, picks, axis=3)

    def _normalized_distances(self, reach: int) -> Floats:
        table = self._tensor("encoder.rel_embeddings.weight")
        zero = len(table) // 2
        table = table[zero - reach + 1 : zero + reach]
        spread = np.sqrt(table.var(axis=1, keepdims=True) + self._config["layer_norm_eps"])
        weight, bias = self._parameters("encoder.LayerNorm")
        normal: Floats = (table - table.mean(axis=1, keepdims=True)) / spread * weight + bias
        return normal

    def _linear(self, name: str, x: str) -> str:
        # Here outliers reach attention too.
        return self._graph.linear_by_token(x, *self._parameters(name))
