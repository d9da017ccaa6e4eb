"""Matrix multiplication by constant weights, with the fastest kernel for the precision and the CPU."""

import os
from collections.abc import Callable
from functools import partial
from typing import Protocol

import numpy as np

from boustro.arrays import FloatArray
from boustro.backends.cpu.kernels import int8_gemm, x86
from boustro.system.simd import AnyArray


class Gemm(Protocol):
    """A matmul that holds its weight and bias."""

    def __call__(self, x: FloatArray, clamp_min: float, accumulate: bool, out: FloatArray, /) -> None:
        """Write `maximum(x @ weight.T + bias, clamp_min)` to `out`, or add it if `accumulate` is true."""


def create_int8_gemm(weight: FloatArray, bias: FloatArray) -> Gemm:
    """Quantize `weight`, of shape (outputs, inputs), and return its GEMM.

    On x86 this is a Numba kernel, which applies the epilogue while a tile is in the cache and has less call
    overhead than ONNX Runtime. Other CPUs use ONNX Runtime.
    """
    quantized_weight, weight_scales = int8_gemm.quantize_rows(weight, int8_gemm.WEIGHT_LIMITS)
    scale_and_bias = np.stack([weight_scales, bias])
    if x86.INSTRUCTION_SET:
        return partial(
            int8_gemm.matmul_packed, int8_gemm.pack_weights(quantized_weight), scale_and_bias, False
        )
    matmul = create_onnx_operator("MatMulInteger", np.int8, np.int32, quantized_weight.T)

    def run_gemm(x: FloatArray, clamp_min: float, accumulate: bool, out: FloatArray) -> None:
        quantized_x, row_scales = int8_gemm.quantize_rows(x, int8_gemm.INPUT_LIMITS)
        int8_gemm.apply_epilogue(matmul(quantized_x), row_scales, scale_and_bias, clamp_min, accumulate, out)

    return run_gemm


def create_float32_gemm(weight: FloatArray, bias: FloatArray) -> Gemm:
    """Return the GEMM of `weight`, of shape (outputs, inputs), in ONNX Runtime."""
    scale_and_bias = np.stack([np.ones_like(bias), bias])
    matmul = create_onnx_operator("MatMul", np.float32, np.float32, weight.T)

    def run_gemm(x: FloatArray, clamp_min: float, accumulate: bool, out: FloatArray) -> None:
        row_scales = np.ones(len(x), np.float32)
        int8_gemm.apply_epilogue(matmul(x), row_scales, scale_and_bias, clamp_min, accumulate, out)

    return run_gemm


def create_onnx_operator(
    operator: str, input_dtype: type[np.generic], output_dtype: type[np.generic], weight: AnyArray
) -> Callable[[AnyArray], AnyArray]:
    """Return a function of `x` that runs `operator(x, weight)` in ONNX Runtime, on the calling thread."""
    # Official builds of ONNX Runtime report usage to Microsoft unless this is set before they load.
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    import onnxruntime
    from onnx import helper, numpy_helper

    input_info, output_info = (
        helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(np.dtype(dtype)), None)
        for name, dtype in (("x", input_dtype), ("output", output_dtype))
    )
    graph = helper.make_graph(
        [helper.make_node(operator, ["x", "weight"], ["output"])],
        operator,
        [input_info],
        [output_info],
        [numpy_helper.from_array(weight, "weight")],
    )
    model = helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 13)])
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    # Each layer has its own session. A memory arena per layer would retain the buffers of its largest batch,
    # and they would never be in the CPU cache.
    options.enable_cpu_mem_arena = False
    options.enable_mem_pattern = False
    session = onnxruntime.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"])
    return lambda x: session.run(["output"], {"x": x})[0]
