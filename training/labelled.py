"""The labelled pairs that the match check learns from: our own, and the public ones in DATA/fit.

Every training script reads them. README.md describes the files.
"""

import argparse
import csv
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from itertools import combinations
from pathlib import Path

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from sharing_lines import HERE, is_held_out

from askonce.embedding.bundled import BundledEmbedder, model_for

ENGLISH_FOLDERS = ["families", "triples"]
# In these, the name of each file starts with its language.
TAGGED_FOLDERS = ["messages", "emails", "reasons", "intents", "support", "languages"]
PUBLIC = ["ambigqa", "paws_wiki"]
NEAR_MISS_SIMILARITY = 0.6


@dataclass(frozen=True)
class Example:
    source: str
    language: str
    a: str
    b: str
    same: bool
    held_out: bool
    """Kept from the model's tuning, so that the score is fitted on questions that are new to it."""

    @property
    def similarity(self) -> float:
        embedder = model_for(self.language)
        return float(vector(self.a, embedder) @ vector(self.b, embedder))


def data_folder(usage: str) -> Path:
    """The one argument that every script takes. `usage` is the script's docstring."""
    parser = argparse.ArgumentParser(description=usage.splitlines()[0])
    parser.add_argument("data", type=Path)
    return parser.parse_args().data


def examples(data: Path) -> Iterator[Example]:
    for folder in ENGLISH_FOLDERS + TAGGED_FOLDERS:
        for path in sorted((HERE / folder).glob("*.txt")):
            language = path.name.partition("_")[0] if folder in TAGGED_FOLDERS else "en"
            yield from families(path, language)
    for path in sorted((HERE / "pairs").glob("*.tsv")):
        for row in read(path):
            yield Example("pairs", "en", *pair_of(row), held_out=True)
    for name in PUBLIC:
        for a, b, same in map(pair_of, read(data / "fit" / f"{name}.tsv")):
            yield Example(name, "en", a, b, same, is_held_out(min(a, b)))
    yield from comqa(read(data / "fit/comqa.tsv"))


def families(path: Path, language: str) -> Iterator[Example]:
    for family in path.read_text(encoding="utf-8").strip().split("\n\n"):
        lines = enumerate(family.strip().splitlines())
        texts = [(number, unescaped(text)) for number, line in lines for text in line.split(" = ")]
        for (i, a), (j, b) in combinations(texts, 2):
            yield Example(path.parent.name, language, a, b, i == j, is_held_out(family))


def comqa(rows: list[dict[str, str]]) -> Iterator[Example]:
    """The file has only pairs that ask the same. Add the near misses that a full cache meets."""
    pairs = [(row["question_a"], row["question_b"]) for row in rows]
    questions, ends = np.unique(pairs, return_inverse=True)
    questions, ends = questions.tolist(), ends.reshape(-1, 2)
    listed = (HERE / "comqa_duplicates.txt").read_text(encoding="utf-8").split("\n", 2)[2]
    duplicates = [ends[list(map(int, group.split())), 0] for group in listed.split(",")]
    meanings = components(ends, len(questions))
    topics = components([*ends, *((d[0], end) for d in duplicates for end in d)], len(questions))
    held_out = topics % 4 == 0  # more than elsewhere, since few other pairs were typed by people
    vectors = np.array([vector(question, model_for("en")) for question in questions])
    is_same = meanings[:, None] == meanings
    is_near_miss = (topics[:, None] != topics) & (vectors @ vectors.T >= NEAR_MISS_SIMILARITY)
    for i, j in np.argwhere(np.triu(is_same | is_near_miss, 1)):
        same, held = bool(is_same[i, j]), bool(held_out[i] or held_out[j])
        yield Example("comqa", "en", questions[i], questions[j], same, held)


def components(links, count: int) -> np.ndarray:
    graph = coo_array((np.ones(len(links)), np.transpose(links)), shape=(count, count))
    return connected_components(graph)[1]


def unescaped(text: str) -> str:
    return text.replace("\\n", "\n").replace(" \\= ", " = ")


def pair_of(row: dict[str, str]) -> tuple[str, str, bool]:
    return row["question_a"], row["question_b"], row["same"] == "1"


def read(path: Path) -> list[dict[str, str]]:
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file, delimiter="\t"))


@cache
def vector(text: str, embedder: str) -> np.ndarray:
    [embedded] = BundledEmbedder(embedder).embed([text])
    return embedded / np.linalg.norm(embedded)
