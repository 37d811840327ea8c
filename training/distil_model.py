"""Teach the small model to predict what the large one says about two English questions.

    python training/distil_model.py DATA

Writes the small model's adapter. It uses one core. Run it after tune_model.py.
"""

import random
from collections import defaultdict
from collections.abc import Iterator

import numpy as np
import torch
from labelled import Example, data_folder, examples, vector
from torch.nn import functional
from tunable import SmallModel
from tune_model import draw
from tuning import Batch, Lesson, Schedule, batches, tune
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
FIRST_SCHEDULE = Schedule(learning_rate=1e-3, warm_up_steps=50)
SECOND_SCHEDULE = FIRST_SCHEDULE._replace(falling_share=1)
TOKENS_PER_BATCH = 600


def labelled_lessons(pairs: list[Example], rng: random.Random) -> Iterator[Lesson]:
    for pair in draw(pairs, FIRST_STAGE, rng):
        texts = (variant(text, "en", rng) for text in (pair.a, pair.b))
        yield Lesson(*Comparison.of(*texts, "en").texts, pair.same)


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


def label_loss(model: SmallModel, batch: Batch) -> torch.Tensor:
    predicted = model.log_odds(batch.ids, batch.type_ids)
    # Labels are softened, so that the log odds stay about as large as the large model's.
    softened = 0.01 + 0.98 * batch.targets
    return functional.binary_cross_entropy_with_logits(predicted, softened, reduction="sum")


def teacher_loss(model: SmallModel, batch: Batch) -> torch.Tensor:
    """How far off the predictions are. Overshooting either end of the range costs nothing."""
    predicted = model.log_odds(batch.ids, batch.type_ids)
    target = batch.targets.clamp(LEAST_LOG_ODDS, MOST_LOG_ODDS)
    overshoots = (batch.targets != target) & ((predicted - target) * target > 0)
    return functional.huber_loss(predicted, target, reduction="none")[~overshoots].sum()


def main() -> None:
    pairs = [pair for pair in examples(data_folder(__doc__)) if pair.language == "en"]
    base = SMALL_MODEL.model
    model = SmallModel(base)
    rng = random.Random(0)
    labelled = list(labelled_lessons(pairs, rng))
    tune(model, batches(labelled, base, TOKENS_PER_BATCH, rng), label_loss, FIRST_SCHEDULE)
    rng = random.Random(1)
    taught = list(taught_lessons(pairs, rng))
    passes = []
    for _ in range(SECOND_STAGE_PASSES):
        passes += batches(taught, base, TOKENS_PER_BATCH, rng)
    tune(model, passes, teacher_loss, SECOND_SCHEDULE)
    model.save(SMALL_MODEL.adapter)


if __name__ == "__main__":
    main()
