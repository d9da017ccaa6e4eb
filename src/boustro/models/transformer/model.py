"""The Transformer encoder-decoder, in its native variant and those of imported checkpoints.

The native variant is pre-norm, with sinusoidal positions, tied embeddings and no biases in linear layers.
One decoder generates every stream. Synchronous streams also attend to each other in every layer (Zhou et
al. 2019). Interleaved streams share one history, and generate one token each per step (Zhang et al. 2020).
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from boustro.arrays import FloatArray, IntArray, PackedSequences
from boustro.backends.interface import (
    ACTIVATION_FUNCTIONS,
    NO_BIAS,
    NO_OPPOSITE,
    NORM_EPSILON,
    Activations,
    CopyPointer,
    Embedding,
    Ops,
    Prediction,
    VarlenAttention,
)
from boustro.errors import BoustroError, require_choice, require_range
from boustro.models.config import INDEPENDENT, INTERLEAVED, SYNCHRONOUS, ModelConfig, WeightShapes
from boustro.models.decoder_state import DecoderState, TeacherForcingInput
from boustro.models.kv_cache import KVCache
from boustro.models.transformer.positions import (
    build_sinusoid_table,
    compute_position_ids,
    compute_relative_bias,
)
from boustro.models.transformer.sublayers import AttentionContext, CrossAttention, FeedForward, SelfAttention
from boustro.models.transformer.variants import (
    LEARNED,
    NATIVE_VARIANT,
    RELATIVE,
    SINUSOIDAL,
    VARIANTS,
    TransformerVariant,
)
from boustro.special_tokens import MAX_TOKENS

SUBLAYERS_BY_STACK = {"encoder": ("self", "feed_forward"), "decoder": ("self", "cross", "feed_forward")}
_POINTER_SIZE = 64


@dataclass(frozen=True, kw_only=True)
class TransformerConfig(ModelConfig):
    """The config of a `Transformer`."""

    model_type = "transformer"

    feed_forward_size: int
    num_encoder_layers: int
    num_decoder_layers: int
    use_pointer: bool = False  # a pointer network that copies source tokens

    # Only imported models change these defaults.
    variant_name: str = NATIVE_VARIANT
    head_size: int | None = None  # by default, hidden_size / num_heads
    activation: str = "relu"
    gated_feed_forward: bool = False  # the activations multiply a second input projection
    tie_embeddings: bool = True  # the embedding is also the output layer
    norm_epsilon: float = NORM_EPSILON
    max_positions: int = MAX_TOKENS + 1  # of each stack
    relative_attention_num_buckets: int = 32
    relative_attention_max_distance: int = 128  # all longer distances share the last bucket

    def __post_init__(self) -> None:
        super().__post_init__()
        require_range("feed-forward size", self.feed_forward_size, 16, 16384)
        require_range("encoder layers", self.num_encoder_layers, 1, 48)
        require_range("decoder layers", self.num_decoder_layers, 1, 48)
        require_choice("family", self.variant_name, VARIANTS)
        require_choice("activation", self.activation, ACTIVATION_FUNCTIONS)
        require_range("positions", self.max_positions, 8, MAX_TOKENS + 1)
        require_range(
            "buckets", self.relative_attention_num_buckets, 4, 2 * self.relative_attention_max_distance - 1
        )
        if self.feed_forward_size % 16:
            raise BoustroError(f"feed-forward size must be a multiple of 16, got {self.feed_forward_size}.")
        if self.is_imported and (self.stream_mode != INDEPENDENT or self.use_pointer):
            raise BoustroError(f"An imported {self.variant_name} model has one stream and no copy pointer.")

    def __str__(self) -> str:
        name = f"Transformer ({self.variant_name})" if self.is_imported else "Transformer"
        description = (
            f"{name} of width {self.hidden_size}, {self.num_heads} heads, "
            f"feed-forward {self.feed_forward_size}, "
            f"{self.num_encoder_layers} encoder and {self.num_decoder_layers} decoder layers"
        )
        return f"{description}, copying from the source" if self.use_pointer else description

    @property
    def is_imported(self) -> bool:
        return self.variant_name != NATIVE_VARIANT

    @property
    def has_copy_mechanism(self) -> bool:
        return self.use_pointer

    @property
    def variant(self) -> TransformerVariant:
        return VARIANTS[self.variant_name]

    @property
    def attention_size(self) -> int:
        return self.num_heads * self.head_size if self.head_size else self.hidden_size

    @property
    def max_length(self) -> int:
        return self.max_positions - 1

    @property
    def output_layer_name(self) -> str:
        return "embedding" if self.tie_embeddings else "output"

    def list_sublayers(self, stack: str) -> list[str]:
        """Return the weight name prefixes, such as "decoder.0.cross", of the encoder or decoder."""
        layer_count = self.num_encoder_layers if stack == "encoder" else self.num_decoder_layers
        return [
            f"{stack}.{layer}.{kind}" for layer in range(layer_count) for kind in SUBLAYERS_BY_STACK[stack]
        ]

    def has_norm(self, sublayer: str) -> bool:
        return self.variant.has_first_norm or not sublayer.endswith(".0.self")

    def get_weight_shapes(self) -> WeightShapes:
        size = self.hidden_size
        shapes: WeightShapes = dict.fromkeys(("embedding", self.output_layer_name), (self.vocab_size, size))
        for stack in SUBLAYERS_BY_STACK:
            for sublayer in self.list_sublayers(stack):
                shapes |= self._get_sublayer_shapes(sublayer)
            shapes |= self._get_norm_shapes(f"{stack}.norm")
            if self.variant.position_encoding == LEARNED:
                shapes[f"{stack}.positions"] = (self.max_positions, size)
            elif self.variant.position_encoding == RELATIVE:
                shapes[f"{stack}.positions"] = (self.relative_attention_num_buckets, self.num_heads)
        if self.is_imported:
            shapes[f"{self.output_layer_name}.bias"] = (self.vocab_size,)
        if self.use_pointer:
            shapes |= {"decoder.pointer": (_POINTER_SIZE, size), "encoder.pointer": (_POINTER_SIZE, 3 * size)}
        return shapes

    def _get_sublayer_shapes(self, sublayer: str) -> WeightShapes:
        size, attention_size = self.hidden_size, self.attention_size
        if sublayer.endswith(".self"):
            matrices = {"qkv": (3 * attention_size, size), "out": (size, attention_size)}
        elif sublayer.endswith(".cross"):
            matrices = {
                "q": (attention_size, size),
                "kv": (2 * attention_size, size),
                "out": (size, attention_size),
            }
        else:
            matrices = {"in": (self.feed_forward_size, size), "out": (size, self.feed_forward_size)}
            if self.gated_feed_forward:
                matrices["gated"] = matrices["in"]
        shapes = self._get_norm_shapes(f"{sublayer}.norm") if self.has_norm(sublayer) else {}
        for name, shape in matrices.items():
            shapes[f"{sublayer}.{name}"] = shape
            if self.variant.has_biases:
                shapes[f"{sublayer}.{name}.bias"] = shape[:1]
        return shapes

    def _get_norm_shapes(self, name: str) -> WeightShapes:
        parameters = ("gain",) if self.variant.rms_norm else ("gain", "bias")
        return {f"{name}.{parameter}": (self.hidden_size,) for parameter in parameters}

    def get_frozen_weight_names(self) -> set[str]:
        """Freeze an imported model's token and position tables, which are large and already well trained."""
        if not self.is_imported:
            return set()
        output = self.output_layer_name
        tables = {"embedding", output, f"{output}.bias", "encoder.positions", "decoder.positions"}
        return tables.intersection(self.get_weight_shapes())

    def build_model(self, ops: Ops) -> Transformer:
        return Transformer(self, ops)


