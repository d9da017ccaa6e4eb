"""The CPU engine's kernels as `torch.autograd` functions."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor

from boustro.arrays import FloatArray, IntArray
from boustro.backends.cpu.kernels import attention, recurrent
from boustro.backends.cpu.kernels.copy_mechanism import (
    add_pointer_logits,
    add_source_token_bias,
    backpropagate_pointer,
    backpropagate_source_token_bias,
)
from boustro.backends.cpu.kernels.cross_entropy import compute_cross_entropy_and_gradient
from boustro.backends.interface import (
    CopyMechanism,
    CopyPointer,
    SequenceLayout,
    SourceTokenBias,
    VarlenAttention,
)
from boustro.system.simd import LANES, AnyArray

# oneDNN compiles and caches a kernel for each new matrix shape, so rows are padded to a multiple of this.
ROW_MULTIPLE = 32
_MAX_LOGITS_PER_CHUNK = 1 << 23


def to_array(tensor: Tensor) -> AnyArray:
    """Return `tensor` as a kernel argument, which shares its memory if it is contiguous."""
    tensor = tensor.detach().contiguous()
    return (tensor.view(torch.uint16) if tensor.dtype == torch.bfloat16 else tensor).numpy()


def _to_float32_array(tensor: Tensor) -> FloatArray:
    return to_array(tensor.float())


class AttentionFunction(torch.autograd.Function):
    """Varlen attention. On short sequences, PyTorch's attention takes as long as all the linear layers."""

    @staticmethod
    def forward(
        context: Any,
        queries: Tensor,
        memory: Tensor,
        pattern: VarlenAttention,
        num_heads: int,
        attention_size: int,
    ) -> Tensor:
        context.save_for_backward(queries, memory)
        context.is_fused_qkv = queries is memory
        context.kernel_args = kernel_args = (*attention.unpack_pattern(pattern), num_heads)
        out = queries.new_zeros(len(queries), attention_size)
        attention.compute_varlen_attention(to_array(queries), to_array(memory), *kernel_args, to_array(out))
        return out

    @staticmethod
    def backward(context: Any, *out_grads: Tensor) -> tuple[Tensor | None, ...]:
        queries, memory = context.saved_tensors
        queries_grad = torch.zeros_like(queries)
        memory_grad = queries_grad if context.is_fused_qkv else torch.zeros_like(memory)
        grads = map(to_array, (*out_grads, queries_grad, memory_grad))
        attention.backpropagate_varlen_attention(
            to_array(queries), to_array(memory), *context.kernel_args, *grads
        )
        return queries_grad, None if context.is_fused_qkv else memory_grad, None, None, None


class GruFunction(torch.autograd.Function):
    """A GRU layer. The recurrence is in float32 whatever the dtype of `inputs`."""

    @staticmethod
    def forward(
        context: Any, inputs: Tensor, weight: Tensor, initial_state: Tensor | None, layout: SequenceLayout
    ) -> Tensor:
        context.weight = _to_float32_array(weight)
        context.layout = layout
        context.initial_state = initial_state
        initial_array = None if initial_state is None else _to_float32_array(initial_state)
        packed_weight = recurrent.pack_weights(context.weight.T)
        context.activations = recurrent.run_gru(to_array(inputs), packed_weight, layout, initial_array)
        return torch.from_numpy(context.activations.hidden_states).to(inputs.dtype, copy=True)

    @staticmethod
    def backward(context: Any, *out_grads: Tensor) -> tuple[Tensor | None, ...]:
        (out_grad,) = out_grads
        activations: recurrent.GruActivations = context.activations
        hidden_size = context.weight.shape[1]
        inputs_grad = out_grad.new_zeros(activations.gates.shape)
        initial_grad_array = recurrent.backpropagate_gru(
            activations, context.weight, context.layout, to_array(out_grad), to_array(inputs_grad)
        )
        previous_states = activations.previous_hidden_states
        reset_gates = activations.gates[:, :hidden_size]
        gate_inputs = torch.from_numpy(previous_states).to(out_grad.dtype)
        candidate_inputs = torch.from_numpy(previous_states * reset_gates).to(out_grad.dtype)
        gates_grad, candidate_grad = inputs_grad.tensor_split([2 * hidden_size], 1)
        weight_grad = torch.cat([gates_grad.T @ gate_inputs, candidate_grad.T @ candidate_inputs])
        initial_state_grad = None
        if context.initial_state is not None:
            initial_state_grad = torch.zeros_like(context.initial_state)  # includes the padding rows
            initial_state_grad[: len(initial_grad_array)] = torch.from_numpy(initial_grad_array)
        return inputs_grad, weight_grad, initial_state_grad, None


