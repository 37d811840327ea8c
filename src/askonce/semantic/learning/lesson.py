"""The comparisons of one lesson: which group a fresh answer joins, and which groups merge.

`teaching.py` makes a `Lesson` for each stored answer, and saves what it finds. A kind of comparison
is mostly skipped when its *yield*, the share that end in agreement, is next to nothing.

When all of a group's answers have expired, nothing is left to compare with. A question that was
expected in it starts a group of its own, as its *heir*. If the next such answer agrees with the
heir's, the two groups merge, and so the old examples count again.
"""

import asyncio
import inspect
import math
from collections.abc import Awaitable
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from askonce.comparators import asking
from askonce.errors import UnavailableError
from askonce.results import Result
from askonce.runtime.steps import Call, Steps
from askonce.semantic.engine import Engine
from askonce.semantic.learning.memory import Member, Memory
from askonce.semantic.learning.serving import Assessment, live_entries
from askonce.semantic.learning.votes import ErrorRates
from askonce.semantic.lookup import Miss
from askonce.vectors import Vector

_COMPARATOR_TIMEOUT_S = 30
_GROUPS_TRIED = 3
_ALWAYS_PROBED = 150  # observations; until then each gets a second opinion and a control
_PROBE_RATE = 0.05
_LEAST_YIELD = 0.04  # a kind of comparison that agrees less often than this is mostly left out
_YIELD_STEP = 0.03
_RETRY_RATE = 0.1
_EXPECTED = 2.2  # log odds at which a question is taken to belong to a group with no live answer


