"""How the three caches address their values.

A key is a *prefix*, which holds the tenant and the versions, and a hash of the text or the plan.
A *plan* is all that decides a retrieval or an answer, such as the question and the filters. A
*dependency* is a model, corpus or policy that a value was built from. `embedding.py`,
`retrieval.py` and `answer.py` make the keys. The hashes are the same in every process and release.
"""

from collections.abc import Callable
from dataclasses import dataclass
from hashlib import sha256
from numbers import Integral
from typing import Any, Generic, Literal, NamedTuple

from askonce.caches import values
from askonce.caches.values import Context, V, tenant_of
from askonce.validation import canonical_json, checked_name

UNKNOWN_VERSION = -1
"""The corpus version while the database is down. Nothing is read or stored under it."""


def text_hash(text: str) -> str:
    """The SHA-256 of the text as it is: an embedder can tell any two spellings apart."""
    if not isinstance(text, str):
        raise ValueError(f"text must be a string, not {type(text).__name__}")
    return sha256(text.encode(errors="surrogatepass")).hexdigest()


def plan_hash(plan: object) -> str:
    """The SHA-256 of a JSON value, whatever the order of its keys."""
    return text_hash(canonical_json("plan", plan))


class KeyPrefix(NamedTuple):
    tenant: str
    versions: tuple[Any, ...]  # the values of its cache's version columns


def model_prefix(ctx: Context, model_id: str, model_version: str) -> KeyPrefix:
    model = checked_name("model_id", model_id), checked_name("model_version", model_version)
    return KeyPrefix(tenant_of(ctx), model)


def corpus_prefix(ctx: Context, corpus_version: int) -> KeyPrefix:
    return KeyPrefix(tenant_of(ctx), (_checked_version(corpus_version),))


def policy_prefix(ctx: Context, corpus_version: int, policy_version: str) -> KeyPrefix:
    versions = _checked_version(corpus_version), checked_name("policy_version", policy_version)
    return KeyPrefix(tenant_of(ctx), versions)


def _checked_version(version: int) -> int:
    whole = type(version) is int or (isinstance(version, Integral) and type(version) is not bool)
    if not whole or not UNKNOWN_VERSION <= version < 2**63:
        raise ValueError(f"corpus_version must be a whole number from 0, not {version!r}")
    return int(version)


class Dependency(NamedTuple):
    """Something that values are built from. Invalidating it removes them."""

    rule: Literal["model", "corpus", "policy"]
    names: tuple[str, ...]

    def __str__(self) -> str:
        """Its name in the database, which the purge functions spell the same way."""
        return "/".join(["askonce", self.rule, *self.names])


EVERY_CORPUS = Dependency("corpus", ("",))
"""A value with this dependency is removed when any corpus of its tenant changes."""


@dataclass(frozen=True, eq=False)
class CacheSpec(Generic[V]):
    """What sets one of the three caches apart: the columns of its key, and its values."""

    name: str  # as in the counters and in `models.CACHES`
    version_columns: tuple[str, ...]  # their order is part of the stored format of L2
    hash_column: str
    pack: Callable[[V], bytes]
    unpack: Callable[[bytes], V]


EMBEDDING = CacheSpec(
    "embedding",
    ("model_id", "model_version"),
    "text_hash",
    values.pack_embedding,
    values.unpack_embedding,
)
RETRIEVAL = CacheSpec(
    "retrieval",
    ("corpus_version",),
    "plan_hash",
    values.pack_chunks,
    values.unpack_chunks,
)
ANSWER = CacheSpec(
    "answer",
    ("corpus_version", "policy_version"),
    "plan_hash",
    values.pack_answer,
    bytes,
)
