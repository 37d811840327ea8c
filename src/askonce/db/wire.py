"""Postgres's binary format for the parameter types that our statements use."""

from collections.abc import Callable, Iterable
from struct import Struct
from typing import Any, TypeAlias

from askonce.vectors import Vector

Encoder: TypeAlias = Callable[[Any], bytes]

_INT32 = Struct("!i").pack
_INT64 = Struct("!q").pack
_ARRAY_HEAD = Struct("!iiIii").pack
_FIELD_HEAD = Struct("!Ii").pack
_VECTOR_HEAD = Struct("!hxx").pack
_NULL = _INT32(-1)

# The server checks the ids of built-in types only, so any large one stands for the others.
_NOT_BUILT_IN = 16_384


def _vector(vector: Vector) -> bytes:
    return _VECTOR_HEAD(len(vector)) + vector.astype(">f4").tobytes()


def _array(type_id: int, encode: Encoder) -> Encoder:
    def encode_array(items: Iterable[Any]) -> bytes:
        parts = [
            _NULL if item is None else _INT32(len(data := encode(item))) + data for item in items
        ]
        return _ARRAY_HEAD(1, 1, type_id, len(parts), 1) + b"".join(parts)

    return encode_array


_TYPES: dict[str, tuple[int, Encoder]] = {}


def _define(name: str, type_id: int, array_id: int, encode: Encoder) -> None:
    _TYPES[name] = (type_id, encode)
    _TYPES[f"{name}[]"] = (array_id, _array(type_id, encode))


_define("bool", 16, 1000, Struct("?").pack)
_define("bytea", 17, 1001, bytes)
_define("int8", 20, 1016, _INT64)
_define("text", 25, 1009, str.encode)
_define("float8", 701, 1022, Struct("!d").pack)
_define('"bit"', 1560, 1561, lambda data: _INT32(8 * len(data)) + data)
_define("uuid", 2950, 2951, bytes)
_define("jsonb", 3802, 3807, lambda text: b"\1" + text.encode())
_define("vector", _NOT_BUILT_IN, _NOT_BUILT_IN, _vector)


def encoder(type_name: str) -> Encoder:
    return _TYPES[type_name][1]


def define_record(name: str, field_types: Iterable[str]) -> None:
    """Let statements take a composite type, or an array of it, as tuples."""
    fields = [_TYPES[field_type] for field_type in field_types]
    head = _INT32(len(fields))

    def encode_record(values: tuple[Any, ...]) -> bytes:
        return head + b"".join(
            [
                _FIELD_HEAD(type_id, -1)
                if value is None
                else _FIELD_HEAD(type_id, len(data := encode(value))) + data
                for (type_id, encode), value in zip(fields, values, strict=True)
            ]
        )

    _define(name, _NOT_BUILT_IN, _NOT_BUILT_IN, encode_record)
