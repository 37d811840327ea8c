"""A partition is everything that must be equal before two questions are compared at all.

That is the namespace, the scope, the context and the embedder. Entries are found by two hashes of
it, which are part of the stored format: the *scope key* for vectors, and the *question key* for
repeated text.
"""

from functools import lru_cache
from typing import Any, NamedTuple

from askonce.embedding.choice import configured_name
from askonce.keys import digest, plain_form, with_spacing
from askonce.scope import Scope
from askonce.validation import canonical_json

CALLER = "(the caller's vectors)"


class Partition(NamedTuple):
    namespace: str
    scope: Scope
    context_hash: bytes | None
    embedder: str
    kind: str = "semantic"  # or the name of the cache whose similarity tier this is

    @property
    def tenant(self) -> str:
        return self.scope[0]

    @property
    def language(self) -> str:
        return self.scope[1]

    def scope_params(self, dimensions: int) -> dict[str, Any]:
        """The parameters by which a statement finds the rows whose vectors can be compared."""
        return {"tenant": self.scope[0], "scope_key": _scope_key(self, dimensions)}

    def scope_key(self, dimensions: int) -> bytes:
        return _scope_key(self, dimensions)

    def question_key(self, question: str) -> bytes:
        """Leaves the dimensions out, which are not known until something is embedded."""
        return with_spacing(self.unspaced_key(question), question)

    def unspaced_key(self, question: str) -> bytes:
        """The question key, except that spacing never counts."""
        return digest(_text_key(self), plain_form(question))

    def differ_only_in_spacing(self, question: str, other: str) -> bool:
        """Whether the two are the same text, except for spacing that matters."""
        same_words = self.unspaced_key(question) == self.unspaced_key(other)
        return same_words and self.question_key(question) != self.question_key(other)

    def context_free_key(self, question: str) -> bytes:
        """The question key that the question would have with no context."""
        return self._replace(context_hash=None).question_key(question)


def hash_context(context: object) -> bytes | None:
    return None if context is None else digest(canonical_json("context", context))


@lru_cache(maxsize=16_384)
def _text_key(partition: Partition) -> str:
    return partition._replace(embedder=configured_name(partition.embedder)).scope_key(0).hex()


@lru_cache(maxsize=16_384)
def _scope_key(partition: Partition, dimensions: int) -> bytes:
    namespace, (tenant, language, prompt_version), context_hash, embedder, kind = partition
    version = prompt_version if kind == "semantic" else f"({kind}s)"
    context = (context_hash or b"").hex()
    return digest(namespace, tenant, language, version, context, embedder, str(dimensions))
