"""Checks each vector from a caller or an embedder, and scales it to unit length."""

import math
import struct
from functools import lru_cache
from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from askonce.validation import MAX_DIMENSIONS

Vector: TypeAlias = NDArray[np.float32]

SKETCH_BITS = 512  # the size of the sketch that is stored beside each vector


def unit_vector(vector: ArrayLike) -> Vector | None:
    """Scale a vector to length 1. A zero vector has no direction and gives None.

    This happens in float64 because pgvector's float32 arithmetic overflows on large values and
    underflows on small ones, and then calls unrelated vectors identical.
    """
    values = _numbers(vector)
    if not 1 <= len(values) <= MAX_DIMENSIONS:
        raise ValueError(f"vector has {len(values):,} dimensions; the limits are 1 and 16,000")
    squared = float(np.vdot(values, values))  # unlike dot, vdot does not warn of an overflow
    if not 1e-200 < squared < 1e200:
        peak = float(np.abs(values).max())
        if not math.isfinite(peak):
            raise ValueError("vector holds NaN or an infinite value")
        return unit_vector(values / peak) if peak else None
    return (values * (1 / math.sqrt(squared))).astype(np.float32)


def _numbers(vector: ArrayLike) -> NDArray[np.float64]:
    try:
        if isinstance(vector, (list, tuple)):  # three times as fast as numpy's own conversion
            return np.frombuffer(_packer(len(vector)).pack(*vector))
        if (values := np.asarray(vector)).ndim == 1:
            return values.astype(np.float64, casting="same_kind", copy=False)
    except (TypeError, ValueError, struct.error):
        pass
    raise ValueError("vector must be a flat sequence of numbers")


@lru_cache(maxsize=32)
def _packer(length: int) -> struct.Struct:
    return struct.Struct(f"{length}d")
