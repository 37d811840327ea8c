from hashlib import sha256

import numpy as np
import pytest

from askonce.keys import digest
from askonce.semantic.partition import Partition, hash_context
from askonce.semantic.search.sketches import radius, sketch
from askonce.vectors import unit_vector


def differing(a, b):
    return (
        int.from_bytes(sketch(unit_vector(a))) ^ int.from_bytes(sketch(unit_vector(b)))
    ).bit_count()


def test_the_stored_format_stays_as_it_is():
    vectors = [unit_vector(np.arange(1, n + 1) ** 2 % 17 - 7.5) for n in (1, 3, 384, 1536, 5000)]
    assert sha256(b"".join(map(sketch, vectors))).hexdigest()[:16] == "fe67a6d7b10063ea"
    place = Partition("default", ("acme", "en", "v1"), hash_context({"a": [1, "é"]}), "model")
    assert (
        digest(place.scope_key(3).hex(), place.question_key("Why?").hex()).hex()
        == "43305afdc3677e6d0ba9d5fd9edb7d51"
    )


@pytest.mark.parametrize("dimensions", [2, 3, 33, 384, 1536, 4096])
@pytest.mark.parametrize("nonzero", [2, 6, None], ids=["two values", "sparse", "dense"])
def test_similar_vectors_lie_within_the_radius(dimensions, nonzero):
    random = np.random.default_rng(0)
    for similarity in [0.5, 0.75, 0.9, 0.99]:
        distances = []
        for _ in range(100):
            used = random.choice(dimensions, min(nonzero or dimensions, dimensions), replace=False)
            a, b = np.zeros((2, dimensions))
            a[used], b[used] = np.linalg.qr(random.normal(size=(len(used), 2)))[0].T
            distances.append(differing(a, similarity * a + (1 - similarity**2) ** 0.5 * b))
        assert max(distances) <= radius(similarity)
        assert np.mean(distances) == pytest.approx(512 * np.arccos(similarity) / np.pi, rel=0.15)
