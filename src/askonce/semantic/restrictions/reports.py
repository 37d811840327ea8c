"""One tenant's reports, indexed by their words.

A *report* names two questions that must never be served each other's answer. A tenant may have
thousands, so `tenants.py` asks this index for the few that a new pair could be a rewording of. No
model runs here.
"""

import math
import threading
from array import array
from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from askonce.db.connection import Row
from askonce.keys import digest, plain_form, unicode_form
from askonce.matching import nearly_exact
from askonce.semantic.restrictions.words import words

_MOST_RELATED = 5
_LEAST_OVERLAP = 0.2  # for both questions together, where the very same words would give 2


class Report(NamedTuple):
    pair_key: bytes
    question: str
    matched_question: str


def pair_key(namespace: str, question: str, other: str) -> bytes:
    """The same for either order, and whatever the letter case or closing punctuation."""
    return digest(namespace, *sorted([folded(question), folded(other)]))


def folded(question: str) -> str:
    return plain_form(question).lower().rstrip("?!. ")


def is_repeat(question: str, other: str) -> bool:
    """Whether two questions are the same text, typed a little differently."""
    return nearly_exact(unicode_form(question), unicode_form(other))


class Reports:
    """Safe across threads. Report number n has the question numbers 2n and 2n + 1."""

    def __init__(self) -> None:
        self.latest = 0.0  # when the newest was made, by the database's clock
        self._lock = threading.Lock()
        self._reports: list[Report] = []
        self._by_key: defaultdict[bytes, list[Report]] = defaultdict(list)
        self._questions_with: defaultdict[str, array[int]] = defaultdict(lambda: array("i"))
        self._word_counts = array("i")

    def add(self, rows: Iterable[Row]) -> None:
        """Take rows of a time and a report's fields. Those that were added before are skipped."""
        with self._lock:
            known_until = latest = self.latest
            for reported_at, *fields in rows:
                if reported_at > known_until:
                    self._add(Report(*fields))
                    latest = max(latest, reported_at)
            self.latest = latest

    def of_this_pair(self, namespace: str, question: str, other: str) -> Report | None:
        """The report of these very questions. Their key alone cannot tell `-d` from `-D`."""
        for report in self._by_key.get(pair_key(namespace, question, other), ()):
            for first, second in (report[1:], report[:0:-1]):
                if is_repeat(question, first) and is_repeat(other, second):
                    return report
        return None

    def related(self, question: str, other: str) -> list[Report]:
        """The reports whose two questions share the most words with these two, in either order."""
        with self._lock:
            ours, theirs = self._overlaps(question), self._overlaps(other)
        scores = np.maximum(ours[0::2] + theirs[1::2], ours[1::2] + theirs[0::2])
        numbers = np.flatnonzero(scores >= _LEAST_OVERLAP)
        if len(numbers) > _MOST_RELATED:
            numbers = numbers[np.argpartition(-scores[numbers], _MOST_RELATED)[:_MOST_RELATED]]
        return [self._reports[number] for number in numbers]

    def _add(self, report: Report) -> None:
        self._reports.append(report)
        self._by_key[report.pair_key].append(report)
        for question in report[1:]:
            distinct = set(words(question))
            for word in distinct:
                self._questions_with[word].append(len(self._word_counts))
            self._word_counts.append(max(len(distinct), 1))

    def _overlaps(self, text: str) -> NDArray[np.float64]:
        """How much each reported question shares with a text, from 0 to 1. Rare words weigh more.

        That is the geometric mean of two shares: of the text's weight, and of the question's words.
        """
        total = len(self._word_counts)
        shared_weight, shared_words, weight_of_text = np.zeros(total), np.zeros(total), 0.0
        for word in set(words(text)):
            numbers = np.array(self._questions_with.get(word, ()), np.intp)
            weight = math.log(2 + total / (1 + len(numbers)))
            shared_weight[numbers] += weight
            shared_words[numbers] += 1
            weight_of_text += weight
        share_of_words = shared_words / np.array(self._word_counts)
        share_of_weight = shared_weight / (weight_of_text or 1)
        overlaps: NDArray[np.float64] = np.sqrt(share_of_weight * share_of_words)
        return overlaps
