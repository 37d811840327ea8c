"""Teach the entailment model which questions ask the same, and which answers may be shared.

    python training/tune_model.py DATA

Writes the model's adapter. It uses one core. Run fit_weights.py afterwards.
"""

import argparse
import random
from collections import defaultdict
from collections.abc import Iterator
from math import exp
from pathlib import Path
from typing import NamedTuple

import torch
from labelled import Example, examples, sharing_examples
from rapidfuzz import fuzz
from tokenizers import Tokenizer
from torch.nn import functional
from tunable import LargeModel
from variants import variant

from askonce.matching.comparison import Comparison
from askonce.matching.model import LARGE_MODEL, SHARING_LABELS

# How many pairs each stage draws from a source: those that ask the same, and those that differ.
# The first stage teaches the job on short English pairs. The second adds everything else.
FIRST_STAGE = {
    "families": (5200, 6000),
    "triples": (2200, 2600),
    "ambigqa": (0, 600),
    "paws_wiki": (400, 450),
}
SECOND_STAGE = {
    "messages": (2200, 2800),
    "emails": (70, 90),
    "reasons": (650, 400),
    "intents": (1600, 2100),
    "languages": (3800, 4700),
    "families": (600, 800),
    "triples": (500, 600),
    "comqa": (1200, 900),
    "ambigqa": (0, 600),
    "paws_wiki": (450, 600),
}
JOINED = {"languages": (450, 100), "families": (200, 80)}
SHARING_DRAWS = 6000
LEAST_SIMILARITY = 0.45  # a cache never shows the model a pair that is much further apart
LONGEST_PUBLIC_PAIR = 210  # characters. Longer ones cost much time and teach no more.
LEARNING_RATE = 6e-4
WARM_UP_STEPS = 30
TOKENS_PER_BATCH = 350
BATCHES_PER_STEP = 2


class Lesson(NamedTuple):
    a: str
    b: str
    is_sharing: bool
    label: int


Batch = list[tuple[list[int], bool, int]]


def draw(pairs: list[Example], counts: dict, rng: random.Random) -> Iterator[Example]:
    """Of the pairs that differ, those that look most alike are the likeliest to be drawn."""

    def lot(pair: Example) -> float:
        if pair.same:
            return rng.expovariate(1)
        return rng.expovariate(exp(6 * likeness(pair)))

    pools = defaultdict(list)
    for pair in pairs:
        is_long = pair.source == "paws_wiki" and len(pair.a + pair.b) >= LONGEST_PUBLIC_PAIR
        if not pair.held_out and not is_long:
            pools[pair.source, pair.same].append(pair)
    for source, wanted in counts.items():
        for same, count in zip((True, False), wanted, strict=True):
            worthwhile = filter(is_worth_learning, sorted(pools[source, same], key=lot))
            drawn = [pair for _, pair in zip(range(count), worthwhile, strict=False)]
            print(f"{source}: {len(drawn)} distinct pairs for {count} draws", flush=True)
            yield from (drawn[number % len(drawn)] for number in range(count))


def likeness(pair: Example) -> float:
    """The cosine, but for the large sources, where counting shared words is much quicker."""
    if pair.source in FIRST_STAGE:
        return fuzz.token_set_ratio(pair.a.lower(), pair.b.lower()) / 100
    return pair.similarity


def is_worth_learning(pair: Example) -> bool:
    """The model never sees other material or numbers, nor questions that are far apart."""
    veto = Comparison.of(pair.a, pair.b, pair.language).veto(model=True) or ""
    if veto.startswith(("the material", "number")) and not pair.same:
        return False
    return pair.similarity >= LEAST_SIMILARITY


def match_lessons(pairs: list[Example], counts: dict, rng: random.Random) -> Iterator[Lesson]:
    for pair in draw(pairs, counts, rng):
        texts = pair.a, pair.b
        if counts is SECOND_STAGE:
            texts = (variant(text, pair.language, rng) for text in texts)
        yield Lesson(*Comparison.of(*texts, pair.language).texts, False, pair.same)


