"""Sets aside what two long texts share, so that the match check sees how they differ.

Two prompts may hold the same page of retrieved text and ask different things about it. A model that
read them whole would find them almost equal. Nothing is lost by this: every word that differs is
kept, and if those are too many the pair misses.
"""

from askonce.matching.text import sentences, shared_ends

_SHORT_CHARS = 240
_CONTEXT_WORDS = 10
_QUESTION_MARKS = ("?", "？", "؟")


def excerpts(a: str, b: str) -> tuple[str, str]:
    """The parts of two texts that are worth comparing. Short texts are returned whole."""
    if max(len(a), len(b)) <= _SHORT_CHARS:
        return a, b
    ours, theirs = sentences(a), sentences(b)
    shared = set(ours) & set(theirs)
    differing = [[each for each in side if each not in shared] for side in (ours, theirs)]
    if shared and any(differing):
        # A changed detail only makes sense beside the question that it belongs to.
        if not all(any(each.endswith(_QUESTION_MARKS) for each in side) for side in differing):
            shared.remove(_context([each for each in ours if each in shared]))
        a, b = (" ".join(each for each in side if each not in shared) for side in (ours, theirs))
    return _without_shared_ends(a, b) if max(len(a), len(b)) > _SHORT_CHARS else (a, b)


def _context(shared: list[str]) -> str:
    """The shared sentence that most likely holds the request: the last question, or the longest."""
    questions = [each for each in shared if each.endswith(_QUESTION_MARKS)]
    return questions[-1] if questions else max(shared, key=len)


def _without_shared_ends(a: str, b: str) -> tuple[str, str]:
    start, end = shared_ends(a.lower().split(), b.lower().split())
    start, end = max(start - _CONTEXT_WORDS, 0), max(end - _CONTEXT_WORDS, 0)
    a, b = (" ".join(text.split()[start : -end or None]) for text in (a, b))
    return a, b
