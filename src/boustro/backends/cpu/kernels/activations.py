"""GELU and SiLU, in place. The feature count must be a multiple of 16."""

from typing import Any

from boustro.arrays import FloatArray
from boustro.system.simd import LANES, exp, fma, inline_kernel, kernel, load, maximum, sigmoid, splat, store


@inline_kernel
def _compute_normal_tail(x: Any) -> Any:
    """Return P(Z > x) for a standard normal Z and x >= 0 (Abramowitz and Stegun 26.2.17)."""
    t = splat(1) / fma(x, 0.2316419, 1)
    series = fma(fma(fma(fma(t, 1.330274429, -1.821255978), t, 1.781477937), t, -0.356563782), t, 0.31938153)
    return series * t * exp(x * x * -0.5) * 0.3989422804


@kernel
def apply_gelu(x: FloatArray) -> None:
    for row in range(len(x)):
        for column in range(0, x.shape[1], LANES):
            values = load(x, row, column)
            magnitudes = maximum(values, values * -1)
            store(x, row, column, maximum(values, 0) - magnitudes * _compute_normal_tail(magnitudes))


@kernel
def apply_sigmoid_gate(x: FloatArray, linear_coefficient: float, cubic_coefficient: float) -> None:
    """Compute `x * sigmoid(linear_coefficient * x + cubic_coefficient * x³)`: SiLU, or the tanh GELU."""
    for row in range(len(x)):
        for column in range(0, x.shape[1], LANES):
            values = load(x, row, column)
            gate = sigmoid(values * fma(values * values, cubic_coefficient, linear_coefficient))
            store(x, row, column, values * gate)
