"""What the caches ask of an embedder. Any object with these members can be `embedder=`."""

from collections.abc import Awaitable, Sequence
from typing import Protocol, TypeAlias, runtime_checkable

from numpy.typing import ArrayLike

Vectors: TypeAlias = Sequence[ArrayLike | None]


@runtime_checkable
class Embedder(Protocol):
    """Turns questions into vectors."""

    name: str
    """Only vectors with the same name and length are compared, so each model needs its own."""

    languages: frozenset[str] | None
    """The languages that it covers, as codes such as "en". None means any."""

    in_process: bool
    """True only if `embed` cannot hang, so that the cache may call it with no deadline."""

    def load(self) -> None:
        """Do any slow set-up. Idempotent, thread-safe, and cheap after the first call.

        Raises SetupError for a missing extra and UnavailableError for a failed download.
        """

    def embed(self, texts: Sequence[str]) -> Vectors | Awaitable[Vectors]:
        """Return one vector of any norm for each text, or None where it would be truncated."""
