"""`SharingGate` keeps out the answers that must not be shared. Each `Engine` has one.

Every write by text comes through it: `put`, `ask` and `warm`, and with them the integrations and
the three caches' similarity tier. The sharing check in the package `askonce.sharing` decides. The
gate only runs that check, under a deadline and a circuit breaker, and stays shut if it fails.
"""

from collections.abc import Sequence
from functools import partial

from askonce.errors import CheckUnavailableError, UnavailableError
from askonce.results import Answer, Reason
from askonce.runtime.breaker import Breaker
from askonce.runtime.steps import Compute, Steps
from askonce.sharing import SharingCheck

NOT_SHAREABLE = (Reason.PERSONAL, Reason.ECHOES_ASKER, Reason.RANDOM, Reason.TIME_SENSITIVE)

_AT_ONCE = 32


class SharingGate:
    def __init__(self, *, model: bool, timeout_s: float) -> None:
        self._check = SharingCheck(model=model)
        self._breaker = Breaker(
            "sharing check", CheckUnavailableError, meanwhile="No answer is stored"
        )
        self._timeout_s = timeout_s
        self._loaded = False

    def load(self) -> Steps[None]:
        yield from self._breaker.call(Compute(self._check.load))
        self._loaded = True

    def refusals(self, answers: Sequence[tuple[str, Answer]]) -> Steps[list[Reason | None]]:
        """For each question and its answer, why it must not be stored, or None if it may be."""
        found: list[Reason | None] = []
        try:
            if not self._loaded and not all(answer.personal for _, answer in answers):
                yield from self.load()
            for start in range(0, len(answers), _AT_ONCE):
                batch = answers[start : start + _AT_ONCE]
                check = partial(self._refusals, batch)
                request = Compute(check, self._timeout_s * len(batch), urgent=True)
                found += yield from self._breaker.call(request)
        except UnavailableError as error:
            found += [Reason.of_failure(error)] * (len(answers) - len(found))
        return found

    def _refusals(self, answers: Sequence[tuple[str, Answer]]) -> list[Reason | None]:
        return [
            Reason.PERSONAL
            if answer.personal
            else self._check.refusal(
                question,
                answer.text,
                has_ttl=answer.ttl_s is not None,
                other_text=answer._other_text(),
            )
            for question, answer in answers
        ]
