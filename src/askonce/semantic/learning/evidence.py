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

from askonce.vectors import Vector

NEIGHBOURS = 40
FEATURES = 10

_RIDGE = 0.1  # how much a neighbour's group is doubted, since comparators err
_KERNEL_WIDTH = 1.0  # as a multiple of the neighbours' mean distance
_VOTE_WIDTH = 0.12  # likewise
_NEAR_ZERO = 0.02  # likewise: smaller distances all count as about this


class Evidence(NamedTuple):
    groups: list[int]  # the likeliest first
    features: Vector  # of the likeliest group


def weigh(
    question: Vector, vectors: Vector, groups: NDArray[np.int64], sizes: Mapping[int, int]
) -> Evidence:
    """Rank the groups of a question's neighbours, which must be given nearest first.

    A group's score comes from kernel ridge regression on the neighbours. Unlike a vote, that does
    not count ten near copies ten times, and it notices on which side of a border the question lies.
    """
    distances = np.maximum(1 - vectors @ question, 0)
    scale = max(float(distances.mean()), 1e-4)
    width = _KERNEL_WIDTH * scale
    closeness = np.exp(-distances / width)
    kernel = np.exp(np.minimum(vectors @ vectors.T - 1, 0) / width)
    kernel.flat[:: len(kernel) + 1] += _RIDGE
    shares = np.linalg.solve(kernel, closeness)

    names, group_of = np.unique(groups, return_inverse=True)
    scores = np.bincount(group_of, shares)
    ranked = np.argsort(-scores)
    best, is_member = float(scores[ranked[0]]), group_of == ranked[0]
    runner_up = float(scores[ranked[1]]) if len(ranked) > 1 else 0.0

    logs = np.log(distances + _NEAR_ZERO * scale)
    members, rivals = logs[is_member], logs[~is_member]
    votes = np.exp((distances[0] - distances) / (_VOTE_WIDTH * scale))
    features = (
        best,
        runner_up,
        math.log(max(1 - float(shares @ closeness), 1e-4)),  # how unlike its neighbours it is
        members[0],
        members[1] if len(members) > 1 else logs[-1],
        rivals[0] if len(rivals) else logs[-1],
        math.log((votes[is_member].sum() + 0.01) / (votes[~is_member].sum() + 0.01)),
        math.log(len(members)),
        math.log(sizes[int(names[ranked[0]])]),
        math.log(scale),
    )
    return Evidence(names[ranked].tolist(), np.array(features, np.float32))
