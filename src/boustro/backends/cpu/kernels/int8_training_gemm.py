"""The int8 GEMM for training, which quantizes both operands per call. All sizes must be multiples of 16."""

import numpy as np

from boustro.arrays import FloatArray
from boustro.backends.cpu.kernels.int8_gemm import WEIGHT_LIMITS, PackedPanels, allocate_panels, matmul_packed
from boustro.backends.cpu.kernels.x86 import BLOCK_SIZE, ZERO_POINT
from boustro.system.simd import (
    LANES,
    fma,
    inline_kernel,
    kernel,
    load,
    maximum,
    round_nearest,
    splat,
    store,
    store_interleaved_bytes,
    transpose_tile,
)

_ROWS_PER_CHUNK = 256  # of the operands of `matmul_transposed`; a chunk stays in the cache


@kernel
def transpose_matrix(x: FloatArray) -> FloatArray:
    """Return a C-contiguous copy of `x.T`."""
    out = np.empty((x.shape[1], x.shape[0]), np.float32)
    for row in range(0, x.shape[0], LANES):
        for column in range(0, x.shape[1], LANES):
            transpose_tile(x, row, column, out)
    return out


@inline_kernel
def _measure_columns(x: FloatArray, maxima: FloatArray) -> None:
    """Track each column's largest square in `maxima[0]`, and largest squared half-block norm in row 1."""
    for block_start in range(0, len(x), BLOCK_SIZE):
        for column in range(0, x.shape[1], LANES):
            max_squares = load(maxima, 0, column)
            first_half_sums = second_half_sums = splat(0)
            for row in range(block_start, min(block_start + BLOCK_SIZE, len(x)), 4):
                x0, x1 = load(x, row, column), load(x, row + 1, column)
                x2, x3 = load(x, row + 2, column), load(x, row + 3, column)
                square0, square1, square2, square3 = x0 * x0, x1 * x1, x2 * x2, x3 * x3
                max_squares = maximum(
                    max_squares, maximum(maximum(square0, square1), maximum(square2, square3))
                )
                first_half_sums += square0 + square1
                second_half_sums += square2 + square3
            store(maxima, 0, column, max_squares)
            store(
                maxima,
                1,
                column,
                maximum(load(maxima, 1, column), maximum(first_half_sums, second_half_sums)),
            )


@inline_kernel
def _quantize_into_panels(x: FloatArray, inverse_scales: FloatArray, panels: PackedPanels) -> None:
    """Quantize and pack `x`, of shape (inputs, outputs). `inverse_scales` is (1, outputs)."""
    for start_row in range(0, len(x), LANES):
        for column in range(0, x.shape[1], LANES):
            inverse_scale = load(inverse_scales, 0, column)
            for row in range(start_row, start_row + LANES, 4):
                store_interleaved_bytes(
                    panels,
                    column // LANES,
                    row * LANES,
                    round_nearest(fma(load(x, row, column), inverse_scale, ZERO_POINT)),
                    round_nearest(fma(load(x, row + 1, column), inverse_scale, ZERO_POINT)),
                    round_nearest(fma(load(x, row + 2, column), inverse_scale, ZERO_POINT)),
                    round_nearest(fma(load(x, row + 3, column), inverse_scale, ZERO_POINT)),
                )


@kernel
def matmul(
    a: FloatArray,
    b: FloatArray,
    bias: FloatArray,
    dither: bool,
    clamp_min: float,
    accumulate: bool,
    out: FloatArray,
) -> None:
    """Write `maximum(a @ b + bias, clamp_min)` to `out`, or add it if `accumulate` is true.

    `bias` may be empty. `dither` rounds `a` stochastically.
    """
    input_size, output_size = b.shape
    maxima = np.zeros((2, output_size), np.float32)
    _measure_columns(b, maxima)
    scale_and_bias = np.empty((2, output_size), np.float32)
    inverse_scales = np.empty((1, output_size), np.float32)
    for column in range(output_size):
        magnitude_scale = np.sqrt(maxima[0, column]) / WEIGHT_LIMITS.max_magnitude
        norm_scale = np.sqrt(maxima[1, column]) / WEIGHT_LIMITS.max_norm
        scale = max(magnitude_scale, norm_scale) + 1e-18
        inverse_scales[0, column] = 1 / scale
        scale_and_bias[0, column] = scale
        scale_and_bias[1, column] = bias[column] if len(bias) else 0
    panels = allocate_panels(output_size, input_size)
    _quantize_into_panels(b, inverse_scales, panels)
    matmul_packed(panels, scale_and_bias, dither, a, clamp_min, accumulate, out)


@kernel
def matmul_transposed(a: FloatArray, b: FloatArray, dither: bool, out: FloatArray) -> None:
    """Write `a.T @ b` to `out`, accumulating over chunks of rows."""
    for start in range(0, len(a), _ROWS_PER_CHUNK):
        rows = slice(start, start + _ROWS_PER_CHUNK)
        matmul(transpose_matrix(a[rows]), b[rows], np.empty(0, np.float32), dither, -np.inf, start > 0, out)
