"""The two match models in PyTorch, in a form that trains on one processor core.

They compute what the graphs in askonce.inference.export do. A base model's weights are frozen. What
is learnt is the *adapter*: a low-rank change to its matrices (LoRA, Hu et al. 2021).

The transformers library has these models too, but it multiplies in floats, and its DeBERTa scores
512 distances where a short pair has a few dozen. Avoiding both triples the speed of training.
"""

import json
import math
import re
from pathlib import Path

import torch
from safetensors.torch import load_file, save
from torch.nn import functional

from askonce.inference import HubModel


class Int8Matrix:
    """Multiplies rows by a fixed matrix in 8-bit integers, as the exported model does."""

    def __init__(self, weight: torch.Tensor) -> None:
        scales = weight.abs().amax(1).double().clamp(min=1e-12) / 64
        zeros = torch.zeros(len(weight), dtype=torch.long)
        integers = torch.quantize_per_channel(weight.contiguous(), scales, zeros, 0, torch.qint8)
        self._packed = torch.ops.quantized.linear_prepack(integers, None)

    def __call__(self, rows: torch.Tensor) -> torch.Tensor:
        peaks = rows.abs().amax(1, keepdim=True).clamp_(min=1e-20)
        return torch.ops.quantized.linear_dynamic(rows / peaks, self._packed, False).mul_(peaks)


class FrozenProduct(torch.autograd.Function):
    """The product of rows and a frozen matrix. Its gradient is a product with the transpose."""

    @staticmethod
    def forward(context, rows, matrix, transposed):
        context.transposed = transposed
        return matrix(rows)

    @staticmethod
    def backward(context, gradient):
        return context.transposed(gradient), None, None


class Tunable:
    """A frozen model and its adapter. The backward pass stops above the `frozen_layers`."""

    def __init__(self, base: HubModel, *, rank: int, frozen_layers: int) -> None:
        torch.manual_seed(0)
        torch.set_num_threads(1)  # the matrices are too small for a second thread to help much
        torch.backends.quantized.engine = "fbgemm"
        self.config = json.loads(base.fetch("config.json").read_bytes())
        self.frozen = {
            re.sub(r"^(bert|deberta)\.", "", key): value if "word_emb" in key else value.float()
            for key, value in load_file(base.fetch("model.safetensors")).items()
        }
        self.adapter: dict[str, torch.Tensor] = {}
        self._matrices: dict[str, tuple[Int8Matrix, Int8Matrix | None]] = {}
        for key, weight in self.frozen.items():
            if weight.dim() != 2 or "embeddings" in key:
                continue
            in_layer = key.startswith("encoder.layer.")
            is_tuned = not in_layer or int(key.split(".")[2]) >= frozen_layers
            if in_layer:
                self._matrices[key] = Int8Matrix(weight), Int8Matrix(weight.T) if is_tuned else None
            if is_tuned:
                rows, columns = weight.shape
                self.adapter[f"{key}.up"] = torch.zeros(rows, rank)
                self.adapter[f"{key}.down"] = torch.randn(rank, columns) / columns**0.5
        for tensor in self.adapter.values():
            tensor.requires_grad_()

    def save(self, path: Path) -> None:
        path.write_bytes(save({name: each.detach().half() for name, each in self.adapter.items()}))

    def _after_attention(self, layer: int, attended: torch.Tensor, x: torch.Tensor) -> torch.Tensor:
        # The output layers read only the first token, so the last layer finishes no other.
        kept = slice(1) if layer == self.config["num_hidden_layers"] - 1 else slice(None)
        name = f"encoder.layer.{layer}"
        x = self._add_norm(f"{name}.attention.output", attended[:, kept], x[:, kept])
        wide = functional.gelu(self._linear(f"{name}.intermediate.dense", x))
        return self._add_norm(f"{name}.output", wide, x)

    def _by_head(self, name: str, rows: torch.Tensor) -> torch.Tensor:
        heads = self.config["num_attention_heads"]
        return self._linear(name, rows).unflatten(-1, (heads, -1)).transpose(-2, -3)

    def _add_norm(self, name: str, x: torch.Tensor, residual: torch.Tensor) -> torch.Tensor:
        return self._norm(f"{name}.LayerNorm", self._linear(f"{name}.dense", x) + residual)

    def _norm(self, name: str, x: torch.Tensor) -> torch.Tensor:
        weight, bias = self.frozen[f"{name}.weight"], self.frozen[f"{name}.bias"]
        return functional.layer_norm(x, weight.shape, weight, bias, self.config["layer_norm_eps"])

    def _linear(self, name: str, x: torch.Tensor) -> torch.Tensor:
        key, rows = f"{name}.weight", x.flatten(end_dim=-2)
        if key in self._matrices:
            y = FrozenProduct.apply(rows, *self._matrices[key])
        else:
            y = rows @ self.frozen[key].T
        y.add_(self.frozen[f"{name}.bias"])
        if f"{key}.up" in self.adapter:
            y.addmm_(rows @ self.adapter[f"{key}.down"].T, self.adapter[f"{key}.up"].T)
        return y.unflatten(0, x.shape[:-1])


