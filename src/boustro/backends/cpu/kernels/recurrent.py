"""GRU and LSTM layers over packed rows, and their backward passes. The hidden size must be a multiple of 16.

All sequences advance by one time step together, sorted by descending length, so the active sequences are
always the first rows of the state. The caller computes the input projections beforehand, in one large matmul.
In the kernels, `d` is the hidden size, `t` the time step, `i` a sequence and `c` a column.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from boustro.arrays import FloatArray, IntArray
from boustro.backends.cpu.kernels.tiles import TILE_ROWS, matmul_tiled
from boustro.backends.interface import SequenceLayout
from boustro.system.simd import LANES, AnyArray, inline_kernel, kernel, load, sigmoid, splat, store, tanh


class GruActivations(NamedTuple):
    """The results of a forward pass that the backward pass needs, with one row per token."""

    hidden_states: FloatArray
    previous_hidden_states: FloatArray
    gates: FloatArray  # reset, update and candidate


class LstmActivations(NamedTuple):
    """The results of a forward pass that the backward pass needs, with one row per token."""

    hidden_states: FloatArray
    cell_states: FloatArray
    previous_hidden_states: FloatArray
    gates: FloatArray  # input, forget, candidate and output


def pack_weights(matrix: FloatArray) -> FloatArray:
    """Split the right operand of a matmul into contiguous panels of 16 columns, which fit in the cache."""
    return np.ascontiguousarray(matrix.reshape(len(matrix), -1, LANES).transpose(1, 0, 2))


def run_gru(
    inputs: AnyArray, packed_weight: FloatArray, layout: SequenceLayout, initial_state: FloatArray | None
) -> GruActivations:
    """Run the forward pass. `packed_weight` is `pack_weights` of the transposed recurrent weight."""
    order, schedule = layout.compute_schedule()
    hidden_size = packed_weight.shape[1]
    activations = GruActivations(*(np.zeros((len(inputs), n * hidden_size), np.float32) for n in (1, 1, 3)))
    hidden = _create_state(order, hidden_size, initial_state)
    _run_gru_steps(inputs, packed_weight, *schedule, hidden, *activations)
    return activations


def backpropagate_gru(
    activations: GruActivations,
    weight: FloatArray,
    layout: SequenceLayout,
    out_grad: AnyArray,
    inputs_grad: AnyArray,
) -> FloatArray:
    """Fill `inputs_grad`, and return the gradient of the initial state."""
    order, schedule = layout.compute_schedule()
    hidden_size = weight.shape[1]
    hidden_grad = _create_state(order, hidden_size)
    _backpropagate_gru_steps(
        out_grad,
        pack_weights(weight[: 2 * hidden_size]),
        pack_weights(weight[2 * hidden_size :]),
        *schedule,
        hidden_grad,
        activations.previous_hidden_states,
        activations.gates,
        inputs_grad,
    )
    return hidden_grad[np.argsort(order)]


def run_lstm(
    inputs: AnyArray,
    packed_weight: FloatArray,
    layout: SequenceLayout,
    initial_state: Sequence[FloatArray] | None,
) -> LstmActivations:
    """Run the forward pass. `packed_weight` is `pack_weights` of the transposed recurrent weight."""
    order, schedule = layout.compute_schedule()
    hidden_size = packed_weight.shape[1]
    activations = LstmActivations(
        *(np.zeros((len(inputs), n * hidden_size), np.float32) for n in (1, 1, 1, 4))
    )
    hidden, cell = (_create_state(order, hidden_size, state) for state in initial_state or (None, None))
    _run_lstm_steps(inputs, packed_weight, *schedule, hidden, cell, *activations)
    return activations


def backpropagate_lstm(
    activations: LstmActivations,
    weight: FloatArray,
    layout: SequenceLayout,
    out_grad: AnyArray,
    inputs_grad: AnyArray,
) -> None:
    """Fill `inputs_grad`. The forward pass must have had a zero initial state."""
    order, schedule = layout.compute_schedule()
    hidden_grad = _create_state(order, weight.shape[1])
    cell_grad = _create_state(order, weight.shape[1])
    _backpropagate_lstm_steps(
        out_grad,
        pack_weights(weight),
        *schedule,
        hidden_grad,
        cell_grad,
        activations.cell_states,
        activations.gates,
        inputs_grad,
    )


def _create_state(order: IntArray, hidden_size: int, initial_state: FloatArray | None = None) -> FloatArray:
    """Return a state with one row per sequence in `order`, padded to whole matmul tiles."""
    state = np.zeros((len(order) + -len(order) % TILE_ROWS, hidden_size), np.float32)
    if initial_state is not None:
        state[: len(order)] = initial_state[order]
    return state


@inline_kernel
def _count_active_sequences(lengths: IntArray, t: int) -> int:
    count = 0
    while count < len(lengths) and lengths[count] > t:
        count += 1
    return count


@inline_kernel
def _matmul_panels(a: FloatArray, panels: FloatArray, out: FloatArray, row_count: int) -> None:
    for panel in range(len(panels)):
        matmul_tiled(a, panels[panel], out[:, panel * LANES :], row_count, panels.shape[1], LANES)


@kernel
def _run_gru_steps(
    inputs: AnyArray,
    packed_weight: FloatArray,
    start_rows: IntArray,
    lengths: IntArray,
    row_stride: int,
    hidden: FloatArray,
    hidden_states: FloatArray,
    previous_hidden_states: FloatArray,
    gates: FloatArray,
) -> None:
    d = hidden.shape[1]
    projected = np.empty((len(hidden), 2 * d), np.float32)
    reset_hidden = np.zeros(hidden.shape, np.float32)
    for t in range(lengths[0]):
        active_count = _count_active_sequences(lengths, t)
        _matmul_panels(hidden, packed_weight[: 2 * d // LANES], projected, active_count)
        for i in range(active_count):
            row = start_rows[i] + t * row_stride
            for c in range(0, 2 * d, LANES):
                store(gates, row, c, sigmoid(load(inputs, row, c) + load(projected, i, c)))
            for c in range(0, d, LANES):
                store(reset_hidden, i, c, load(gates, row, c) * load(hidden, i, c))
        _matmul_panels(reset_hidden, packed_weight[2 * d // LANES :], projected, active_count)
        for i in range(active_count):
            row = start_rows[i] + t * row_stride
            for c in range(0, d, LANES):
                previous_hidden = load(hidden, i, c)
                candidate = tanh(load(inputs, row, 2 * d + c) + load(projected, i, c))
                next_hidden = candidate + load(gates, row, d + c) * (previous_hidden - candidate)
                store(gates, row, 2 * d + c, candidate)
                store(previous_hidden_states, row, c, previous_hidden)
                store(hidden_states, row, c, next_hidden)
                store(hidden, i, c, next_hidden)


@kernel
def _backpropagate_gru_steps(
    out_grad: AnyArray,
    packed_gate_weight: FloatArray,
    packed_candidate_weight: FloatArray,
    start_rows: IntArray,
    lengths: IntArray,
    row_stride: int,
    hidden_grad: FloatArray,
    previous_hidden_states: FloatArray,
    gates: FloatArray,
    inputs_grad: AnyArray,
) -> None:
    d = hidden_grad.shape[1]
    ones = splat(1)
    gates_grad = np.zeros((len(hidden_grad), 2 * d), np.float32)
    candidate_grad = np.zeros(hidden_grad.shape, np.float32)
    projected_grad = np.empty(hidden_grad.shape, np.float32)
    for t in range(lengths[0] - 1, -1, -1):
        active_count = _count_active_sequences(lengths, t)
        for i in range(active_count):
            row = start_rows[i] + t * row_stride
            for c in range(0, d, LANES):
                grad = load(hidden_grad, i, c) + load(out_grad, row, c)
                update_gate = load(gates, row, d + c)
                candidate = load(gates, row, 2 * d + c)
                previous_hidden = load(previous_hidden_states, row, c)
                gated_grad = grad * (ones - update_gate)
                store(gates_grad, i, d + c, gated_grad * update_gate * (previous_hidden - candidate))
                store(candidate_grad, i, c, gated_grad * (ones - candidate * candidate))
                store(hidden_grad, i, c, grad * update_gate)
        _matmul_panels(candidate_grad, packed_candidate_weight, projected_grad, active_count)
        for i in range(active_count):
            row = start_rows[i] + t * row_stride
            for c in range(0, d, LANES):
                reset_gate = load(gates, row, c)
                gated_grad = load(projected_grad, i, c) * reset_gate
                store(
                    gates_grad, i, c, gated_grad * load(previous_hidden_states, row, c) * (ones - reset_gate)
                )
                store(hidden_grad, i, c, load(hidden_grad, i, c) + gated_grad)
                store(inputs_grad, row, c, load(gates_grad, i, c))
                store(inputs_grad, row, d + c, load(gates_grad, i, d + c))
                store(inputs_grad, row, 2 * d + c, load(candidate_grad, i, c))
        _matmul_panels(gates_grad, packed_gate_weight, projected_grad, active_count)
        for i in range(active_count):
            for c in range(0, d, LANES):
                store(hidden_grad, i, c, load(hidden_grad, i, c) + load(projected_grad, i, c))


@kernel
def _run_lstm_steps(
    inputs: AnyArray,
    packed_weight: FloatArray,
    start_rows: IntArray,
    lengths: IntArray,
    row_stride: int,
    hidden: FloatArray,
    cell: FloatArray,
    hidden_states: FloatArray,
    cell_states: FloatArray,
    previous_hidden_states: FloatArray,
    gates: FloatArray,
) -> None:
    d = hidden.shape[1]
    projected = np.empty((len(hidden), 4 * d), np.float32)
    for t in range(lengths[0]):
        active_count = _count_active_sequences(lengths, t)
        _matmul_panels(hidden, packed_weight, projected, active_count)
        for i in range(active_count):
            row = start_rows[i] + t * row_stride
            for c in range(0, 4 * d, LANES):
                x = load(inputs, row, c) + load(projected, i, c)
                store(gates, row, c, tanh(x) if 2 * d <= c < 3 * d else sigmoid(x))
            for c in range(0, d, LANES):
                retained_cell = load(gates, row, d + c) * load(cell, i, c)
                next_cell = retained_cell + load(gates, row, c) * load(gates, row, 2 * d + c)
                store(previous_hidden_states, row, c, load(hidden, i, c))
                store(cell, i, c, next_cell)
                store(cell_states, row, c, next_cell)
                store(hidden, i, c, load(gates, row, 3 * d + c) * tanh(next_cell))
                store(hidden_states, row, c, load(hidden, i, c))


@kernel
def _backpropagate_lstm_steps(
    out_grad: AnyArray,
    packed_weight: FloatArray,
    start_rows: IntArray,
    lengths: IntArray,
    row_stride: int,
    hidden_grad: FloatArray,
    cell_grad: FloatArray,
    cell_states: FloatArray,
    gates: FloatArray,
    inputs_grad: AnyArray,
) -> None:
    d = hidden_grad.shape[1]
    ones = splat(1)
    gates_grad = np.zeros((len(hidden_grad), 4 * d), np.float32)
    for t in range(lengths[0] - 1, -1, -1):
        active_count = _count_active_sequences(lengths, t)
        for i in range(active_count):
            row = start_rows[i] + t * row_stride
            for c in range(0, d, LANES):
                input_gate = load(gates, row, c)
                forget_gate = load(gates, row, d + c)
                candidate = load(gates, row, 2 * d + c)
                output_gate = load(gates, row, 3 * d + c)
                cell_tanh = tanh(load(cell_states, row, c))
                previous_cell = load(cell_states, row - row_stride, c) if t else splat(0)
                gated_grad = (load(hidden_grad, i, c) + load(out_grad, row, c)) * output_gate
                grad = load(cell_grad, i, c) + gated_grad * (ones - cell_tanh * cell_tanh)
                store(gates_grad, i, c, grad * candidate * input_gate * (ones - input_gate))
                store(gates_grad, i, d + c, grad * previous_cell * forget_gate * (ones - forget_gate))
                store(gates_grad, i, 2 * d + c, grad * input_gate * (ones - candidate * candidate))
                store(gates_grad, i, 3 * d + c, gated_grad * cell_tanh * (ones - output_gate))
                store(cell_grad, i, c, grad * forget_gate)
            for c in range(0, 4 * d, LANES):
                store(inputs_grad, row, c, load(gates_grad, i, c))
        # The last tile also writes rows of sequences that become active at an earlier step. Those rows must
        # stay zero, and they do, because their rows of `gates_grad` are still zero.
        _matmul_panels(gates_grad, packed_weight, hidden_grad, active_count)
