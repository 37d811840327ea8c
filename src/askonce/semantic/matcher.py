"""`Matcher`: how one cache decides that two questions ask the same. Each `Engine` has one.

Its embedders find the stored questions that are near. The *match check* is askonce's own test of
whether one of those asks the same. A *verifier* is the user's function for the same purpose, and
has the last word. Each of the three is behind a circuit breaker.
"""

import os
import warnings
from collections.abc import Awaitable, Callable, Collection, Iterable
from functools import lru_cache, partial
from math import exp
from types import FunctionType
from typing import NamedTuple, TypeAlias, TypeVar

from askonce.embedding import BundledEmbedder
from askonce.embedding.bundled import model_for
from askonce.embedding.choice import configured_name
from askonce.errors import CheckUnavailableError
from askonce.keys import digest
from askonce.matching import MatchCheck, Verdict, nearly_exact
from askonce.runtime.breaker import Breaker
from askonce.runtime.steps import Call, Compute, Steps
from askonce.scope import language_code
from askonce.semantic.embedders import Embedders
from askonce.semantic.partition import CALLER, Partition
from askonce.validation import checked_name, checked_number

T = TypeVar("T")
Judge: TypeAlias = Callable[[str, str], bool | Awaitable[bool]]

_UNCHECKED_THRESHOLD = 0.9
_LEARNING_FLOOR = 0.3  # below this, questions are unrelated on any embedder's scale
_RIVAL_SCALE = 0.2  # a rival whose cosine is this much lower counts as about a third of one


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
        *,
        learns: bool = False,
    ) -> None:
        if not isinstance(check, MatchCheck | bool):
            raise ValueError(f"check must be True, False or a MatchCheck, not {check!r}")
        if verifier is not None and not callable(verifier):
            raise ValueError("verifier must be a function of two questions that returns a bool")
        self.embedders = Embedders(embedder, timeout_s)
        self.check = MatchCheck() if check is True else check or None
        self.threshold = (
            None if threshold is None else checked_number("threshold", threshold, -1, 1)
        )
        self._learns = learns
        if self.threshold is None and not learns and not self.embedders.is_bundled:
            name = self.embedders.name
            raise ValueError(f"set threshold=: similarities of {name!r} have their own scale")
        self.checks_with_model = self.check is not None and self.check.name == "model"
        self._check_loaded_for: set[str] = set()  # the check loads an embedder for each language
        self._verifier = verifier
        self._verifier_identity = _identity(verifier)
        self._timeout_s = timeout_s
        self._checking = Breaker("match check", CheckUnavailableError)
        self._verifying = Breaker("verifier", CheckUnavailableError)

    def default_setting(self, partition: Partition) -> Setting:
        threshold = self.threshold
        if threshold is None and self._learns:
            threshold = _LEARNING_FLOOR
        if threshold is None and partition.embedder == CALLER:
            raise ValueError(
                "set threshold=: the similarities of your vectors have their own scale"
            )
        if threshold is None:
            check, language = self.check, partition.language
            threshold = check.default_threshold(language) if check else _UNCHECKED_THRESHOLD
        return Setting(threshold, self.check.default_cutoff if self.check else 0.0)

    def settings_name(self, embedder: str) -> str:
        """The name that settings are applied under. Retraining the check does not change it."""
        return f"{configured_name(embedder)} + {self.check.name if self.check else 'no check'}"

    def verdict_key(self, partition: Partition, question_key: bytes, setting: Setting) -> bytes:
        """The key of a remembered verdict. It changes with any model, weight or setting."""
        checks = self.check.identity if self.check else "", self._verifier_identity
        rule = "learned" if self._learns else _as_text(setting)
        return digest(question_key.hex(), partition.embedder, *checks, rule)

    def load(self, languages: Iterable[str] = ("en",)) -> Steps[None]:
        """Download and open the models that scopes of these languages use."""
        if isinstance(languages, str):
            raise ValueError("languages must be a list of strings, not a bare string")
        for language in languages:
            yield from self.embedders.load(checked_name("language", language))
            if self.check:
                yield Compute(partial(self.check.load, language))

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
        language = partition.language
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
        language = partition.language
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
        embedder, expected = self.embedders.of(partition), model_for(partition.language)
        return isinstance(embedder, BundledEmbedder) and embedder.name == expected

    def _models_read(self, partition: Partition) -> bool:
        """Whether the embedder and the check can both read the scope's language."""
        language, embedder = partition.language, self.embedders.of(partition)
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


@lru_cache(maxsize=256)
def _as_text(setting: Setting) -> str:
    """Cached, because printing two floats takes longer than the rest of a verdict key."""
    return repr(tuple(setting))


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
