"""Making a refresh stand: after it, no older answer to the same question is served or stored.

`put` calls these functions. A refresh is first announced in the database, and from then on
`askonce.store` refuses every older miss whose question is near. Only then does the refresh look for
the entries to replace, so none can slip in unseen.
"""

import math

from sqlalchemy import Double, func, select

from askonce.backend.snapshot import SNAPSHOT_PARAMS, Snapshot, snapshot_values
from askonce.db.models import Entry, Refresh
from askonce.db.statement import Statement, equal_to_params, param, params_for
from askonce.errors import CheckUnavailableError
from askonce.runtime.steps import Steps
from askonce.semantic.learning.serving import outdated_with, same_words_setting
from askonce.semantic.lookup import Lookup
from askonce.semantic.search.nearest import NearestQuery
from askonce.semantic.search.sketches import sketch
from askonce.vectors import SKETCH_BITS

_MOST_REPLACED = 8

_ANNOUNCE = Statement(
    select(
        func.askonce.announce_refresh(
            *params_for(Refresh.namespace, Refresh.tenant, Refresh.scope_key),
            *params_for(Refresh.question_key, Refresh.question, Refresh.sketch),
            *SNAPSHOT_PARAMS,
        )
    )
)
_NEWER = Statement(
    select(
        func.date_part("epoch", Refresh.announced_at),
        Refresh.question_key,
        Refresh.question,
        func.bit_count(Refresh.sketch.op("#")(*params_for(Refresh.sketch))),
    ).where(
        equal_to_params(Refresh.tenant, Refresh.scope_key),
        Refresh.missed_at > func.to_timestamp(param("missed_at", Double)),
    )
)
_NEAREST = NearestQuery(Entry.question_key, Entry.question, wanted=_MOST_REPLACED)


def announce_refresh(lookup: Lookup, snapshot: Snapshot) -> Steps[str | None]:
    """Refuse older answers to this question from now on. Returns None, or why it could not."""
    partition = lookup.partition
    [(refusal,)] = yield from lookup.engine.database.query(
        _ANNOUNCE,
        namespace=partition.namespace,
        question_key=partition.question_key(lookup.question),
        question=lookup.question,
        **_position(lookup),
        **snapshot_values(snapshot),
    )
    return None if refusal is None else str(refusal)


def outdated_questions(lookup: Lookup) -> Steps[list[bytes]]:
    """The keys of the stored questions whose answers this question would be served."""
    engine, partition, vector = lookup.engine, lookup.partition, lookup.vector
    outdated = []
    if seen := (yield from lookup.seen_before()):
        outdated.append(partition.question_key(seen[0].question))
    if vector is not None:
        setting = yield from engine.settings.of(partition)
        if engine.learner and not engine.matcher.check:  # its low threshold says nothing alone
            setting = same_words_setting(setting)
        rows, _ = yield from engine.search.nearest(
            _NEAREST, partition, vector, setting.threshold, now=engine.now()
        )
        for distance, key, question in rows:
            if key not in outdated and (yield from _may_be_same(lookup, question, 1 - distance)):
                outdated.append(key)
    return (yield from outdated_with(lookup, outdated))


def rule_out_refreshes(lookup: Lookup, snapshot: Snapshot) -> Steps[float | None]:
    """Check the refreshes that are newer than a miss, after `askonce.store` found one near it.

    Returns when the last of them was announced, or None if one of them asked the same question.
    """
    engine, own_key = lookup.engine, lookup.partition.question_key(lookup.question)
    rows = yield from engine.database.query(
        _NEWER, missed_at=snapshot.database_time, **_position(lookup)
    )
    for _, key, question, differing_bits in rows:
        if key == own_key:
            return None
        if differing_bits is not None and differing_bits <= engine.refresh_radius:
            similarity = math.cos(math.pi * differing_bits / SKETCH_BITS)  # a close estimate
            # A cache that learns may serve it for questions that the match check tells apart.
            if engine.learner or (yield from _may_be_same(lookup, question, similarity)):
                return None
    return max((row[0] for row in rows), default=snapshot.database_time)


def _may_be_same(lookup: Lookup, other: str, similarity: float) -> Steps[bool]:
    """In doubt it may: dropping an answer only costs a miss."""
    setting = yield from lookup.engine.settings.of(lookup.partition)
    try:
        return (yield from lookup.verdict(other, similarity, setting.cutoff)).passed
    except CheckUnavailableError:
        return True


def _position(lookup: Lookup) -> dict[str, object]:
    """The parameters that say where the question lies: its scope key and its sketch."""
    if (vector := lookup.vector) is None:
        return {**lookup.partition.scope_params(0), "sketch": None}
    return {**lookup.partition.scope_params(len(vector)), "sketch": sketch(vector)}
