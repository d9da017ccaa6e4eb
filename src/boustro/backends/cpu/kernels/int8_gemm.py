"""Symmetric int8 quantization and GEMM, with one scale per output channel and one per input row."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from boustro.arrays import FloatArray, Int8Array, Int32Array
from boustro.backends.cpu.kernels.x86 import (
    BLOCK_SIZE,
    CACHE_LINE_BYTES,
    TILE_PANELS,
    TILE_ROWS,
    ZERO_POINT,
    matmul_tile,
    update_compensation,
)
from boustro.system.simd import (
    LANES,
    AnyArray,
    fma,
    inline_kernel,
    kernel,
    load,
    maximum,
    reduce_max,
    reduce_sum_pairs,
    round_nearest,
    splat,
    store,
)

type PackedPanels = NDArray[np.uint8]  # one panel per row, in the layout that `x86` describes


class QuantizationLimits(NamedTuple):
    """Upper bounds on the quantized values, from which a row's scale follows."""

    max_magnitude: float
    max_norm: float  # the L2 norm of each half block; rounding adds less than 3


# These limits keep the 16-bit sums of `x86` exact: 2 * (64 + 63) * 127 and (150 + 3) * (210 + 3) are less
# than 2^15. They apply on every CPU, so that all CPUs compute the same results.
WEIGHT_LIMITS = QuantizationLimits(63.0, 150.0)
INPUT_LIMITS = QuantizationLimits(127.0, 210.0)
EMBEDDING_LIMITS = QuantizationLimits(127.0, np.inf)  # embedding tables are never multiplied
_DITHERED_INPUT_LIMITS = QuantizationLimits(126.0, 207.0)  # dithering can double the rounding error

_PANELS_PER_GROUP = 4  # a group of panels stays in the cache while a chunk of rows is multiplied by it
_ROWS_PER_CHUNK = 192

# Uniform noise in (-0.5, 0.5). The second permutation lets a vector load start anywhere in the first.
_NOISE_PERIOD = 1 << 12
_DITHER_NOISE = (
    ((np.random.default_rng(0).permuted([range(_NOISE_PERIOD)] * 2, axis=1) + 0.5) / _NOISE_PERIOD - 0.5)
    .astype(np.float32)
    .reshape(1, -1)
)


@inline_kernel
def _quantize_chunk(
    x: FloatArray,
    start_row: int,
    row_count: int,
    limits: QuantizationLimits,
    dither: bool,
    quantized: Int8Array,
    scales: FloatArray,
    compensation: Int32Array,
) -> None:
    """Quantize `row_count` rows of `x` into the first rows of `quantized`, `scales` and `compensation`."""
    column_count = x.shape[1]
    for row in range(row_count):
        max_magnitudes = splat(1e-20)
        max_squared_norm = np.float32(0)
        for block_start in range(0, column_count, BLOCK_SIZE):
            squares = splat(0)
            for column in range(block_start, min(block_start + BLOCK_SIZE, column_count), LANES):
                values = load(x, start_row + row, column)
                max_magnitudes = maximum(max_magnitudes, maximum(values, values * -1))
                squares = fma(values, values, squares)
            first_half_sum, second_half_sum = reduce_sum_pairs(squares)
            max_squared_norm = max(max_squared_norm, first_half_sum, second_half_sum)
        scales[row] = max(
            reduce_max(max_magnitudes) / limits.max_magnitude, np.sqrt(max_squared_norm) / limits.max_norm
        )
    for row in range(row_count):
        inverse_scale = np.float32(1) / scales[row]
        noise_offset = np.float32(inverse_scale).view(np.int32)  # the low mantissa bits are pseudo-random
        for block_start in range(0, column_count, BLOCK_SIZE):
            sums = splat(0)
            for column in range(block_start, min(block_start + BLOCK_SIZE, column_count), LANES):
                values = load(x, start_row + row, column) * inverse_scale
                if dither:
                    values += load(_DITHER_NOISE, 0, (noise_offset + column) & (_NOISE_PERIOD - 1))
                values = round_nearest(values)
                store(quantized, row, column, values)
                sums += values
            first_half_sum, second_half_sum = reduce_sum_pairs(sums)
            block = block_start // BLOCK_SIZE
            update_compensation(compensation, row, block, int(first_half_sum), int(second_half_sum))


