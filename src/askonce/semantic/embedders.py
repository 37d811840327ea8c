"""The embedders of one cache, which turn its questions into vectors. Each `Matcher` has these.

A cache that was given an embedder uses it in every language. One that was given none has two, for
English and for the other languages, and a scope's language picks one of them.
"""

from collections.abc import Sequence
from functools import partial

from askonce.embedding import BundledEmbedder, Embedder, Vectors, as_embedder
from askonce.embedding.bundled import MULTILINGUAL, model_for
from askonce.embedding.choice import OTHER_LANGUAGES
from askonce.errors import EmbedderUnavailableError
from askonce.runtime.breaker import Breaker
from askonce.runtime.steps import Call, Compute, Steps
from askonce.semantic.partition import CALLER, Partition
from askonce.validation import checked_name
from askonce.vectors import Vector, unit_vector

_TEXTS_PER_CALL = 64


class Embedders:
    def __init__(self, embedder: object, timeout_s: float) -> None:
        chosen = as_embedder(embedder)
        self.name = checked_name("the embedder's name", chosen.name)
        self.is_bundled = isinstance(chosen, BundledEmbedder)
        self.dimensions: int | None = None  # known once the embedder has answered
        self._by_name = {self.name: chosen}
        self._by_language = embedder is None
        if self._by_language:
            self._by_name[OTHER_LANGUAGES] = BundledEmbedder(MULTILINGUAL)
        # Each has a breaker of its own, so that one model's failure spares the other.
        self._breakers = {
            name: Breaker("embedder", EmbedderUnavailableError) for name in self._by_name
        }
        self._loaded: set[str] = set()
        self._timeout_s = timeout_s

    def name_for(self, language: str, *, vectors_given: bool = False) -> str:
        """The name that vectors are stored under in a scope of this language."""
        if not self._by_language:
            return self.name
        if vectors_given:
            return CALLER
        return OTHER_LANGUAGES if model_for(language) == MULTILINGUAL else self.name

    def of(self, partition: Partition) -> Embedder | None:
        """None where the vectors are the caller's, from a model that we know nothing about."""
        return self._by_name.get(partition.embedder)

    @property
    def is_identified(self) -> bool:
        """Whether we can tell this embedder's entries from those of another with the same name.

        Only their dimensions can tell two users' embedders apart, so one must have answered first.
        """
        return self.is_bundled or self.dimensions is not None

    def load(self, language: str) -> Steps[None]:
        yield Compute(self._by_name[self.name_for(language)].load)

    def embed(self, partition: Partition, texts: Sequence[str]) -> Steps[list[Vector | None]]:
        """A unit vector for each text, or None for one that the embedder cannot read whole."""
        name = partition.embedder
        embedder, breaker = self._by_name[name], self._breakers[name]
        if name not in self._loaded:  # this has no deadline, since it may download the model
            yield from breaker.call(Compute(embedder.load))
            self._loaded.add(name)
        vectors: list[Vector | None] = []
        for start in range(0, len(texts), _TEXTS_PER_CALL):
            batch = texts[start : start + _TEXTS_PER_CALL]
            embed = partial(embedder.embed, batch)
            timeout_s = self._timeout_s * (1 + len(batch) // 8)
            request = Compute(embed, timeout_s) if embedder.in_process else Call(embed, timeout_s)
            vectors += yield from breaker.call(request, partial(self._units, batch))
        return vectors

    def _units(self, texts: Sequence[str], vectors: Vectors) -> list[Vector | None]:
        units = [
            None if vector is None else unit_vector(vector)
            for _, vector in zip(texts, vectors, strict=True)
        ]
        self.dimensions = next((len(unit) for unit in units if unit is not None), self.dimensions)
        return units
