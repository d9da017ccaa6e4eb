"""Self-attention, cross-attention and feed-forward sublayers. Each adds its output to the residual."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

from boustro.backends.interface import Activations, CachedAttention, Ops, VarlenAttention
from boustro.models.kv_cache import KVCache

if TYPE_CHECKING:
    from boustro.models.transformer.model import TransformerConfig

_OPPOSITE_WEIGHT = 0.1
_OPPOSITE_DROPOUT = 0.3


class AttentionContext(NamedTuple):
    """The attention patterns of one forward pass, which all layers share."""

    self_attention: VarlenAttention | CachedAttention
    cross_attention: VarlenAttention | CachedAttention
    opposite_attention: VarlenAttention | CachedAttention | None = None  # for synchronous streams
    cache_slots: slice | None = None  # in a decode step, where the new keys and values are stored


class _Sublayer:
    def __init__(self, ops: Ops, name: str, config: TransformerConfig) -> None:
        self._ops = ops
        self._num_heads = config.num_heads
        self._attention_size = config.attention_size
        self._is_post_norm = config.variant.post_norm
        self._output = ops.create_linear(f"{name}.out")
        self._norm = ops.create_norm(f"{name}.norm", config.norm_epsilon) if config.has_norm(name) else None

    def _normalize_input(self, x: Activations) -> tuple[Activations, Activations]:
        """Return the residual, and the input of the sublayer."""
        normalized = self._norm(x) if self._norm else x
        residual = normalized if self._is_post_norm else x
        return residual, normalized


class SelfAttention(_Sublayer):
    """Self-attention, plus attention to the opposite stream if it is synchronous (Zhou et al. 2019)."""

    def __init__(self, ops: Ops, name: str, config: TransformerConfig) -> None:
        super().__init__(ops, name, config)
        self._qkv = ops.create_linear(f"{name}.qkv")

    def __call__(
        self, x: Activations, context: AttentionContext, cache: KVCache | None = None
    ) -> Activations:
        ops = self._ops
        residual, x = self._normalize_input(x)
        memory = qkv = self._qkv(x)
        if cache and context.cache_slots:
            cache.append(context.cache_slots, qkv)
            memory = cache.keys_values
        attended = ops.compute_attention(
            qkv, memory, context.self_attention, self._num_heads, self._attention_size
        )
        if context.opposite_attention:
            opposite = ops.compute_attention(
                qkv, memory, context.opposite_attention, self._num_heads, self._attention_size
            )
            attended = attended + _OPPOSITE_WEIGHT * ops.tanh(ops.apply_dropout(opposite, _OPPOSITE_DROPOUT))
        return self._output.add_to_residual(residual, attended)


class CrossAttention(_Sublayer):
    """Attention to the source. The model applies `key_value` to the encoder output once per batch."""

    def __init__(self, ops: Ops, name: str, config: TransformerConfig) -> None:
        super().__init__(ops, name, config)
        self._query = ops.create_linear(f"{name}.q")
        self.key_value = ops.create_linear(f"{name}.kv")

    def __call__(self, x: Activations, memory: Activations, context: AttentionContext) -> Activations:
        residual, x = self._normalize_input(x)
        attended = self._ops.compute_attention(
            self._query(x), memory, context.cross_attention, self._num_heads, self._attention_size
        )
        return self._output.add_to_residual(residual, attended)


class FeedForward(_Sublayer):
    """A position-wise feed-forward network, optionally gated."""

    def __init__(self, ops: Ops, name: str, config: TransformerConfig) -> None:
        super().__init__(ops, name, config)
        self._activation = config.activation
        self._input = ops.create_linear(f"{name}.in")
        self._gated_input = ops.create_linear(f"{name}.gated") if config.gated_feed_forward else None

    def __call__(self, x: Activations) -> Activations:
        residual, x = self._normalize_input(x)
        hidden = self._input.apply_with_activation(x, self._activation)
        if self._gated_input:
            hidden = hidden * self._gated_input(x)
        return self._output.add_to_residual(residual, hidden)
