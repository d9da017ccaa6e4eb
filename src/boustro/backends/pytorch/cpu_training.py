"""The PyTorch ops for training on a CPU. Attention, recurrence and the loss use the CPU engine's kernels."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple, Self

import numpy as np
import torch
from torch import Tensor

from boustro.arrays import FloatArray, IntArray, PackedSequences
from boustro.backends.cpu.kernels.attention import compute_cached_attention
from boustro.backends.interface import (
    AttentionPattern,
    Embedding,
    Gru,
    Linear,
    Lstm,
    OutputHead,
    SequenceLayout,
    SourceTokenBias,
    VarlenAttention,
)
from boustro.backends.pytorch.autograd import (
    ROW_MULTIPLE,
    AttentionFunction,
    CrossEntropyFunction,
    GruFunction,
    LstmFunction,
    get_copy_tensors,
    matmul_float,
    to_array,
)
from boustro.backends.pytorch.dropout import DropoutOps
from boustro.backends.pytorch.int8_training import Int8Linear, matmul_int8
from boustro.backends.pytorch.reference import TorchPrediction


class SampledVocabulary(NamedTuple):
    """The tokens of a sampled softmax. They must include every label and every token that can be copied."""

    tokens: IntArray  # ascending
    importance_weights: FloatArray  # the number of vocabulary tokens that each sampled token represents


class CpuTrainingPrediction(TorchPrediction):
    matmul = staticmethod(matmul_float)

    def compute_loss(
        self, labels: IntArray, smoothing: float, sampled_vocabulary: SampledVocabulary | None = None
    ) -> Tensor:
        """Return the summed unsmoothed cross-entropy, with the gradient of the label-smoothed loss."""
        if sampled_vocabulary is None:
            vocab_size = len(self.weight)
            return self._compute_cross_entropy(
                labels, smoothing * np.full(vocab_size, 1 / vocab_size, np.float32)
            )
        tokens, importance_weights = sampled_vocabulary
        return self._restrict_vocabulary(sampled_vocabulary)._compute_cross_entropy(
            tokens.searchsorted(labels), smoothing * (importance_weights / importance_weights.sum())
        )

    def _restrict_vocabulary(self, sampled_vocabulary: SampledVocabulary) -> Self:
        """Return the prediction over the sampled tokens only, with the importance-sampling correction."""
        tokens, importance_weights = sampled_vocabulary
        indices = torch.from_numpy(tokens)
        weight = self.weight.index_select(0, indices)
        bias = torch.from_numpy(np.log(importance_weights))
        if self.bias is not None:
            bias = bias + self.bias.index_select(0, indices)
        copy_mechanism = self.copy_mechanism
        if copy_mechanism is not None:
            sources = copy_mechanism.sources
            sampled_sources = PackedSequences(tokens.searchsorted(sources.tokens), sources.offsets)
            copy_mechanism = replace(copy_mechanism, sources=sampled_sources)
        if isinstance(copy_mechanism, SourceTokenBias):
            token_bias = copy_mechanism.token_bias.index_select(0, indices)
            copy_mechanism = replace(copy_mechanism, token_bias=token_bias)
        return replace(self, weight=weight, bias=bias, copy_mechanism=copy_mechanism)

    def _compute_cross_entropy(self, labels: IntArray, smoothing_mass: FloatArray) -> Tensor:
        tensors = self.x, self.weight, self.bias, *get_copy_tensors(self.copy_mechanism)
        loss: Tensor = CrossEntropyFunction.apply(
            self.matmul, labels, smoothing_mass, self.copy_mechanism, *tensors
        )
        return loss


class CpuTrainingOps(DropoutOps):
    """`Ops` that pad rows to a multiple of `ROW_MULTIPLE`. Attention, recurrence and the loss skip those."""

    def create_embedding(self, name: str, position_table: FloatArray | None = None) -> Embedding:
        embedding = super().create_embedding(name, position_table)

        def embed_tokens(tokens: IntArray, positions: IntArray | None = None) -> Tensor:
            x: Tensor = embedding(
                _pad_indices(tokens), None if positions is None else _pad_indices(positions)
            )
            return x

        return embed_tokens

    def create_gru(self, name: str) -> Gru:
        def run_gru(inputs: Tensor, layout: SequenceLayout, initial_state: Tensor | None = None) -> Tensor:
            hidden_states: Tensor = GruFunction.apply(inputs, self.weights[name], initial_state, layout)
            return hidden_states

        return run_gru

    def create_lstm(self, name: str) -> Lstm:
        def run_lstm(
            inputs: Tensor, layout: SequenceLayout, initial_state: Sequence[Tensor] | None = None
        ) -> tuple[Tensor, Tensor]:
            hidden_states, cell_states = LstmFunction.apply(inputs, self.weights[name], initial_state, layout)
            return hidden_states, cell_states

        return run_lstm

    def create_output_head(self, name: str) -> OutputHead:
        return partial(CpuTrainingPrediction, *self._get_weight_and_bias(name))

    def gather_rows(self, x: Tensor, rows: IntArray) -> Tensor:
        return super().gather_rows(x, _pad_indices(rows))

    def compute_attention(
        self, queries: Tensor, memory: Tensor, pattern: AttentionPattern, num_heads: int, attention_size: int
    ) -> Tensor:
        out: Tensor
        if isinstance(pattern, VarlenAttention):
            out = AttentionFunction.apply(queries, memory, pattern, num_heads, attention_size)
        else:  # decoding steps never need a gradient
            out = queries.new_zeros(len(queries), attention_size)
            compute_cached_attention(to_array(queries), to_array(memory), *pattern, num_heads, to_array(out))
        return out


class _Int8TrainingPrediction(CpuTrainingPrediction):
    matmul = staticmethod(matmul_int8)


class Int8TrainingOps(CpuTrainingOps):
    """`CpuTrainingOps` with int8 matmuls in the linear layers and the output layer."""

    def _create_base_linear(self, name: str) -> Linear:
        return Int8Linear(*self._get_weight_and_bias(name))

    def create_output_head(self, name: str) -> OutputHead:
        return partial(_Int8TrainingPrediction, *self._get_weight_and_bias(name))


def _pad_indices(indices: IntArray) -> IntArray:
    return np.concatenate([indices, np.zeros(-len(indices) % ROW_MULTIPLE, np.int64)])
