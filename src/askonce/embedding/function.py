"""Any function as an embedder. The OpenAI and LangChain embedders are built on it."""

import inspect
from collections.abc import Awaitable, Callable, Iterable, Sequence
from typing import Any

from askonce.embedding.protocol import Vectors
from askonce.validation import checked_name

# Many models silently stop reading at 256 tokens, and would give two long questions that begin
# alike the same vector. Digits and Chinese take a token for each character.
DEFAULT_MAX_CHARS = 250


class CallableEmbedder:
    """Wraps `function(text) -> vector`, or with `batch=True`, `function(texts) -> vectors`.

    The function may be async. `name` identifies the model: change it whenever the vectors change.
    A text longer than `max_chars` is never passed on, so it can only match exactly.
    """

    in_process = False

    def __init__(
        self,
        name: str,
        function: Callable[[Any], Any],
        *,
        batch: bool = False,
        max_chars: int = DEFAULT_MAX_CHARS,
    ) -> None:
        if not callable(function):
            raise ValueError(f"function must be callable, not a {type(function).__name__}")
        if not isinstance(max_chars, int) or max_chars < 1:
            raise ValueError(f"max_chars must be a positive integer, not {max_chars!r}")
        self.name = checked_name("the embedder's name", name)
        self.languages: frozenset[str] | None = None
        self.max_chars = max_chars
        self._function = function
        self._batch = batch

    def load(self) -> None:
        """There is nothing to load."""

    def embed(self, texts: Sequence[str]) -> Vectors | Awaitable[Vectors]:
        """Return a vector for each text, or None past `max_chars`. Awaitable if the function is."""
        whole = [text for text in texts if len(text) <= self.max_chars]
        if not whole:
            return [None] * len(texts)
        first = self._function(whole if self._batch else whole[0])
        if inspect.isawaitable(first):
            return self._finish_awaiting(texts, whole, first)
        vectors = first if self._batch else [first, *map(self._function, whole[1:])]
        return self._aligned(texts, whole, vectors)

    async def _finish_awaiting(
        self, texts: Sequence[str], whole: list[str], first: Awaitable[Any]
    ) -> Vectors:
        vectors = await first
        if not self._batch:
            vectors = [vectors, *[await self._function(text) for text in whole[1:]]]
        return self._aligned(texts, whole, vectors)

    def _aligned(self, texts: Sequence[str], whole: list[str], vectors: Iterable[Any]) -> Vectors:
        vectors = list(vectors)
        if len(vectors) != len(whole):
            raise ValueError(
                f"the embedder {self.name!r} returned {len(vectors)} vectors for {len(whole)} texts"
            )
        by_text = dict(zip(whole, vectors, strict=True))
        return [by_text.get(text) for text in texts]
