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

    @property
    def held_out(self) -> bool:
        return is_held_out(self.question.replace("\n", "\\n"))


def written() -> list[Example]:
    """Every written line. A file's name starts with its language, or with "mixed"."""
    return [
        Example(*line.replace("\\n", "\n").split("\t"), language=path.stem.partition("_")[0])
        for path in sorted((HERE / "sharing").glob("*.tsv"))
        for line in path.read_text(encoding="utf-8").splitlines()
        if line
    ]


def is_held_out(text: str) -> bool:
    """One text in ten is kept from the models' training."""
    return crc32(text.encode()) % 10 == 0