def joined_lessons(pairs: list[Example], rng: random.Random) -> Iterator[Lesson]:
    """Messages of two questions, which teach that every question in a message must match."""
    by_language = defaultdict(list)
    for pair in draw(pairs, JOINED, rng):
        by_language[pair.language].append(pair)
    for language, drawn in by_language.items():
        same = [pair for pair in drawn if pair.same]
        for pair in drawn if len(same) > 1 else []:
            other = rng.choice([each for each in same if each is not pair])
            is_left_out = pair.same and rng.random() < 0.5
            parts = [(pair.a, pair.b), (other.a, "" if is_left_out else other.b)]
            rng.shuffle(parts)
            texts = (" ".join(side).strip() for side in zip(*parts, strict=True))
            label = pair.same and not is_left_out
            yield Lesson(*Comparison.of(*texts, language).texts, False, label)


def sharing_lessons(rng: random.Random) -> Iterator[Lesson]:
    rows = list(sharing_examples())
    rng.shuffle(rows)
    for number in range(SHARING_DRAWS):
        label, question, answer = rows[number % len(rows)]
        yield Lesson(question, answer, True, SHARING_LABELS.index(label))


def batches(lessons: list[Lesson], rng: random.Random) -> list[Batch]:
    """Each batch holds pairs of one length, so that no time is spent on padding."""
    tokenizer = Tokenizer.from_file(str(LARGE_MODEL.model.fetch("tokenizer.json")))
    tokenizer.no_padding()
    by_length = defaultdict(list)
    for a, b, is_sharing, label in lessons:
        ids = tokenizer.encode(a, b).ids
        by_length[len(ids)].append((ids, is_sharing, label))
    found = []
    for length, pairs in by_length.items():
        rng.shuffle(pairs)
        size = max(TOKENS_PER_BATCH // length, 1)
        found += [pairs[at : at + size] for at in range(0, len(pairs), size)]
    rng.shuffle(found)
    return found


def losses(model: LargeModel, batch: Batch) -> torch.Tensor:
    """The loss of each pair, from the output layer for its job."""
    ids, is_sharing, labels = (torch.tensor(column) for column in zip(*batch, strict=True))
    same, sharing = model.outputs(ids)
    return torch.where(
        is_sharing,
        functional.cross_entropy(sharing, labels.long(), reduction="none"),
        functional.binary_cross_entropy_with_logits(same, labels.float(), reduction="none"),
    )


def tune(model: LargeModel, batches: list[Batch], *, is_last_stage: bool) -> None:
    """The learning rate warms up, and in the last stage it then falls to zero."""
    steps = [batches[at : at + BATCHES_PER_STEP] for at in range(0, len(batches), BATCHES_PER_STEP)]
    # The sharing layer starts from zero, so it must learn faster than the rest.
    groups = [
        {"params": [tensor], "speed": 5 if name.startswith("sharing") else 1}
        for name, tensor in model.adapter.items()
    ]
    optimizer = torch.optim.AdamW(groups)
    recent_loss = 0.5
    for number, step in enumerate(steps):
        left = min(1.5 * (1 - number / len(steps)), 1) if is_last_stage else 1
        for group in optimizer.param_groups:
            group["lr"] = group["speed"] * LEARNING_RATE * min((number + 1) / WARM_UP_STEPS, left)
        optimizer.zero_grad()
        for batch in step:
            loss = losses(model, batch).sum() / sum(map(len, step))
            loss.backward()
            recent_loss += (BATCHES_PER_STEP * loss.item() - recent_loss) / 100
        torch.nn.utils.clip_grad_norm_(model.adapter.values(), 1.0)
        optimizer.step()
        if number % 50 == 0:
            print(f"step {number} of {len(steps)}: loss {recent_loss:.3f}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    pairs, rng = list(examples(parser.parse_args().data)), random.Random(0)
    torch.manual_seed(0)
    torch.set_num_threads(1)  # the matrices are too small for a second thread to help much
    files = map(LARGE_MODEL.model.fetch, ["config.json", "model.safetensors"])
    model = LargeModel(*files, len(SHARING_LABELS))
    tune(model, batches([*match_lessons(pairs, FIRST_STAGE, rng)], rng), is_last_stage=False)
    lessons = [*match_lessons(pairs, SECOND_STAGE, rng), *joined_lessons(pairs, rng)]
    lessons += sharing_lessons(rng)
    tune(model, batches(lessons, rng), is_last_stage=True)
    model.save(LARGE_MODEL.adapter)


if __name__ == "__main__":
    main()
