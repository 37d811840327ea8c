"""DeBERTa-v3 in PyTorch, frozen but for a low-rank change to each matrix (LoRA, Hu et al. 2021).

It computes what askonce.inference.deberta does. The transformers class would serve too, but it
scores 512 distances where a short pair has a few dozen, which halves the speed on a CPU.
"""

import json

import torch
from safetensors.torch import load_file
from torch.nn import functional

from askonce.inference.hub import fetch


class Tunable:
    def __init__(self, repo_id: str, rank: int) -> None:
        self.config = json.loads(fetch(repo_id, "config.json").read_bytes())
        checkpoint = load_file(fetch(repo_id, "model.safetensors"))
        self.frozen = {key.removeprefix("deberta."): value for key, value in checkpoint.items()}
        self.adapter: dict[str, torch.Tensor] = {}
        for key, weight in self.frozen.items():
            if weight.dim() == 2 and "embeddings" not in key:
                rows, columns = weight.shape
                down = torch.randn(rank, columns) / columns**0.5
                self.adapter[f"{key}.up"] = torch.zeros(rows, rank, requires_grad=True)
                self.adapter[f"{key}.down"] = down.requires_grad_()

    def log_odds(self, ids: torch.Tensor) -> torch.Tensor:
        """The log odds of entailment, for a batch of pairs that are equally long."""
        x = self.norm("embeddings.LayerNorm", self.frozen["embeddings.word_embeddings.weight"][ids])
        count, zero = ids.shape[1], self.config["position_buckets"]
        distances = self.frozen["encoder.rel_embeddings.weight"][zero - count + 1 : zero + count]
        distances = self.norm("encoder.LayerNorm", distances)
        layers = self.config["num_hidden_layers"]
        for layer in range(layers):
            name = f"encoder.layer.{layer}"
            kept = slice(1) if layer == layers - 1 else slice(None)
            attended = self.attention(f"{name}.attention.self", x, distances)[:, kept]
            x = self.add_norm(f"{name}.attention.output", attended, x[:, kept])
            wide = functional.gelu(self.linear(f"{name}.intermediate.dense", x))
            x = self.add_norm(f"{name}.output", wide, x)
        logits = self.linear("classifier", functional.gelu(self.linear("pooler.dense", x[:, 0])))
        entailed = torch.arange(logits.shape[1]) == self.config["label2id"]["entailment"]
        return logits[:, entailed][:, 0] - logits[:, ~entailed].logsumexp(1)

    def attention(self, name: str, x: torch.Tensor, distances: torch.Tensor) -> torch.Tensor:
        def by_head(projection: str, rows: torch.Tensor) -> torch.Tensor:
            projected = self.linear(f"{name}.{projection}_proj", rows)
            return projected.unflatten(-1, (self.config["num_attention_heads"], -1)).transpose(
                -2, -3
            )

        query, key, value = (by_head(projection, x) for projection in ("query", "key", "value"))
        positions = torch.arange(x.shape[1])
        apart, zero = positions[:, None] - positions, x.shape[1] - 1
        scores = query @ key.mT
        by_query = torch.einsum("bhtd,hrd->bhtr", query, by_head("key", distances))
        by_key = torch.einsum("bhtd,hrd->bhtr", key, by_head("query", distances))
        scores = scores + by_query.gather(3, (zero + apart).expand_as(scores))
        scores = scores + by_key.gather(3, (zero - apart).expand_as(scores)).mT
        attended = (scores / (3 * query.shape[-1]) ** 0.5).softmax(-1) @ value
        return attended.transpose(1, 2).flatten(2)

    def add_norm(self, name: str, x: torch.Tensor, residual: torch.Tensor) -> torch.Tensor:
        return self.norm(f"{name}.LayerNorm", self.linear(f"{name}.dense", x) + residual)

    def norm(self, name: str, x: torch.Tensor) -> torch.Tensor:
        weight, bias = self.frozen[f"{name}.weight"], self.frozen[f"{name}.bias"]
        return functional.layer_norm(x, weight.shape, weight, bias, self.config["layer_norm_eps"])

    def linear(self, name: str, x: torch.Tensor) -> torch.Tensor:
        up, down = self.adapter[f"{name}.weight.up"], self.adapter[f"{name}.weight.down"]
        rows = x.flatten(end_dim=-2)
        y = functional.linear(rows, self.frozen[f"{name}.weight"], self.frozen[f"{name}.bias"])
        return y.addmm_(rows @ down.T, up.T).unflatten(0, x.shape[:-1])
