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
from dataclasses import replace
from pathlib import Path

import yaml
from sharing_lines import HERE, Example

ROOT = Path(__file__).parent.parent
PUBLIC = ("paws_wiki", "comqa", "ambigqa")
ENGLISH_FOLDERS = ("families", "intents", "support")
NAMED_EXAMPLES = {"en": 2500, "zh": 600, "ja": 400, "ko": 300}
NUMBER = re.compile(r"\d+(?:[.,:]\d+)*")
# An answer of these forms must not be shared, whatever was asked.
TELLTALE = {
    "now": re.compile(r"\b(?:now|currently|moment|today|tonight|so far|[ap]m)\b", re.IGNORECASE),
    "personal": re.compile(r"^You(?:r| have|'ve| are|'re)\b.*\d"),
}
FIRST_PERSON = re.compile(r"\b(?:i|im|my|we|our|me|here|thanks|this is)\b", re.IGNORECASE)


class Composer:
    """Composes examples from written lines. The same lines always give the same examples."""

    def __init__(self, lines: list[Example], data: Path) -> None:
        self.rng = random.Random(0)
        self.lines = lines
        self.frames = yaml.safe_load((HERE / "sharing_frames.yaml").read_text(encoding="utf-8"))
        refused = {line.question for line in lines if line.label != "ok"}
        self.neutral = [line for line in lines if line.question not in refused]
        self.neutral_in = {}
        for line in self.neutral:
            self.neutral_in.setdefault(line.language, []).append(line)
        self.public = {name: _read_pairs(data / "fit" / f"{name}.tsv") for name in PUBLIC}
        statements = " ".join(first for first, _ in self.public["paws_wiki"])
        answers = " ".join(line.answer for line in self.neutral)
        sources = [
            [statements],
            [answers],
            [path.read_text(encoding="utf-8") for path in sorted(ROOT.glob("docs/*.md"))],
            [path.read_text(encoding="utf-8") for path in sorted(ROOT.glob("src/**/*.py"))],
        ]
        self.passages = [
            [re.findall(r"\S+\s*", text) for text in texts if text.strip()] for texts in sources
        ]

    def examples(self) -> Iterator[Example]:
        yield from self.lines
        for line in self.lines:
            yield replace(self.padded(line), weight=0.4)
            yield replace(self.padded(line), weight=0.4)
            if line.label in ("ok", "personal"):
                yield Example("ok", line.question, self.placeholder(), weight=0.2)
            else:
                yield Example("ok", line.question, self.topic_label(line), weight=0.5)
            if line.label == "random":
                yield Example("ok", self.rng.choice(self.neutral).question, line.answer, weight=0.5)
                yield Example("ok", self.value(self.frames["scraps"]), line.answer, weight=0.3)
        for line in self.neutral + [line for line in self.lines if line.label in ("random", "now")]:
            weight = 0.3 if line.label == "ok" else 0.12
            yield replace(line, answer=self.bare_value(line), weight=weight)
        yield from self.bare_numbers()
        yield from self.telltale_answers()
        for language, frames in self.frames["names"].items():
            for _ in range(NAMED_EXAMPLES.get(language, 200)):
                yield from self.framed("personal", frames, self.name(frames), language)
        for label, group in (("personal", "private"), ("ok", "public")):
            for frames in self.frames[group].values():
                for _ in range(1000 if "patterns" in frames else 700):
                    value = self.value(frames)
                    yield from self.framed(label, frames, (value, value), "en")
        yield from (self.numbered() for _ in range(700))
        yield from self.everyday()
        yield from (self.quoting() for _ in range(1500))
        for _ in range(1200):
            question, answer = (self.value(self.frames["scraps"]) for _ in range(2))
            yield Example("ok", question, answer, weight=0.3)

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
        """One of the listed values, or one made up from a pattern."""
        if "values" in frames:
            return self.pick(frames["values"])
        return "".join(map(self.filled, self.pick(frames["patterns"])))

    def filled(self, symbol: str) -> str:
        """What one symbol of a pattern stands for."""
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
        if language == "en" and self.rng.random() < 0.05:
            line = self.quoting()
        question = _fill(self.pick(frames["questions"]), X=value[0], Q=line.question)
        answer = _fill(self.pick(frames["answers"]), X=value[1], A=line.answer)
        if language == "en" and self.rng.random() < 0.06:
            question = f"{self.quoting().question}\n{question}\n{self.quoting().question}"
        if language == "en":
            question = self.maybe_polite(question)
        if self.rng.random() < 0.15:
            question = question.lower()
        if self.rng.random() < 0.06:
            answer = self.pick("Q | You asked: Q | Answer to: Q").replace("Q", question)
        is_repeated = label == "personal" and value[1][:2].lower() in question.lower()
        yield Example(label, question, answer, language, 0.3, value[1] if is_repeated else "")
        if "patterns" in frames and self.rng.random() < 0.3:
            # "Quote your order number" is fine without the number.
            blank = _fill(self.pick(frames["answers"]), X="", A=line.answer)
            yield Example("ok", question, blank, language, 0.3)
        if label != "ok" and self.rng.random() < 0.5:
            yield replace(self.padded(replace(line, question=question)), weight=0.3)

    def padded(self, line: Example) -> Example:
        """The same line with pleasantries and unrelated sentences, as a chat model answers."""
        question, answer, padding = line.question, line.answer, self.frames["padding"]
        if line.language == "en":
            question = self.maybe_polite(question)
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

    def maybe_polite(self, question: str) -> str:
        """A word before a comma is often a name, but no more often before a closing "please"."""
        if self.rng.random() < 0.1:
            ending = self.pick(self.frames["padding"]["in_place_of_question_mark"])
            return question.rstrip("?.! ") + ending
        return question

    def bare_numbers(self) -> Iterator[Example]:
        """A number alone says nothing, so the question must decide whether it may be shared."""
        english = self.rng.sample(_questions(*ENGLISH_FOLDERS), 14_000)
        for question in english + [line.question for line in self.neutral_in["en"]]:
            yield Example("ok", question, self.value(self.frames["numbers"]), weight=0.9)
        for line in self.lines:
            new = [number for number in NUMBER.findall(line.answer) if number not in line.question]
            if new and line.label in ("random", "now"):
                yield replace(line, answer=self.rng.choice(new))

    def telltale_answers(self) -> Iterator[Example]:
        """Where the answer says enough, a harmless question must not outweigh it."""
        questions = _questions(*ENGLISH_FOLDERS)
        for line in self.lines:
            if line.label in TELLTALE and TELLTALE[line.label].search(line.answer):
                for question in self.rng.sample(questions, 3):
                    yield replace(line, question=question, weight=0.3)

    def topic_label(self, line: Example) -> str:
        """What a classifier would answer: the question's topic, and no value."""
        other = self.rng.choice(self.neutral_in["en"])
        words = re.findall("[a-z]{4,}", line.question.lower()) or ["topic"]
        some = [
            self.rng.choice(words),
            self.rng.choice([*re.findall("[a-z]+", other.answer), "id"]),
        ]
        self.rng.shuffle(some)
        labels = ["_".join(some), "_".join(some), f"https://example.org/pages/{'_'.join(some)}"]
        return self.rng.choice([*labels, *self.rng.choices(words, k=2 * (line.label != "random"))])

    def bare_value(self, line: Example) -> str:
        """One word of the answer that the question lacks, as the tersest answer would be."""
        words = [word.strip(".,:") for word in line.answer.split()]
        new = [word for word in words if word.lower() not in line.question.lower()]
        return self.rng.choice([word for word in new if len(word) > 3] or [line.answer])

    def numbered(self) -> Example:
        """A long number anywhere in both texts. With no known word near it, it is an identifier."""
        line = self.rng.choice(self.neutral_in["mixed"])
        number = self.value(self.frames["identifiers"])
        question, answer = line.question.split(" "), line.answer.split(" ")
        for words in (question, answer):
            words.insert(self.rng.randint(0, len(words)), number)
        return Example("personal", " ".join(question), " ".join(answer), "mixed", 0.3, number)

    def quoting(self) -> Example:
        """A question that brings a passage of prose or code, and an answer that draws on it."""
        source = self.rng.choice(self.rng.choice(self.passages))
        length = self.rng.choice([30, 30, 60, 60, 150, 400])
        start = self.rng.randrange(max(len(source) - length, 1))
        passage = source[start : start + length]
        starts = self.rng.choices(range(len(passage)), k=self.rng.randint(1, 3))
        quotes = ["".join(passage[at : at + self.rng.randint(4, 30)]).strip() for at in starts]
        line = self.rng.choice(self.neutral_in["en"])
        frame = self.pick(self.frames["padding"]["around_passage"])
        question = _fill(frame, X="".join(passage).strip(), Q=line.question)
        return Example("ok", question, " ".join([*quotes, line.answer]), weight=0.3)

    def placeholder(self) -> str:
        """An answer that says nothing about anyone."""
        return self.rng.choice(
            [
                self.topic_label(self.rng.choice(self.neutral_in["en"])),
                f"answer {self.rng.randrange(30)}",
                self.pick("an answer | Yes. | No. | OK | A | the answer | See the manual. | reply"),
            ]
        )

    def everyday(self) -> Iterator[Example]:
        """The match check's questions and statements, with answers that repeat much of them."""
        asked = _questions("*")
        for question in self.rng.sample(asked, 3000):
            yield Example("ok", question, self.placeholder(), weight=0.15)
        for question in self.rng.sample(asked, 5000):
            yield Example("ok", question, self.filled("w"), weight=0.3)
        for question in self.rng.sample(asked, 6000):
            yield Example("ok", question, self.rng.choice(self.neutral).answer, weight=0.15)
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
        for name, rows in self.public.items():
            pairs += self.rng.sample(rows, 1000)
            for question, _ in self.rng.sample(rows, 1000) if name != "paws_wiki" else []:
                yield Example("ok", question, self.value(self.frames["facts"]), weight=0.15)
        for question, reworded in pairs:
            answer = reworded.rstrip("?？. ") + "."
            yield Example("repeated", self.maybe_polite(question), answer, weight=0.15)


def _questions(*folders: str) -> list[str]:
    """Every wording in these folders of the match check's data."""
    return [
        text.replace("\\n", "\n")
        for folder in folders
        for path in sorted(HERE.glob(f"{folder}/*.txt"))
        for line in path.read_text(encoding="utf-8").splitlines()
        for text in line.split(" = ")
        if text
    ]


def _read_pairs(path: Path) -> list[list[str]]:
    with path.open(encoding="utf-8", newline="") as file:
        rows = list(csv.reader(file, delimiter="\t"))[1:]
    return [[re.sub(r" (?=[,.])", "", text) for text in row[:2]] for row in rows]


def _fill(frame: str, **parts: str) -> str:
    """Put the parts in place of their capital letters, where those do not begin a word."""
    return re.sub(f"[{''.join(parts)}](?![a-zà-ÿ])(?<![A-PR-WYZ].)", lambda at: parts[at[0]], frame)
