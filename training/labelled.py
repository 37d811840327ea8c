"""The pairs that the match check is fitted on: our own, and the public ones in DATA/fit."""

import csv
import random
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from itertools import combinations
from pathlib import Path
from zlib import crc32

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from askonce.embedding import BundledEmbedder
from askonce.matching import SIMILARITY_FLOOR

HERE = Path(__file__).parent / "data"
PUBLIC = {"ambigqa": 8000, "paws_wiki": 3000}
HELD_OUT_ONE_IN = 10


@dataclass(frozen=True)
class Example:
    source: str
    a: str
    b: str
    same: bool
    held_out: bool
    """Kept from the model's tuning, so that the weights see how it does on new questions."""

    @property
    def similarity(self) -> float:
        return float(vector(self.a) @ vector(self.b))


def examples(data: Path) -> Iterator[Example]:
    for path in sorted(HERE.glob("*/*.txt")):
        yield from families(path)
    for path in sorted((HERE / "pairs").glob("*.tsv")):
        for row in read(path):
            yield Example("pairs", row["question_a"], row["question_b"], row["same"] == "1", True)
    for name, count in PUBLIC.items():
        for row in random.Random(0).sample(read(data / "fit" / f"{name}.tsv"), count):
            a, b = row["question_a"], row["question_b"]
            yield Example(name, a, b, row["same"] == "1", is_held_out(min(a, b)))
    yield from comqa(read(data / "fit/comqa.tsv"))


def families(path: Path) -> Iterator[Example]:
    for family in path.read_text(encoding="utf-8").strip().split("\n\n"):
        lines = enumerate(family.strip().splitlines())
        questions = [(line, text) for line, texts in lines for text in texts.split(" = ")]
        for (i, a), (j, b) in combinations(questions, 2):
            yield Example(path.parent.name, a, b, i == j, is_held_out(family))


def comqa(rows: list[dict[str, str]]) -> Iterator[Example]:
    """The file has only pairs that ask the same. Add the near misses that a full cache meets."""
    pairs = [(row["question_a"], row["question_b"]) for row in rows]
    questions, ends = np.unique(pairs, return_inverse=True)
    questions, ends = questions.tolist(), ends.reshape(-1, 2)
    listed = (HERE / "comqa_duplicates.txt").read_text(encoding="utf-8").split("\n", 2)[2]
    duplicates = [ends[list(map(int, group.split())), 0] for group in listed.split(",")]
    meanings = components(ends, len(questions))
    topics = components([*ends, *((d[0], end) for d in duplicates for end in d)], len(questions))
    held_out = topics % 4 == 0  # more than elsewhere: few other pairs were typed by people
    vectors = np.array([vector(question) for question in questions])
    is_same = meanings[:, None] == meanings
    is_near_miss = (topics[:, None] != topics) & (vectors @ vectors.T >= SIMILARITY_FLOOR)
    for i, j in np.argwhere(np.triu(is_same | is_near_miss, 1)):
        same, held = bool(is_same[i, j]), bool(held_out[i] or held_out[j])
        yield Example("comqa", questions[i], questions[j], same, held)


def components(links, count: int) -> np.ndarray:
    graph = coo_array((np.ones(len(links)), np.transpose(links)), shape=(count, count))
    return connected_components(graph)[1]


def is_held_out(text: str) -> bool:
    return crc32(text.encode()) % HELD_OUT_ONE_IN == 0


def read(path: Path) -> list[dict[str, str]]:
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file, delimiter="\t"))


@cache
def vector(text: str) -> np.ndarray:
    [embedded] = BundledEmbedder().embed([text])
    return embedded / np.linalg.norm(embedded)
