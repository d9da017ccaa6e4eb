"""Stochastic rounding in the int8 GEMM for training."""

import numpy as np
import pytest

from boustro.backends.cpu.kernels import x86
from boustro.backends.cpu.kernels.int8_training_gemm import matmul, matmul_transposed


@pytest.mark.skipif(not x86.INSTRUCTION_SET, reason="int8 training requires AVX2")
@pytest.mark.parametrize(("dither", "expected_mean"), [(False, 0), (True, 1.023)])
def test_only_dithering_preserves_values_below_half_a_quantization_step(dither, expected_mean):
    # The first column of `a` sets each row's scale, and `b` sums the other 1,023 columns.
    a = np.full((528, 1024), 1e-3, np.float32)
    a[:, 0] = np.random.default_rng(0).uniform(1, 2, len(a))
    b = np.ones((1024, 16), np.float32)
    b[0] = 0
    out = np.empty((len(a), 16), np.float32)

    matmul(a, b, np.empty(0, np.float32), dither, -np.inf, False, out)
    assert out.mean() == pytest.approx(expected_mean, abs=0.02)

    matmul_transposed(a.T[:256].copy(), b[:256], dither, out)
    assert out.mean() == pytest.approx(expected_mean * 255 / 1023, abs=0.01)
