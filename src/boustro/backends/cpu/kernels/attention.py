"""Attention over packed rows, and its backward pass. The head size must be a multiple of 16.

`queries` and `memory` have the layout that `Ops.compute_attention` describes.
"""

from typing import Any

import numpy as np

from boustro.arrays import FloatArray, IntArray
from boustro.backends.cpu.kernels.tiles import matmul_tiled
from boustro.backends.interface import NO_OPPOSITE, VarlenAttention
from boustro.special_tokens import MAX_TOKENS
from boustro.system.simd import (
    LANES,
    AnyArray,
    exp,
    fma,
    inline_kernel,
    kernel,
    load,
    load_scalar,
    mask_tail,
    maximum,
    reduce_max,
    reduce_sum,
    reduce_sum_four,
    splat,
    store,
    transpose_tile,
)

type _FourSlots = tuple[int, int, int, int]

# Consecutive queries with the same keys, such as the beams of one source, are processed as a group.
_MAX_GROUP_SIZE = 8


def unpack_pattern(pattern: VarlenAttention) -> tuple[IntArray, IntArray, IntArray, int, FloatArray]:
    """Return the arguments that describe `pattern` to the varlen kernels."""
    return (
        pattern.query_offsets,
        pattern.key_offsets,
        pattern.key_sequence_indices,
        pattern.tokens_per_step,
        pattern.bias,
    )


@inline_kernel
def _apply_masked_softmax(
    scores: FloatArray, row: int, visible_count: int, key_count: int, scale: float
) -> None:
    """Replace `scores[row, :visible_count]` with the softmax of `scale` times it, and zero the other keys."""
    lane_maxima = splat(-np.inf)
    for j in range(0, visible_count, LANES):
        lane_maxima = maximum(lane_maxima, mask_tail(load(scores, row, j), visible_count - j, -np.inf))
    max_score = reduce_max(lane_maxima)
    sums = splat(0)
    for j in range(0, key_count, LANES):
        exponentials = mask_tail(exp((load(scores, row, j) - max_score) * scale), visible_count - j, 0)
        store(scores, row, j, exponentials)
        sums += exponentials
    inverse_sum = np.float32(1) / reduce_sum(sums)
    for j in range(0, visible_count, LANES):
        store(scores, row, j, load(scores, row, j) * inverse_sum)


@inline_kernel
def _add_position_bias(
    scores: FloatArray,
    row: int,
    key_count: int,
    bias: FloatArray,
    head: int,
    query_position: int,
    head_size: int,
) -> None:
    """Add `bias`, unless it is empty. It is scaled by √head_size, by which the softmax then divides."""
    for j in range(0, key_count if len(bias) else 0, LANES):
        values = load(bias, head, MAX_TOKENS + j - query_position)
        store(scores, row, j, fma(values, np.sqrt(head_size), load(scores, row, j)))


@inline_kernel
def _get_four_slots(index_table: IntArray, table_row: int, j: int, key_count: int) -> _FourSlots:
    """Return the cache slots of keys j to j + 3. Keys beyond `key_count` repeat the last slot."""
    last = key_count - 1
    return (
        index_table[table_row, j],
        index_table[table_row, min(j + 1, last)],
        index_table[table_row, min(j + 2, last)],
        index_table[table_row, min(j + 3, last)],
    )


@inline_kernel
def _score_four_keys(
    queries: AnyArray,
    row: int,
    memory: AnyArray,
    slots: _FourSlots,
    key_column: int,
    head_column: int,
    head_size: int,
) -> Any:
    """Return one head's dot products of a query with four keys, in the first four lanes."""
    sum0 = sum1 = sum2 = sum3 = splat(0)
    for column in range(head_column, head_column + head_size, LANES):
        query = load(queries, row, column)
        sum0 = fma(query, load(memory, slots[0], key_column + column), sum0)
        sum1 = fma(query, load(memory, slots[1], key_column + column), sum1)
        sum2 = fma(query, load(memory, slots[2], key_column + column), sum2)
        sum3 = fma(query, load(memory, slots[3], key_column + column), sum3)
    return reduce_sum_four(sum0, sum1, sum2, sum3)


