"""A *miss token* carries a miss from `get` on one copy of the server to `put` on any other.

It holds all that the miss's `Result` does in Python: the scope, the question and its vector, the
snapshot that refuses a stale answer, and what sampling and learning need. It is sealed, so a client
can neither change it nor read the other askers' words in it.
"""

from dataclasses import replace
from typing import NamedTuple

import msgspec
import numpy as np
from cryptography.fernet import Fernet, InvalidToken

from askonce.backend.snapshot import Snapshot
from askonce.errors import UnavailableError
from askonce.results import Reason, Result
from askonce.semantic.learning.serving import Assessment
from askonce.semantic.lookup import Miss
from askonce.semantic.partition import Partition
from askonce.semantic.search.entries import EntryRow
from askonce.server.access import Caller
from askonce.vectors import Vector

_PURPOSE = "miss token 1"
"""What the seal is made for. Raise the number when the meaning of a token's contents changes."""


class _Contents(NamedTuple):
    """A result, and then the fields of its `Miss`."""

    result: Result
    partition: Partition
    vector: Vector | None
    snapshot: Snapshot | None
    taken_at: float
    withheld: tuple[EntryRow, Reason] | None
    assessment: Assessment | None


async def token_for(caller: Caller, result: Result) -> str | None:
    """The token for a result, or None if `put` could not store an answer to it."""
    miss = result._miss
    if not isinstance(miss, Miss) or miss.snapshot is None:
        return None
    try:
        seal = await _seal(caller)
    except UnavailableError:
        return None
    contents = _Contents(
        replace(result, matched_question=None, _miss=None),
        *(miss.partition, miss.vector, miss.snapshot, miss.taken_at),
        withheld=miss.withheld and (_slim_entry(miss.withheld[0]), miss.withheld[1]),
        assessment=miss.assessment and _slim_assessment(miss.assessment),
    )
    return seal.encrypt(_ENCODER.encode(contents)).decode()


async def miss_from(caller: Caller, token: str) -> Result:
    """The result that a token was made for. Raises unless it is of the caller's tenant."""
    seal = await _seal(caller)
    try:
        result, *miss = _DECODER.decode(seal.decrypt(token.encode()))
    except (InvalidToken, UnicodeEncodeError, msgspec.DecodeError):
        raise ValueError(
            "token is not one that get returned in this namespace. Pass it on unchanged"
        ) from None
    caller.tenant(result.scope[0])
    return replace(result, _miss=Miss(*miss))  # type: ignore[arg-type]


async def _seal(caller: Caller) -> Fernet:
    return await caller.service.seals.seal(f"{_PURPOSE} {caller.key.namespace}")


def _slim_entry(entry: EntryRow) -> EntryRow:
    """`put` only compares a stored entry's answer, so its other texts need not travel."""
    return entry._replace(question="", sources=[], metadata_=None)


def _slim_assessment(found: Assessment) -> Assessment:
    """A lesson reads a group's members from the database, by their ids."""
    members = [member._replace(question="", sources=[]) for member in found.near.members]
    entry = found.entry and _slim_entry(found.entry)
    return replace(found, near=found.near._replace(members=members), entry=entry)


def _from_numpy(value: object) -> object:
    if isinstance(value, np.ndarray):
        return value.dtype.str, value.tobytes()
    if isinstance(value, np.generic):
        return value.item()
    raise TypeError(f"a miss token cannot hold a {type(value).__name__}")


def _to_numpy(wanted: type, value: tuple[str, bytes] | None) -> object:
    """msgspec calls this for each type that it does not know: arrays, and the emptied `_miss`."""
    return value and np.frombuffer(value[1], value[0])


_ENCODER = msgspec.msgpack.Encoder(enc_hook=_from_numpy)
_DECODER = msgspec.msgpack.Decoder(_Contents, dec_hook=_to_numpy)
