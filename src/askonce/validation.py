"""Checks on the arguments that callers pass, and the size limits.

Every public method calls these before it does anything. A failed check is a ValueError.
"""

import json
import pkgutil
import sys
from collections.abc import Iterable, Mapping
from numbers import Real

MAX_NAME_BYTES = 256  # Postgres caps an index row near 2,700 bytes, and keys hold several names
MAX_SOURCE_BYTES = 2_000
MAX_QUESTION_BYTES = 1_000_000
MAX_ANSWER_BYTES = 4_000_000
MAX_JSON_BYTES = 16_000_000
MAX_JSON_DEPTH = 100  # Python reads JSON by recursion, and must be able to read it back
MAX_SOURCES = 1_000
MAX_ID = 2**63 - 1  # Postgres's largest integer
DAYS_KEPT = 90  # how far back the counts and the purge log reach
MAX_DIMENSIONS = 16_000  # pgvector's own limit

_CONTAINERS = (list, tuple, Mapping)


def checked_text(what: str, value: object, max_bytes: int) -> str:
    """Return `value` if it is a string that Postgres can store."""
    if not isinstance(value, str):
        raise ValueError(f"{what} must be a string, not {type(value).__name__}")
    try:
        too_long = len(value) > max_bytes or len(value.encode()) > max_bytes
    except UnicodeEncodeError:
        raise ValueError(f"{what} holds a lone surrogate, which is not valid Unicode") from None
    if too_long:
        raise ValueError(f"{what} is over the limit of {max_bytes:,} bytes")
    if "\0" in value:
        raise ValueError(f"{what} holds a NUL character, which Postgres cannot store")
    return value


def checked_name(what: str, value: object, max_bytes: int = MAX_NAME_BYTES) -> str:
    """Return `value` if it is a storable string that is not blank."""
    name = checked_text(what, value, max_bytes)
    if not name or name.isspace():
        raise ValueError(f"{what} must not be blank")
    return name


def checked_number(what: str, value: object, low: float, high: float = float("inf")) -> float:
    """Return `value` as a float if it lies between `low` and `high`, both included."""
    try:
        if not isinstance(value, bool) and isinstance(value, Real) and low <= float(value) <= high:
            return float(value)
    except OverflowError:  # an integer that no float can hold
        pass
    raise ValueError(f"{what} must be a number from {low:g} to {high:g}, not {value!r}")


def checked_flag(what: str, value: object) -> bool:
    """Return `value` if it is a bool. Guessing what None or "false" means could leak an answer."""
    if value not in (True, False):
        raise ValueError(f"{what} must be True or False, not {value!r}")
    return bool(value)


def checked_entry_id(value: object) -> int:
    """Return `value` if it could be an entry's id. A float would have lost its last digits."""
    if not isinstance(value, int) or not 0 < value <= MAX_ID:
        raise ValueError(f"entry_id must be a result's entry_id, as an int, not {value!r}")
    return value


def checked_sources(sources: object) -> dict[str, str | None]:
    """Take source ids with or without content hashes, and map each id to its hash or to None."""
    if isinstance(sources, (str, bytes)) or not isinstance(sources, Iterable):
        raise ValueError(
            f"sources must be a list of ids or a dict of ids to hashes, "
            f"not a bare {type(sources).__name__}"
        )
    if not isinstance(sources, Mapping):
        return {checked_name("a source id", id, MAX_SOURCE_BYTES): None for id in sources}
    return {
        checked_name("a source id", id, MAX_SOURCE_BYTES): (
            None if hash is None else checked_name("a content hash", hash)
        )
        for id, hash in sources.items()
    }


def imported_if_named(what: str, value: object) -> object:
    """The object that "module:attribute" names. Any other value stands for itself."""
    if not isinstance(value, str) or ":" not in value:
        return value
    sys.path.insert(0, "")  # A command does not search the current folder by itself.
    try:
        return pkgutil.resolve_name(value)
    except (ImportError, AttributeError, SyntaxError) as error:
        raise ValueError(f"cannot load the {what} {value!r}: {error}") from None


def check_depth(what: str, value: object) -> None:
    """Raise if lists and dicts are nested too deeply in a value that will be stored as JSON."""
    level = [value]
    for _ in range(MAX_JSON_DEPTH + 1):
        # Each object is kept once, or a value that contains itself twice would double each level.
        nested = {id(item): item for item in level if isinstance(item, _CONTAINERS)}
        if not nested:
            return
        level = [
            inner
            for item in nested.values()
            for inner in (item.values() if isinstance(item, Mapping) else item)
        ]
    raise ValueError(f"{what} is nested more than the limit of {MAX_JSON_DEPTH} levels deep")


def canonical_json(what: str, value: object) -> str:
    """Write a JSON value so that equal values give equal text, whatever their key order."""
    try:
        text = _CANONICAL.encode(value)
    except (TypeError, ValueError, RecursionError) as error:
        raise ValueError(f"{what} must be a JSON value: {error}") from None
    return checked_text(what, text, MAX_JSON_BYTES)


_CANONICAL = json.JSONEncoder(
    sort_keys=True, separators=(",", ":"), ensure_ascii=False, allow_nan=False
)