class LstmFunction(torch.autograd.Function):
    """An LSTM layer, with the recurrence in float32. The backward pass requires a zero initial state."""

    @staticmethod
    def forward(
        context: Any,
        inputs: Tensor,
        weight: Tensor,
        initial_state: Sequence[Tensor] | None,
        layout: SequenceLayout,
    ) -> tuple[Tensor, Tensor]:
        context.weight = _to_float32_array(weight)
        context.layout = layout
        initial_arrays = None if initial_state is None else list(map(_to_float32_array, initial_state))
        packed_weight = recurrent.pack_weights(context.weight.T)
        context.activations = recurrent.run_lstm(to_array(inputs), packed_weight, layout, initial_arrays)
        hidden_states = torch.from_numpy(context.activations.hidden_states).to(inputs.dtype, copy=True)
        cell_states = torch.from_numpy(context.activations.cell_states).to(inputs.dtype, copy=True)
        context.mark_non_differentiable(cell_states)
        return hidden_states, cell_states

    @staticmethod
    def backward(context: Any, *out_grads: Tensor) -> tuple[Tensor | None, ...]:
        out_grad, _ = out_grads
        activations: recurrent.LstmActivations = context.activations
        inputs_grad = out_grad.new_zeros(activations.gates.shape)
        recurrent.backpropagate_lstm(
            activations, context.weight, context.layout, to_array(out_grad), to_array(inputs_grad)
        )
        weight_grad = inputs_grad.T @ torch.from_numpy(activations.previous_hidden_states).to(
            inputs_grad.dtype
        )
        return inputs_grad, weight_grad, None, None


def get_copy_tensors(copy_mechanism: CopyMechanism) -> tuple[Tensor, ...]:
    """Return the differentiable tensors of `copy_mechanism`, as `CrossEntropyFunction` takes them."""
    match copy_mechanism:
        case SourceTokenBias(token_bias=token_bias):
            return (token_bias,)
        case CopyPointer(queries=queries, keys=keys):
            return queries, keys
        case None:
            return ()


class _ChunkedCopyMechanism:
    """Applies a copy mechanism to chunks of logits, and accumulates the gradients of its tensors."""

    def __init__(self, copy_mechanism: SourceTokenBias | CopyPointer, tensors: Sequence[Tensor]) -> None:
        self._copy_mechanism = copy_mechanism
        self._arrays = [_to_float32_array(tensor) for tensor in tensors]
        self.grads = [np.zeros_like(array) for array in self._arrays]

    def apply_to_logits(self, logits: AnyArray, rows: slice) -> Callable[[], None]:
        """Update `logits` in place. Return the backward pass, to call once `logits` holds its gradient."""
        sources = self._copy_mechanism.sources
        args = logits, sources.tokens, sources.offsets, self._copy_mechanism.source_indices[rows]
        if isinstance(self._copy_mechanism, SourceTokenBias):
            add_source_token_bias(*args, self._arrays[0])
            return partial(backpropagate_source_token_bias, *args, self.grads[0])
        queries, keys = self._arrays
        queries_grad, keys_grad = self.grads
        fractions = add_pointer_logits(*args, queries[rows], keys)
        return partial(
            backpropagate_pointer, *args, queries[rows], keys, fractions, queries_grad[rows], keys_grad
        )


