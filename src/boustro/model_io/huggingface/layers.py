"""Conversion of the norm, attention and feed-forward layers that all checkpoint families share.

Constant factors are folded into the weights, and sizes are zero-padded to whole SIMD vectors. Neither
changes a result, so the model definition needs no special case for them.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from boustro.arrays import FloatArray
from boustro.model_io.huggingface.files import CheckpointTensors
from boustro.models.transformer.model import TransformerConfig

type NamedWeights = dict[str, FloatArray]

_VECTOR_WIDTH = 16


@dataclass(frozen=True)
class LayerConverter:
    """Each method reads the checkpoint's modules, and returns boustro's weights for the sublayer `name`."""

    tensors: CheckpointTensors
    config: TransformerConfig
    head_size: int  # before padding

    def convert_norm(self, name: str, module: str) -> NamedWeights:
        hidden_size = self.config.hidden_size
        weights = {f"{name}.norm.gain": self.tensors.get_array(f"{module}.weight", hidden_size)}
        if not self.config.variant.rms_norm:
            weights[f"{name}.norm.bias"] = self.tensors.get_array(f"{module}.bias", hidden_size)
        return weights

    def convert_attention(self, name: str, modules: Sequence[str], scales_scores: bool) -> NamedWeights:
        """Convert the query, key, value and output projections, which `modules` names in that order.

        `scales_scores` is whether the checkpoint divides attention scores by √(head size). boustro always
        divides by √(padded head size), so the queries absorb the difference.
        """
        *input_modules, output_module = modules
        num_heads = self.config.num_heads
        padded_size = round_up_to_vector(self.head_size)
        query_scale = (padded_size / (self.head_size if scales_scores else 1)) ** 0.5
        weights = self._convert_output(f"{name}.out", output_module, num_heads, self.head_size, padded_size)
        queries, keys, values = (
            self._convert_input(module, num_heads, self.head_size, padded_size) for module in input_modules
        )
        for suffix in queries:
            query, key, value = queries[suffix] * query_scale, keys[suffix], values[suffix]
            if name.endswith("self"):
                weights[f"{name}.qkv{suffix}"] = np.concatenate([query, key, value])
            else:
                weights[f"{name}.q{suffix}"] = query
                weights[f"{name}.kv{suffix}"] = np.concatenate([key, value])
        return weights

    def convert_feed_forward(self, name: str, modules: Sequence[str], size: int) -> NamedWeights:
        """Convert the activated, the gated (if any) and the output projection, named in that order."""
        *input_modules, output_module = modules
        padded_size = self.config.feed_forward_size
        weights = self._convert_output(f"{name}.out", output_module, 1, size, padded_size)
        for projection, module in zip(("in", "gated"), input_modules, strict=False):
            for suffix, weight in self._convert_input(module, 1, size, padded_size).items():
                weights[f"{name}.{projection}{suffix}"] = weight
        return weights

    def _convert_input(self, module: str, group_count: int, size: int, padded_size: int) -> NamedWeights:
        """Read a projection from the hidden state, and pad its outputs. The keys are name suffixes."""
        weights = {
            "": self.tensors.get_array(f"{module}.weight", group_count * size, self.config.hidden_size)
        }
        if self.config.variant.has_biases:
            weights[".bias"] = self.tensors.get_array(f"{module}.bias", group_count * size)
        return {suffix: _pad_groups(weight, group_count, padded_size) for suffix, weight in weights.items()}

    def _convert_output(
        self, name: str, module: str, group_count: int, size: int, padded_size: int
    ) -> NamedWeights:
        """Read a projection to the hidden state, and pad its inputs."""
        weight = self.tensors.get_array(f"{module}.weight", self.config.hidden_size, group_count * size)
        weights = {name: _pad_groups(weight.T, group_count, padded_size).T}
        if self.config.variant.has_biases:
            weights[f"{name}.bias"] = self.tensors.get_array(f"{module}.bias", self.config.hidden_size)
        return weights


def round_up_to_vector(size: int) -> int:
    return size + -size % _VECTOR_WIDTH


def _pad_groups(rows: FloatArray, group_count: int, padded_size: int) -> FloatArray:
    """Split `rows` into `group_count` equal groups, and extend each with zeros to `padded_size` rows."""
    if len(rows) == group_count * padded_size:
        return rows
    padded = np.zeros((group_count, padded_size, *rows.shape[1:]), np.float32)
    padded[:, : len(rows) // group_count] = rows.reshape(group_count, -1, *rows.shape[1:])
    return padded.reshape(-1, *rows.shape[1:])
