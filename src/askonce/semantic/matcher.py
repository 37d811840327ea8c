"""The models of one cache: its embedder, its match check and its verifier.

The cache's operations call these through a Matcher, which puts each behind a circuit breaker. The
*match check* is askonce's own test of whether two questions ask the same. A *verifier* is the
user's function for the same purpose, and has the last word. A cache that was given no embedder has
two, and a scope's language picks one of them.
"""

import os
import warnings
from collections.abc import Awaitable, Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, field
from functools import partial
from math import exp
from types import FunctionType
from typing import NamedTuple, TypeAlias, TypeVar

from askonce.embedding import BundledEmbedder, Embedder, Vectors, as_embedder
from askonce.embedding.bundled import MULTILINGUAL, model_for
from askonce.embedding.choice import OTHER_LANGUAGES, configured_name
from askonce.errors import CheckUnavailableError, EmbedderUnavailableError
from askonce.keys import digest
from askonce.matching import MatchCheck, Verdict, nearly_exact
from askonce.runtime.breaker import Breaker
from askonce.runtime.steps import Call, Compute, Steps
from askonce.scope import language_code
from askonce.semantic.partition import CALLER, Partition
from askonce.validation import checked_name, checked_number
from askonce.vectors import Vector, unit_vector

T = TypeVar("T")
Judge: TypeAlias = Callable[[str, str], bool | Awaitable[bool]]

_UNCHECKED_THRESHOLD = 0.9
_LEARNING_FLOOR = 0.3  # below this, questions are unrelated on any embedder's scale
_TEXTS_PER_CALL = 64
_RIVAL_SCALE = 0.2  # a rival whose cosine is this much lower counts as about a third of one


class Setting(NamedTuple):
    """How near a candidate must be, and what the match check must score if it is the only one."""

    threshold: float
    cutoff: float


@dataclass
class _Embedding:
    """An embedder with a breaker of its own, so that one model's failure spares the other."""

    embedder: Embedder
    breaker: Breaker = field(default_factory=lambda: Breaker("embedder", EmbedderUnavailableError))
    loaded: bool = False


