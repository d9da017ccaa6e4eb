"""Row-wise kernels: normalization, embedding and softmax. The feature count must be a multiple of 16."""

import numpy as np

from boustro.arrays import FloatArray, IntArray
from boustro.system.simd import (
    LANES,
    AnyArray,
    exp,
    fma,
    kernel,
    load,
    maximum,
    reduce_max,
    reduce_sum,
    splat,
    store,
)


@kernel
def normalize_rows(
    x: FloatArray, weight_and_bias: FloatArray, epsilon: float, subtract_mean: bool, out: FloatArray
) -> None:
    """Apply layer normalization, or RMS normalization if `subtract_mean` is false."""
    feature_count = x.shape[1]
    for row in range(len(x)):
        sums = squares = splat(0)
        for column in range(0, feature_count if subtract_mean else 0, LANES):
            sums += load(x, row, column)
        mean = reduce_sum(sums) / np.float32(feature_count)
        for column in range(0, feature_count, LANES):
            centered = load(x, row, column) - mean
            squares = fma(centered, centered, squares)
        variance = reduce_sum(squares) / np.float32(feature_count)
        inverse_std = np.float32(1) / np.sqrt(variance + np.float32(epsilon))
        for column in range(0, feature_count, LANES):
            normalized = (load(x, row, column) - mean) * inverse_std
            weight = load(weight_and_bias, 0, column)
            bias = load(weight_and_bias, 1, column)
            store(out, row, column, fma(normalized, weight, bias))


@kernel
def embed_tokens(
    table: AnyArray,
    row_scales: FloatArray,
    tokens: IntArray,
    position_table: FloatArray,
    positions: IntArray,
    out: FloatArray,
) -> None:
    """Gather scaled rows of `table`, and add rows of `position_table` unless that is empty."""
    for row, token in enumerate(tokens):
        for column in range(0, out.shape[1], LANES):
            values = load(table, token, column) * row_scales[token]
            if len(position_table):
                values += load(position_table, positions[row], column)
            store(out, row, column, values)


@kernel
def copy_last_features(x: FloatArray, out: AnyArray) -> None:
    """Copy the last `out.shape[1]` features of each row to `out`, converting to its dtype."""
    first_column = x.shape[1] - out.shape[1]
    for row in range(len(out)):
        for column in range(0, out.shape[1], LANES):
            store(out, row, column, load(x, row, first_column + column))


@kernel
def apply_softmax(logits: FloatArray) -> None:
    """Replace each row with its softmax."""
    for row in range(len(logits)):
        lane_maxima = splat(-np.inf)
        for column in range(0, logits.shape[1], LANES):
            lane_maxima = maximum(lane_maxima, load(logits, row, column))
        max_logit = reduce_max(lane_maxima)
        sums = splat(0)
        for column in range(0, logits.shape[1], LANES):
            exponentials = exp(load(logits, row, column) - max_logit)
            store(logits, row, column, exponentials)
            sums += exponentials
        inverse_sum = np.float32(1) / reduce_sum(sums)
        for column in range(0, logits.shape[1], LANES):
            store(logits, row, column, load(logits, row, column) * inverse_sum)
