"""The machine's int8 GEMM peak, and the operation count of a search."""

from collections.abc import Callable
from functools import partial
from timeit import repeat
from typing import Any
from unittest.mock import patch

import numpy as np

from boustro.backends.cpu import gemm, ops
from boustro.model_io.neural import NeuralBundle
from boustro.translation.neural import NeuralTranslator

_SIZES = [(192, 512, 512), (192, 1024, 1024), (96, 2048, 256), (600, 512, 2048)]


def measure_peaks() -> dict[str, float]:
    """Return each kernel's best operations per second on one core, over sizes and repeats."""
    rng, best_rates = np.random.default_rng(0), {"boustro": 0.0, "ONNX Runtime": 0.0}
    for rows, inputs, outputs in _SIZES:
        x, weight = (rng.normal(size=(n, inputs)).astype("f") for n in (rows, outputs))
        our_gemm = gemm.create_int8_gemm(weight, np.zeros(outputs, "f"))
        onnx_gemm = gemm.create_onnx_operator("MatMulInteger", np.uint8, np.int32, weight.T.astype(np.int8))
        calls: dict[str, Callable[[], Any]] = {
            "boustro": partial(our_gemm, x, -np.inf, False, np.empty((rows, outputs), "f")),
            "ONNX Runtime": partial(onnx_gemm, np.abs(x).astype(np.uint8)),
        }
        for name, call in calls.items():
            best_rates[name] = max(
                best_rates[name], 2 * rows * weight.size / min(repeat(call, number=1, repeat=50))
            )
    return best_rates


def count_operations(bundle: NeuralBundle, sources: list[str], **options: Any) -> int:
    """Count the multiplications and additions in the int8 matmuls of a search."""
    counts: list[int] = []

    def create_counting_gemm(weight: Any, bias: Any) -> gemm.Gemm:
        multiply, size = gemm.create_int8_gemm(weight, bias), weight.size

        def count_and_multiply(x: Any, *arguments: Any) -> None:
            counts.append(2 * len(x) * size)
            multiply(x, *arguments)

        return count_and_multiply

    with patch.object(ops, "create_int8_gemm", create_counting_gemm):
        NeuralTranslator(bundle).translate(sources, protect=False, **options)
    return sum(counts)
