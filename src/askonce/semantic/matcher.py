"""The models of one cache: its embedder, its match check and its verifier, behind breakers."""

import os
from collections.abc import Awaitable, Callable, Sequence
from functools import partial
from types import FunctionType
from typing import NamedTuple, TypeAlias

from askonce.embedding import BundledEmbedder, Vectors, as_embedder
from askonce.embedding.bundled import ENGLISH
from askonce.keys import digest
from askonce.matching import SIMILARITY_FLOOR, MatchCheck, Verdict, nearly_exact
from askonce.runtime.breaker import Breaker
from askonce.runtime.steps import Call, Compute, Steps
from askonce.scope import language_code
from askonce.semantic.partition import CALLER, Partition
from askonce.validation import checked_name, checked_number
from askonce.vectors import Vector, unit_vector

Judge: TypeAlias = Callable[[str, str], bool | Awaitable[bool]]

_UNCHECKED_THRESHOLD = 0.9
_TEXTS_PER_CALL = 64


class Setting(NamedTuple):
    """How near a candidate must be, and what the match check must score if it is the only one."""

    threshold: float
    cutoff: float


class Matcher:
    def __init__(
        self,
        threshold: float | None,
        embedder: object,
        check: MatchCheck | bool,
        verifier: Judge | None,
        timeout_s: float,
    ) -> None:
        if not isinstance(check, MatchCheck | bool):
            raise ValueError(f"check must be True, False or a MatchCheck, not {check!r}")
        if verifier is not None and not callable(verifier):
            raise ValueError("verifier must be a function of two questions that returns a bool")
        self.embedder = as_embedder(embedder)
        self.name = checked_name("the embedder's name", self.embedder.name)
        self.given_vectors = CALLER if embedder is None else self.name
        self.dimensions: int | None = None  # known once the embedder has answered
        self.check = MatchCheck() if check is True else check or None
        self.threshold = (
            None if threshold is None else checked_number("threshold", threshold, -1, 1)
        )
        self._bundled = isinstance(self.embedder, BundledEmbedder)
        if self.threshold is None and not self._bundled:
            raise ValueError(f"set threshold=: similarities of {self.name!r} have their own scale")
        self._verifier = verifier
        self._verifier_identity = _identity(verifier)
        self._timeout_s = timeout_s
        self._embedding = Breaker("embedder")
        self._checking = Breaker("match check")
        self._verifying = Breaker("verifier")
        self._loaded = False

    def default_setting(self, partition: Partition) -> Setting:
        threshold = self.threshold
        if threshold is None and partition.embedder == CALLER:
            raise ValueError(
                "set threshold=: the similarities of your vectors have their own scale"
            )
        if threshold is None:
            threshold = SIMILARITY_FLOOR if self.check else _UNCHECKED_THRESHOLD
        return Setting(threshold, self.check.default_cutoff if self.check else 0.0)

    def scale(self, embedder: str) -> str:
        """Names the embedder and check on whose scales a setting's numbers lie."""
        return f"{embedder} + {self.check.identity if self.check else 'no check'}"

    def verdict_key(self, partition: Partition, question_key: bytes, setting: Setting) -> bytes:
        """Equal for the same checks, set the same way. Entries stored later change no verdict."""
        checks = self.scale(partition.embedder), self._verifier_identity, repr(tuple(setting))
        return digest(question_key.hex(), *checks)

    def load(self) -> Steps[None]:
        yield Compute(self.embedder.load)
        if self.check:
            yield Compute(self.check.load)

    def embed(self, texts: Sequence[str]) -> Steps[list[Vector | None]]:
        """A unit vector for each text, or None for one that the embedder cannot read whole."""
        if not self._loaded:  # a first download takes as long as it takes
            yield from self._embedding.call(Compute(self.embedder.load), bool)
            self._loaded = True
        vectors: list[Vector | None] = []
        for start in range(0, len(texts), _TEXTS_PER_CALL):
            batch = texts[start : start + _TEXTS_PER_CALL]
            embed = partial(self.embedder.embed, batch)
            timeout_s = self._timeout_s * (1 + len(batch) // 8)
            request = Compute(embed) if self.embedder.in_process else Call(embed, timeout_s)
            vectors += yield from self._embedding.call(request, partial(self._units, batch))
        return vectors

    def covers(self, partition: Partition) -> bool:
        """Whether the embedder and the check can both read the scope's language."""
        language = partition.scope[1]
        known = None if partition.embedder == CALLER else self.embedder.languages
        embedded = known is None or language_code(language) in known
        return embedded and (self.check is None or self.check.covers(language))

    def judge(
        self, partition: Partition, question: str, candidate: str, similarity: float, cutoff: float
    ) -> Steps[Verdict]:
        """Does the candidate ask the same? Raises UnavailableError if a check cannot say."""
        if not self.covers(partition):
            if not nearly_exact(question, candidate):
                return Verdict(False, 0.0, f"only the same text matches in {partition.scope[1]!r}")
            verdict = Verdict(True, 1.0, "the same text")
        elif self.check is None:
            verdict = Verdict(True, 1.0, "near enough, and not checked")
        else:
            fitted_on = self._bundled and partition.embedder == ENGLISH
            check = partial(
                self.check.judge,
                question,
                candidate,
                language=partition.scope[1],
                similarity=similarity if fitted_on else None,
                cutoff=cutoff,
            )
            verdict = yield from self._checking.call(Compute(check), lambda verdict: verdict)
        if verdict.passed and self._verifier:
            verify = Call(partial(self._verifier, question, candidate), self._timeout_s)
            if not (yield from self._verifying.call(verify, yes_or_no)):
                return Verdict(False, 0.0, "the verifier said no")
        return verdict

    def _units(self, texts: Sequence[str], vectors: Vectors) -> list[Vector | None]:
        units = [
            None if vector is None else unit_vector(vector)
            for _, vector in zip(texts, vectors, strict=True)
        ]
        self.dimensions = next((len(unit) for unit in units if unit is not None), self.dimensions)
        return units


def yes_or_no(reply: object) -> bool:
    """A judge that answers "no" as a string must not count as having said yes."""
    if reply not in (True, False):
        raise TypeError(f"expected a bool, not {type(reply).__name__}")
    return bool(reply)


def _identity(verifier: Judge | None) -> str:
    """Instances share a verifier's verdicts only if it has a name that means one thing."""
    if verifier is None:
        return ""
    if isinstance(name := getattr(verifier, "name", None), str):
        return name
    if isinstance(verifier, FunctionType) and "<" not in verifier.__qualname__:
        return f"{verifier.__module__}.{verifier.__qualname__}"
    return os.urandom(16).hex()
