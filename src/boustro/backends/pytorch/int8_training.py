"""Int8 matmuls for training, which are more than twice as fast as float32 on a CPU without bfloat16.

Weights, activations and gradients stay in float32. Each matmul quantizes its own operands, with an error of
about 2%, which is far below the gradient noise between batches. The gradient of the logits is dithered,
because most of its values are below half a quantization step and would round to zero.
"""

from dataclasses import dataclass
from math import inf
from typing import Any

import numpy as np
import torch
from torch import Tensor

from boustro.arrays import FloatArray
from boustro.backends.cpu.kernels.int8_training_gemm import matmul, matmul_transposed, transpose_matrix
from boustro.backends.pytorch.reference import TorchLinear
from boustro.system.simd import LANES

_EMPTY_BIAS = np.empty(0, np.float32)


def _to_row_major(matrix: FloatArray) -> FloatArray:
    if matrix.flags.c_contiguous:
        return matrix
    return transpose_matrix(matrix.T) if matrix.flags.f_contiguous else np.ascontiguousarray(matrix)


def _is_lane_aligned(*sizes: int) -> bool:
    """Check that the kernels accept these sizes. They process whole vectors, and do not check bounds."""
    return not any(size % LANES for size in sizes)


def _matmul_arrays(
    a: FloatArray, b: FloatArray, bias: FloatArray, dither: bool, clamp_min: float, out: FloatArray
) -> None:
    assert _is_lane_aligned(*a.shape, *b.shape)
    if a.flags.c_contiguous or len(bias) or clamp_min > -inf:
        matmul(_to_row_major(a), _to_row_major(b), bias, dither, clamp_min, False, out)
    else:
        matmul_transposed(_to_row_major(a.T), _to_row_major(b), dither, out)


def matmul_int8(
    a: Tensor, b: Tensor, bias: Tensor | None = None, *, dither: bool = False, clamp_min: float = -inf
) -> Tensor:
    """Return `maximum(a @ b + bias, clamp_min)`, without a gradient. `dither` rounds `a` stochastically."""
    out = torch.empty(a.shape[0], b.shape[1])
    bias_array = _EMPTY_BIAS if bias is None else bias.numpy(force=True)
    _matmul_arrays(a.numpy(force=True), b.numpy(force=True), bias_array, dither, clamp_min, out.numpy())
    return out


def batch_matmul_int8(a: Tensor, b: Tensor) -> Tensor:
    """Compute `torch.bmm(a, b)` in int8, or in float32 unless all matrix sizes are multiples of `LANES`."""
    if not _is_lane_aligned(*a.shape[1:], b.shape[2]):
        return a @ b
    out = torch.empty(len(a), a.shape[1], b.shape[2])
    for left, right, result in zip(a.numpy(), b.numpy(), out.numpy(), strict=True):
        _matmul_arrays(left, right, _EMPTY_BIAS, False, -inf, result)
    return out


class _Int8LinearFunction(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, x: Tensor, weight: Tensor, bias: Tensor | None, fuse_relu: bool) -> Tensor:
        out = matmul_int8(x, weight.T, bias, clamp_min=0.0 if fuse_relu else -inf)
        context.save_for_backward(x, weight, out if fuse_relu else None)
        return out

    @staticmethod
    def backward(context: Any, *out_grads: Tensor) -> tuple[Tensor | None, ...]:
        x, weight, relu_output = context.saved_tensors
        (grad,) = out_grads
        if relu_output is not None:
            grad = torch.ops.aten.threshold_backward(grad, relu_output, 0)
        # The kernel transposes its left operand, so the narrower matrix goes there.
        if weight.shape[0] > weight.shape[1]:
            weight_grad = torch.from_numpy(transpose_matrix(matmul_int8(x.T, grad).numpy()))
        else:
            weight_grad = matmul_int8(grad.T, x)
        x_grad = matmul_int8(grad, weight)
        bias_grad = grad.sum(0) if context.needs_input_grad[2] else None
        return x_grad, weight_grad, bias_grad, None


@dataclass(frozen=True)
class Int8Linear(TorchLinear):
    """A linear layer whose forward and backward matmuls are int8. Unaligned sizes fall back to float32."""

    def __call__(self, x: Tensor) -> Tensor:
        if not self._can_use_int8(x):
            return super().__call__(x)
        out: Tensor = _Int8LinearFunction.apply(x, self.weight, self.bias, False)
        return out

    def apply_with_activation(self, x: Tensor, activation: str) -> Tensor:
        if activation != "relu" or not self._can_use_int8(x):
            return super().apply_with_activation(x, activation)
        out: Tensor = _Int8LinearFunction.apply(x, self.weight, self.bias, True)
        return out

    def _can_use_int8(self, x: Tensor) -> bool:
        return _is_lane_aligned(len(x), *self.weight.shape)