@kernel
def compute_cached_attention(
    queries: AnyArray,
    memory: AnyArray,
    index_table: IntArray,
    lengths: IntArray,
    table_rows: IntArray,
    bias: FloatArray,
    num_heads: int,
    out: AnyArray,
) -> None:
    """Compute a `CachedAttention`, reading the keys and values in place through `index_table`."""
    attention_size = out.shape[1]
    head_size = attention_size // num_heads
    key_column = memory.shape[1] - 2 * attention_size
    value_column = memory.shape[1] - attention_size
    scores = np.empty((_MAX_GROUP_SIZE * num_heads, index_table.shape[1] + LANES), np.float32)
    context = np.empty((_MAX_GROUP_SIZE, attention_size), np.float32)
    start = 0
    while start < len(table_rows):
        table_row = table_rows[start]
        key_count = lengths[table_row]
        max_group_size = min(_MAX_GROUP_SIZE, len(table_rows) - start)
        group_size = 1
        while group_size < max_group_size and table_rows[start + group_size] == table_row:
            group_size += 1

        for j in range(0, key_count, 4):
            slots = _get_four_slots(index_table, table_row, j, key_count)
            for i in range(group_size):
                for head in range(num_heads):
                    four_scores = _score_four_keys(
                        queries, start + i, memory, slots, key_column, head * head_size, head_size
                    )
                    store(scores, i * num_heads + head, j, four_scores)

        for i in range(group_size):
            for head in range(num_heads):
                score_row = i * num_heads + head
                _add_position_bias(scores, score_row, key_count, bias, head, key_count - 1, head_size)
                _apply_masked_softmax(scores, score_row, key_count, key_count, 1 / np.sqrt(head_size))
            for column in range(0, attention_size, LANES):
                store(context, i, column, splat(0))

        for j in range(0, key_count, 4):
            slots = _get_four_slots(index_table, table_row, j, key_count)
            for i in range(group_size):
                for head in range(num_heads):
                    score_row = i * num_heads + head
                    weight0 = load_scalar(scores, score_row, j)
                    weight1 = load_scalar(scores, score_row, j + 1)
                    weight2 = load_scalar(scores, score_row, j + 2)
                    weight3 = load_scalar(scores, score_row, j + 3)
                    for column in range(head * head_size, (head + 1) * head_size, LANES):
                        memory_column = value_column + column
                        sums = load(memory, slots[0], memory_column) * weight0
                        sums = fma(load(memory, slots[1], memory_column), weight1, sums)
                        sums = fma(load(memory, slots[2], memory_column), weight2, sums)
                        sums = fma(load(memory, slots[3], memory_column), weight3, sums)
                        store(context, i, column, sums + load(context, i, column))
        _store_block(context, out, start, group_size, 0)
        start += group_size


@inline_kernel
def _load_block(
    array: AnyArray, start_row: int, row_count: int, start_column: int, buffer: FloatArray
) -> None:
    """Copy `row_count` rows of `buffer.shape[1]` columns from `array` to the start of `buffer`."""
    for i in range(row_count):
        for column in range(0, buffer.shape[1], LANES):
            store(buffer, i, column, load(array, start_row + i, start_column + column))


@inline_kernel
def _store_block(
    buffer: FloatArray, array: AnyArray, start_row: int, row_count: int, start_column: int
) -> None:
    """Copy the first `row_count` rows of `buffer` to `array`."""
    for i in range(row_count):
        for column in range(0, buffer.shape[1], LANES):
            store(array, start_row + i, start_column + column, load(buffer, i, column))


@inline_kernel
def _transpose_rows(buffer: FloatArray, row_count: int, out: FloatArray) -> None:
    for i in range(0, row_count, LANES):
        for column in range(0, buffer.shape[1], LANES):
            transpose_tile(buffer, i, column, out)


@inline_kernel
def _compute_padded_length(offsets: IntArray) -> int:
    """Return the maximum sequence length, rounded up to a multiple of `LANES`."""
    max_length = 0
    for i in range(len(offsets) - 1):
        max_length = max(max_length, offsets[i + 1] - offsets[i])
    return (max_length + LANES - 1) // LANES * LANES


