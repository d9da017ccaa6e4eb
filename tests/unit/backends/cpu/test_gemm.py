"""The int8 GEMM for inference, with this CPU's instruction set."""

import numpy as np

from boustro.backends.cpu.gemm import create_int8_gemm
from support.int8_matmul import assert_int8_matmul_is_exact


def test_int8_matmul_matches_integer_arithmetic():
    assert_int8_matmul_is_exact()


def test_quantization_error_is_below_two_percent():
    x, weight = np.random.default_rng(0).normal(size=(2, 64, 512)).astype(np.float32)
    out = np.empty((64, 64), np.float32)
    create_int8_gemm(weight, np.zeros(64, np.float32))(x, -np.inf, False, out)
    assert (out - x @ weight.T).std() < 0.02 * out.std()
