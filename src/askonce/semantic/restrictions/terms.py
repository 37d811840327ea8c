"""A tenant's *distinct terms*: words or phrases that are never interchangeable, such as its plans.

`tenants.py` keeps a `Terms` for each tenant that has any. Two questions can share an answer only if
they name the same terms.
"""

from collections.abc import Iterable

from askonce.semantic.restrictions.words import words


class Terms:
    def __init__(self, terms: Iterable[str] = ()) -> None:
        self._by_words = {words(term): term for term in terms}
        self._longest_first = sorted({len(each) for each in self._by_words} - {0}, reverse=True)

    def named_in(self, text: str) -> list[str]:
        """The terms in a text, in order. "Pro Max" does not also count as "Pro" or as "Max"."""
        all_words, named, covered_until = words(text), [], 0
        for start in range(len(all_words)):
            for length in self._longest_first:
                end = start + length
                if covered_until < end <= len(all_words) and all_words[start:end] in self._by_words:
                    named.append(self._by_words[all_words[start:end]])
                    covered_until = end
        return list(dict.fromkeys(named))

    def difference(self, question: str, other: str, *, in_order: bool) -> str | None:
        """How the terms of two questions differ, in words for a person, or None if they do not."""
        if not self._by_words:
            return None
        ours, theirs = self.named_in(question), self.named_in(other)
        if ours == theirs or (not in_order and set(ours) == set(theirs)):
            return None
        return f"distinct terms: {_listed(ours)} / {_listed(theirs)}"


def _listed(terms: list[str]) -> str:
    return ", ".join(map(repr, terms)) or "none"
