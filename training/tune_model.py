"""Teach the entailment model to tell whether two questions ask the same.

    python training/tune_model.py DATA

Writes the model's adapter, in about 40 minutes on two cores. Run fit_weights.py afterwards.
"""

import argparse
import os
import random
from collections import defaultdict
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from math import exp
from pathlib import Path

import torch
from labelled import Example, examples
from safetensors.torch import save
from tokenizers import Tokenizer
from torch.nn.functional import binary_cross_entropy_with_logits
from tunable import Tunable

from askonce.inference.hub import fetch
from askonce.matching.model import ENTAILMENT_MODEL
from askonce.matching.pair import read_pair
from askonce.matching.scoring import settle
from askonce.matching.weights import ADAPTER

# How many pairs to draw, by source and label. A small source is gone through several times.
DRAWS = {
    ("families", True): 25_000,
    ("families", False): 37_000,
    ("triples", True): 9_000,
    ("triples", False): 14_000,
    ("comqa", True): 7_000,
    ("comqa", False): 3_500,
    ("ambigqa", False): 5_000,
    ("paws_wiki", True): 1_200,
    ("paws_wiki", False): 1_300,
}
LEAST_SIMILARITY = 0.55
RANK = 4
LEARNING_RATE = 1e-3
WARM_UP_STEPS = 50
TOKENS_PER_BATCH = 350
BATCHES_PER_STEP = 2
# Going only part of the way from the original model does better on questions unlike ours.
SHARE_KEPT = 0.85

Batch = list[tuple[list[int], bool]]


def lessons(data: Path) -> Iterator[tuple[Example, str, str]]:
    """The pairs worth learning from, with the two texts as the model will be given them."""
    for example in examples(data):
        if example.held_out or example.similarity < LEAST_SIMILARITY:
            continue
        if pair := read_pair(example.a, example.b):
            settled = settle(pair)
            # The rules catch only some changes of name or role. The model must learn the rest.
            if not settled or settled[1].startswith(("name", "roles")):
                yield example, pair.a, pair.b


def draw(data: Path, rng: random.Random) -> Iterator[tuple[str, str, bool]]:
    """Of the pairs that differ, those that look most alike are the likeliest to be drawn."""

    def lot(lesson: tuple[Example, str, str]) -> float:
        example = lesson[0]
        return rng.expovariate(1 if example.same else exp(8 * example.similarity))

    pools = defaultdict(list)
    for lesson in lessons(data):
        pools[lesson[0].source, lesson[0].same].append(lesson)
    for (source, same), count in DRAWS.items():
        pool = sorted(pools[source, same], key=lot)
        for number in range(count):
            yield *rng.sample(pool[number % len(pool)][1:], 2), same


def batches(data: Path) -> list[Batch]:
    """Each holds pairs of one length, so that nothing is padded."""
    rng = random.Random(0)
    tokenizer = Tokenizer.from_file(str(fetch(ENTAILMENT_MODEL, "tokenizer.json")))
    tokenizer.no_padding()
    by_length = defaultdict(list)
    for a, b, same in draw(data, rng):
        ids = tokenizer.encode(a, b).ids
        by_length[len(ids)].append((ids, same))
    found = []
    for length, pairs in by_length.items():
        rng.shuffle(pairs)
        size = TOKENS_PER_BATCH // length
        found += [pairs[at : at + size] for at in range(0, len(pairs), size)]
    rng.shuffle(found)
    return found


def learn(model: Tunable, batch: Batch) -> tuple[float, tuple[torch.Tensor, ...]]:
    """The batch's summed loss, and its gradient for each of the adapter's tensors."""
    ids, same = (torch.tensor(column) for column in zip(*batch, strict=True))
    loss = binary_cross_entropy_with_logits(model.log_odds(ids), same.float(), reduction="sum")
    return loss.item(), torch.autograd.grad(loss, list(model.adapter.values()))


def tune(model: Tunable, batches: list[Batch]) -> None:
    steps = [batches[at : at + BATCHES_PER_STEP] for at in range(0, len(batches), BATCHES_PER_STEP)]
    optimizer = torch.optim.AdamW(model.adapter.values(), LEARNING_RATE)
    schedule = torch.optim.lr_scheduler.LambdaLR(
        optimizer, lambda done: min((done + 1) / WARM_UP_STEPS, 1 - done / len(steps))
    )
    recent_loss = 0.5
    # These matrices are small, so a thread for each batch beats several threads for each product.
    torch.set_num_threads(max((os.cpu_count() or 1) // BATCHES_PER_STEP, 1))
    with ThreadPoolExecutor(BATCHES_PER_STEP) as pool:
        for number, step in enumerate(steps):
            losses, gradients = zip(*pool.map(partial(learn, model), step), strict=True)
            count = sum(map(len, step))
            for tensor, *parts in zip(model.adapter.values(), *gradients, strict=True):
                tensor.grad = sum(parts) / count
            torch.nn.utils.clip_grad_norm_(model.adapter.values(), 1.0)
            optimizer.step()
            schedule.step()
            recent_loss += (sum(losses) / count - recent_loss) / 100
            if number % 100 == 0:
                print(f"step {number} of {len(steps)}: loss {recent_loss:.3f}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    work = batches(parser.parse_args().data)
    torch.manual_seed(0)
    model = Tunable(ENTAILMENT_MODEL, RANK)
    tune(model, work)
    # Each change is the product of two tensors.
    kept = {name: (SHARE_KEPT**0.5 * each.detach()).half() for name, each in model.adapter.items()}
    ADAPTER.write_bytes(save(kept))


if __name__ == "__main__":
    main()
