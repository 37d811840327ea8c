"""A partition is everything that must be equal before two questions are compared at all.

That is the namespace, the scope, the context and the embedder. Entries are found by two hashes of
it, which are part of the stored format: the *scope key* for vectors, and the *question key* for
repeated text.
"""

from functools import lru_cache
from typing import NamedTuple

from askonce.embedding.choice import configured_name
from askonce.keys import digest, plain_form
from askonce.scope import Scope
from askonce.validation import canonical_json

CALLER = "(the caller's vectors)"


class Partition(NamedTuple):
    namespace: str
    scope: Scope
    context_hash: bytes | None
    embedder: str

    def scope_key(self, dimensions: int) -> bytes:
        return _scope_key(self, dimensions)

    def question_key(self, question: str) -> bytes:
        """Leaves the dimensions out, which are not known until something is embedded."""
        return digest(_text_key(self), plain_form(question))


def hash_context(context: object) -> bytes | None:
    return None if context is None else digest(canonical_json("context", context))


@lru_cache(maxsize=16_384)
def _text_key(partition: Partition) -> str:
    return partition._replace(embedder=configured_name(partition.embedder)).scope_key(0).hex()


@lru_cache(maxsize=16_384)
def _scope_key(partition: Partition, dimensions: int) -> bytes:
    context = (partition.context_hash or b"").hex()
    return digest(
        partition.namespace, *partition.scope, context, partition.embedder, str(dimensions)
    )
