"""Teach the entailment model which questions ask the same, and which answers may be shared.

    python training/tune_model.py DATA

Writes the model's adapter. It uses one core. Run fit_weights.py afterwards.
"""

import random
from collections import defaultdict
from collections.abc import Iterator
from math import exp

import torch
from labelled import Example, data_folder, examples
from rapidfuzz import fuzz
from sharing_lines import written
from torch.nn import functional
from tunable import LargeModel
from tuning import Batch, Lesson, Schedule, batches, tune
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
FIRST_SCHEDULE = Schedule(learning_rate=6e-4, warm_up_steps=30)
SECOND_SCHEDULE = FIRST_SCHEDULE._replace(falling_share=2 / 3)
TOKENS_PER_BATCH = 350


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
        yield Lesson(*Comparison.of(*texts, pair.language).texts, pair.same)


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
            yield Lesson(*Comparison.of(*texts, language).texts, label)


def sharing_lessons(rng: random.Random) -> Iterator[Lesson]:
    lines = [line for line in written() if not line.held_out]
    rng.shuffle(lines)
    for number in range(SHARING_DRAWS):
        line = lines[number % len(lines)]
        yield Lesson(line.question, line.answer, SHARING_LABELS.index(line.label), is_sharing=True)


def summed_loss(model: LargeModel, batch: Batch) -> torch.Tensor:
    """Each pair's loss comes from the output layer for its job."""
    same, sharing = model.outputs(batch.ids)
    return torch.where(
        batch.is_sharing,
        functional.cross_entropy(sharing, batch.targets.long(), reduction="none"),
        functional.binary_cross_entropy_with_logits(same, batch.targets, reduction="none"),
    ).sum()


def main() -> None:
    pairs, rng = list(examples(data_folder(__doc__))), random.Random(0)
    base = LARGE_MODEL.model
    model = LargeModel(base, len(SHARING_LABELS))
    lessons = list(match_lessons(pairs, FIRST_STAGE, rng))
    tune(model, batches(lessons, base, TOKENS_PER_BATCH, rng), summed_loss, FIRST_SCHEDULE)
    lessons = [*match_lessons(pairs, SECOND_STAGE, rng), *joined_lessons(pairs, rng)]
    lessons += sharing_lessons(rng)
    tune(model, batches(lessons, base, TOKENS_PER_BATCH, rng), summed_loss, SECOND_SCHEDULE)
    model.save(LARGE_MODEL.adapter)


if __name__ == "__main__":
    main()
