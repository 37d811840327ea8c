"""What no amount of learning overrides. `serving.py` asks here which entries may be served.

A neighbourhood cannot see a *flip*, such as "enable" for "disable", because the two questions have
nearly the same vector. So the wording is checked apart from the risk:

- A *near copy* of one of the nearest members must pass the whole match check against it. The
  check's model is spared an English edit that other members of the group have already made.
- An entry that the check vetoes is never served.
- A veto against the nearest member rules out the whole group, unless the group spans that very
  difference. "My card does not work" may be served by a group that holds both "How do I get my card
  to work?" and "My card is not working", from the second of them.
"""

from askonce.matching import Verdict
from askonce.runtime.steps import Steps
from askonce.scope import language_code
from askonce.semantic.learning.memory import Member
from askonce.semantic.learning.wording import is_known_edit, is_near_copy
from askonce.semantic.lookup import Lookup
from askonce.semantic.search.entries import EntryRow

NEAREST_MEMBERS = 3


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
    question, nearest = lookup.question, members[0].question
    vetoes: dict[tuple[str, str], str | None] = {}

    def veto(a: str, b: str) -> Steps[str | None]:
        if (a, b) not in vetoes:
            vetoes[a, b] = yield from lookup.engine.matcher.veto(lookup.partition, a, b)
        return vetoes[a, b]

    copies = (each for each in members[:NEAREST_MEMBERS] if is_near_copy(question, each.question))
    if copy := next(copies, None):
        if _rules_suffice(lookup, copy, members):
            if reason := (yield from veto(question, copy.question)):
                return Verdict(False, 0.0, reason)
        else:
            verdict = yield from lookup.verdict(copy.question, copy.similarity, cutoff)
            if not verdict.passed:
                return verdict

    difference = yield from veto(question, nearest)
    for entry in entries:
        # If the nearest member is vetoed, the entry must differ from it as the question does.
        if difference and _kind((yield from veto(entry.question, nearest))) != _kind(difference):
            continue
        if not (yield from veto(question, entry.question)):
            return entry
    return Verdict(False, 0.0, difference or (yield from veto(question, entries[0].question)) or "")


def forbidden(lookup: Lookup, members: list[Member], entry: EntryRow) -> Steps[Verdict | None]:
    """A report against one of the nearest members holds for the whole group."""
    nearest = [member.question for member in members[:NEAREST_MEMBERS]]
    for other in dict.fromkeys([entry.question, *nearest]):
        if verdict := (yield from lookup.forbidden(other)):
            return verdict
    return None


def _rules_suffice(lookup: Lookup, copy: Member, members: list[Member]) -> bool:
    """Outside English they never do, since no rule would see a negation or a swap of roles."""
    return language_code(lookup.partition.language) == "en" and is_known_edit(
        lookup.question, copy.question, (member.question for member in members)
    )


def _kind(veto: str | None) -> str | None:
    """A veto's reason names its rule, and then after a colon quotes the words."""
    return veto and veto.partition(":")[0]