class LargeModel(Tunable):
    """DeBERTa-v3. Its adapter also holds a new output layer, for the sharing labels."""

    def __init__(self, base: HubModel, sharing_labels: int) -> None:
        super().__init__(base, rank=16, frozen_layers=4)
        shape = sharing_labels, self.config["hidden_size"]
        self.adapter["sharing.weight"] = torch.zeros(shape, requires_grad=True)
        self.adapter["sharing.bias"] = torch.zeros(sharing_labels, requires_grad=True)

    def outputs(self, ids: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        """The log odds of "same" and the sharing logits, for pairs that are equally long."""
        words = self.frozen["embeddings.word_embeddings.weight"][ids].float()
        x = self._norm("embeddings.LayerNorm", words)
        distances, picks = self._distances(ids.shape[1])
        for layer in range(self.config["num_hidden_layers"]):
            attended = self._attention(f"encoder.layer.{layer}.attention.self", x, distances, picks)
            x = self._after_attention(layer, attended, x)
        pooled = functional.gelu(self._linear("pooler.dense", x[:, 0]))
        logits = self._linear("classifier", pooled)
        entailed = torch.arange(logits.shape[1]) == self.config["label2id"]["entailment"]
        same = logits[:, entailed][:, 0] - logits[:, ~entailed].logsumexp(1)
        head = self.adapter["sharing.weight"], self.adapter["sharing.bias"]
        return same, functional.linear(pooled, *head)

    def _distances(self, count: int) -> tuple[torch.Tensor, torch.Tensor]:
        """The embeddings of the distances in use, and which one lies between each two tokens."""
        zero = self.config["position_buckets"]
        near, farthest = zero // 2, self.config["max_position_embeddings"] - 1
        apart = torch.arange(count)[:, None] - torch.arange(count)
        # Distances beyond `near` share buckets, on a logarithmic scale.
        far = (apart.abs().clamp(min=1) / near).log() / math.log(farthest / near) * (near - 1)
        buckets = torch.where(apart.abs() <= near, apart, apart.sign() * (far.ceil().long() + near))
        reach = int(buckets.max())
        table = self.frozen["encoder.rel_embeddings.weight"][zero - reach : zero + reach + 1]
        return self._norm("encoder.LayerNorm", table), buckets + reach

    def _attention(
        self, name: str, x: torch.Tensor, distances: torch.Tensor, picks: torch.Tensor
    ) -> torch.Tensor:
        def by_head(projection: str, rows: torch.Tensor) -> torch.Tensor:
            return self._by_head(f"{name}.{projection}_proj", rows)

        query, key, value = (by_head(projection, x) for projection in ("query", "key", "value"))
        scores = query @ key.mT
        by_query = torch.einsum("bhtd,hrd->bhtr", query, by_head("key", distances))
        by_key = torch.einsum("bhtd,hrd->bhtr", key, by_head("query", distances))
        scores = scores + by_query.gather(3, picks.expand_as(scores))
        scores = scores + by_key.gather(3, picks.T.expand_as(scores)).mT
        attended = (scores / (3 * query.shape[-1]) ** 0.5).softmax(-1) @ value
        return attended.transpose(1, 2).flatten(2)


class SmallModel(Tunable):
    """BERT with a single output."""

    def __init__(self, base: HubModel) -> None:
        super().__init__(base, rank=32, frozen_layers=0)

    def log_odds(self, ids: torch.Tensor, type_ids: torch.Tensor) -> torch.Tensor:
        """The log odds of "same", for pairs that are equally long."""
        x = self.frozen["embeddings.word_embeddings.weight"][ids].float()
        x = x + self.frozen["embeddings.token_type_embeddings.weight"][type_ids]
        x = x + self.frozen["embeddings.position_embeddings.weight"][: ids.shape[1]]
        x = self._norm("embeddings.LayerNorm", x)
        for layer in range(self.config["num_hidden_layers"]):
            name = f"encoder.layer.{layer}.attention.self"
            heads = (self._by_head(f"{name}.{part}", x) for part in ("query", "key", "value"))
            attended = functional.scaled_dot_product_attention(*heads)
            x = self._after_attention(layer, attended.transpose(1, 2).flatten(2), x)
        return self._linear("classifier", self._linear("pooler.dense", x[:, 0]).tanh())[:, 0]
