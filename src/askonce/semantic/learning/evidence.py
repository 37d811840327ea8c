"""What a question's neighbourhood says about which group has its answer. This is pure numpy.

An *example* is a question that was answered afresh. A *group* is a set of examples whose answers
agree. The *neighbourhood* is the examples nearest to a question. `weigh` ranks their groups, and
describes the best one by a few numbers, its *features*, which `risk.py` turns into a probability.

Distances enter only as ratios and logarithms, so no constant here depends on the embedder.
"""

import math
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from askonce.semantic.learning.wording import word_similarities
from askonce.vectors import Vector

NEIGHBOURS = 40
FEATURES = 10

_WORDS_WEIGHT = 0.4  # what having no word in common adds, as a multiple of the mean distance
_RIDGE = 0.1  # how much a neighbour's group is doubted, since comparators err
_VOTE_WIDTH = 0.12  # as a multiple of the neighbours' mean distance
_NEAR_ZERO = 0.02  # likewise: smaller distances all count as about this


class Evidence(NamedTuple):
    groups: list[int]  # the likeliest first
    features: Vector  # of the likeliest group


def weigh(
    vectors: Vector, words: NDArray[np.uint8], groups: NDArray[np.int64], sizes: Mapping[int, int]
) -> Evidence:
    """Rank the groups of a question's neighbours. It is the first row of `vectors` and `words`.

    A group's score comes from kernel ridge regression on the neighbours. Unlike a vote, that does
    not count ten near copies ten times, and it notices on which side of a border the question lies.
    """
    between = np.maximum(1 - vectors @ vectors.T, 0)
    between += _WORDS_WEIGHT * between[0, 1:].mean() * np.maximum(1 - word_similarities(words), 0)
    distances = between[0, 1:]
    scale = max(float(distances.mean()), 1e-4)
    closeness = np.exp(-distances / scale)
    kernel = np.exp(-between[1:, 1:] / scale)
    kernel.flat[:: len(kernel) + 1] += _RIDGE
    shares = np.linalg.solve(kernel, closeness)

    names, group_of = np.unique(groups, return_inverse=True)
    scores = np.bincount(group_of, shares)
    ranked = np.argsort(-scores)
    best, is_member = float(scores[ranked[0]]), group_of == ranked[0]
    runner_up = float(scores[ranked[1]]) if len(ranked) > 1 else 0.0

    logs = np.log(distances + _NEAR_ZERO * scale)
    members, rivals = np.sort(logs[is_member]), logs[~is_member]
    votes = np.exp((distances.min() - distances) / (_VOTE_WIDTH * scale))
    features = (
        best,
        runner_up,
        math.log(max(1 - float(shares @ closeness), 1e-4)),  # how unlike its neighbours it is
        members[0],  # the distances to its two nearest members, and to the nearest outsider
        members[1] if len(members) > 1 else logs.max(),
        rivals.min() if len(rivals) else logs.max(),
        math.log((votes[is_member].sum() + 0.01) / (votes[~is_member].sum() + 0.01)),
        math.log(len(members)),
        math.log(sizes[int(names[ranked[0]])]),
        math.log(scale),
    )
    return Evidence(names[ranked].tolist(), np.array(features, np.float32))
