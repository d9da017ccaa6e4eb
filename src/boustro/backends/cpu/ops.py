"""The layers and ops of the CPU engine. Layers are immutable, so threads can share them."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from boustro.arrays import FloatArray, IntArray
from boustro.backends.cpu.gemm import Gemm, create_float32_gemm, create_int8_gemm
from boustro.backends.cpu.kernels import activations, attention, int8_gemm, recurrent, rowwise
from boustro.backends.cpu.output_layer import CpuPrediction, OutputLayer
from boustro.backends.interface import (
    NORM_EPSILON,
    AttentionPattern,
    CachedAttention,
    OutputHead,
    SequenceLayout,
)
from boustro.system.simd import LANES, AnyArray

# ReLU is absent because the GEMM's epilogue applies it.
_IN_PLACE_ACTIVATIONS: dict[str, Callable[[FloatArray], None]] = {
    "gelu": activations.apply_gelu,
    "gelu_tanh": lambda x: activations.apply_sigmoid_gate(x, 1.5957691216, 1.5957691216 * 0.044715),
    "silu": lambda x: activations.apply_sigmoid_gate(x, 1.0, 0.0),
}
# The exponent that moves the scale of each weight column to the inputs (SmoothQuant, Xiao et al. 2023).
_MIGRATION_STRENGTH = 0.7


@dataclass(frozen=True)
class CpuEmbedding:
    table: AnyArray
    row_scales: FloatArray
    position_table: FloatArray  # empty if there are no position embeddings

    def __call__(self, tokens: IntArray, positions: IntArray | None = None) -> FloatArray:
        out = np.empty((len(tokens), self.table.shape[1]), np.float32)
        if positions is None:  # with an empty position table, the kernel ignores its positions
            rowwise.embed_tokens(self.table, self.row_scales, tokens, self.position_table[:0], tokens, out)
        else:
            rowwise.embed_tokens(self.table, self.row_scales, tokens, self.position_table, positions, out)
        return out


@dataclass(frozen=True)
class CpuNorm:
    weight_and_bias: FloatArray  # (2, features)
    epsilon: float = NORM_EPSILON
    subtract_mean: bool = True

    def __call__(self, x: FloatArray) -> FloatArray:
        out = np.empty_like(x)
        rowwise.normalize_rows(x, self.weight_and_bias, self.epsilon, self.subtract_mean, out)
        return out


@dataclass(frozen=True)
class CpuLinear:
    gemm: Gemm
    output_size: int

    def __call__(self, x: FloatArray, clamp_min: float = -np.inf) -> FloatArray:
        out = np.empty((len(x), self.output_size), np.float32)
        self.gemm(x, clamp_min, False, out)
        return out

    def apply_with_activation(self, x: FloatArray, activation: str) -> FloatArray:
        if activation == "relu":
            return self(x, clamp_min=0.0)
        out = self(x)
        _IN_PLACE_ACTIVATIONS[activation](out)
        return out

    def add_to_residual(self, residual: FloatArray, x: FloatArray) -> FloatArray:
        self.gemm(x, -np.inf, True, residual)
        return residual


@dataclass(frozen=True)
class CpuGru:
    packed_weight: FloatArray

    def __call__(
        self, inputs: FloatArray, layout: SequenceLayout, initial_state: FloatArray | None = None
    ) -> FloatArray:
        return recurrent.run_gru(inputs, self.packed_weight, layout, initial_state).hidden_states


@dataclass(frozen=True)
class CpuLstm:
    packed_weight: FloatArray

    def __call__(
        self, inputs: FloatArray, layout: SequenceLayout, initial_state: Sequence[FloatArray] | None = None
    ) -> tuple[FloatArray, FloatArray]:
        result = recurrent.run_lstm(inputs, self.packed_weight, layout, initial_state)
        return result.hidden_states, result.cell_states


class CpuOps:
    """The `Ops` of the CPU engine. `precision` is "int8" or "float32"."""

    def __init__(self, weights: Mapping[str, FloatArray], precision: str) -> None:
        self._weights = weights
        self._is_float32 = precision == "float32"
        self._embedding_tables: dict[str, tuple[AnyArray, FloatArray]] = {}  # shared by encoder and decoder

    def create_embedding(self, name: str, position_table: FloatArray | None = None) -> CpuEmbedding:
        if name not in self._embedding_tables:
            weight = self._weights[name]
            self._embedding_tables[name] = (
                (weight, np.ones(len(weight), np.float32))
                if self._is_float32
                else int8_gemm.quantize_rows(weight, int8_gemm.EMBEDDING_LIMITS)
            )
        table, row_scales = self._embedding_tables[name]
        if position_table is None:
            position_table = np.empty((0, 0), np.float32)
        return CpuEmbedding(table, row_scales * table.shape[1] ** 0.5, position_table)

    def create_norm(self, name: str, epsilon: float = NORM_EPSILON) -> CpuNorm:
        weight = self._weights[f"{name}.gain"]
        bias = self._weights.get(f"{name}.bias")
        if bias is None:
            return CpuNorm(np.stack([weight, np.zeros_like(weight)]), epsilon, subtract_mean=False)
        return CpuNorm(np.stack([weight, bias]), epsilon)

    def create_non_affine_norm(self, feature_count: int) -> CpuNorm:
        return CpuNorm(np.array([[1] * feature_count, [0] * feature_count], np.float32))

    def create_linear(self, name: str) -> CpuLinear:
        return self._create_padded_linear(name, self._weights[name])

    def _create_padded_linear(self, name: str, weight: FloatArray) -> CpuLinear:
        """Pad the outputs with -inf to a multiple of `LANES`. Only an output layer needs the padding."""
        weight = np.ascontiguousarray(weight)
        bias = self._weights.get(f"{name}.bias", np.zeros(len(weight), np.float32))
        if padding := -len(weight) % LANES:
            weight = np.pad(weight, ((0, padding), (0, 0)))
            bias = np.pad(bias, (0, padding), constant_values=-np.inf)
        create_gemm = create_float32_gemm if self._is_float32 else create_int8_gemm
        return CpuLinear(create_gemm(weight, bias), len(bias))

    def create_gru(self, name: str) -> CpuGru:
        return CpuGru(recurrent.pack_weights(self._weights[name].T))

    def create_lstm(self, name: str) -> CpuLstm:
        return CpuLstm(recurrent.pack_weights(self._weights[name].T))

    def create_output_head(self, name: str) -> OutputHead:
        """Center and rescale the weight columns before quantizing them.

        A pretrained output layer has a large mean over the vocabulary, and its smallest weights multiply its
        largest inputs. In int8, that would cause more error than all other layers together.
        """
        weight = self._weights[name]
        mean_weight = weight.mean(axis=0, dtype=np.float64).astype(np.float32)
        weight = weight - mean_weight
        column_norms = np.einsum("vf,vf->f", weight, weight) ** 0.5
        input_scales = (column_norms / (column_norms.max() + 1e-20) + 1e-4) ** _MIGRATION_STRENGTH
        weight /= input_scales
        linear = self._create_padded_linear(name, weight)
        return partial(CpuPrediction, OutputLayer(linear, len(weight), input_scales, mean_weight))

    def get_weight(self, name: str) -> FloatArray:
        return self._weights[name]

    def get_frozen_weight(self, name: str) -> FloatArray:
        return self._weights[name]

    def allocate_rows(self, row_count: int, feature_count: int, like: AnyArray | None = None) -> AnyArray:
        return np.empty((row_count, feature_count), np.float32 if like is None else like.dtype)

    def compact_memory(self, x: FloatArray, feature_count: int) -> AnyArray:
        """Store keys and values in bfloat16 for int8 models: reading them dominates a step's attention."""
        out: AnyArray = np.empty((len(x), feature_count), np.float32 if self._is_float32 else np.uint16)
        rowwise.copy_last_features(x, out)
        return out

    def gather_rows(self, x: FloatArray, rows: IntArray) -> FloatArray:
        return x.take(rows, axis=0)

    def concatenate(self, parts: Sequence[FloatArray], axis: int = 1) -> FloatArray:
        return np.concatenate(parts, axis)

    def max_pool(self, x: FloatArray, offsets: IntArray) -> FloatArray:
        return np.maximum.reduceat(x, offsets[:-1])

    def exp(self, x: FloatArray) -> FloatArray:
        return np.exp(x)

    def tanh(self, x: FloatArray) -> FloatArray:
        return np.tanh(x)

    def maximum(self, a: FloatArray, b: FloatArray) -> FloatArray:
        return np.maximum(a, b)

    def apply_dropout(self, x: FloatArray, rate: float | None = None) -> FloatArray:
        return x

    def compute_attention(
        self,
        queries: FloatArray,
        memory: FloatArray,
        pattern: AttentionPattern,
        num_heads: int,
        attention_size: int,
    ) -> FloatArray:
        out = np.empty((len(queries), attention_size), np.float32)
        if isinstance(pattern, CachedAttention):
            attention.compute_cached_attention(queries, memory, *pattern, num_heads, out)
        else:
            attention.compute_varlen_attention(
                queries, memory, *attention.unpack_pattern(pattern), num_heads, out
            )
        return out
