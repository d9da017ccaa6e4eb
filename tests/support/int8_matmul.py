"""A check of the int8 GEMM against NumPy's integer matmul. As a script, it prints the instruction set."""

import numpy as np

from boustro.backends.cpu.gemm import create_int8_gemm
from boustro.backends.cpu.kernels import int8_training_gemm, x86
from boustro.backends.cpu.kernels.int8_gemm import INPUT_LIMITS, WEIGHT_LIMITS, quantize_rows

# (rows, inputs, outputs): every tile height, more than one chunk of rows, and many blocks of inputs.
_MATMUL_SIZES = [*((row_count, 80, 48) for row_count in range(1, 8)), (200, 16, 16), (13, 4096, 144)]


def assert_int8_matmul_is_exact():
    rng = np.random.default_rng(0)
    for row_count, input_size, output_size in _MATMUL_SIZES:
        x = _make_worst_case_rows(rng, row_count, input_size)
        weight = _make_worst_case_rows(rng, output_size, input_size)
        bias = rng.normal(size=output_size).astype(np.float32)
        residual = rng.normal(size=(row_count, output_size)).astype(np.float32)
        quantized_x, row_scales = quantize_rows(x, INPUT_LIMITS)
        quantized_weight, weight_scales = quantize_rows(weight, WEIGHT_LIMITS)
        dequantized_x = quantized_x * row_scales[:, None]
        assert (np.abs(dequantized_x - x) <= 0.501 * row_scales[:, None]).all()
        integer_sums = quantized_x.astype(np.int64) @ quantized_weight.T.astype(np.int64)
        exact = integer_sums * row_scales[:, None] * weight_scales + bias

        gemm = create_int8_gemm(weight, bias)
        for clamp_min, accumulate, expected in [
            (-np.inf, False, exact),
            (0.0, False, np.maximum(exact, 0)),
            (-np.inf, True, exact + residual),
        ]:
            out = residual.copy()
            gemm(x, clamp_min, accumulate, out)
            assert (np.abs(out - expected) <= 1e-5 * np.maximum(1, np.abs(expected))).all()

        if x86.INSTRUCTION_SET:  # the training kernel quantizes the weights itself, and may round differently
            out = np.empty_like(residual)
            int8_training_gemm.matmul(x, weight.T.copy(), bias, False, -np.inf, False, out)
            rounding_error = (
                0.1 * np.abs(dequantized_x).max(1, keepdims=True) * weight_scales * input_size**0.5
            )
            assert (np.abs(out - exact) <= rounding_error + 1e-5 * (1 + np.abs(exact))).all()


def _make_worst_case_rows(rng, row_count, column_count):
    """Return heavy-tailed rows. The first are parallel and at the quantization limits, to maximize sums."""
    columns = np.arange(column_count)
    extreme_rows = [
        np.ones(column_count),
        -np.ones(column_count),
        np.zeros(column_count),
        np.where(columns % 64 < 2, 1, 0),
        np.where(columns % 16 < 2, 1, 0),
        np.where(columns % 4 >= 2, -1, 0),
    ]
    rows = rng.standard_t(3, (row_count, column_count))
    rows[: len(extreme_rows)] = extreme_rows[:row_count]
    return rows.astype(np.float32)


if __name__ == "__main__":
    assert_int8_matmul_is_exact()
    print(x86.INSTRUCTION_SET)
