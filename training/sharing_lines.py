"""Reads the written, model-labelled lines in data/sharing/, for the fit and for the benchmark."""

from dataclasses import dataclass
from pathlib import Path
from zlib import crc32

HERE = Path(__file__).parent / "data"


@dataclass(frozen=True)
class Example:
    label: str
    """ok, personal, random or now. "repeated" is ok, with a reworded question as its answer."""
    question: str
    answer: str
    language: str = "en"
    weight: float = 1.0
    echoed: str = ""
    """The repeated text that makes a composed example personal."""


def written() -> list[Example]:
    """Every written line. A file's name starts with its language, or with "mixed"."""
    return [
        Example(*line.replace("\\n", "\n").split("\t"), language=path.stem.partition("_")[0])
        for path in sorted((HERE / "sharing").glob("*.tsv"))
        for line in path.read_text(encoding="utf-8").splitlines()
        if line.count("\t") == 2
    ]


def fold(example: Example) -> int:
    """Which tenth a written line belongs to. Tenth 0 is held out from all fitting."""
    return crc32(example.question.replace("\n", "\\n").encode()) % 10
