"""Tells a change of word order that swaps two roles from one that only rephrases.

"London to Paris" is not "Paris to London", but "tea or coffee" is "coffee or tea". The vetoes and
the measures call this.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations, pairwise

from askonce.matching.english import words as english
from askonce.matching.english.align import Alignment, Run, Side
from askonce.matching.english.tokenize import Kind, Word

_GLUE = {Kind.LINK, Kind.COORDINATOR, Kind.QUESTION, Kind.NEGATION}
_DIRECTIONS = {"to", "from", "by", "than", "per"}
_NOTHING = ""


@dataclass(frozen=True)
class _Move:
    """Two stretches of words, `x` then `y` in question `a`, and `y` then `x` in question `b`."""

    a: Side
    b: Side
    x: Run
    y: Run

    @property
    def heads(self) -> tuple[Word, Word]:
        x, y = (
            next(w for w in self.a.words[run.a :] if w.kind not in _GLUE)
            for run in (self.x, self.y)
        )
        return x, y

    @property
    def gaps(self) -> tuple[Sequence[Word], Sequence[Word]]:
        x, y = self.x, self.y
        return self.a.words[x.a + x.length : y.a], self.b.words[y.b + y.length : x.b]

    @property
    def is_within_list(self) -> bool:
        """Whether the two are items of one list, or the two ends of a mutual relation."""
        x, y, (gap_a, gap_b) = self.x, self.y, self.gaps
        return _is_list_gap(gap_a, _key(self.a, x.a - 1), _key(self.a, y.a + y.length)) and (
            _is_list_gap(gap_b, _key(self.b, y.b - 1), _key(self.b, x.b + x.length))
        )

    @property
    def is_possessive(self) -> bool:
        """As in "the name of Ann's cat" and "Ann's cat's name", where "of" turns the order."""
        return sum(any(word.key == "of" for word in gap[-1:]) for gap in self.gaps) == 1

    @property
    def is_of_numbers(self) -> bool:
        moved = (self.a.words[run.a + i] for run in (self.x, self.y) for i in range(run.length))
        return all(word.kind is Kind.NUMBER for word in moved)

    @property
    def pivots(self) -> set[Kind]:
        """The kinds of the words that lie between the two stretches in both questions."""
        in_a, in_b = self.gaps
        return {x.kind for x in in_a for y in in_b if x.key == y.key != ","}

    @property
    def trades_places(self) -> bool:
        """Whether each has taken the other's neighbour, on the left or on the right."""
        a, b, x, y = self.a, self.b, self.x, self.y
        return any(
            _key(a, x.a + dx) == _key(b, y.b + dy) != _key(a, y.a + dy) == _key(b, x.b + dx)
            for dx, dy in ((-1, -1), (x.length, y.length))
        )

    @property
    def turns_phrase(self) -> bool:
        """Whether two neighbours changed places, and with that the last word of their phrase.

        As in "milk chocolate" and "chocolate milk", or "is a square a rectangle" and its reverse.
        """
        if any(self.gaps) or self.x.length + self.y.length > 2:
            return False
        if any(word.kind is not Kind.CONTENT or word.text.endswith("ly") for word in self.heads):
            return False
        # "River Avon" is "Avon River", but "who beat Ali" is not "who did Ali beat".
        uses_do = {any(word.key == "do" for word in side.written) for side in (self.a, self.b)}
        if any(word.is_name for word in self.heads) and len(uses_do) == 1:
            return False
        before_a, after_a = _written_around(self.a, self.y.a)
        before_b, after_b = _written_around(self.b, self.x.b)
        return before_a is before_b and Kind.CONTENT not in (after_a, after_b)


def swapped_roles(alignment: Alignment) -> tuple[Word, Word] | None:
    """Two words that have exchanged roles, as in "London to Paris" and "Paris to London"."""
    a, b = alignment.a, alignment.b
    if (_passive_verb(a) is None) != (_passive_verb(b) is None):
        return _agent_swapped(a, b) or _agent_swapped(b, a)
    same_words = not a.extra and not b.extra
    for move in _moves(alignment):
        if move.is_of_numbers and (move.trades_places or not any(move.gaps)):
            return move.heads
        if move.is_within_list or move.is_possessive:
            continue
        if move.trades_places and all(move.gaps):
            return move.heads
        if same_words and (move.turns_phrase or Kind.CONTENT in move.pivots):
            return move.heads
    return _prepositions_crossed(a, b)


def reorders_only_a_list(alignment: Alignment) -> bool:
    """As "cats and dogs" does with "dogs and cats"."""
    moves = list(_moves(alignment))
    # In "rich and lonely or poor and loved", an item can move from one list to another.
    is_one_list = not {"and", "or"} <= {word.key for word in alignment.a.words}
    return bool(moves) and is_one_list and all(move.is_within_list for move in moves)


