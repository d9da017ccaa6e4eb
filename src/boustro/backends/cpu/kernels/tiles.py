"""A tiled float32 matmul to inline into kernels, for matrices too small to repay a library call."""

import numpy as np

from boustro.arrays import FloatArray
from boustro.system.simd import LANES, fma, inline_kernel, load, splat, store

TILE_ROWS = 4


@inline_kernel
def matmul_tiled(
    a: FloatArray, b: FloatArray, out: FloatArray, row_count: int, inner_size: int, column_count: int
) -> None:
    """Compute `out = a @ b` in tiles of `TILE_ROWS` by `LANES`.

    The arrays must be padded to whole tiles. The padding of `out` gets unspecified values.
    """
    for i in range(0, row_count, TILE_ROWS):
        for j in range(0, column_count, LANES):
            sum0 = sum1 = sum2 = sum3 = splat(0)
            for k in range(inner_size):
                vector = load(b, k, j)
                row, column = np.uint64(i), np.uint64(k)  # unsigned indices skip Numba's wraparound check
                sum0 = fma(vector, a[row, column], sum0)
                sum1 = fma(vector, a[row + np.uint64(1), column], sum1)
                sum2 = fma(vector, a[row + np.uint64(2), column], sum2)
                sum3 = fma(vector, a[row + np.uint64(3), column], sum3)
            store(out, i, j, sum0)
            store(out, i + 1, j, sum1)
            store(out, i + 2, j, sum2)
            store(out, i + 3, j, sum3)
