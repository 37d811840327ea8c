"""The default comparator of a cached answer with a fresh one."""

import re

_SHARED_WORDS = 0.5


def answers_agree(cached: str, fresh: str) -> bool:
    """Whether two answers give the same numbers in mostly the same words."""
    a, b = (set(re.findall(r"\w+", text.lower())) for text in (cached, fresh))
    if any(word.isdigit() for word in a ^ b):
        return False
    return len(a & b) >= _SHARED_WORDS * len(a | b)
