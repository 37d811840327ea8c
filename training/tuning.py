"""The training loop that tune_model.py and distil_model.py share."""

import random
from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import NamedTuple

import torch
from tokenizers import Tokenizer
from tunable import Tunable

from askonce.inference import HubModel

BATCHES_PER_STEP = 2
# The sharing layer starts from zero, so it must learn faster than the rest.
SHARING_SPEED = 5


class Lesson(NamedTuple):
    """Two texts and what the model should say about them: a label, or log odds."""

    a: str
    b: str
    target: float
    is_sharing: bool = False


class Batch(NamedTuple):
    """Each tensor has a row for each lesson."""

    ids: torch.Tensor
    type_ids: torch.Tensor
    targets: torch.Tensor
    is_sharing: torch.Tensor


class Schedule(NamedTuple):
    """The learning rate warms up, and falls to zero over the last `falling_share` of the steps."""

    learning_rate: float
    warm_up_steps: int
    falling_share: float = 0

    def rate_at(self, step: int, steps: int) -> float:
        left = (1 - step / steps) / self.falling_share if self.falling_share else 1
        return self.learning_rate * min((step + 1) / self.warm_up_steps, 1, left)


def batches(
    lessons: Iterable[Lesson], base: HubModel, tokens_per_batch: int, rng: random.Random
) -> list[Batch]:
    """Each batch holds pairs of one length, so that no time is spent on padding."""
    tokenizer = Tokenizer.from_file(str(base.fetch("tokenizer.json")))
    tokenizer.no_padding()
    by_length = defaultdict(list)
    for a, b, target, is_sharing in lessons:
        tokens = tokenizer.encode(a, b)
        by_length[len(tokens)].append((tokens.ids, tokens.type_ids, float(target), is_sharing))
    found = []
    for length, rows in by_length.items():
        rng.shuffle(rows)
        size = max(tokens_per_batch // length, 1)
        for at in range(0, len(rows), size):
            columns = zip(*rows[at : at + size], strict=True)
            found.append(Batch(*map(torch.tensor, columns)))
    rng.shuffle(found)
    return found


def tune(model: Tunable, batches: list[Batch], summed_loss: Callable, schedule: Schedule) -> None:
    """Make one pass over the batches. `summed_loss` takes the model and a batch."""
    steps = [batches[at : at + BATCHES_PER_STEP] for at in range(0, len(batches), BATCHES_PER_STEP)]
    by_speed = defaultdict(list)
    for name, tensor in model.adapter.items():
        by_speed[SHARING_SPEED if name.startswith("sharing") else 1].append(tensor)
    groups = [{"params": tensors, "speed": speed} for speed, tensors in by_speed.items()]
    optimizer, recent_loss = torch.optim.AdamW(groups, fused=True), 0.5
    for number, step in enumerate(steps):
        for group in optimizer.param_groups:
            group["lr"] = group["speed"] * schedule.rate_at(number, len(steps))
        optimizer.zero_grad()
        lessons = sum(len(batch.targets) for batch in step)
        for batch in step:
            loss = summed_loss(model, batch) / lessons
            loss.backward()
            recent_loss += (BATCHES_PER_STEP * loss.item() - recent_loss) / 100
        torch.nn.utils.clip_grad_norm_(model.adapter.values(), 1.0)
        optimizer.step()
        if number % 50 == 0:
            print(f"step {number} of {len(steps)}: loss {recent_loss:.3f}", flush=True)
