"""Teach the small model to predict what the large one says about two English questions.

    python training/distil_model.py DATA

Writes the small model's adapter. It uses one core. Run it after tune_model.py.
"""

import argparse
import random
from collections import defaultdict
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from labelled import Example, examples, vector
from tokenizers import Tokenizer
from torch.nn import functional
from tunable import SmallModel
from tune_model import draw
from variants import variant

from askonce.embedding.bundled import ENGLISH
from askonce.matching import SIMILARITY_FLOOR
from askonce.matching.comparison import Comparison
from askonce.matching.model import SMALL_MODEL, same_log_odds
from askonce.matching.scoring import MOST_LOG_ODDS, obvious_score

# The first stage learns from labels, which cost nothing. These are the numbers of pairs that it
# draws from each source: those that ask the same, and those that differ.
FIRST_STAGE = {
    "families": (13000, 15000),
    "triples": (4000, 5000),
    "intents": (4500, 5500),
    "messages": (1500, 2000),
    "reasons": (400, 300),
    "comqa": (2000, 1500),
    "ambigqa": (0, 2000),
    "paws_wiki": (700, 800),
}
# The second stage learns from the large model's log odds, for pairs such as a full cache offers.
SECOND_STAGE = {
    "support": 13000,
    "intents": 3500,
    "families": 3500,
    "triples": 1000,
    "messages": 1500,
    "reasons": 300,
    "comqa": 2500,
    "ambigqa": 900,
    "paws_wiki": 300,
}
SECOND_STAGE_PASSES = 2
NEIGHBOURS = 5
LEAST_LOG_ODDS = -4.0  # no pair passes with less, so it does not matter how much less
LEARNING_RATE = 1e-3
WARM_UP_STEPS = 50
TOKENS_PER_BATCH = 600
BATCHES_PER_STEP = 2


class Lesson(NamedTuple):
    a: str
    b: str
    target: float


Batch = tuple[torch.Tensor, torch.Tensor, torch.Tensor]
Loss = Callable[[torch.Tensor, torch.Tensor], torch.Tensor]


def labelled_lessons(pairs: list[Example], rng: random.Random) -> Iterator[Lesson]:
    for pair in draw(pairs, FIRST_STAGE, rng):
        texts = (variant(text, "en", rng) for text in (pair.a, pair.b))
        yield Lesson(*Comparison.of(*texts, "en").texts, float(pair.same))


def neighbours(texts: list[str]) -> list[tuple[str, str]]:
    """Each text with those that are nearest to it, whatever their labels."""
    vectors, found = np.array([vector(text, ENGLISH) for text in texts]), set()
    for start in range(0, len(texts), 1000):
        for at, row in enumerate(vectors[start : start + 1000] @ vectors.T, start):
            nearest = np.argpartition(-row, NEIGHBOURS)[: NEIGHBOURS + 1]
            near = (other for other in nearest if other != at and row[other] >= SIMILARITY_FLOOR)
            found.update((texts[min(at, other)], texts[max(at, other)]) for other in near)
    return sorted(found)


def taught_lessons(pairs: list[Example], rng: random.Random) -> Iterator[Lesson]:
    texts = defaultdict(set)
    for pair in pairs:
        if not pair.held_out and (pair.source != "paws_wiki" or len(pair.a) < 100):
            texts[pair.source].update([pair.a, pair.b])
    for source, count in SECOND_STAGE.items():
        near = neighbours(sorted(texts[source]))
        rng.shuffle(near)
        comparisons = (Comparison.of(a, b, "en") for a, b in near)
        undecided = (
            each for each in comparisons if not (each.veto(model=True) or obvious_score(each))
        )
        print(f"{source}: asking about {count} of {len(near)} pairs", flush=True)
        for _, comparison in zip(range(count), undecided, strict=False):
            yield Lesson(*comparison.texts, same_log_odds(*comparison.texts))


def batches(lessons: list[Lesson], rng: random.Random) -> list[Batch]:
    """Each batch holds pairs of one length, so that no time is spent on padding."""
    tokenizer = Tokenizer.from_file(str(SMALL_MODEL.model.fetch("tokenizer.json")))
    tokenizer.no_padding()
    by_length = defaultdict(list)
    for a, b, target in lessons:
        tokens = tokenizer.encode(a, b)
        by_length[len(tokens)].append((tokens.ids, tokens.type_ids, target))
    found = []
    for length, rows in by_length.items():
        rng.shuffle(rows)
        size = max(TOKENS_PER_BATCH // length, 1)
        for at in range(0, len(rows), size):
            found.append(tuple(map(torch.tensor, zip(*rows[at : at + size], strict=True))))
    rng.shuffle(found)
    return found


def label_loss(predicted: torch.Tensor, same: torch.Tensor) -> torch.Tensor:
    # Labels are softened, so that the log odds stay about as large as the large model's.
    softened = 0.01 + 0.98 * same
    return functional.binary_cross_entropy_with_logits(predicted, softened, reduction="sum")


def teacher_loss(predicted: torch.Tensor, taught: torch.Tensor) -> torch.Tensor:
    """How far off the predictions are. Overshooting either end of the range costs nothing."""
    target = taught.clamp(LEAST_LOG_ODDS, MOST_LOG_ODDS)
    overshoots = (taught != target) & ((predicted - target) * target > 0)
    return functional.huber_loss(predicted, target, reduction="none")[~overshoots].sum()


def tune(model: SmallModel, batches: list[Batch], loss_of: Loss, *, is_last_stage: bool) -> None:
    """The learning rate warms up, and in the last stage it then falls to zero."""
    steps = [batches[at : at + BATCHES_PER_STEP] for at in range(0, len(batches), BATCHES_PER_STEP)]
    optimizer, recent_loss = torch.optim.AdamW(model.adapter.values(), fused=True), 0.5
    for number, step in enumerate(steps):
        left = 1 - number / len(steps) if is_last_stage else 1
        optimizer.param_groups[0]["lr"] = LEARNING_RATE * min((number + 1) / WARM_UP_STEPS, left)
        optimizer.zero_grad()
        count = sum(len(targets) for *_, targets in step)
        for ids, type_ids, targets in step:
            loss = loss_of(model.log_odds(ids, type_ids), targets) / count
            loss.backward()
            recent_loss += (BATCHES_PER_STEP * loss.item() - recent_loss) / 100
        torch.nn.utils.clip_grad_norm_(model.adapter.values(), 1.0)
        optimizer.step()
        if number % 100 == 0:
            print(f"step {number} of {len(steps)}: loss {recent_loss:.3f}", flush=True)
    model.save(SMALL_MODEL.adapter)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    pairs = [pair for pair in examples(parser.parse_args().data) if pair.language == "en"]
    torch.manual_seed(0)
    torch.set_num_threads(1)
    model = SmallModel(*map(SMALL_MODEL.model.fetch, ["config.json", "model.safetensors"]))
    rng = random.Random(0)
    tune(model, batches([*labelled_lessons(pairs, rng)], rng), label_loss, is_last_stage=False)
    rng = random.Random(1)
    taught = list(taught_lessons(pairs, rng))
    passes = [batch for _ in range(SECOND_STAGE_PASSES) for batch in batches(taught, rng)]
    tune(model, passes, teacher_loss, is_last_stage=True)


if __name__ == "__main__":
    main()