def matmul_float(a: Tensor, b: Tensor, bias: Tensor | None = None, *, dither: bool = False) -> Tensor:
    """Return `a @ b + bias`. `dither` has no effect: it matches the signature of `matmul_int8`."""
    return torch.nn.functional.linear(a, b.T, bias)


def _pad_output_layer(
    weight: Tensor, bias: Tensor | None, dtype: torch.dtype
) -> tuple[Tensor, Tensor | None]:
    """Cast the weight and bias to `dtype`, and pad the vocabulary with zeros to a multiple of `LANES`."""
    vocab_size = len(weight)
    padding = -vocab_size % LANES
    padded_weight = weight
    if padding or weight.dtype != dtype:
        padded_weight = weight.new_empty((vocab_size + padding, weight.shape[1]), dtype=dtype)
        padded_weight[:vocab_size] = weight
        padded_weight[vocab_size:] = 0
    padded_bias = None if bias is None else torch.cat([bias, bias.new_zeros(padding)]).to(dtype)
    return padded_weight, padded_bias


class CrossEntropyFunction(torch.autograd.Function):
    """The output layer, fused with the cross-entropy loss.

    The forward pass also computes the gradients, in chunks of rows, so that only one chunk of logits exists.
    """

    @staticmethod
    def forward(
        context: Any,
        matmul: Callable[..., Tensor],  # `matmul_float` or `matmul_int8`
        labels: IntArray,
        smoothing_mass: FloatArray,  # the probability that label smoothing moves to each token
        copy_mechanism: CopyMechanism,
        x: Tensor,
        weight: Tensor,
        bias: Tensor | None,
        *copy_tensors: Tensor,  # from `get_copy_tensors`
    ) -> Tensor:
        vocab_size = len(weight)
        padded_weight, padded_bias = _pad_output_layer(weight, bias, x.dtype)
        padded_smoothing_mass = np.pad(smoothing_mass, (0, -vocab_size % LANES))[None]
        chunked_copy = _ChunkedCopyMechanism(copy_mechanism, copy_tensors) if copy_mechanism else None
        loss = 0.0
        x_grad = torch.empty_like(x)
        weight_grad = None
        bias_grad = torch.zeros(vocab_size) if bias is not None and bias.requires_grad else None
        chunk_size = max(1, _MAX_LOGITS_PER_CHUNK // vocab_size // ROW_MULTIPLE) * ROW_MULTIPLE
        for start in range(0, len(x), chunk_size):
            rows = slice(start, start + chunk_size)
            logits = matmul(x[rows], padded_weight.T, padded_bias)
            logits_array = to_array(logits)
            backpropagate_copy = chunked_copy.apply_to_logits(logits_array, rows) if chunked_copy else None
            loss += compute_cross_entropy_and_gradient(
                logits_array, vocab_size, labels[rows], padded_smoothing_mass
            )
            # From here on, `logits` holds its own gradient.
            if backpropagate_copy:
                backpropagate_copy()
            x_grad[rows] = matmul(logits, padded_weight, dither=True)
            if weight.requires_grad:
                chunk_grad = matmul(logits.T, x[rows], dither=True)[:vocab_size].float()
                weight_grad = chunk_grad if weight_grad is None else weight_grad.add_(chunk_grad)
            if bias_grad is not None:
                bias_grad += logits.sum(0)[:vocab_size]
        copy_grads = map(torch.from_numpy, chunked_copy.grads) if chunked_copy else ()
        context.grads = x_grad, weight_grad, bias_grad, *copy_grads
        return torch.tensor(loss)

    @staticmethod
    def backward(context: Any, *loss_grads: Tensor) -> tuple[Tensor | None, ...]:
        scale = loss_grads[0].item()
        return None, None, None, None, *(None if grad is None else grad.mul_(scale) for grad in context.grads)
