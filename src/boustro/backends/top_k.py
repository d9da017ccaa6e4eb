"""Fused log-softmax and top-k selection over logits in host memory."""

import numpy as np

from boustro.arrays import FloatArray, IntArray
from boustro.system.simd import (
    LANES,
    LOG2_E,
    count_at_least,
    exp2,
    inline_kernel,
    kernel,
    load,
    maximum,
    reduce_max,
    reduce_sum,
    splat,
    store,
)


@inline_kernel
def _insert_candidate(
    token: int, logit: float, top_tokens: IntArray, top_logits: FloatArray, row: int, k: int, banned: IntArray
) -> None:
    """Insert `token` into a row's top-k list, which is in descending order. A tie keeps the earlier token."""
    rank = k - 1
    if logit > top_logits[row, rank]:
        for index in range(banned.shape[1]):
            if banned[row, index] == token:
                return
        while rank > 0 and logit > top_logits[row, rank - 1]:
            top_tokens[row, rank] = top_tokens[row, rank - 1]
            top_logits[row, rank] = top_logits[row, rank - 1]
            rank -= 1
        top_tokens[row, rank] = token
        top_logits[row, rank] = logit


@kernel
def select_top_k_log_probs(
    logits: FloatArray,
    first_text_token: int,
    k: int,
    banned: IntArray,
    scored_tokens: IntArray,
    scored_log_probs: FloatArray,
    top_tokens: IntArray,
    top_log_probs: FloatArray,
) -> None:
    """Fill `top_tokens` and `top_log_probs` with each row's top k, among the ids from `first_text_token` up.

    A row's `banned` tokens are skipped. Also score each row's token in `scored_tokens`, and the tokens that
    `top_tokens` has after column `k`. Negative ids are padding. `k` may be 0, and `first_text_token` must be
    less than `LANES`.
    """
    column_count = logits.shape[1]
    lane_buffer = np.empty((1, LANES), np.float32)
    banned_logits = np.empty(banned.shape[1], np.float32)
    for row in range(len(logits)):
        # Banned tokens are hidden from the lane maxima, and restored for the partition function.
        for index in range(len(banned_logits)):
            token = max(banned[row, index], 0)
            banned_logits[index] = logits[row, token]
            logits[row, token] = -np.inf
        lane_maxima = splat(-np.inf)
        for column in range(LANES, column_count, LANES):  # the first vector holds the reserved ids
            lane_maxima = maximum(lane_maxima, load(logits, row, column))
        max_logit = reduce_max(maximum(lane_maxima, load(logits, row, 0)))
        for index in range(len(banned_logits) - 1, -1, -1):  # in reverse, because a token may be repeated
            logits[row, max(banned[row, index], 0)] = banned_logits[index]
            max_logit = max(max_logit, banned_logits[index])

        # Each lane's maximum belongs to a different token, so the k-th largest of them is a lower bound on
        # the top k logits. Only the few vectors that reach this threshold need a scalar scan.
        threshold = np.float32(-np.inf if k else np.inf)
        store(lane_buffer, 0, 0, lane_maxima)
        for lane in range(LANES if k else 0):
            if lane_buffer[0, lane] > threshold and count_at_least(lane_maxima, lane_buffer[0, lane]) >= k:
                threshold = lane_buffer[0, lane]
        for rank in range(k):
            top_tokens[row, rank] = first_text_token
            top_log_probs[row, rank] = -np.inf
        sums = splat(0)
        for column in range(0, column_count, LANES):
            values = load(logits, row, column)
            sums += exp2((values - max_logit) * LOG2_E)
            if k and count_at_least(values, threshold):
                for token in range(max(column, first_text_token), column + LANES):
                    if logits[row, token] >= threshold:
                        _insert_candidate(
                            token, logits[row, token], top_tokens, top_log_probs, row, k, banned
                        )

        log_partition = max_logit + np.log(reduce_sum(sums))
        scored_log_probs[row] = logits[row, scored_tokens[row]] - log_partition
        for rank in range(k):
            top_log_probs[row, rank] -= log_partition
        for column in range(k, top_tokens.shape[1]):
            token = top_tokens[row, column]
            top_log_probs[row, column] = logits[row, token] - log_partition if token >= 0 else -np.inf
