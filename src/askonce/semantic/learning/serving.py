"""Deciding one lookup by what its scope has learned. `get.py` calls this in place of `by_meaning`.

The question's neighbours name the likeliest group. One of that group's live entries is served if
the guards allow it and the risk is within the policy's limit. A few of those hits are *audits*:
they miss on purpose, so that the policy goes on seeing how its hits would have turned out.
"""

import math
from dataclasses import dataclass, replace

from sqlalchemy import BigInteger, any_, func, or_, select
from sqlalchemy.orm import aliased

from askonce.db.models import Entry, Example
from askonce.db.statement import HASHES, INTEGERS, Statement, equal_to_params, param
from askonce.errors import CheckUnavailableError
from askonce.matching import Verdict
from askonce.matching.weights import SAME_WORDS
from askonce.results import Candidate, Reason, Result
from askonce.runtime.steps import Steps
from askonce.semantic.engine import Engine
from askonce.semantic.learning import guards
from askonce.semantic.learning.audits import Audit
from askonce.semantic.learning.memory import Member, Memory, Neighbourhood
from askonce.semantic.lookup import Lookup, Miss
from askonce.semantic.matcher import Setting
from askonce.semantic.partition import Partition
from askonce.semantic.restrictions.tenants import REPORTED, REWORDS_A_REPORT
from askonce.semantic.search.entries import ENTRY_COLUMNS, IN_SCOPE, EntryRow, is_live

_LIKELY = 0.0  # log odds below which a group is not worth checking
_FEWEST_MEMBERS = 4  # a smaller group says too little, so the match check's score is asked for
_MOST_ENTRIES = 12
_SAME_WORDS_SIMILARITY = 0.9


def _same_group_statement() -> Statement:
    seed = aliased(Example)
    is_seed = or_(
        seed.question_key == any_(param("keys", HASHES)), seed.id == param("id", BigInteger)
    )
    groups = select(seed.group_id).where(equal_to_params(seed.tenant, seed.scope_key), is_seed)
    in_scope = equal_to_params(Example.tenant, Example.scope_key)
    return Statement(
        select(Example.question_key).distinct().where(in_scope, Example.group_id.in_(groups))
    )


_IDS = param("ids", INTEGERS)
_LIVE = Statement(
    select(Entry.ttl_s, *ENTRY_COLUMNS)
    .where(IN_SCOPE, Entry.id == any_(_IDS), is_live())
    .order_by(func.array_position(_IDS, Entry.id))
    .limit(_MOST_ENTRIES)
)
_SAME_GROUP = _same_group_statement()


@dataclass
class Assessment:
    """How a question stands toward its likeliest group. A miss carries this to `teaching.py`."""

    near: Neighbourhood
    entry: EntryRow | None = None  # the one that would be served
    refusal: Verdict | None = None  # why no entry may be, whatever the risk
    score: float = math.nan  # the match check's, if the group is small
    risk: float = 1.0
    is_sure: bool = False
    audit: Audit | None = None  # if it is sure, and misses all the same
    detail: str = "too little has been learned in this scope"

    @property
    def reason(self) -> Reason:
        """Why it misses."""
        if self.refusal in (REPORTED, REWORDS_A_REPORT):
            return Reason.REPORTED_WRONG
        return Reason.DIFFERENT_QUESTION if self.refusal else Reason.NOT_SURE

    @property
    def is_sample(self) -> bool:
        return self.audit is not None and self.audit.is_sample

    @property
    def requests(self) -> float:
        """How many possible hits this miss stands for. An audit also stands for those served."""
        if self.entry is None or self.refusal:
            return 0
        return self.audit.requests if self.audit else 1


def decide(lookup: Lookup) -> Steps[Result]:
    """Serve the question, or miss with an `Assessment` for the lesson that follows."""
    learner = lookup.engine.learner
    assert learner is not None
    assert lookup.vector is not None
    setting = yield from lookup.engine.settings.of(lookup.partition)
    memory = yield from learner.memory(lookup.partition, len(lookup.vector))
    try:
        found = yield from _assess(lookup, memory, setting)
    except CheckUnavailableError:
        return lookup.miss(Reason.CHECK_UNAVAILABLE)
    if found and found.entry and found.is_sure:
        found.audit = memory.auditor.draw(is_risky=found.risk > learner.wrong_hit_budget)
        if found.audit is None:
            return lookup.serve(found.entry, Reason.LEARNED, found.detail)
        result = lookup.miss(Reason.AUDITED, found.entry, found.detail)
    else:
        result = yield from _same_words_only(lookup, setting)
        if found and result.reason in (Reason.NO_MATCH, Reason.DIFFERENT_QUESTION):
            result = lookup.miss(found.reason, found.entry, found.detail)
    if isinstance(result._miss, Miss):
        result._miss.assessment = found
    return result


