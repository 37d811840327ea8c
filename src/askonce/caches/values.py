"""The values that the three caches take and give, and how each is packed into bytes.

Every tier holds only these bytes, so a caller who changes a value cannot change the cache. The
packing is part of the stored format.
"""

import json
import math
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Protocol, TypeAlias, TypeVar
from uuid import UUID

import numpy as np
from numpy.typing import ArrayLike, NDArray

from askonce.costs import Costed
from askonce.validation import (
    MAX_QUESTION_BYTES,
    check_depth,
    checked_name,
    checked_number,
    checked_text,
)

V = TypeVar("V")  # the type of one cache's values
Computation: TypeAlias = Callable[[], V | Costed[V] | Awaitable[V | Costed[V]]]

MAX_VALUE_BYTES = 16_000_000


class Context(Protocol):
    """Any object that has a `tenant_id` will do as `ctx`."""

    @property
    def tenant_id(self) -> str | int | UUID: ...


@dataclass(frozen=True, slots=True)
class RequestContext:
    """Who is asking. Only the tenant is part of a key. askonce does not read the other fields."""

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

    `borrowed` is true if `get_semantic` took it from another text. Caches refuse to store it.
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


@dataclass(frozen=True, slots=True)
class Query:
    """The question in a plan, so that a paraphrase can hit. `context` is a hash of the rest."""

    text: str
    language: str
    context: str

    def __post_init__(self) -> None:
        checked_name("the query's text", self.text, MAX_QUESTION_BYTES)
        checked_name("the query's language", self.language)
        checked_name("the query's context", self.context)


def check_query(query: Query | None) -> None:
    if query is not None and not isinstance(query, Query):
        raise ValueError("query must be a Query(text, language, context)")


_FLOATS = {4: "<f4", 8: "<f8"}


def pack_embedding(value: Embedding) -> bytes:
    """Little-endian floats, then one byte that gives their width."""
    if not isinstance(value, Embedding):
        raise ValueError(f"value must be an Embedding, not a {type(value).__name__}")
    if value.borrowed:
        raise ValueError("this embedding was borrowed from another text, so it cannot be stored")
    return value.vector.tobytes() + bytes([value.vector.itemsize])


def unpack_embedding(data: bytes) -> Embedding:
    value = object.__new__(Embedding)  # its constructor would check and copy the vector again
    vector = np.frombuffer(data, _FLOATS[data[-1]], len(data) // data[-1])
    object.__setattr__(value, "vector", vector)
    object.__setattr__(value, "borrowed", False)
    return value


def pack_chunks(value: list[ChunkRef]) -> bytes:
    """JSON, with a list of fields for each chunk."""
    if not isinstance(value, list | tuple) or not all(isinstance(ref, ChunkRef) for ref in value):
        raise ValueError("value must be a list of ChunkRef")
    rows = [_chunk_row(ref) for ref in value]
    # One list stands in for every chunk's dict, since checking each apart takes longer.
    check_depth("a chunk's metadata", [item for ref in value for item in ref.metadata.values()])
    try:
        text = json.dumps(rows, separators=(",", ":"))
    except (TypeError, ValueError, RecursionError) as error:
        raise ValueError(f"a chunk's metadata must hold JSON values: {error}") from None
    if json.loads(text) != rows:
        raise ValueError(
            "a chunk's metadata would not come back as it is: JSON has no tuples, no NaN, "
            "and only strings as keys"
        )
    return text.encode()


def _chunk_row(ref: ChunkRef) -> list[Any]:
    if not isinstance(ref.metadata, Mapping):
        raise ValueError(f"metadata must be a dict, not {type(ref.metadata).__name__}")
    return [
        checked_text("chunk_id", ref.chunk_id, MAX_VALUE_BYTES),
        checked_text("document_id", ref.document_id, MAX_VALUE_BYTES),
        checked_name("a chunk's corpus_id", ref.corpus_id),
        checked_number("score", ref.score, -math.inf),
        dict(ref.metadata),
    ]


def unpack_chunks(data: bytes) -> list[ChunkRef]:
    return [ChunkRef(*row) for row in json.loads(data)]


def pack_answer(value: bytes) -> bytes:
    if not isinstance(value, bytes | bytearray | memoryview):
        raise ValueError(f"value must be bytes, not {type(value).__name__}: serialize it first")
    return bytes(value)
