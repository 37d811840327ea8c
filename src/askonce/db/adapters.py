"""How psycopg turns our parameters and result columns into Postgres's binary format, and back.

psycopg does most of the encoding, and this module tells it which Python values stand for which
Postgres types. Vectors and the frames of flat arrays are encoded here, because the libraries'
general code for them took a tenth of a `lookup` or a `store`. `Statement` and `Connection` use it.
"""

import struct
from typing import Any

import psycopg
from psycopg.abc import AdaptContext, Buffer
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


class _ArrayDumper(Dumper):
    """A flat list: a header, and then each item after its length. Each item type has a subclass."""

    format = Format.BINARY
    item_id: int

    def __init__(self, cls: type, context: AdaptContext | None = None) -> None:
        super().__init__(cls, context)
        self._dump_item = ADAPTERS.get_dumper_by_oid(self.item_id, self.format)(cls, context).dump

    def dump(self, obj: list[Any]) -> bytes:
        parts: list[Buffer] = [struct.pack("!5i", 1, 1, self.item_id, len(obj), 1)]
        for item in obj:
            data = None if item is None else self._dump_item(item)
            parts += (_NULL,) if data is None else (len(data).to_bytes(4), data)
        return b"".join(parts)


TypeInfo("vector", _VECTOR_ID, 0).register(ADAPTERS)
ADAPTERS.register_loader("uuid", ByteaBinaryLoader)
for _dumper in _HashDumper, _JsonTextDumper, _SketchDumper, _VectorDumper:
    ADAPTERS.register_dumper(None, _dumper)
for _item in "bigint", "bytea", "float8", "jsonb", "text", "uuid":
    _ids = {"oid": type_id(f"{_item}[]"), "item_id": type_id(_item)}
    ADAPTERS.register_dumper(None, type(f"{_item}[]", (_ArrayDumper,), _ids))