def explain(lookup: Lookup) -> Steps[Candidate | None]:
    """The entry that `decide` would weigh. Its score is the chance that its answer is right."""
    engine, partition = lookup.engine, lookup.partition
    assert engine.learner is not None
    assert lookup.vector is not None
    memory = yield from engine.learner.memory(partition, len(lookup.vector))
    found = yield from _assess(lookup, memory, (yield from engine.settings.of(partition)))
    if found is None or found.entry is None:
        return None
    return found.entry.as_candidate(1 - found.risk, found.is_sure, found.detail)


def same_words_setting(setting: Setting) -> Setting:
    """The setting under which the match check passes only the very same words."""
    return Setting(max(setting.threshold, _SAME_WORDS_SIMILARITY), SAME_WORDS)


def outdated_with(lookup: Lookup, keys: list[bytes]) -> Steps[list[bytes]]:
    """Add to the questions that a refresh replaces their groups, and the group that would serve."""
    engine, partition, vector = lookup.engine, lookup.partition, lookup.vector
    if engine.learner is None or vector is None:
        return keys
    memory = yield from engine.learner.memory(partition, len(vector), now=True)
    setting = yield from engine.settings.of(partition)
    near = memory.neighbourhood(lookup.question, vector, setting.threshold)
    is_likely = near and memory.policy and memory.policy.log_odds(near.features) > _LIKELY
    rows = yield from engine.database.query(
        _SAME_GROUP,
        **partition.scope_params(len(vector)),
        keys=[partition.question_key(lookup.question), *keys],
        id=near.members[0].id if near and is_likely else 0,
    )
    return list({*keys, *(key for (key,) in rows)})


def live_entries(
    engine: Engine, partition: Partition, dimensions: int, similarities: dict[int, float]
) -> Steps[list[tuple[EntryRow, float]]]:
    """The first few of these ids that are live, as entries with their TTLs."""
    rows = yield from engine.database.query(
        _LIVE, **partition.scope_params(dimensions), ids=list(similarities), now=engine.now()
    )
    return [(EntryRow(1 - similarities[row[0]], *row), ttl_s) for ttl_s, *row in rows]


def _same_words_only(lookup: Lookup, setting: Setting) -> Steps[Result]:
    """Serve a stored question that has the very same words, which takes no evidence."""
    if lookup.engine.matcher.check is None:
        return lookup.miss(Reason.NO_MATCH)
    return (yield from lookup.by_meaning(same_words_setting(setting)))


def _assess(lookup: Lookup, memory: Memory, setting: Setting) -> Steps[Assessment | None]:
    if lookup.vector is None or not lookup.engine.matcher.covers(lookup.partition):
        return None
    if (near := memory.neighbourhood(lookup.question, lookup.vector, setting.threshold)) is None:
        return None
    found = Assessment(near)
    if memory.policy and memory.policy.log_odds(near.features) < _LIKELY:
        found.detail = "its neighbours point to no one answer"
    elif not (entries := (yield from _servable(lookup, near.members, setting.threshold))):
        found.detail = "the answers of its group have expired or were purged"
    else:
        allowed = yield from guards.allowed_entry(lookup, near.members, entries, setting.cutoff)
        if isinstance(allowed, Verdict):
            found.entry, found.refusal = entries[0], allowed
        else:
            found.entry = allowed
            yield from _weigh_risk(lookup, memory, found, setting)
    return replace(found, detail=found.refusal.reason) if found.refusal else found


def _servable(lookup: Lookup, members: list[Member], floor: float) -> Steps[list[EntryRow]]:
    assert lookup.vector is not None
    similarities = {each.id: each.similarity for each in members if each.similarity >= floor}
    live = yield from live_entries(
        lookup.engine, lookup.partition, len(lookup.vector), similarities
    )
    if live and live[0][0].id == members[0].id:
        return [entry for entry, _ in live]
    return [entry for entry, ttl_s in live if guards.stands_in_for(entry, ttl_s, members[0])]


def _weigh_risk(lookup: Lookup, memory: Memory, found: Assessment, setting: Setting) -> Steps[None]:
    """Fill in the risk of serving `found.entry`, and whether that is low enough."""
    matcher, policy, near, entry = lookup.engine.matcher, memory.policy, found.near, found.entry
    assert entry is not None
    is_verified = False
    if matcher.check and len(near.members) < _FEWEST_MEMBERS:
        verdict = yield from lookup.verdict(entry.question, entry.similarity, setting.cutoff)
        if verdict.score == 0:
            found.refusal = verdict
            return
        found.score, is_verified = verdict.score, verdict.passed
    if policy is None:
        return
    found.risk = policy.risk(near.features, found.score)
    found.detail = f"the risk is {found.risk:.1%}, and this scope allows {policy.limit:.1%}"
    if found.risk < policy.limit:
        found.refusal = yield from guards.forbidden(lookup, near.members, entry)
        if not found.refusal and not is_verified:
            found.refusal = yield from matcher.verifier_objects(lookup.question, entry.question)
        found.is_sure = not found.refusal
