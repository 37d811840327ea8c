"""The DeBERTa-v3 sequence classifier as an ONNX graph.

It is BERT without position embeddings: attention is biased by how far apart two tokens are.
Distances are sorted into *buckets*. A short distance has a bucket of its own, and longer ones share
buckets on a logarithmic scale.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray

from askonce.inference.export.checkpoint import Checkpoint
from askonce.inference.export.encoder import Encoder
from askonce.inference.export.graph import Floats

_V3 = {
    "model_type": "deberta-v2",
    "architectures": ["DebertaV2ForSequenceClassification"],
    "hidden_act": "gelu",
    "norm_rel_ebd": "layer_norm",
    "position_biased_input": False,
    "share_att_key": True,
    "type_vocab_size": 0,
}


def _buckets(config: Mapping[str, Any]) -> NDArray[np.int64]:
    """The bucket of each distance, from the farthest backwards to the farthest forwards."""
    near, farthest = config["position_buckets"] // 2, config["max_position_embeddings"] - 1
    distances = np.arange(farthest + 1)
    scaled = np.log(np.maximum(distances, near) / near) / np.log(farthest / near) * (near - 1)
    forwards = np.where(distances <= near, distances, np.ceil(scaled) + near).astype(np.int64)
    return np.concatenate([-forwards[:0:-1], forwards])


class Deberta(Encoder):
    @staticmethod
    def supports(config: Mapping[str, Any]) -> bool:
        return _V3.items() <= config.items() and "conv_kernel_size" not in config

    def __init__(self, checkpoint: Checkpoint, config: Mapping[str, Any]) -> None:
        super().__init__(checkpoint, config)
        node = self._node
        self._heads = config["num_attention_heads"]
        # Three scores are summed: by content, and by distance from either side.
        self._scale = float((3 * config["hidden_size"] / self._heads) ** -0.5)
        # A distance's bucket runs from -reach to reach, and each bucket has an embedding.
        reach = config["position_buckets"] - 1
        self._bucket_embeddings = self._normalized_buckets(reach)

        count = node("Squeeze", node("Shape", "ids", start=1))
        positions = node("Range", np.array(0), count, np.array(1))
        distances = node("Sub", node("Unsqueeze", positions, np.array([1])), positions)
        farthest = config["max_position_embeddings"] - 1
        distances = node("Clip", distances, np.array(-farthest), np.array(farthest))
        buckets = node("Gather", _buckets(config), node("Add", distances, np.array(farthest)))

        # A short text uses only the buckets near zero, so the others are not scored.
        widest = node("Reshape", node("ReduceMax", buckets), np.array([1]))
        self._buckets_used = (
            node("Sub", np.array([reach]), widest),
            node("Add", np.array([reach + 1]), widest),
        )
        per_head = np.array([1, self._heads, 1, 1])
        self._query_to_key = node("Expand", node("Add", widest, buckets), per_head)
        self._key_to_query = node("Expand", node("Sub", widest, buckets), per_head)

    def build(self) -> onnx.ModelProto:
        """The graph gives the model's `logits`, and `added_logits` from the adapter's new layer."""
        x = self._norm("embeddings.LayerNorm", self._words())
        *layers, last = range(self._config["num_hidden_layers"])
        for layer in layers:
            x = self._after_attention(layer, self._attention(layer, x), x)
        # The output layers read only the first token, so the last layer finishes no other.
        attended = self._first_token(self._attention(last, x))
        x = self._after_attention(last, attended, self._first_token(x))
        x = self._node("Reshape", x, np.array([-1]))
        hidden = self._node("Gelu", self._float_linear("pooler.dense", x))
        heads = {"logits": "classifier", "added_logits": "sharing"}
        return self._graph.finish(
            {output: self._float_linear(name, hidden) for output, name in heads.items()}
        )

    def _attention(self, layer: int, x: str) -> str:
        name = f"encoder.layer.{layer}.attention.self"
        query, key, value = (self._linear(f"{name}.{p}_proj", x) for p in ("query", "key", "value"))
        by_query = self._by_distance(query, f"{name}.key_proj", self._query_to_key)
        by_key = self._by_distance(key, f"{name}.query_proj", self._key_to_query)
        bias = self._node("Add", by_query, self._node("Transpose", by_key, perm=[0, 1, 3, 2]))
        inputs = (query, key, value, "", "", bias)
        return self._node("MultiHeadAttention", *inputs, num_heads=self._heads, scale=self._scale)

    def _by_distance(self, x: str, projection: str, picks: str) -> str:
        """Score each token against every bucket, then pick the bucket of each other token."""
        node = self._node
        weight, bias = self._parameters(projection)
        table = (self._bucket_embeddings @ weight.T + bias) * np.float32(self._scale)
        table = table.reshape(len(table), self._heads, -1).transpose(1, 2, 0)
        used = node("Slice", table, *self._buckets_used, np.array([2]))
        by_head = node("Reshape", x, np.array([1, 0, self._heads, -1]))
        scores = node("MatMul", node("Transpose", by_head, perm=[0, 2, 1, 3]), used)
        return node("GatherElements", scores, picks, axis=3)

    def _normalized_buckets(self, reach: int) -> Floats:
        table = self._tensor("encoder.rel_embeddings.weight")
        zero = len(table) // 2
        table = table[zero - reach : zero + reach + 1]
        spread = np.sqrt(table.var(axis=1, keepdims=True) + self._config["layer_norm_eps"])
        weight, bias = self._parameters("encoder.LayerNorm")
        normal: Floats = (table - table.mean(axis=1, keepdims=True)) / spread * weight + bias
        return normal

    def _linear(self, name: str, x: str) -> str:
        # In this model the inputs of attention hold huge values too, so they are scaled by token.
        return self._graph.linear_by_token(x, *self._parameters(name))
