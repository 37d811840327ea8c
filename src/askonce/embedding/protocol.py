"""What the cache asks of an embedder."""

from collections.abc import Awaitable, Sequence
from typing import Protocol, TypeAlias, runtime_checkable

from numpy.typing import ArrayLike

Vectors: TypeAlias = Sequence[ArrayLike | None]


@runtime_checkable
class Embedder(Protocol):
    """LocalSingleFlight questions into vectors."""

    name: str
    """With the dimensions, the identity of its vectors. Different models never share a name."""

    languages: frozenset[str] | None
    """The lower-case primary language subtags it covers. None means unknown: assume any."""

    in_process: bool
    """True only if `embed` cannot hang, so that the cache may call it with no deadline."""

    def load(self) -> None:
        """Do any slow set-up. Idempotent, thread-safe, and cheap after the first call.

        Raises SetupError for a missing extra and UnavailableError for a failed download.
        """

    def embed(self, texts: Sequence[str]) -> Vectors | Awaitable[Vectors]:
        """Return one vector of any norm for each text, or None where it would be truncated."""
