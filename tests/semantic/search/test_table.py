import numpy as np
import pytest

from askonce.semantic.search.sketches import rotate, signs, sketch
from askonce.semantic.search.table import EMPTY
from askonce.vectors import unit_vector

ROWS = 20_000


@pytest.fixture(scope="module", params=[0, 1.8], ids=["spread", "one large common direction"])
def vectors(request):
    points = np.random.default_rng(0).normal(size=(ROWS, 64)) + request.param
    return np.array([unit_vector(point) for point in points])


@pytest.fixture(scope="module")
def table(vectors):
    words = np.frombuffer(b"".join(map(sketch, vectors)), np.uint64).reshape(ROWS, 8)
    table = EMPTY
    for rows in np.split(np.arange(ROWS), [3, 13, 9_001, 9_002, 19_997]):
        table = table.extended(rows, words[rows])
    return table


@pytest.mark.parametrize("similarity", [0.75, 0.88, 0.9, 0.99])
def test_a_large_table_proposes_rows_at_exactly_the_threshold(vectors, table, similarity):
    random = np.random.default_rng(1)
    for row in [*range(16), *range(8_995, 9_005), *range(ROWS - 100, ROWS)]:
        other = random.normal(size=64)
        aside = unit_vector(other - vectors[row] * (other @ vectors[row]))
        rotated = rotate(similarity * vectors[row] + (1 - similarity**2) ** 0.5 * aside)
        ids, distances = table.near(rotated, signs(rotated), similarity)
        assert row in ids
        assert distances == sorted(distances)


def test_it_takes_under_100_bytes_a_row(table):
    assert table.nbytes < 100 * ROWS