class TransformerState(DecoderState):
    """The encoder outputs and KV caches of a `Transformer`."""

    def __init__(
        self,
        sources: PackedSequences,
        memories: list[Activations],
        kv_caches: list[KVCache],
        pointer_keys: Activations,
    ) -> None:
        super().__init__(sources)
        self.memories = memories  # per decoder layer: cross-attention keys and values, shared by all beams
        self.kv_caches = kv_caches  # per decoder layer
        self.pointer_keys = pointer_keys  # by source token, or None without a pointer


class Transformer:
    """A Transformer of any variant. It implements `Model`."""

    def __init__(self, config: TransformerConfig, ops: Ops) -> None:
        self.config = config
        self._ops = ops
        # The output head is created first, because that has the highest peak memory.
        self._output_head = ops.create_output_head(config.output_layer_name)
        self._encoder_embedding, self._decoder_embedding = self._create_embeddings()
        self._encoder_bias = self._compute_attention_bias("encoder")
        self._decoder_bias = self._compute_attention_bias("decoder")
        self._encoder_layers = [
            (
                SelfAttention(ops, f"encoder.{layer}.self", config),
                FeedForward(ops, f"encoder.{layer}.feed_forward", config),
            )
            for layer in range(config.num_encoder_layers)
        ]
        self._decoder_layers = [
            (
                SelfAttention(ops, f"decoder.{layer}.self", config),
                CrossAttention(ops, f"decoder.{layer}.cross", config),
                FeedForward(ops, f"decoder.{layer}.feed_forward", config),
            )
            for layer in range(config.num_decoder_layers)
        ]
        self._encoder_norm = ops.create_norm("encoder.norm", config.norm_epsilon)
        self._decoder_norm = ops.create_norm("decoder.norm", config.norm_epsilon)
        if config.use_pointer:
            self._pointer_key = ops.create_linear("encoder.pointer")
            self._pointer_query = ops.create_linear("decoder.pointer")

    def _create_embeddings(self) -> list[Embedding]:
        """Create each stack's embedding, which adds absolute positions if the variant has them."""
        ops, encoding = self._ops, self.config.variant.position_encoding
        sinusoids = build_sinusoid_table(self.config.hidden_size) if encoding == SINUSOIDAL else None
        return [
            ops.create_embedding(
                "embedding", ops.get_frozen_weight(f"{stack}.positions") if encoding == LEARNED else sinusoids
            )
            for stack in SUBLAYERS_BY_STACK
        ]

    def _compute_attention_bias(self, stack: str) -> FloatArray:
        if self.config.variant.position_encoding != RELATIVE:
            return NO_BIAS
        return compute_relative_bias(
            self._ops.get_frozen_weight(f"{stack}.positions"),
            self.config.relative_attention_max_distance,
            bidirectional=stack == "encoder",
        )

    def encode(self, sources: PackedSequences, slot_count: int) -> TransformerState:
        x = self._encoder_embedding(sources.tokens, sources.positions)
        full_attention = VarlenAttention(sources.offsets, sources.offsets, bias=self._encoder_bias)
        context = AttentionContext(full_attention, full_attention)
        for self_attention, feed_forward in self._encoder_layers:
            x = feed_forward(self_attention(x, context))
        x = self._encoder_norm(x)
        feature_count = 2 * self.config.attention_size
        memories = [
            self._ops.compact_memory(cross_attention.key_value(x), feature_count)
            for _, cross_attention, _ in self._decoder_layers
        ]
        kv_caches = [KVCache(self._ops, slot_count, feature_count, like=memory) for memory in memories]
        pointer_keys = self._compute_pointer_keys(x, sources) if self.config.use_pointer else None
        return TransformerState(sources, memories, kv_caches, pointer_keys)

    def decode_step(self, tokens: IntArray, state: TransformerState) -> Prediction:
        slots = state.begin_step(tokens)
        index_table, stream_mode = state.index_table, self.config.stream_mode
        position_ids = compute_position_ids(
            index_table.step_count - 1, state.is_backward, state.source_lengths[state.source_indices]
        )
        context = AttentionContext(
            index_table.build_self_attention(2 if stream_mode == INTERLEAVED else 1, self._decoder_bias),
            state.build_cross_attention(),
            index_table.build_opposite_attention(state.opposite_rows) if stream_mode == SYNCHRONOUS else None,
            slots,
        )
        x = self._run_decoder(tokens, position_ids, context, state)
        return self._predict_tokens(x, state.source_indices, state)

    def decode_teacher_forced(
        self, decoder_input: TeacherForcingInput, state: TransformerState
    ) -> Prediction:
        inputs, scored_rows = decoder_input.inputs, decoder_input.scored_rows
        source_indices = decoder_input.repeat_per_token(decoder_input.source_indices)
        position_ids = compute_position_ids(
            inputs.positions,
            decoder_input.repeat_per_token(decoder_input.is_backward),
            state.source_lengths[source_indices],
        )
        if self.config.stream_mode == INTERLEAVED:
            x = self._decode_interleaved_streams(decoder_input, position_ids, state)
        else:
            x = self._decode_separate_streams(decoder_input, position_ids, state)
            if not decoder_input.is_scored.all():
                x = self._ops.gather_rows(x, scored_rows)
        return self._predict_tokens(x, source_indices[scored_rows], state)

    def _decode_separate_streams(
        self, decoder_input: TeacherForcingInput, position_ids: IntArray, state: TransformerState
    ) -> Activations:
        """Decode each stream as one causal sequence, which may attend to its opposite stream."""
        offsets, opposite_streams = decoder_input.inputs.offsets, decoder_input.opposite_streams
        has_opposite = (opposite_streams != NO_OPPOSITE).any()
        context = AttentionContext(
            VarlenAttention(offsets, offsets, tokens_per_step=1, bias=self._decoder_bias),
            decoder_input.build_cross_attention(state.sources),
            VarlenAttention(offsets, offsets, 1, opposite_streams) if has_opposite else None,
        )
        return self._run_decoder(decoder_input.inputs.tokens, position_ids, context, state)

    def _decode_interleaved_streams(
        self, decoder_input: TeacherForcingInput, position_ids: IntArray, state: TransformerState
    ) -> Activations:
        """Decode streams 2i and 2i + 1 as one sequence with two tokens per step, and restore the order."""
        inputs = decoder_input.inputs
        pair_indices, stream_in_pair = np.divmod(decoder_input.repeat_per_token(np.arange(len(inputs))), 2)
        pair_offsets = inputs.offsets[::2].copy()
        interleaved_rows = pair_offsets[pair_indices] + 2 * inputs.positions + stream_in_pair
        order = np.argsort(interleaved_rows)
        context = AttentionContext(
            VarlenAttention(pair_offsets, pair_offsets, tokens_per_step=2),
            decoder_input.build_cross_attention(state.sources),
        )
        x = self._run_decoder(inputs.tokens[order], position_ids[order], context, state)
        return self._ops.gather_rows(x, interleaved_rows)

    def _run_decoder(
        self, tokens: IntArray, position_ids: IntArray, context: AttentionContext, state: TransformerState
    ) -> Activations:
        x = self._decoder_embedding(tokens, position_ids)
        for (self_attention, cross_attention, feed_forward), memory, kv_cache in zip(
            self._decoder_layers, state.memories, state.kv_caches, strict=True
        ):
            x = feed_forward(cross_attention(self_attention(x, context, kv_cache), memory, context))
        return self._decoder_norm(x)

    def _compute_pointer_keys(self, encoded: Activations, sources: PackedSequences) -> Activations:
        """Project each source token with both neighbors, so that the pointer can continue a copied span."""
        offsets = np.repeat(sources.offsets[:-1], sources.lengths)
        lengths = np.repeat(sources.lengths, sources.lengths)
        neighbors = [
            self._ops.gather_rows(encoded, offsets + (sources.positions + shift) % lengths)
            for shift in (-1, 1)
        ]
        return self._pointer_key(self._ops.concatenate([encoded, *neighbors]))

    def _predict_tokens(
        self, x: Activations, source_indices: IntArray, state: TransformerState
    ) -> Prediction:
        if not self.config.use_pointer:
            return self._output_head(x)
        pointer = CopyPointer(state.sources, source_indices, self._pointer_query(x), state.pointer_keys)
        return self._output_head(x, pointer)
