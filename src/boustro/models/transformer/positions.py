"""Position encodings: sinusoids for forward and backward streams, and T5's relative position bias."""

from math import log

import numpy as np

from boustro.arrays import BoolArray, FloatArray, IntArray
from boustro.backends.interface import RELATIVE_POSITIONS
from boustro.special_tokens import MAX_TOKENS
from boustro.system.simd import kernel

_POSITION_COUNT = MAX_TOKENS + 1
_BACKWARD_OFFSET = 0.6  # the magnitude of the constant vector that marks a position as backward


def compute_sinusoids(hidden_size: int, positions: IntArray) -> FloatArray:
    """Return one row per position: all the sines, then all the cosines."""
    angles = positions[:, None] / 10000 ** (np.arange(0, hidden_size, 2) / hidden_size)
    return np.concatenate([np.sin(angles), np.cos(angles)], axis=1).astype(np.float32)


def build_sinusoid_table(hidden_size: int) -> FloatArray:
    """Return the encodings of forward positions [0, n), then of backward positions [-n, n)."""
    direction_vector = _BACKWARD_OFFSET * np.resize(np.array([1, 1, -1, -1], np.float32), hidden_size)
    forward = compute_sinusoids(hidden_size, np.arange(_POSITION_COUNT))
    backward = compute_sinusoids(hidden_size, np.arange(-_POSITION_COUNT, _POSITION_COUNT)) + direction_vector
    return np.concatenate([forward, backward])


@kernel
def compute_position_ids(steps: IntArray | int, is_backward: BoolArray, source_lengths: IntArray) -> IntArray:
    """Return each token's row in the position table.

    A backward stream counts down from the end of the source, so that its positions, like those of a
    forward stream, are close to those of the source tokens that it translates.
    """
    return np.where(is_backward, source_lengths + (2 * _POSITION_COUNT - 1 - steps), steps)


def compute_relative_bias(
    bias_by_bucket: FloatArray, max_distance: int, *, bidirectional: bool
) -> FloatArray:
    """Expand T5's (buckets, heads) table to (heads, RELATIVE_POSITIONS).

    Each short distance has its own bucket. Longer ones share logarithmically wider buckets.
    """
    bucket_count = len(bias_by_bucket) // 2 if bidirectional else len(bias_by_bucket)
    exact_count = bucket_count // 2
    distances = np.abs(RELATIVE_POSITIONS)
    # T5 computes this in float32, and the rounding decides the bucket of a distance on a boundary.
    log_ratios = np.log(np.maximum(distances, 1).astype(np.float32) / exact_count)
    fractions = log_ratios / log(max_distance / exact_count)
    log_buckets = np.minimum(
        exact_count + (fractions * (bucket_count - exact_count)).astype(int), bucket_count - 1
    )
    buckets = np.where(distances < exact_count, distances, log_buckets)
    if bidirectional:
        buckets[RELATIVE_POSITIONS > 0] += bucket_count
    return np.ascontiguousarray(bias_by_bucket[buckets].T)
