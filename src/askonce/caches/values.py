"""What the three caches take and give."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Protocol
from uuid import UUID

import numpy as np
from numpy.typing import ArrayLike, NDArray

from askonce.validation import MAX_QUESTION_BYTES, checked_name, checked_number, checked_text

MAX_VALUE_BYTES = 16_000_000


class Context(Protocol):
    """Any object that has a `tenant_id` will do as `ctx`."""

    @property
    def tenant_id(self) -> str | int | UUID: ...


@dataclass(frozen=True, slots=True)
class RequestContext:
    """Who is asking. Only the tenant is part of a key: the rest is yours to carry."""

    tenant_id: str
    user_id: str | None = None
    request_id: str | None = None

    def __post_init__(self) -> None:
        tenant_of(self)


def tenant_of(ctx: Context) -> str:
    tenant = getattr(ctx, "tenant_id", None)
    return checked_name("ctx.tenant_id", str(tenant) if type(tenant) in (int, UUID) else tenant)


@dataclass(frozen=True, slots=True, init=False, eq=False)
class Embedding:
    """A vector, as a read-only copy. float32 stays float32, and all else becomes float64.

    `borrowed` is true if `get_semantic` took it from another text. No cache stores such a one.
    """

    vector: NDArray[np.floating[Any]]
    borrowed: bool

    def __init__(self, vector: ArrayLike, *, borrowed: bool = False) -> None:
        values = np.asarray(vector)
        if values.ndim != 1 or values.dtype.kind not in "fiu" or not len(values):
            raise ValueError("vector must be a flat sequence of numbers, and not empty")
        dtype = "<f4" if values.dtype == np.float32 else "<f8"
        # An array over bytes can never be made writable.
        frozen = np.frombuffer(values.astype(dtype, copy=False).tobytes(), dtype)
        object.__setattr__(self, "vector", frozen)
        object.__setattr__(self, "borrowed", borrowed)

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Embedding):
            return NotImplemented
        return np.array_equal(self.vector, other.vector, equal_nan=True)


@dataclass(frozen=True, slots=True)
class ChunkRef:
    """A retrieved chunk. `metadata` is a dict of JSON values."""

    chunk_id: str
    document_id: str
    corpus_id: str
    score: float
    metadata: Mapping[str, Any] = field(default_factory=dict)

    def check(self) -> None:
        checked_text("chunk_id", self.chunk_id, MAX_VALUE_BYTES)
        checked_text("document_id", self.document_id, MAX_VALUE_BYTES)
        checked_name("a chunk's corpus_id", self.corpus_id)
        checked_number("score", self.score, -math.inf)
        if not isinstance(self.metadata, Mapping):
            raise ValueError(f"metadata must be a dict, not {type(self.metadata).__name__}")


@dataclass(frozen=True, slots=True)
class Query:
    """What lets a paraphrase hit. `context` is a hash of everything in the plan but the text."""

    text: str
    language: str
    context: str

    def __post_init__(self) -> None:
        checked_name("the query's text", self.text, MAX_QUESTION_BYTES)
        checked_name("the query's language", self.language)
        checked_name("the query's context", self.context)
