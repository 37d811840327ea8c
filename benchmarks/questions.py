"""Real questions with their embeddings, and the queries to put to them."""

import hashlib
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import platformdirs
from rich.progress import track

from askonce.embedding import BundledEmbedder
from askonce.keys import plain_form
from askonce.tables import read_rows

THRESHOLD = 0.9
HELD_OUT = 10_000


def unit(vectors):
    return (vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)).astype(np.float32)


def embed_once(texts):
    """Embedding 100,000 questions takes minutes, so the vectors are kept between runs."""
    name = hashlib.sha256("\n".join(texts).encode()).hexdigest()[:16]
    file = platformdirs.user_cache_path("askonce") / "benchmarks" / f"{name}.npy"
    if not file.exists():
        embedder = BundledEmbedder()
        vectors = [embedder.embed([text])[0] for text in track(texts, "Embedding")]
        file.parent.mkdir(parents=True, exist_ok=True)
        np.save(file, unit(np.array(vectors)))
    return np.load(file)


@dataclass
class Questions:
    texts: list[str]
    vectors: np.ndarray
    unseen_texts: list[str]
    unseen_vectors: np.ndarray
    random: np.random.Generator

    @classmethod
    def read(cls, file: Path, seed: int):
        texts = [row["question"] for row in read_rows(file, ["question"])]
        vectors = embed_once(texts)
        random = np.random.default_rng(seed)
        distinct = list({plain_form(text): row for row, text in enumerate(texts)}.values())
        unseen, stored = np.split(random.permutation(distinct), [HELD_OUT])
        return cls(
            [texts[n] for n in stored],
            vectors[stored],
            [texts[n] for n in unseen],
            vectors[unseen],
            random,
        )

    def first(self, count, dimensions=384):
        """Other widths keep every similarity. Past the pool's size, questions are blended."""
        texts, vectors = self.texts[:count], self.vectors[:count]
        if (extra := count - len(texts)) > 0:
            pairs = self.random.integers(len(texts), size=(extra, 2))
            blends = [unit(vectors[some].sum(1)) for some in np.array_split(pairs, 50)]
            texts = texts + [f"blend {n}" for n in range(extra)]
            vectors = np.concatenate([vectors, *blends])
        unseen = self.unseen_vectors
        if dimensions != vectors.shape[1]:
            widen = np.linalg.qr(self.random.normal(size=(dimensions, vectors.shape[1])))[0].T
            vectors, unseen = (unit(each @ widen.astype(np.float32)) for each in (vectors, unseen))
        return Questions(texts, vectors, self.unseen_texts, unseen, self.random)

    def near(self, rows):
        """These stored vectors, each turned toward an unseen one to a similarity of 0.9 to 1."""
        stored = self.vectors[rows]
        other = self.random.choice(self.unseen_vectors, len(stored))
        aside = unit(other - stored * (other * stored).sum(1, keepdims=True))
        similarity = self.random.uniform(THRESHOLD, 1, (len(stored), 1))
        return unit(similarity * stored + np.sqrt(1 - similarity**2) * aside)

    def queries(self, count):
        """Half are near a stored question, and half are questions that were never stored."""
        near = self.near(self.random.integers(len(self.texts), size=count // 2))
        unseen = self.random.choice(self.unseen_vectors, count - len(near), replace=False)
        return self.random.permutation(np.concatenate([near, unseen]))

    def exact_hits(self, queries):
        """For each query, the rows that exact search could serve: the nearest, with its ties."""
        hits = []
        for some in np.array_split(queries, max(1, len(queries) // 100)):
            for similarities in some @ self.vectors.T:
                best = max(similarities.max() - 1e-6, THRESHOLD)
                hits.append(set(np.flatnonzero(similarities >= best).tolist()))
        return hits
