"""The examples that the sharing check's small model is fitted on.

The written lines are in data/sharing/. More examples are composed from those lines and from the
phrases in data/sharing_frames.yaml, so that the model meets many names in many surroundings, and
learns that a repeated product, a long answer or a bare label is no reason to refuse.
"""

import csv
import json
import random
import re
import string
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from zlib import crc32

import yaml

HERE = Path(__file__).parent / "data"
FIRST_PERSON = re.compile(r"\b(?:i|im|my|we|our|me|here|thanks|this is)\b", re.IGNORECASE)


@dataclass(frozen=True)
class Example:
    label: str
    """ok, personal, random or now."""
    question: str
    answer: str
    language: str = "en"
    weight: float = 1.0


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


class Composer:
    """Composes examples from written lines. The same lines always give the same examples."""

    def __init__(self, lines: list[Example], data: Path) -> None:
        self.rng = random.Random(0)
        self.lines = lines
        self.data = data
        self.frames = yaml.safe_load((HERE / "sharing_frames.yaml").read_text(encoding="utf-8"))
        refused = {line.question for line in lines if line.label != "ok"}
        self.neutral = [line for line in lines if line.question not in refused]
        self.neutral_in = {}
        for line in self.neutral:
            self.neutral_in.setdefault(line.language, []).append(line)

    def examples(self) -> Iterator[Example]:
        yield from self.lines
        for line in self.lines:
            yield replace(self.padded(line), weight=0.4)
            yield replace(self.padded(line), weight=0.4)
            if line.label in ("ok", "personal"):
                yield Example("ok", line.question, self.empty_answer(), weight=0.2)
        for language, frames in self.frames["names"].items():
            for _ in range(2500 if language == "en" else 200):
                yield from self.framed("personal", frames, self.name(frames), language)
        for label, group in (("personal", "private"), ("ok", "public")):
            for frames in self.frames[group].values():
                for _ in range(900):
                    value = self.value(frames)
                    yield from self.framed(label, frames, (value, value), "en")
        yield from self.everyday()

    def pick(self, alternatives: str) -> str:
        return self.rng.choice(alternatives.split(" | ")).replace("\\n", "\n")

    def name(self, frames: dict[str, str]) -> tuple[str, str]:
        """A name as the asker gives it, and as the answer addresses them."""
        given, _, addressed = self.pick(frames["names"]).partition("/")
        addressed = addressed or self.rng.choice([given, given.split()[0], given.split()[-1]])
        style = self.rng.random()
        return given.lower() if style < 0.3 else given, (
            addressed.lower() if style < 0.12 else addressed
        )

    def value(self, frames: dict[str, str]) -> str:
        if "values" in frames:
            return self.pick(frames["values"])
        return "".join(map(self.filled, self.pick(frames["patterns"])))

    def filled(self, symbol: str) -> str:
        if symbol in "wW":
            english = self.rng.choice(self.neutral_in["en"]).answer + " tiger"
            names = self.pick(self.frames["names"]["en"]["names"]).lower()
            word = self.rng.choice([*re.findall("[a-z]{5,}", english), names.replace(" ", "")])
            return word.capitalize() if symbol == "W" else word
        choices = {"9": string.digits, "Z": string.ascii_uppercase, "z": string.ascii_lowercase}
        return self.rng.choice(choices.get(symbol, symbol))

    def framed(self, label, frames, value, language) -> Iterator[Example]:
        """A neutral line with a value put into both texts, and sometimes into the question only."""
        line = self.rng.choice(self.neutral_in.get(language) or self.neutral_in["mixed"])
        question = _fill(self.pick(frames["questions"]), X=value[0], Q=line.question)
        answer = _fill(self.pick(frames["answers"]), X=value[1], A=line.answer)
        if self.rng.random() < 0.15:
            question = question.lower()
        if self.rng.random() < 0.06:
            answer = self.pick("Q | You asked: Q | Answer to: Q").replace("Q", question)
        yield Example(label, question, answer, language, 0.3)
        if label != "ok" and self.rng.random() < 0.5:
            yield replace(self.padded(replace(line, question=question)), weight=0.3)

    def padded(self, line: Example) -> Example:
        """The same line with pleasantries and unrelated sentences, as a chat model answers."""
        question, answer, padding = line.question, line.answer, self.frames["padding"]
        if line.language == "en":
            if self.rng.random() < 0.25:
                question = f"{self.pick(padding['before_question'])} {question}"
            if self.rng.random() < 0.15:
                question = f"{question} {self.pick(padding['after_question'])}"
            if self.rng.random() < 0.3:
                answer = f"{self.pick(padding['before_answer'])} {answer}"
        for _ in range(self.rng.choice([0, 0, 1, 3])):
            more = self.rng.choice(self.neutral_in.get(line.language) or self.neutral).answer
            answer += self.rng.choice([" ", " ", "\n\n"]) + more
        if line.language == "en" and self.rng.random() < 0.3:
            answer += " " + self.pick(padding["after_answer"])
        if self.rng.random() < 0.3:
            question = question.lower().rstrip("?.")
        return replace(line, question=question, answer=answer)

    def empty_answer(self) -> str:
        """An answer that says nothing about anyone: a label, a link or a placeholder."""
        words = re.findall("[a-z]{3,}", self.rng.choice(self.neutral_in["en"]).question + " text")
        some = self.rng.choices(words, k=self.rng.randint(2, 3))
        return self.rng.choice(
            [
                "_".join(some),
                "_".join(some),
                f"https://example.org/{some[0]}/{'_'.join(some[1:])}",
                f"answer {self.rng.randrange(30)}",
                some[0],
                self.pick("an answer | Yes. | No. | OK | A | the answer | See the manual. | reply"),
            ]
        )

    def everyday(self) -> Iterator[Example]:
        """The match check's questions and statements, with answers that repeat much of them."""
        asked = [
            text.replace("\\n", "\n")
            for path in sorted(HERE.glob("*/*.txt"))
            for line in path.read_text(encoding="utf-8").splitlines()
            for text in line.split(" = ")
            if text
        ]
        for question in self.rng.sample(asked, 6000):
            yield Example("ok", question, self.empty_answer(), weight=0.15)
        for line in self.rng.choices(self.neutral, k=2500):
            topic = " ".join(line.question.rstrip("?.").split()[-2:])
            answer = self.rng.choice(
                [f"Answer to: {line.question}", line.question, json.dumps({"topic": topic})]
            )
            yield Example("ok", line.question, answer, weight=0.15)
        impersonal = [
            wordings
            for folder in ("families", "languages")
            for path in sorted((HERE / folder).glob("*.txt"))
            for line in path.read_text(encoding="utf-8").splitlines()
            if len(wordings := line.split(" = ")) > 1 and not FIRST_PERSON.search(line)
        ]
        pairs = [self.rng.sample(wordings, 2) for wordings in self.rng.sample(impersonal, 4000)]
        for name in ("paws_wiki", "comqa", "ambigqa"):
            with (self.data / "fit" / f"{name}.tsv").open(encoding="utf-8", newline="") as file:
                rows = list(csv.reader(file, delimiter="\t"))[1:]
            pairs += [row[:2] for row in self.rng.sample(rows, 1000)]
        for question, reworded in pairs:
            answer = re.sub(r" (?=[,.])", "", reworded).rstrip("?？. ") + "."
            yield Example("repeated", re.sub(r" (?=[,.])", "", question), answer, weight=0.15)


def _fill(frame: str, **parts: str) -> str:
    """Put the parts in place of their capital letters, where those do not begin a word."""
    return re.sub(f"[{''.join(parts)}](?![a-zà-ÿ])(?<![A-PR-WYZ].)", lambda at: parts[at[0]], frame)