def measure_order(alignment: Alignment) -> dict[str, float]:
    """The changes of order that may or may not matter."""
    a, b = alignment.a, alignment.b
    pivoted = any(move.pivots for move in _moves(alignment) if not move.is_within_list)
    regrouped = min(_parted(a, b), _parted(b, a), 2)
    # Any rewording moves words. Moves count for more the fewer words were replaced.
    alike = 1 / (1 + len(a.only(Kind.CONTENT) + b.only(Kind.CONTENT)))
    return {"pivoted": alike * pivoted, "regrouped": alike * regrouped}


def _moves(alignment: Alignment) -> Iterator[_Move]:
    a, b = alignment.a, alignment.b
    runs = [
        _without_coordinators(run, a)
        for run in alignment.runs
        if any(
            word.kind not in _GLUE and word.key not in english.MUTUAL
            for word in a.words[run.a : run.a + run.length]
        )
    ]
    return (_Move(a, b, x, y) for x, y in combinations(runs, 2) if y.b < x.b)


def _without_coordinators(run: Run, a: Side) -> Run:
    inner = [i for i in range(run.length) if a.words[run.a + i].kind is not Kind.COORDINATOR]
    return Run(run.a + inner[0], run.b + inner[0], inner[-1] - inner[0] + 1)


def _is_list_gap(gap: Sequence[Word], before: str, after: str) -> bool:
    if gap and gap[0].key in english.MUTUAL:
        return all(word.kind is Kind.LINK for word in gap[1:])
    # Items may repeat a word: "big cats and big dogs", "red wine or white wine".
    repeated = {before, after} - set(english.COORDINATORS.values())
    gap = [word for word in gap if word.key not in repeated and word.kind is not Kind.PRONOUN]
    return bool(gap) and gap[0].kind is gap[-1].kind is Kind.COORDINATOR


def _written_around(side: Side, at: int) -> tuple[Kind, Kind | None]:
    at = side.written.index(side.words[at])
    before, _, *after = side.written[at - 1 : at + 2]
    return before.kind, after[0].kind if after else None


def _parted(side: Side, other: Side) -> int:
    """How many pairs of neighbours in one question are far apart in the other."""
    keys = [word.key for word in other.words if word.kind not in _GLUE]
    near = {frozenset(pair) for gap in (1, 2) for pair in zip(keys, keys[gap:], strict=False)}
    return sum(
        x.key in keys and y.key in keys and frozenset((x.key, y.key)) not in near
        for x, y in pairwise(side.written)
        if Kind.PRONOUN not in (x.kind, y.kind)
    )


def _passive_verb(side: Side) -> int | None:
    """Where a verb is followed by a "by" that the other question lacks."""
    for at, (verb, word) in enumerate(pairwise(side.words)):
        if word.key == "by" and word in side.extra and verb.text != verb.key:
            return at
    return None


def _agent_swapped(passive: Side, active: Side) -> tuple[Word, Word] | None:
    """As in "X is owned by Y" and "X owns Y": the voice changed and the order did not."""
    verb = _passive_verb(passive)
    if not verb or verb + 2 >= len(passive.words):
        return None
    before, action, _, agent = passive.words[verb - 1 : verb + 3]
    keys = [word.key for word in active.words]
    triples = zip(keys, keys[1:], keys[2:], strict=False)
    return (before, agent) if (before.key, action.key, agent.key) in triples else None


def _prepositions_crossed(a: Side, b: Side) -> tuple[Word, Word] | None:
    """As in "from London to Paris" and "to London from Paris", however the rest is worded."""
    mutual = any(word.key in english.MUTUAL for word in a.words)
    for (x, old_x, new_x), (y, old_y, new_y) in combinations(_relinked(a, b), 2):
        crossed = old_x == new_y and old_y == new_x and _NOTHING not in (old_x, old_y)
        handed_over = {old_x, old_y} & {new_x, new_y} & _DIRECTIONS
        if crossed or (handed_over and x.is_name and y.is_name and not mutual):
            return x, y
    return None


def _relinked(a: Side, b: Side) -> list[tuple[Word, str, str]]:
    """Each word that follows another preposition than it did, with the old and the new one."""
    in_b = {word.key: link for word, link in _governed(b)}
    return [(w, link, in_b[w.key]) for w, link in _governed(a) if in_b.get(w.key, link) != link]


def _governed(side: Side) -> Iterator[tuple[Word, str]]:
    keys = [word.key for word in side.words]
    link = last_link = _NOTHING
    for word in side.words:
        if word.kind is Kind.LINK:
            link = word.key
        elif word.kind is Kind.COORDINATOR:
            link = last_link if word.key != "," else _NOTHING
        elif word.kind is not Kind.PRONOUN:
            if keys.count(word.key) == 1:
                yield word, link
            link, last_link = _NOTHING, link


def _key(side: Side, at: int) -> str:
    return side.words[at].key if 0 <= at < len(side.words) else _NOTHING