@kernel
def quantize_rows(x: FloatArray, limits: QuantizationLimits) -> tuple[Int8Array, FloatArray]:
    """Return the quantized values and one scale per row, so that no row depends on the rest of its batch."""
    quantized = np.empty(x.shape, np.int8)
    scales = np.empty(len(x), np.float32)
    compensation = np.empty((len(x), x.shape[1] // BLOCK_SIZE + 1), np.int32)
    _quantize_chunk(x, 0, len(x), limits, False, quantized, scales, compensation)
    return quantized, scales


@kernel
def allocate_panels(output_size: int, input_size: int) -> PackedPanels:
    """Allocate uninitialized panels in whole groups, aligned to a cache line."""
    panel_count = -(-output_size // (LANES * _PANELS_PER_GROUP)) * _PANELS_PER_GROUP
    byte_count = panel_count * LANES * input_size
    buffer = np.empty(byte_count + CACHE_LINE_BYTES, np.uint8)
    start = CACHE_LINE_BYTES - np.int64(buffer.ctypes.data) % CACHE_LINE_BYTES
    return buffer[start : start + byte_count].reshape(panel_count, -1)


def pack_weights(weight: Int8Array) -> PackedPanels:
    """Pack a quantized weight of shape (outputs, inputs) for `matmul_packed`."""
    output_size, input_size = weight.shape
    panels = allocate_panels(output_size, input_size)
    cache_lines = panels.view(np.int32).reshape(len(panels), -1, LANES)[: output_size // LANES]
    cache_lines[:] = weight.view(np.int32).reshape(-1, LANES, input_size // 4).transpose(0, 2, 1)
    panels += ZERO_POINT
    return panels


@inline_kernel
def _store_with_epilogue(
    sums: Any,
    scale_and_bias: FloatArray,
    clamp_min: float,
    accumulate: bool,
    out: FloatArray,
    row: int,
    column: int,
) -> None:
    values = maximum(fma(sums, load(scale_and_bias, 0, column), load(scale_and_bias, 1, column)), clamp_min)
    store(out, row, column, values + load(out, row, column) if accumulate else values)


@kernel
def apply_epilogue(
    sums: AnyArray,
    row_scales: FloatArray,
    scale_and_bias: FloatArray,
    clamp_min: float,
    accumulate: bool,
    out: FloatArray,
) -> None:
    """Apply the scales, bias and clamp of `matmul_packed` to the result of an external matmul."""
    for row in range(len(out)):
        for column in range(0, out.shape[1], LANES):
            values = load(sums, row, column) * row_scales[row]
            _store_with_epilogue(values, scale_and_bias, clamp_min, accumulate, out, row, column)


@kernel
def matmul_packed(
    panels: PackedPanels,
    scale_and_bias: FloatArray,
    dither: bool,
    x: FloatArray,
    clamp_min: float,
    accumulate: bool,
    out: FloatArray,
) -> None:
    """Quantize `x`, and compute `maximum((x @ weight.T) * scale + bias, clamp_min)`. Requires AVX2.

    The result is written to `out`, or added if `accumulate` is true. `scale_and_bias` is (2, outputs).
    `dither` rounds `x` stochastically, so that values below half a quantization step count on average.
    """
    limits = _DITHERED_INPUT_LIMITS if dither else INPUT_LIMITS
    output_size = out.shape[1]
    max_chunk_size = min(len(x), _ROWS_PER_CHUNK)
    quantized = np.empty((max_chunk_size, x.shape[1] + CACHE_LINE_BYTES), np.int8)
    row_scales = np.empty(max_chunk_size, np.float32)
    compensation = np.empty((max_chunk_size, x.shape[1] // BLOCK_SIZE + 1), np.int32)
    sums = np.empty((TILE_ROWS, TILE_PANELS * LANES), np.int32)
    for chunk_start in range(0, len(x), _ROWS_PER_CHUNK):
        chunk_size = min(len(x) - chunk_start, _ROWS_PER_CHUNK)
        _quantize_chunk(x, chunk_start, chunk_size, limits, dither, quantized, row_scales, compensation)
        for group_start in range(0, len(panels), _PANELS_PER_GROUP):
            for row in range(0, chunk_size, TILE_ROWS):
                row_count = min(TILE_ROWS, chunk_size - row)
                # Successive tiles prefetch the panels of the next group in rotation.
                prefetch_distance = _PANELS_PER_GROUP + row // TILE_ROWS % TILE_PANELS
                for panel in range(group_start, group_start + _PANELS_PER_GROUP, TILE_PANELS):
                    matmul_tile(
                        quantized, compensation, row, row_count, panels, panel, prefetch_distance, sums
                    )
                    for i in range(row_count):
                        scale = row_scales[np.uint64(row + i)]
                        out_row = chunk_start + row + i
                        for tile_column in range(0, TILE_PANELS * LANES, LANES):
                            column = panel * LANES + tile_column
                            if column < output_size:
                                values = load(sums, i, tile_column) * scale
                                _store_with_epilogue(
                                    values, scale_and_bias, clamp_min, accumulate, out, out_row, column
                                )
