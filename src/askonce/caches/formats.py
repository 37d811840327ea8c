"""Values as bytes. Every tier holds these, so no caller can change what it holds.

They are part of the stored format.
"""

import json

import numpy as np

from askonce.caches.values import ChunkRef, Embedding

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
    for ref in value:
        ref.check()
    rows = [
        [ref.chunk_id, ref.document_id, ref.corpus_id, float(ref.score), dict(ref.metadata)]
        for ref in value
    ]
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


def unpack_chunks(data: bytes) -> list[ChunkRef]:
    return [ChunkRef(*row) for row in json.loads(data)]


def pack_answer(value: bytes) -> bytes:
    if not isinstance(value, bytes | bytearray | memoryview):
        raise ValueError(f"value must be bytes, not {type(value).__name__}: serialize it first")
    return bytes(value)
