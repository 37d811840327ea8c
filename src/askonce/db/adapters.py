"""How psycopg turns our parameters and result columns into Postgres's binary format, and back.

psycopg does most of the encoding, and this module tells it which Python values stand for which
Postgres types. Vectors and the arrays on the request path are encoded here, because the libraries'
general code for them took a tenth of a `lookup` or a `store`. `Statement` and `Connection` use it.
"""

import struct

import psycopg
from psycopg.adapt import AdaptersMap, Dumper
from psycopg.pq import Format
from psycopg.types import TypeInfo
from psycopg.types.composite import CompositeInfo, register_composite
from psycopg.types.string import ByteaBinaryLoader, BytesBinaryDumper

from askonce.vectors import SKETCH_BITS, Vector

ADAPTERS = AdaptersMap(psycopg.adapters)

# Types that are not built in get another id in each database. Postgres only checks the ids of
# built-in types inside a binary value, so any large number can stand in for the others.
_VECTOR_ID, _RECORD_ID, _RECORD_ARRAY_ID = 2**31, 2**31 + 1, 2**31 + 2


def type_id(name: str) -> int:
    """The id that `ADAPTERS` knows a type by, given its SQL name, such as "BIGINT[]"."""
    info = ADAPTERS.types[name.lower().partition("(")[0]]
    return info.array_oid if name.endswith("[]") else info.oid


_BIGINT_ID, _TEXT_ID = type_id("bigint"), type_id("text")
_NULL = struct.pack("!i", -1)
_SKETCH_HEADER = struct.pack("!i", SKETCH_BITS)


def register_record(name: str, field_types: dict[str, str]) -> None:
    """Let statements take a list of tuples as an array of this composite type."""
    ids = [type_id(field_type) for field_type in field_types.values()]
    info = CompositeInfo(
        name, _RECORD_ID, _RECORD_ARRAY_ID, field_names=list(field_types), field_types=ids
    )
    register_composite(info, ADAPTERS, factory=tuple)


class _HashDumper(BytesBinaryDumper):
    """Our 16-byte hashes live in uuid columns, and stay `bytes` in Python."""

    oid = type_id("uuid")


class _JsonTextDumper(Dumper):
    """Metadata has already been written as JSON text, to check it."""

    format, oid = Format.BINARY, type_id("jsonb")

    def dump(self, obj: str) -> bytes:
        return b"\1" + obj.encode()  # the first byte is the version of the format


class _SketchDumper(Dumper):
    format, oid = Format.BINARY, type_id("bit")

    def dump(self, obj: bytes) -> bytes:
        return _SKETCH_HEADER + obj


class _VectorDumper(Dumper):
    format, oid = Format.BINARY, _VECTOR_ID

    def dump(self, obj: Vector) -> bytes:
        return struct.pack("!HH", len(obj), 0) + obj.astype(">f4").tobytes()


def _array(item_type: int, items: list[bytes | None]) -> bytes:
    """A one-dimensional array: a header, and then each item after its length."""
    parts = [struct.pack("!5i", 1, 1, item_type, len(items), 1)]
    for item in items:
        parts += (_NULL,) if item is None else (len(item).to_bytes(4), item)
    return b"".join(parts)


class _IdsDumper(Dumper):
    format, oid = Format.BINARY, type_id("bigint[]")

    def dump(self, obj: list[int | None]) -> bytes:
        items = [None if id is None else id.to_bytes(8, signed=True) for id in obj]
        return _array(_BIGINT_ID, items)


class _TextsDumper(Dumper):
    format, oid = Format.BINARY, type_id("text[]")

    def dump(self, obj: list[str | None]) -> bytes:
        return _array(_TEXT_ID, [None if text is None else text.encode() for text in obj])


TypeInfo("vector", _VECTOR_ID, 0).register(ADAPTERS)
ADAPTERS.register_loader("uuid", ByteaBinaryLoader)
_DUMPERS = _HashDumper, _JsonTextDumper, _SketchDumper, _VectorDumper, _IdsDumper, _TextsDumper
for _dumper in _DUMPERS:
    ADAPTERS.register_dumper(None, _dumper)
