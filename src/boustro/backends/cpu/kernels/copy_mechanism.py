"""`SourceTokenBias` and `CopyPointer`, applied to logits in place, and their backward passes.

The source of logit row r is `tokens[offsets[s] : offsets[s + 1]]`, where s is `source_indices[r]`.
"""

import numpy as np

from boustro.arrays import FloatArray, IntArray
from boustro.system.simd import (
    LANES,
    AnyArray,
    fma,
    kernel,
    load,
    load_scalar,
    reduce_sum,
    splat,
    store,
    store_scalar,
)


@kernel
def add_source_token_bias(
    logits: AnyArray, tokens: IntArray, offsets: IntArray, source_indices: IntArray, token_bias: FloatArray
) -> None:
    last_row_by_token = np.full(len(token_bias), -1)  # a repeated token gets its bias once
    for row, source_index in enumerate(source_indices):
        for token in tokens[offsets[source_index] : offsets[source_index + 1]]:
            if last_row_by_token[token] != row:
                last_row_by_token[token] = row
                store_scalar(logits, row, token, load_scalar(logits, row, token) + token_bias[token])


@kernel
def backpropagate_source_token_bias(
    logits_grad: AnyArray,
    tokens: IntArray,
    offsets: IntArray,
    source_indices: IntArray,
    token_bias_grad: FloatArray,
) -> None:
    """Accumulate the gradient of the bias in `token_bias_grad`."""
    last_row_by_token = np.full(len(token_bias_grad), -1)
    for row, source_index in enumerate(source_indices):
        for token in tokens[offsets[source_index] : offsets[source_index + 1]]:
            if last_row_by_token[token] != row:
                last_row_by_token[token] = row
                token_bias_grad[token] += load_scalar(logits_grad, row, token)


@kernel
def add_pointer_logits(
    logits: AnyArray,
    tokens: IntArray,
    offsets: IntArray,
    source_indices: IntArray,
    queries: FloatArray,
    keys: FloatArray,
) -> FloatArray:
    """Replace each source token's logit with the log-sum-exp of that logit and those of its positions.

    Return the fraction of its token's probability that each position contributes, as (rows, positions).
    """
    max_length = 0
    for source_index in source_indices:
        max_length = max(max_length, offsets[source_index + 1] - offsets[source_index])
    fractions = np.empty((len(source_indices), max_length), np.float32)
    max_by_token = np.empty(logits.shape[1], np.float32)
    sum_by_token = np.empty(logits.shape[1], np.float32)
    scale = np.float32(1 / np.sqrt(keys.shape[1]))
    for row, source_index in enumerate(source_indices):
        start = offsets[source_index]
        source = tokens[start : offsets[source_index + 1]]
        for token in source:
            max_by_token[token] = load_scalar(logits, row, token)
        for position, token in enumerate(source):
            sums = splat(0)
            for column in range(0, keys.shape[1], LANES):
                sums = fma(load(queries, row, column), load(keys, start + position, column), sums)
            fractions[row, position] = reduce_sum(sums) * scale  # the logit, until the next pass
            max_by_token[token] = max(max_by_token[token], fractions[row, position])
        for token in source:
            sum_by_token[token] = np.exp(load_scalar(logits, row, token) - max_by_token[token])
        for position, token in enumerate(source):
            exponent = fractions[row, position] - max_by_token[token]
            fractions[row, position] = np.exp(exponent) if exponent > -40 else 0  # subnormals are slow
            sum_by_token[token] += fractions[row, position]
        for position, token in enumerate(source):
            fractions[row, position] /= sum_by_token[token]
            store_scalar(logits, row, token, max_by_token[token] + np.log(sum_by_token[token]))
    return fractions


@kernel
def backpropagate_pointer(
    logits_grad: AnyArray,
    tokens: IntArray,
    offsets: IntArray,
    source_indices: IntArray,
    queries: FloatArray,
    keys: FloatArray,
    fractions: FloatArray,
    queries_grad: FloatArray,
    keys_grad: FloatArray,
) -> None:
    """Move each position's fraction of its token's gradient from `logits_grad` to the query and the key.

    `fractions` is the result of `add_pointer_logits`, and is overwritten.
    """
    scale = np.float32(1 / np.sqrt(keys.shape[1]))
    for row, source_index in enumerate(source_indices):
        start = offsets[source_index]
        source = tokens[start : offsets[source_index + 1]]
        for position, token in enumerate(source):
            fractions[row, position] *= load_scalar(logits_grad, row, token)
        for position, token in enumerate(source):
            store_scalar(
                logits_grad, row, token, load_scalar(logits_grad, row, token) - fractions[row, position]
            )
            key_row = start + position
            grad = fractions[row, position] * scale
            for column in range(0, keys.shape[1], LANES):
                query = load(queries, row, column)
                key = load(keys, key_row, column)
                store(queries_grad, row, column, fma(key, grad, load(queries_grad, row, column)))
                store(keys_grad, key_row, column, fma(query, grad, load(keys_grad, key_row, column)))
