"""The ops for training and inference on a GPU. They also run on a CPU, which is how most tests use them."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from threading import Lock
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor
from torch.nn.attention import SDPBackend, sdpa_kernel

from boustro.arrays import FloatArray, IntArray
from boustro.backends.interface import AttentionPattern, OutputHead, VarlenAttention
from boustro.backends.pytorch.dropout import Dropout, DropoutOps
from boustro.backends.pytorch.out_of_memory import create_oom_error, retry_on_oom
from boustro.backends.pytorch.padding import PaddedAttention, to_device
from boustro.backends.pytorch.reference import TorchPrediction

_PATTERN_CACHE_SIZE = 6
_MAX_FLASH_HEAD_SIZE = 256
# cuDNN attention is excluded: it builds a plan for each new shape, and nearly every batch has a new shape.
_PADDED_SDPA_BACKENDS = [SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]
_sdpa_kernel_lock = Lock()  # `sdpa_kernel` changes process-wide state


def is_available() -> bool:
    return torch.cuda.is_available()


def has_bfloat16() -> bool:
    return bool(torch.cuda.is_bf16_supported(including_emulation=False))


def run_with_splitting[Item, Result](
    run_batch: Callable[[list[Item]], Sequence[Result]], batch: list[Item]
) -> Sequence[Result]:
    """Return `run_batch(batch)`, halving the batch recursively until it fits in GPU memory."""

    def run_halves() -> Sequence[Result]:
        middle = len(batch) // 2
        return [
            *run_with_splitting(run_batch, batch[:middle]),
            *run_with_splitting(run_batch, batch[middle:]),
        ]

    return retry_on_oom(partial(run_batch, batch), run_halves if len(batch) > 1 else None)


class CudaPrediction(TorchPrediction):
    def compute_loss(self, labels: IntArray, smoothing: float) -> Tensor:
        """Return the summed unsmoothed cross-entropy, with the gradient of the label-smoothed loss."""
        log_probs = self.log_softmax()
        loss = torch.nn.functional.nll_loss(log_probs, to_device(labels, log_probs.device), reduction="sum")
        smoothing_term = smoothing * (-log_probs.sum() / log_probs.shape[1] - loss)
        return loss + (smoothing_term - smoothing_term.detach())


class CudaOps(DropoutOps):
    """`Ops` that use FlashAttention where it applies, and padded attention otherwise."""

    def __init__(self, weights: Mapping[str, Tensor], dtype: torch.dtype, dropout: Dropout | None) -> None:
        super().__init__(weights, dtype, dropout)
        self._has_flash_attention = self.device.type == "cuda" and dtype == torch.bfloat16
        self._pattern_cache: tuple[tuple[object, Any], ...] = ()  # replaced, never mutated: threads share it

    @classmethod
    def from_weights(cls, weights: Mapping[str, FloatArray], precision: str, device: str = "cuda") -> Self:
        """Copy `weights` to `device` for inference. Position tables keep their dtype: NumPy reads them."""
        dtype = getattr(torch, precision)
        try:
            tensors = {
                name: torch.tensor(
                    weight, dtype=None if name.endswith(".positions") else dtype, device=device
                )
                for name, weight in weights.items()
            }
        except torch.OutOfMemoryError:
            raise create_oom_error() from None
        return cls(tensors, dtype, None)

    def create_output_head(self, name: str) -> OutputHead:
        return partial(CudaPrediction, *self._get_weight_and_bias(name))

    def compute_attention(
        self, queries: Tensor, memory: Tensor, pattern: AttentionPattern, num_heads: int, attention_size: int
    ) -> Tensor:
        if isinstance(pattern, VarlenAttention) and self._can_use_flash(pattern, attention_size // num_heads):
            return self._compute_flash_attention(queries, memory, pattern, num_heads, attention_size)
        with _sdpa_kernel_lock, sdpa_kernel(_PADDED_SDPA_BACKENDS):
            return super().compute_attention(queries, memory, pattern, num_heads, attention_size)

    def _can_use_flash(self, pattern: VarlenAttention, head_size: int) -> bool:
        return (
            self._has_flash_attention
            and pattern.tokens_per_step < 2
            and pattern.opposite_streams is None
            and not len(pattern.bias)
            and head_size <= _MAX_FLASH_HEAD_SIZE
        )

    def _compute_flash_attention(
        self, queries: Tensor, memory: Tensor, pattern: VarlenAttention, num_heads: int, attention_size: int
    ) -> Tensor:
        """Run FlashAttention directly on the packed rows, without padding."""
        from torch.nn.attention.varlen import varlen_attn  # this import takes seconds

        projections = memory.view(len(memory), -1, num_heads, attention_size // num_heads).unbind(1)
        q = projections[0] if queries is memory else queries[:, :attention_size].unflatten(1, (num_heads, -1))
        k, v = projections[-2:]
        offsets_and_max_lengths = self._convert_cached(pattern, self._build_flash_arguments)
        window_size = (-1, 0) if pattern.tokens_per_step else (-1, -1)  # causal, or unmasked
        with _sdpa_kernel_lock, sdpa_kernel(SDPBackend.FLASH_ATTENTION):
            out: Any = varlen_attn(q, k, v, *offsets_and_max_lengths, window_size=window_size)
        return out.flatten(1)  # type: ignore[no-any-return]

    def _build_flash_arguments(self, pattern: VarlenAttention) -> tuple[Tensor, Tensor, int, int]:
        return (
            to_device(pattern.query_offsets.astype(np.int32), self.device),
            to_device(pattern.key_offsets.astype(np.int32), self.device),
            int(np.diff(pattern.query_offsets).max()),
            int(np.diff(pattern.key_offsets).max()),
        )

    def _pad_pattern(self, pattern: AttentionPattern) -> PaddedAttention:
        return self._convert_cached(pattern, super()._pad_pattern)

    def _convert_cached[Pattern, T](self, pattern: Pattern, convert: Callable[[Pattern], T]) -> T:
        """Return `convert(pattern)`, cached by identity, because all layers use the same few patterns."""
        for cached_pattern, converted in self._pattern_cache:
            if cached_pattern is pattern:
                return converted  # type: ignore[no-any-return]
        converted = convert(pattern)
        self._pattern_cache = ((pattern, converted), *self._pattern_cache[: _PATTERN_CACHE_SIZE - 1])
        return converted