class Matcher:
    def __init__(
        self,
        threshold: float | None,
        embedder: object,
        check: MatchCheck | bool,
        verifier: Judge | None,
        timeout_s: float,
        *,
        learns: bool = False,
    ) -> None:
        if not isinstance(check, MatchCheck | bool):
            raise ValueError(f"check must be True, False or a MatchCheck, not {check!r}")
        if verifier is not None and not callable(verifier):
            raise ValueError("verifier must be a function of two questions that returns a bool")
        chosen = as_embedder(embedder)
        self.name = checked_name("the embedder's name", chosen.name)
        self._by_language = embedder is None
        self._embeddings = {self.name: _Embedding(chosen)}
        if self._by_language:
            multilingual = BundledEmbedder(MULTILINGUAL)
            self._embeddings[OTHER_LANGUAGES] = _Embedding(multilingual)
        self.dimensions: int | None = None  # known once the embedder has answered
        self.check = MatchCheck() if check is True else check or None
        self.threshold = (
            None if threshold is None else checked_number("threshold", threshold, -1, 1)
        )
        self._learns = learns
        if self.threshold is None and not learns and not isinstance(chosen, BundledEmbedder):
            raise ValueError(f"set threshold=: similarities of {self.name!r} have their own scale")
        self.checks_with_model = self.check is not None and self.check.name == "model"
        # A bundled model's name fixes its width. Another's is known once it has answered.
        self._is_bundled = isinstance(chosen, BundledEmbedder)
        self._check_loaded_for: set[str] = set()  # the check loads an embedder for each language
        self._verifier = verifier
        self._verifier_identity = _identity(verifier)
        self._timeout_s = timeout_s
        self._checking = Breaker("match check", CheckUnavailableError)
        self._verifying = Breaker("verifier", CheckUnavailableError)

    def embedder_name(self, language: str, *, vectors_given: bool = False) -> str:
        """The name that vectors are stored under in a scope of this language."""
        if not self._by_language:
            return self.name
        if vectors_given:
            return CALLER
        return OTHER_LANGUAGES if model_for(language) == MULTILINGUAL else self.name

    @property
    def knows_its_width(self) -> bool:
        return self._is_bundled or self.dimensions is not None

    def default_setting(self, partition: Partition) -> Setting:
        threshold = self.threshold
        if threshold is None and self._learns:
            threshold = _LEARNING_FLOOR
        if threshold is None and partition.embedder == CALLER:
            raise ValueError(
                "set threshold=: the similarities of your vectors have their own scale"
            )
        if threshold is None:
            check, language = self.check, partition.scope[1]
            threshold = check.default_threshold(language) if check else _UNCHECKED_THRESHOLD
        return Setting(threshold, self.check.default_cutoff if self.check else 0.0)

    def scale(self, embedder: str) -> str:
        """The name that settings are applied under. Retraining the check does not change it."""
        return f"{configured_name(embedder)} + {self.check.name if self.check else 'no check'}"

    def verdict_key(self, partition: Partition, question_key: bytes, setting: Setting) -> bytes:
        """The key of a remembered verdict. It changes with any model, weight or setting."""
        checks = self.check.identity if self.check else "", self._verifier_identity
        rule = "learned" if self._learns else repr(tuple(setting))
        return digest(question_key.hex(), partition.embedder, *checks, rule)

    def load(self, languages: Iterable[str] = ("en",)) -> Steps[None]:
        """Download and open the models that scopes of these languages use."""
        if isinstance(languages, str):
            raise ValueError("languages must be a list of strings, not a bare string")
        for language in languages:
            name = self.embedder_name(checked_name("language", language))
            yield Compute(self._embeddings[name].embedder.load)
            if self.check:
                yield Compute(partial(self.check.load, language))

    def embed(self, partition: Partition, texts: Sequence[str]) -> Steps[list[Vector | None]]:
        """A unit vector for each text, or None for one that the embedder cannot read whole."""
        embedding = self._embeddings[partition.embedder]
        embedder, breaker = embedding.embedder, embedding.breaker
        if not embedding.loaded:  # this has no deadline, since it may download the model
            yield from breaker.call(Compute(embedder.load))
            embedding.loaded = True
        vectors: list[Vector | None] = []
        for start in range(0, len(texts), _TEXTS_PER_CALL):
            batch = texts[start : start + _TEXTS_PER_CALL]
            embed = partial(embedder.embed, batch)
            timeout_s = self._timeout_s * (1 + len(batch) // 8)
            request = Compute(embed, timeout_s) if embedder.in_process else Call(embed, timeout_s)
            vectors += yield from breaker.call(request, partial(self._units, batch))
        return vectors

    def covers(self, partition: Partition) -> bool:
        """Whether a rewording can match in the scope's language."""
        return self._verifier is not None or self._models_read(partition)

    def cutoff_among(
        self, partition: Partition, similarity: float, crowd: Collection[float], cutoff: float
    ) -> float:
        """The cutoff for one candidate, given the similarities of all the distinct candidates."""
        if self.check is None:
            return cutoff
        if not self._is_fitted_on(partition):
            return self.check.cutoff_among(len(crowd), cutoff)
        # A rival counts as one if it is as near, and for less the further behind it is.
        count = sum(exp((each - similarity) / _RIVAL_SCALE) for each in crowd)
        return self.check.cutoff_among(max(count, 1), cutoff, similarity)

    def judge(
        self, partition: Partition, question: str, candidate: str, similarity: float, cutoff: float
    ) -> Steps[Verdict]:
        """Does the candidate ask the same? Raises CheckUnavailableError if a check cannot say."""
        language = partition.scope[1]
        if not self._models_read(partition):
            compare = partial(self._without_models, question, candidate, language)
            verdict: Verdict = yield from self._checking.call(Compute(compare))
        elif self.check is None:
            verdict = Verdict(True, 1.0, "near enough, and not checked")
        else:
            check = partial(
                self.check.judge,
                question,
                candidate,
                language=language,
                similarity=similarity if self._is_fitted_on(partition) else None,
                cutoff=cutoff,
            )
            verdict = yield from self._run_check(self.check, language, check)
        if verdict.passed:
            return (yield from self.verifier_objects(question, candidate)) or verdict
        return verdict

    def veto(self, partition: Partition, question: str, candidate: str) -> Steps[str | None]:
        """Why the match check's rules forbid a pair that its model will not see, or None."""
        if self.check is None:
            return None
        language = partition.scope[1]
        veto = partial(self.check.veto, question, candidate, language=language, every_rule=True)
        return (yield from self._run_check(self.check, language, veto))

    def verifier_objects(self, question: str, candidate: str) -> Steps[Verdict | None]:
        """The verifier's refusal of the pair, or None if it agrees or there is no verifier."""
        if self._verifier:
            verify = Call(partial(self._verifier, question, candidate), self._timeout_s)
            if not (yield from self._verifying.call(verify, yes_or_no)):
                return Verdict(False, 0.0, "the verifier said no")
        return None

    def _run_check(self, check: MatchCheck, language: str, work: Callable[[], T]) -> Steps[T]:
        if (model := model_for(language)) not in self._check_loaded_for:
            yield from self._checking.call(Compute(partial(check.load, language)))
            self._check_loaded_for.add(model)
        request = Compute(work, self._timeout_s, urgent=True)
        reply: T = yield from self._checking.call(request)
        return reply

    def _is_fitted_on(self, partition: Partition) -> bool:
        """Whether the check's weights were fitted on the cosines of this partition's embedder."""
        embedder, expected = self._embedder_of(partition), model_for(partition.scope[1])
        return isinstance(embedder, BundledEmbedder) and embedder.name == expected

    def _embedder_of(self, partition: Partition) -> Embedder | None:
        """None where the vectors are the caller's, from a model that we know nothing about."""
        embedding = self._embeddings.get(partition.embedder)
        return embedding.embedder if embedding else None

    def _models_read(self, partition: Partition) -> bool:
        """Whether the embedder and the check can both read the scope's language."""
        language, embedder = partition.scope[1], self._embedder_of(partition)
        known = embedder.languages if embedder else None
        embedded = known is None or language_code(language) in known
        return embedded and (self.check is None or self.check.covers(language))

    def _without_models(self, question: str, candidate: str, language: str) -> Verdict:
        if nearly_exact(question, candidate):
            return Verdict(True, 1.0, "the same text")
        if self._verifier is None:
            return Verdict(False, 0.0, f"only the same text matches in {language!r}")
        if self.check and (veto := self.check.veto(question, candidate, language=language)):
            return Verdict(False, 0.0, veto)
        return Verdict(True, 1.0, "left to the verifier")

    def _units(self, texts: Sequence[str], vectors: Vectors) -> list[Vector | None]:
        units = [
            None if vector is None else unit_vector(vector)
            for _, vector in zip(texts, vectors, strict=True)
        ]
        self.dimensions = next((len(unit) for unit in units if unit is not None), self.dimensions)
        return units


def warn_of_a_distance(threshold: object, stacklevel: int = 3) -> None:
    """Other caches take a cosine distance, where a small number is the strict one."""
    if isinstance(threshold, float) and 0 < threshold < 0.5:
        warnings.warn(
            f"threshold={threshold:g} is the lowest cosine similarity accepted, so it lets almost "
            f"anything match. If you meant a cosine distance, pass threshold={1 - threshold:g}",
            stacklevel=stacklevel,
        )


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