@dataclass
class Lesson:
    engine: Engine
    memory: Memory
    result: Result
    miss: Miss
    vector: Vector
    answer: str
    answer_hash: int
    loop: asyncio.AbstractEventLoop | None  # where an async comparator must run
    learned: dict[str, Any] = field(default_factory=dict)  # arguments for `askonce.learn`

    def compare(self) -> Steps[None]:
        """Fill in `learned`. If a comparison fails this raises, and nothing is learned."""
        memory, found, question = self.memory, self.miss.assessment, self.result.question
        near = found.near if found else memory.neighbourhood(question, self.vector, floor=-1)
        if near is None:
            return
        likeliest, joined, heirs = near.groups[0], None, []
        answers = yield from self._answers(near.members)
        if found and answers and (found.is_sure or self._is_worth("likeliest")):
            joined = likeliest if (yield from self._observe(found, answers)) else None
        elif not answers and memory.policy and memory.policy.log_odds(near.features) > _EXPECTED:
            self.learned["expected_group"] = likeliest
            heirs = memory.groups_where("expected_group", likeliest)[:2]

        # A group that once gave this very text is the best guess, however far away it is.
        same_text = memory.groups_where("answer_hash", self.answer_hash)[:2]
        untried = list(dict.fromkeys([*same_text, *heirs, *near.groups[:_GROUPS_TRIED]]))
        if found and answers:
            untried.remove(likeliest)
        while joined is None and untried:
            group = untried.pop(0)
            if (yield from self._belongs_in(group, group in same_text, group in heirs)):
                joined = group
        if joined is None:
            return

        self.learned["joined"] = self._a_member_of(joined)
        if joined in heirs:
            self.learned["merged"] = self._a_member_of(likeliest)
        elif untried:
            runner_up = untried[0]
            if (yield from self._are_one_group(joined, runner_up, runner_up in same_text)):
                self.learned["merged"] = self._a_member_of(runner_up)

    def _belongs_in(self, group: int, shares_its_text: bool, is_heir: bool) -> Steps[bool]:
        """Whether the fresh answer agrees with a group that was not observed."""
        is_guess = not shares_its_text and not is_heir
        if is_guess and not self._is_worth("other"):
            return False
        answers = yield from self._answers_of(group)
        if shares_its_text:
            answers = answers or [self.answer]
        if not answers:
            return False
        if is_guess:
            return (yield from self._try("other", [self.answer], answers))
        return (yield from self._vote([self.answer], answers))[0]

    def _observe(self, found: Assessment, answers: list[str]) -> Steps[bool]:
        """Compare with the likeliest group, first with the answer that it would have served."""
        if found.entry and found.entry.answer in answers:
            answers.insert(0, answers.pop(answers.index(found.entry.answer)))
        # A probe asks for a second opinion and a control, which show how often the comparator errs.
        probe = self.memory.observed < _ALWAYS_PROBED or self._by_chance(_PROBE_RATE)
        same, votes = yield from self._vote([self.answer], answers, fewest=1 + probe)
        self._note_yield("likeliest", same)
        if found.is_sample:
            self.engine.count(self.result.scope, "sample", "agreed" if same else "disagreed")
        self.learned |= {
            "features": found.near.features.tolist(),
            "score": None if math.isnan(found.score) else found.score,
            "requests": found.requests,
            "first_vote": votes[0],
            "agreed": sum(votes),
            "differed": len(votes) - sum(votes),
        }
        if probe:
            ids = self.memory.unrelated_ids(self.vector, found.near.groups[0], self.answer_hash)
            for unrelated in (yield from self._answers_by_id(ids))[:1]:
                self.learned["control"] = yield from self._ask(unrelated, self.answer)
        return same

    def _are_one_group(self, group: int, other: int, share_a_text: bool) -> Steps[bool]:
        """Compare their earlier answers, since one vague fresh answer could agree with both."""
        pair = frozenset([group, other])
        if self.memory.told_apart[pair] >= 2 or not (share_a_text or self._is_worth("merge")):
            return False
        ours, theirs = (yield from self._answers_of(group)), (yield from self._answers_of(other))
        if share_a_text:
            ours, theirs = ours or [self.answer], theirs or [self.answer]
        if not ours or not theirs:
            return False
        self.memory.told_apart[pair] += 1
        return (yield from self._try("merge", ours, theirs))

    def _try(self, kind: str, ours: list[str], theirs: list[str]) -> Steps[bool]:
        """Vote on a guess. One "differ" ends it, since a missed link costs little."""
        same = yield from self._ask(theirs[0], ours[0])
        if same:
            same, _ = yield from self._vote(ours, theirs, [True], twice_as_sure=kind == "merge")
        self._note_yield(kind, same)
        return same

    def _vote(
        self,
        ours: list[str],
        theirs: list[str],
        votes: list[bool] | None = None,
        *,
        fewest: int = 1,
        twice_as_sure: bool = False,
    ) -> Steps[tuple[bool, list[bool]]]:
        """Ask until the comparator's error rates leave no doubt. Returns that, and the votes."""
        policy, votes = self.memory.policy, votes or []
        rates = policy.error_rates if policy else ErrorRates()
        while True:
            same = rates.settle(sum(votes), len(votes) - sum(votes), twice_as_sure=twice_as_sure)
            if same is not None and len(votes) >= fewest:
                return same, votes
            # Each vote is on other members, or at least in the other order.
            turn = len(votes)
            pair = theirs[turn % len(theirs)], ours[turn % len(ours)]
            votes.append((yield from self._ask(*(pair[::-1] if turn % 2 else pair))))

    def _ask(self, cached: str, fresh: str) -> Steps[bool]:
        engine, scope = self.engine, self.result.scope
        assert engine.learner is not None
        assert engine.comparator is not None
        compare = partial(asking(engine.comparator, self.result.question), cached, fresh)
        engine.learner.comparisons_left -= 1
        try:
            call = Call(lambda: _awaited(compare(), self.loop), _COMPARATOR_TIMEOUT_S)
            agreed = yield from engine.compare(scope, call)
        except UnavailableError:
            engine.count(scope, "compared", "failed")
            raise
        engine.count(scope, "compared", "agreed" if agreed else "differed")
        return agreed

    def _is_worth(self, kind: str) -> bool:
        return self.memory.yields.get(kind, 0.5) >= _LEAST_YIELD or self._by_chance(_RETRY_RATE)

    def _note_yield(self, kind: str, agreed: bool) -> None:
        before = self.memory.yields.get(kind, 0.5)
        self.memory.yields[kind] = before + _YIELD_STEP * (agreed - before)

    def _by_chance(self, rate: float) -> bool:
        assert self.engine.learner is not None
        return self.engine.learner.random.random() < rate

    def _members(self, group: int) -> list[Member]:
        return self.memory.members(group, self.vector)

    def _a_member_of(self, group: int) -> int | None:
        """The database is told a member, since another instance may have renamed the group."""
        return max((member.id for member in self._members(group)), default=None)

    def _answers_of(self, group: int) -> Steps[list[str]]:
        return self._answers(self._members(group))

    def _answers(self, members: list[Member]) -> Steps[list[str]]:
        return self._answers_by_id([member.id for member in members])

    def _answers_by_id(self, ids: list[int]) -> Steps[list[str]]:
        live = yield from live_entries(
            self.engine, self.miss.partition, len(self.vector), dict.fromkeys(ids, 0.0)
        )
        return [entry.answer for entry, _ in live]


def _awaited(reply: object, loop: asyncio.AbstractEventLoop | None) -> object:
    """Run an async comparator on the loop that called `put`, to which its clients are bound."""
    if loop is None or not inspect.isawaitable(reply):
        return reply

    async def wait(awaitable: Awaitable[object]) -> object:
        return await asyncio.wait_for(awaitable, _COMPARATOR_TIMEOUT_S)

    return asyncio.run_coroutine_threadsafe(wait(reply), loop).result(_COMPARATOR_TIMEOUT_S)
