"""What no amount of learning overrides. `serving.py` asks here which entries may be served.

A neighbourhood cannot see a *flip*, such as "enable" for "disable", because the two questions have
nearly the same vector. So the wording is checked apart from the risk:

- A *near copy* of one of the nearest members must pass the whole match check against it.
- An entry that the check vetoes is never served.
- A veto against the nearest member rules out the whole group, unless the group spans that very
  difference. "My card does not work" may be served by a group that holds both "How do I get my card
  to work?" and "My card is not working", from the second of them.
"""

from collections import Counter

import regex

from askonce.matching import Verdict
from askonce.runtime.steps import Steps
from askonce.semantic.learning.memory import Member
from askonce.semantic.lookup import EntryRow, Lookup, checking

NEAREST_MEMBERS = 3

_MOST_WORDS_CHANGED = 2
# In a script that has no spaces, each character counts as a word.
_WORD = regex.compile(r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}]|[\p{Latin}\d]+|\w+")


def is_near_copy(question: str, other: str) -> bool:
    """Whether each has at most two words that the other lacks, in whatever order."""
    ours, theirs = (Counter(_WORD.findall(text.lower())) for text in (question, other))
    return max((ours - theirs).total(), (theirs - ours).total()) <= _MOST_WORDS_CHANGED


def stands_in_for(entry: EntryRow, ttl_s: float, gone: Member) -> bool:
    """Whether whatever ended a member's entry, a purge or its TTL, would have ended this one too.

    Two answers can agree by chance, as two policies can both say "30 days". When the source of one
    changes, its questions must not fall back on the other.
    """
    same_purges = set(gone.sources) <= set(entry.sources) if gone.sources else not entry.sources
    return same_purges and ttl_s <= gone.ttl_s


def allowed_entry(
    lookup: Lookup, members: list[Member], entries: list[EntryRow], cutoff: float
) -> Steps[EntryRow | Verdict]:
    """The first of the entries that the question's wording allows, or else why none is."""
    for member in members[:NEAREST_MEMBERS]:
        if is_near_copy(lookup.question, member.question):
            verdict = yield from lookup.verdict(member.question, member.similarity, cutoff)
            if not verdict.passed:
                return verdict
            break

    def veto(question: str, other: str) -> Steps[str | None]:
        return checking(lookup.engine.matcher.veto(lookup.partition, question, other))

    nearest = members[0].question
    reason = difference = yield from veto(lookup.question, nearest)
    for entry in entries:
        if entry.question == nearest:
            if difference is None:
                return entry
        elif own := (yield from veto(lookup.question, entry.question)):
            reason = reason or own
        elif difference is None or _kind((yield from veto(entry.question, nearest))) == _kind(
            difference
        ):
            return entry
    return Verdict(False, 0.0, reason or "")


def forbidden(lookup: Lookup, members: list[Member], entry: EntryRow) -> Steps[Verdict | None]:
    """A report against one of the nearest members holds for the whole group."""
    nearest = [member.question for member in members[:NEAREST_MEMBERS]]
    for other in dict.fromkeys([entry.question, *nearest]):
        if verdict := (yield from lookup.forbidden(other)):
            return verdict
    return None


def _kind(veto: str | None) -> str | None:
    """A veto's reason names its rule, and then after a colon quotes the words."""
    return veto and veto.partition(":")[0]
