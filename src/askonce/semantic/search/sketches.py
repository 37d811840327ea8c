"""Sketches: 512 bits that stand in for a vector when looking for near ones.

A sketch is the signs of a fixed rotation of the vector. The number of bits in which two sketches
differ tracks the angle between their vectors, so a similarity threshold gives a radius in bits.

Every entry stores its sketch, so the rotation is part of the stored format. It is built from
Hadamard matrices and SHAKE-256 alone, and cannot change with numpy's version, the BLAS or the CPU.
"""

import math
from functools import cache, lru_cache
from hashlib import shake_256

import numpy as np

from askonce.vectors import SKETCH_BITS, Vector

_COLUMNS = 32  # a vector is rotated as a matrix with this many columns
RISK = 1e-5  # the chance that a pair at exactly the given similarity lies outside its radius


def sketch(vector: Vector) -> bytes:
    return signs(rotate(vector))


def signs(rotated: Vector) -> bytes:
    return np.packbits(np.signbit(rotated)).tobytes()


def rotate(vector: Vector) -> Vector:
    """The first 512 values of a fixed pseudo-random rotation of `vector`, not normalized.

    It flips some signs and applies a Hadamard transform, and then does both again. Each transform
    is two small matrix products. That is ten times cheaper than one dense matrix, and still spreads
    a vector with a single nonzero value over all 512.
    """
    flips, spread, more_flips, gather, across = _rotation(len(vector))
    if len(vector) % _COLUMNS:
        vector = np.concatenate([vector, np.zeros(-len(vector) % _COLUMNS, np.float32)])
    mixed = spread.dot((vector * flips).reshape(-1, _COLUMNS)).dot(across)
    mixed *= more_flips
    rotated: Vector = gather.dot(mixed).dot(across).ravel()
    return rotated


@lru_cache(maxsize=256)
def radius(similarity: float, bits: int = SKETCH_BITS) -> int:
    """How many of the first `bits` can differ between vectors at least this similar."""
    return _binomial_limit(math.floor(similarity * 200 - 1e-3), bits)


@cache
def _binomial_limit(two_hundredths: int, bits: int) -> int:
    """`radius` for a similarity in steps of 0.005, so that there are few results to cache."""
    chance = math.acos(max(two_hundredths / 200, -1)) / math.pi  # that one bit differs
    tail = 0.0
    for differing in range(bits, 0, -1):
        tail += math.comb(bits, differing) * chance**differing * (1 - chance) ** (bits - differing)
        if tail > RISK:
            return differing
    return 0


@lru_cache(maxsize=32)
def _rotation(dimensions: int) -> tuple[Vector, Vector, Vector, Vector, Vector]:
    rows = -(-dimensions // _COLUMNS)
    order = max(SKETCH_BITS // _COLUMNS, 1 << (rows - 1).bit_length())
    down = _hadamard(order)
    return (
        _flips(b"askonce sketch 1", rows * _COLUMNS),
        down[:, :rows].copy(),
        _flips(b"askonce sketch 2", order * _COLUMNS).reshape(order, _COLUMNS),
        down[: SKETCH_BITS // _COLUMNS].copy(),
        _hadamard(_COLUMNS),
    )


def _hadamard(order: int) -> Vector:
    index = np.arange(order)
    return np.where(np.bitwise_count(index[:, None] & index) % 2, -1, 1).astype(np.float32)


def _flips(seed: bytes, count: int) -> Vector:
    """Random signs, each up to 3% off 1, so that round inputs do not cancel to exactly zero."""
    noise = np.frombuffer(shake_256(seed).digest(2 * count), "<u2").astype(np.int64)
    flips: Vector = (np.where(noise & 1, -1, 1) * (1 + (noise - 2**15) / 2**20)).astype(np.float32)
    return flips
