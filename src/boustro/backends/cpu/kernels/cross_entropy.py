"""The cross-entropy loss with label smoothing, fused with its gradient."""

import numpy as np

from boustro.arrays import FloatArray, IntArray
from boustro.system.simd import (
    LANES,
    AnyArray,
    exp,
    kernel,
    load,
    mask_tail,
    maximum,
    reduce_max,
    reduce_sum,
    splat,
    store,
)


@kernel
def compute_cross_entropy_and_gradient(
    logits: AnyArray, vocab_size: int, labels: IntArray, smoothing_mass: FloatArray
) -> float:
    """Return the summed unsmoothed loss, and overwrite `logits` with the gradient of the smoothed loss.

    `smoothing_mass`, of shape (1, columns), is the probability that label smoothing moves to each token.
    Rows beyond `labels` and columns beyond `vocab_size` are padding, and get a zero gradient.
    """
    column_count = logits.shape[1]
    scratch = np.empty((1, column_count), np.float32)
    label_mass = 1 - smoothing_mass.sum()
    loss = 0.0
    for row in range(len(labels)):
        lane_maxima = splat(-np.inf)
        for column in range(0, column_count, LANES):
            values = mask_tail(load(logits, row, column), vocab_size - column, -np.inf)
            store(scratch, 0, column, values)
            lane_maxima = maximum(lane_maxima, values)
        max_logit = reduce_max(lane_maxima)
        label_logit = scratch[0, labels[row]]
        sums = splat(0)
        for column in range(0, column_count, LANES):
            exponentials = exp(load(scratch, 0, column) - max_logit)
            store(scratch, 0, column, exponentials)
            sums += exponentials
        partition = reduce_sum(sums)
        loss += max_logit + np.log(partition) - label_logit
        scratch[0, labels[row]] -= label_mass * partition
        for column in range(0, column_count, LANES):
            gradient = load(scratch, 0, column) * (1 / partition) - load(smoothing_mass, 0, column)
            store(logits, row, column, mask_tail(gradient, vocab_size - column, 0))
    for row in range(len(labels), len(logits)):
        for column in range(0, column_count, LANES):
            store(logits, row, column, splat(0))
    return loss
