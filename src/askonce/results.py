"""The values that applications give to the semantic cache, and those that they get back."""

import re
from collections.abc import Container, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any

from askonce.costs import MOST_TOKENS, Cost, checked_cost
from askonce.errors import (
    CheckUnavailableError,
    EmbedderUnavailableError,
    OverloadedError,
    UnavailableError,
)
from askonce.scope import Scope
from askonce.validation import (
    MAX_ANSWER_BYTES,
    MAX_QUESTION_BYTES,
    MAX_SOURCES,
    canonical_json,
    check_depth,
    checked_flag,
    checked_name,
    checked_number,
    checked_sources,
    checked_text,
)

_ESCAPED_NUL = re.compile(r"(?<!\\)(?:\\\\)*\\u0000")


@dataclass(frozen=True, slots=True, init=False)
class Answer:
    """A generated answer, with what decides whether and how long it may be shared.

    `sources` lists the ids of what it was built from, or maps each id to its content hash.
    Each hit counts its `cost` as saved, in tokens and in dollars. Where only the number of
    `tokens` is known, give that instead.
    """

    text: str
    sources: Mapping[str, str | None]
    personal: bool
    ttl_s: float | None
    metadata: Mapping[str, Any]
    tokens: int
    cost: Cost | None

    def __init__(
        self,
        text: str,
        *,
        sources: Iterable[str] | Mapping[str, str | None],
        personal: bool,
        ttl_s: float | None = None,
        metadata: Mapping[str, Any] | None = None,
        tokens: int = 0,
        cost: Cost | None = None,
    ) -> None:
        cited = checked_sources(sources)
        if len(cited) > MAX_SOURCES:
            raise ValueError(f"sources is over the limit of {MAX_SOURCES:,} ids")
        assign = object.__setattr__
        assign(self, "text", checked_text("answer", text, MAX_ANSWER_BYTES))
        assign(self, "sources", cited)
        assign(self, "personal", checked_flag("personal", personal))
        assign(self, "ttl_s", None if ttl_s is None else checked_number("ttl_s", ttl_s, 0))
        assign(self, "metadata", {} if metadata is None else _checked_metadata(metadata))
        assign(self, "cost", None if cost is None else checked_cost(cost))
        tokens = int(checked_number("tokens", tokens, 0, 2 * MOST_TOKENS)) if tokens else 0
        assign(self, "tokens", tokens or (self.cost.tokens if self.cost else 0))

    def _other_text(self) -> str:
        """What a hit hands out besides the text, for the sharing check to read as well."""
        return "\n".join(values_in(self.metadata))


def values_in(value: object, skipped_keys: Container[str] = ()) -> Iterator[str]:
    """Every plain value inside nested dicts and lists, as text."""
    if isinstance(value, Mapping):
        value = [item for key, item in value.items() if key not in skipped_keys]
    if isinstance(value, list | tuple):
        for item in value:
            yield from values_in(item, skipped_keys)
    else:
        yield str(value)


def _checked_metadata(metadata: object) -> dict[str, Any]:
    if not isinstance(metadata, Mapping):
        raise ValueError(f"metadata must be a dict, not {type(metadata).__name__}")
    copy = dict(metadata)
    check_depth("metadata", copy)
    if _ESCAPED_NUL.search(canonical_json("metadata", copy)):
        raise ValueError("metadata holds a NUL character, which Postgres cannot store")
    return copy


class Reason(StrEnum):
    """Why a lookup hit or missed, or why an answer was not stored. The first four are hits."""

    EXACT = "exact"
    SIMILAR = "similar"
    KNOWN_PARAPHRASE = "known_paraphrase"
    LEARNED = "learned"

    NO_MATCH = "no_match"
    DIFFERENT_QUESTION = "different_question"
    REPORTED_WRONG = "reported_wrong"
    LANGUAGE_NOT_COVERED = "language_not_covered"
    OTHER_CONTEXT = "other_context"
    TOO_LONG = "too_long"
    PERSONAL = "personal"
    ECHOES_ASKER = "echoes_asker"
    RANDOM = "random"
    TIME_SENSITIVE = "time_sensitive"
    REFRESH = "refresh"
    SAMPLED = "sampled"
    NOT_SURE = "not_sure"
    AUDITED = "audited"
    DATABASE_UNAVAILABLE = "database_unavailable"
    EMBEDDER_UNAVAILABLE = "embedder_unavailable"
    CHECK_UNAVAILABLE = "check_unavailable"
    OVERLOADED = "overloaded"

    @classmethod
    def of_failure(cls, error: UnavailableError) -> "Reason":
        """Why a call that met this error misses, or skips its write."""
        return _REASON_BY_ERROR.get(type(error), cls.DATABASE_UNAVAILABLE)


_REASON_BY_ERROR = {
    EmbedderUnavailableError: Reason.EMBEDDER_UNAVAILABLE,
    CheckUnavailableError: Reason.CHECK_UNAVAILABLE,
    OverloadedError: Reason.OVERLOADED,
}

FAILURES = (Reason.DATABASE_UNAVAILABLE, *_REASON_BY_ERROR.values())
"""The reasons that say nothing about the question, only that something failed."""


@dataclass(frozen=True, slots=True)
class Result:
    """The outcome of `get` or `ask`. Hand a miss to `put` with its answer.

    On a miss, `similarity`, `matched_question` and `detail` describe the nearest candidate that
    was turned down, if there was one, and `answer` is None from `get` and the fresh one from `ask`.
    A hit has a `hit_id`, by which any process can report it as wrong while its entry lives.
    """

    scope: Scope
    question: str
    hit: bool
    reason: Reason
    answer: str | None = None
    similarity: float | None = None
    matched_question: str | None = None
    sources: tuple[str, ...] = ()
    metadata: Mapping[str, Any] = field(default_factory=dict)
    entry_id: int | None = None
    detail: str = ""
    hit_id: str | None = None
    _miss: object = field(default=None, repr=False, compare=False)  # what `put` needs


@dataclass(frozen=True, slots=True)
class Candidate:
    """A stored question that `explain` weighed, and why it passed or failed."""

    entry_id: int
    question: str
    answer: str
    similarity: float
    score: float | None
    passed: bool
    reason: str


@dataclass(frozen=True, slots=True)
class LabelledPair:
    """Two questions, and whether one answer serves both. `calibrate` learns from these."""

    question_a: str
    question_b: str
    same: bool
    language: str = "en"

    def __post_init__(self) -> None:
        checked_name("question_a", self.question_a, MAX_QUESTION_BYTES)
        checked_name("question_b", self.question_b, MAX_QUESTION_BYTES)
        checked_name("language", self.language)
        object.__setattr__(self, "same", checked_flag("same", self.same))


@dataclass(frozen=True, slots=True)
class WrongHitEstimate:
    """The share of sampled hits that were wrong, and its 95% interval. No samples give no rate."""

    samples: int
    wrong: int
    rate: float | None
    low: float
    high: float
