"""The PyTorch ops with dropout and a compute dtype, on any device."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
import torch
from torch import Tensor

from boustro.arrays import FloatArray, IntArray
from boustro.backends.interface import Embedding, Linear
from boustro.backends.pytorch.reference import TorchOps


class Dropout:
    """Samples each mask as a random window of a precomputed buffer. A new mask would cost more than a layer.

    `rng` is the only random state, so a training step can be reproduced from its seed.
    """

    def __init__(self, rate: float, rng: np.random.Generator) -> None:
        self.rate = rate
        self.rng = rng
        self._get_mask_buffer = cache(_create_mask_buffer)

    def sample_mask(self, like: Tensor, rate: float | None = None) -> Tensor:
        """Return a mask of zeros and `1 / (1 - rate)`, with the shape, dtype and device of `like`."""
        if rate is None:
            rate = self.rate
        size = like.numel()
        buffer = self._get_mask_buffer(4 << size.bit_length(), rate, like.dtype, like.device)
        offset = int(self.rng.integers(len(buffer) - size)) & ~7  # aligned for vector loads
        return buffer[offset : offset + size].view_as(like)


def _create_mask_buffer(size: int, rate: float, dtype: torch.dtype, device: torch.device) -> Tensor:
    uniform_samples = torch.rand(size, generator=torch.Generator(device).manual_seed(size), device=device)
    return uniform_samples.ge_(rate).div_(1 - rate).to(dtype)


@dataclass(frozen=True)
class _ResidualDropoutLinear:
    """A linear layer that applies dropout to its output only when adding it to a residual."""

    linear: Linear
    dropout: Dropout

    def __call__(self, x: Tensor) -> Any:
        return self.linear(x)

    def apply_with_activation(self, x: Tensor, activation: str) -> Any:
        return self.linear.apply_with_activation(x, activation)

    def add_to_residual(self, residual: Tensor, x: Tensor) -> Tensor:
        if not self.dropout.rate:
            return residual.add(self(x))
        return torch.addcmul(residual, self(x), self.dropout.sample_mask(residual))


class DropoutOps(TorchOps):
    """`Ops` with activations in `dtype`, and optional `dropout` on embeddings and residual branches."""

    def __init__(self, weights: Mapping[str, Tensor], dtype: torch.dtype, dropout: Dropout | None) -> None:
        super().__init__(weights)
        self._dtype = dtype
        self._dropout = dropout

    def create_embedding(self, name: str, position_table: FloatArray | None = None) -> Embedding:
        embedding = super().create_embedding(name, position_table)

        def embed_tokens(tokens: IntArray, positions: IntArray | None = None) -> Tensor:
            return self.apply_dropout(embedding(tokens, positions).to(self._dtype))

        return embed_tokens

    def create_linear(self, name: str) -> Linear:
        linear = self._create_base_linear(name)
        return _ResidualDropoutLinear(linear, self._dropout) if self._dropout else linear

    def _create_base_linear(self, name: str) -> Linear:
        """Create the layer without dropout. A subclass overrides this to replace the matmul."""
        return super().create_linear(name)

    def allocate_rows(self, row_count: int, feature_count: int, like: Tensor | None = None) -> Tensor:
        return torch.zeros(row_count, feature_count, dtype=self._dtype, device=self.device)

    def apply_dropout(self, x: Tensor, rate: float | None = None) -> Tensor:
        return x * self._dropout.sample_mask(x, rate) if self._dropout else x