@inline_kernel
def _compute_attention_weights(
    q: FloatArray,
    k: FloatArray,
    k_transposed: FloatArray,
    weights: FloatArray,
    query_count: int,
    key_count: int,
    tokens_per_step: int,
    bias: FloatArray,
    head: int,
) -> None:
    """Fill `weights` for one head of one sequence. `k_transposed` is scratch space."""
    head_size = q.shape[1]
    _transpose_rows(k, key_count, k_transposed)
    matmul_tiled(q, k_transposed, weights, query_count, head_size, key_count)
    for i in range(query_count):
        visible_count = key_count
        if tokens_per_step:
            visible_count = min(key_count, (i // tokens_per_step + 1) * tokens_per_step)
        _add_position_bias(weights, i, key_count, bias, head, i, head_size)
        _apply_masked_softmax(weights, i, visible_count, key_count, 1 / np.sqrt(head_size))


@kernel
def compute_varlen_attention(
    queries: AnyArray,
    memory: AnyArray,
    query_offsets: IntArray,
    key_offsets: IntArray,
    key_sequence_indices: IntArray,
    tokens_per_step: int,
    bias: FloatArray,
    num_heads: int,
    out: AnyArray,
) -> None:
    """Compute a `VarlenAttention`, with two small matmuls for each sequence and head."""
    attention_size = out.shape[1]
    head_size = attention_size // num_heads
    key_column = memory.shape[1] - 2 * attention_size
    value_column = memory.shape[1] - attention_size
    max_query_count = _compute_padded_length(query_offsets)
    max_key_count = _compute_padded_length(key_offsets)
    q = np.zeros((max_query_count, head_size), np.float32)  # the queries, then the output
    kv = np.zeros((max_key_count, head_size), np.float32)  # the keys, then the values
    transposed = np.zeros((head_size, max_key_count), np.float32)
    weights = np.zeros((max_query_count, max_key_count), np.float32)
    for sequence, key_sequence in enumerate(key_sequence_indices):
        query_start = query_offsets[sequence]
        query_count = query_offsets[sequence + 1] - query_start
        key_start = key_offsets[key_sequence]
        key_count = 0 if key_sequence == NO_OPPOSITE else key_offsets[key_sequence + 1] - key_start
        for head in range(num_heads):
            column = head * head_size
            _load_block(queries, query_start, query_count, column, q)
            _load_block(memory, key_start, key_count, key_column + column, kv)
            _compute_attention_weights(
                q, kv, transposed, weights, query_count, key_count, tokens_per_step, bias, head
            )
            _load_block(memory, key_start, key_count, value_column + column, kv)
            matmul_tiled(weights, kv, q, query_count, key_count, head_size)
            _store_block(q, out, query_start, query_count, column)


@inline_kernel
def _backpropagate_softmax(
    weights: FloatArray, grad: FloatArray, query_count: int, key_count: int, scale: float
) -> None:
    """Convert `grad` in place from the gradient of the attention weights to that of the unscaled scores."""
    for i in range(query_count):
        sums = splat(0)
        for j in range(0, key_count, LANES):
            sums = fma(load(weights, i, j), load(grad, i, j), sums)
        mean = reduce_sum(sums)
        for j in range(0, key_count, LANES):
            centered = load(grad, i, j) - mean
            store(grad, i, j, centered * load(weights, i, j) * scale)


@kernel
def backpropagate_varlen_attention(
    queries: AnyArray,
    memory: AnyArray,
    query_offsets: IntArray,
    key_offsets: IntArray,
    key_sequence_indices: IntArray,
    tokens_per_step: int,
    bias: FloatArray,
    num_heads: int,
    out_grad: AnyArray,
    queries_grad: AnyArray,
    memory_grad: AnyArray,
) -> None:
    """Fill `queries_grad` and `memory_grad`. Recomputing the weights is cheaper than storing them."""
    attention_size = out_grad.shape[1]
    head_size = attention_size // num_heads
    key_column = memory.shape[1] - 2 * attention_size
    value_column = memory.shape[1] - attention_size
    max_query_count = _compute_padded_length(query_offsets)
    max_key_count = _compute_padded_length(key_offsets)
    q = np.zeros((max_query_count, head_size), np.float32)
    k = np.zeros((max_key_count, head_size), np.float32)
    query_buffer = np.zeros((max_query_count, head_size), np.float32)  # the output's gradient, then q's
    key_buffer = np.zeros((max_key_count, head_size), np.float32)  # the values, their gradient, then k's
    transposed = np.zeros((head_size, max_key_count), np.float32)
    weights = np.zeros((max_query_count, max_key_count), np.float32)
    scores_grad = np.zeros((max_query_count, max_key_count), np.float32)
    weights_transposed = weights.T
    scores_grad_transposed = scores_grad.T
    for sequence, key_sequence in enumerate(key_sequence_indices):
        query_start = query_offsets[sequence]
        query_count = query_offsets[sequence + 1] - query_start
        key_start = key_offsets[key_sequence]
        key_count = 0 if key_sequence == NO_OPPOSITE else key_offsets[key_sequence + 1] - key_start
        for head in range(num_heads):
            column = head * head_size
            _load_block(queries, query_start, query_count, column, q)
            _load_block(memory, key_start, key_count, key_column + column, k)
            _compute_attention_weights(
                q, k, transposed, weights, query_count, key_count, tokens_per_step, bias, head
            )

            # Backpropagate through out = weights @ values.
            _load_block(out_grad, query_start, query_count, column, query_buffer)
            _load_block(memory, key_start, key_count, value_column + column, key_buffer)
            _transpose_rows(key_buffer, key_count, transposed)
            matmul_tiled(query_buffer, transposed, scores_grad, query_count, head_size, key_count)
            matmul_tiled(weights_transposed, query_buffer, key_buffer, key_count, query_count, head_size)
            _store_block(key_buffer, memory_grad, key_start, key_count, value_column + column)

            _backpropagate_softmax(weights, scores_grad, query_count, key_count, 1 / np.sqrt(head_size))

            # Backpropagate through scores = q @ k.T.
            matmul_tiled(scores_grad, k, query_buffer, query_count, key_count, head_size)
            _store_block(query_buffer, queries_grad, query_start, query_count, column)
            matmul_tiled(scores_grad_transposed, q, key_buffer, key_count, query_count, head_size)
            _store_block(key_buffer, memory_grad, key_start, key_count, key_column + column)
