"""The layers and ops in plain PyTorch: the CPU engine's oracle, and the base for training and for CUDA."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from boustro.arrays import FloatArray, IntArray
from boustro.backends.interface import (
    NORM_EPSILON,
    AttentionPattern,
    CopyMechanism,
    CopyPointer,
    Embedding,
    Gru,
    Linear,
    Lstm,
    Norm,
    OutputHead,
    SequenceLayout,
    SourceTokenBias,
    TopKResult,
)
from boustro.backends.pytorch.padding import PaddedAttention, pad_pattern, pad_row_indices, to_device
from boustro.special_tokens import RESERVED_ID_COUNT

_MIN_POINTER_PROBABILITY = 1e-37  # keeps the logarithm and its gradient finite
_ACTIVATION_BY_NAME: dict[str, Callable[[Tensor], Tensor]] = {
    "relu": torch.relu_,
    "gelu": functional.gelu,
    "gelu_tanh": partial(functional.gelu, approximate="tanh"),
    "silu": functional.silu,
}


@dataclass(frozen=True)
class TorchEmbedding:
    weight: Tensor
    position_table: Tensor | None

    def __call__(self, tokens: IntArray, positions: IntArray | None = None) -> Tensor:
        device = self.weight.device
        scale = self.weight.shape[1] ** 0.5
        x = functional.embedding(to_device(tokens, device), self.weight, sparse=device.type == "cpu")
        if self.position_table is None or positions is None:
            return x.mul(scale)
        return torch.add(self.position_table.index_select(0, to_device(positions, device)), x, alpha=scale)


@dataclass(frozen=True)
class TorchNorm:
    feature_count: int
    weight: Tensor | None = None
    bias: Tensor | None = None
    epsilon: float = NORM_EPSILON

    def __call__(self, x: Tensor) -> Tensor:
        if self.weight is not None and self.bias is None:
            return functional.rms_norm(x, [self.feature_count], self.weight, self.epsilon)
        return functional.layer_norm(x, (self.feature_count,), self.weight, self.bias, self.epsilon)


@dataclass(frozen=True)
class TorchLinear:
    weight: Tensor
    bias: Tensor | None

    def __call__(self, x: Tensor) -> Tensor:
        return functional.linear(x, self.weight, self.bias)

    def apply_with_activation(self, x: Tensor, activation: str) -> Tensor:
        return _ACTIVATION_BY_NAME[activation](self(x))

    def add_to_residual(self, residual: Tensor, x: Tensor) -> Tensor:
        return residual + self(x)


def _run_recurrence(
    run_cell: Callable[..., list[Tensor]],
    inputs: Tensor,
    layout: SequenceLayout,
    initial_state: Sequence[Tensor],
) -> list[Tensor]:
    """Return each state tensor after every token. `run_cell(x, *state)` advances the active sequences."""
    order, (start_rows, lengths, row_stride) = layout.compute_schedule()
    rows_by_step = [start_rows[lengths > step] + step * row_stride for step in range(lengths[0])]
    time_major_rows = np.concatenate(rows_by_step)
    state = [tensor[to_device(order, tensor.device)] for tensor in initial_state]
    state_by_step = []
    for x in inputs[to_device(time_major_rows, inputs.device)].split(list(map(len, rows_by_step))):
        state = run_cell(x, *(tensor[: len(x)] for tensor in state))
        state_by_step.append(state)
    inverse_permutation = to_device(np.argsort(time_major_rows), inputs.device)
    return [torch.cat(tensors)[inverse_permutation] for tensors in zip(*state_by_step, strict=True)]


def _run_gru(
    weight: Tensor, inputs: Tensor, layout: SequenceLayout, initial_state: Tensor | None = None
) -> Tensor:
    reset_weight, update_weight, candidate_weight = (chunk.T for chunk in weight.chunk(3))

    def run_cell(x: Tensor, hidden: Tensor) -> list[Tensor]:
        reset_input, update_input, candidate_input = x.chunk(3, 1)
        reset_gate = reset_input.addmm(hidden, reset_weight).sigmoid()
        update_gate = update_input.addmm(hidden, update_weight).sigmoid()
        candidate = candidate_input.addmm(reset_gate * hidden, candidate_weight).tanh()
        return [candidate.lerp(hidden, update_gate)]

    if initial_state is None:
        initial_state = inputs.new_zeros(len(layout.offsets), weight.shape[1])
    return _run_recurrence(run_cell, inputs, layout, [initial_state])[0]


def _run_lstm(
    weight: Tensor, inputs: Tensor, layout: SequenceLayout, initial_state: Sequence[Tensor] | None = None
) -> tuple[Tensor, Tensor]:
    def run_cell(x: Tensor, hidden: Tensor, cell: Tensor) -> list[Tensor]:
        input_gate, forget_gate, candidate, output_gate = x.addmm(hidden, weight.T).chunk(4, 1)
        cell = forget_gate.sigmoid() * cell + input_gate.sigmoid() * candidate.tanh()
        return [output_gate.sigmoid() * cell.tanh(), cell]

    if not initial_state:
        zeros = inputs.new_zeros(len(layout.offsets), weight.shape[1])
        initial_state = zeros, zeros
    hidden_states, cell_states = _run_recurrence(run_cell, inputs, layout, initial_state)
    return hidden_states, cell_states


@dataclass(frozen=True)
class TorchPrediction:
    """The next-token distributions for the decoder outputs `x`."""

    weight: Tensor
    bias: Tensor | None
    x: Tensor
    copy_mechanism: CopyMechanism = None

    def select_top_k(
        self,
        k: int,
        end_tokens: IntArray,
        banned: IntArray | None = None,
        extra_tokens: IntArray | None = None,
    ) -> TopKResult:
        log_probs = self.log_softmax()[: len(end_tokens)]
        allowed_log_probs = log_probs
        if banned is not None and banned.size:  # padding becomes 0, a reserved id
            banned_indices = to_device(np.maximum(banned, 0), log_probs.device)
            allowed_log_probs = log_probs.scatter(1, banned_indices, -torch.inf)
        text_log_probs = allowed_log_probs[:, RESERVED_ID_COUNT:]
        if k > text_log_probs.shape[1]:
            text_log_probs = functional.pad(text_log_probs, (0, k), value=-torch.inf)
        top_log_probs, top_indices = text_log_probs.topk(k)
        tokens = top_indices.numpy(force=True) + RESERVED_ID_COUNT
        token_log_probs = top_log_probs.numpy(force=True)
        if extra_tokens is not None:
            extra_indices = to_device(np.maximum(extra_tokens, 0), log_probs.device)
            extra_log_probs = log_probs.gather(1, extra_indices).numpy(force=True)
            tokens = np.hstack([tokens, extra_tokens])
            token_log_probs = np.hstack(
                [token_log_probs, np.where(extra_tokens < 0, -np.inf, extra_log_probs)]
            )
        return TopKResult(tokens, token_log_probs, _gather_columns(log_probs, end_tokens))

    def compute_log_probs(self, tokens: IntArray) -> FloatArray:
        return _gather_columns(self.log_softmax(), tokens)

    def compute_probabilities(self) -> FloatArray:
        return self.log_softmax().exp().numpy(force=True)

    def log_softmax(self) -> Tensor:
        """Return the differentiable float32 log-probabilities, of shape (rows, vocab_size)."""
        logits = functional.linear(self.x, self.weight.to(self.x.dtype)).float()
        if self.bias is not None:
            logits = logits + self.bias
        if self.copy_mechanism is None:
            return logits.log_softmax(-1)
        return _log_softmax_with_copying(
            logits[: len(self.copy_mechanism.source_indices)], self.copy_mechanism
        )


def _log_softmax_with_copying(logits: Tensor, copy_mechanism: SourceTokenBias | CopyPointer) -> Tensor:
    device = logits.device
    sources = copy_mechanism.sources
    source_indices = to_device(copy_mechanism.source_indices, device)
    source_rows, is_token = (
        to_device(array, device)[source_indices] for array in pad_row_indices(sources.offsets)
    )
    source_tokens = to_device(sources.tokens, device)[source_rows]
    match copy_mechanism:
        case SourceTokenBias(token_bias=token_bias):
            source_indicator = torch.zeros_like(logits).scatter(1, source_tokens, 1)
            return torch.log_softmax(logits + source_indicator * token_bias, -1)
        case CopyPointer(queries=queries, keys=keys):
            scores = torch.einsum(
                "rf,rpf->rp", queries[: len(logits)], _index_rows(keys, source_rows)
            ).float()
            scores = (scores / keys.shape[1] ** 0.5).masked_fill(~is_token, -torch.inf)
            joint_probs = torch.cat([logits, scores], 1).softmax(-1)
            generation_probs, copy_probs = joint_probs.tensor_split([logits.shape[1]], 1)
            probabilities = generation_probs.scatter_add(1, source_tokens, copy_probs)
            return probabilities.clamp(min=_MIN_POINTER_PROBABILITY).log()


def _gather_columns(values: Tensor, columns: IntArray) -> FloatArray:
    """Return `values[i, columns[i]]` for each row i."""
    return values.gather(1, to_device(columns[:, None], values.device))[:, 0].numpy(force=True)


def _index_rows(x: Tensor, indices: Tensor) -> Tensor:
    """Return `x[indices]`. The backward pass of `index_select` is much faster than that of indexing."""
    return x.index_select(0, indices.flatten()).view(*indices.shape, -1)


class TorchOps:
    """The reference `Ops`, without dropout, on the device of the weights."""

    def __init__(self, weights: Mapping[str, Tensor | FloatArray]) -> None:
        self.weights = {name: torch.as_tensor(weight) for name, weight in weights.items()}
        self.device = self.weights["embedding"].device

    def create_embedding(self, name: str, position_table: FloatArray | None = None) -> Embedding:
        if position_table is None:
            return TorchEmbedding(self.weights[name], None)
        return TorchEmbedding(self.weights[name], to_device(position_table, self.device))

    def create_norm(self, name: str, epsilon: float = NORM_EPSILON) -> Norm:
        weight = self.weights[f"{name}.gain"]
        return TorchNorm(len(weight), weight, self.weights.get(f"{name}.bias"), epsilon)

    def create_non_affine_norm(self, feature_count: int) -> Norm:
        return TorchNorm(feature_count)

    def create_linear(self, name: str) -> Linear:
        return TorchLinear(*self._get_weight_and_bias(name))

    def create_gru(self, name: str) -> Gru:
        return partial(_run_gru, self.weights[name])

    def create_lstm(self, name: str) -> Lstm:
        return partial(_run_lstm, self.weights[name])

    def create_output_head(self, name: str) -> OutputHead:
        return partial(TorchPrediction, *self._get_weight_and_bias(name))

    def _get_weight_and_bias(self, name: str) -> tuple[Tensor, Tensor | None]:
        return self.weights[name], self.weights.get(f"{name}.bias")

    def get_weight(self, name: str) -> Tensor:
        return self.weights[name]

    def get_frozen_weight(self, name: str) -> FloatArray:
        return self.weights[name].numpy(force=True)

    def allocate_rows(self, row_count: int, feature_count: int, like: Tensor | None = None) -> Tensor:
        # Padded attention reads row 0 even before it is written, so the buffer must not contain NaN.
        return torch.zeros(row_count, feature_count)

    def compact_memory(self, x: Tensor, feature_count: int) -> Tensor:
        return x if x.shape[1] == feature_count else x[:, -feature_count:]

    def gather_rows(self, x: Tensor, rows: IntArray) -> Tensor:
        return x.index_select(0, to_device(rows, self.device))

    def concatenate(self, parts: Sequence[Tensor], axis: int = 1) -> Tensor:
        return torch.cat(list(parts), axis)

    def max_pool(self, x: Tensor, offsets: IntArray) -> Tensor:
        rows = to_device(pad_row_indices(offsets)[0], self.device)
        argmax_rows = rows.gather(1, x.detach()[rows].max(1).indices)
        # A subclass adds its padding rows in `gather_rows`.
        return self.gather_rows(x.gather(0, argmax_rows), np.arange(len(rows)))

    def exp(self, x: Tensor) -> Tensor:
        return x.exp()

    def tanh(self, x: Tensor) -> Tensor:
        return x.tanh()

    def maximum(self, a: Tensor, b: Tensor) -> Tensor:
        return a + (b - a).relu()  # its backward pass is much faster than that of torch.maximum

    def apply_dropout(self, x: Tensor, rate: float | None = None) -> Tensor:
        return x

    def compute_attention(
        self, queries: Tensor, memory: Tensor, pattern: AttentionPattern, num_heads: int, attention_size: int
    ) -> Tensor:
        padded = self._pad_pattern(pattern)
        q = _index_rows(queries[:, :attention_size], padded.query_rows).unflatten(2, (num_heads, -1))
        kv = _index_rows(memory[:, -2 * attention_size :], padded.key_rows)
        k, v = kv.unflatten(2, (2, num_heads, -1)).unbind(2)
        out = functional.scaled_dot_product_attention(
            q.transpose(1, 2),  # (sequences, heads, tokens, head size)
            k.transpose(1, 2),
            v.transpose(1, 2),
            padded.mask.to(q.dtype) if padded.mask.is_floating_point() else padded.mask,
        )
        if padded.has_no_keys is not None:
            out = out.masked_fill(padded.has_no_keys, 0)
        return out.transpose(1, 2).reshape(-1, attention_size).index_select(0, padded.unpadded_indices)

    def _pad_pattern(self, pattern: AttentionPattern) -> PaddedAttention:
        return pad_pattern(pattern, self.device)
