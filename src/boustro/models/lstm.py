"""Su Jianlin's LSTM with attention for title generation, and his synchronous bidirectional decoder.

The source reaches the output in three ways: its max-pooled encoding sets the weight and bias of the
decoder's conditional layer norms, the decoder attends to it, and a learned prior raises the logits of its
tokens. Streams that are not independent have one decoder each, which also attends to the other's states.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from math import ceil
from typing import NamedTuple

import numpy as np

from boustro.arrays import BoolArray, IntArray, PackedSequences
from boustro.backends.interface import (
    NO_OPPOSITE,
    Activations,
    CachedAttention,
    Ops,
    Prediction,
    SequenceLayout,
    SourceTokenBias,
    VarlenAttention,
)
from boustro.errors import BoustroError
from boustro.models.config import (
    INDEPENDENT,
    SYNCHRONOUS,
    ModelConfig,
    WeightShapes,
    get_linear_shapes,
    get_norm_shapes,
)
from boustro.models.decoder_state import DecoderState, TeacherForcingInput

type RecurrentState = Sequence[Sequence[Activations]]  # per layer: the output and the cell

_NUM_LAYERS = 2
_DIRECTION_NAMES = ("forward", "backward")
_LEAKY_RELU_SLOPE = 0.2


@dataclass(frozen=True, kw_only=True)
class LstmConfig(ModelConfig):
    """The config of an `LstmModel`."""

    model_type = "lstm"

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.hidden_size % 32:
            raise BoustroError(f"An LSTM's width must be a multiple of 32, got {self.hidden_size}.")

    def __str__(self) -> str:
        return (
            f"LSTM of width {self.hidden_size}, {self.num_heads} heads, {len(self.decoder_names)} decoder(s)"
        )

    @property
    def has_copy_mechanism(self) -> bool:
        return True

    @property
    def swaps_boundary_tokens(self) -> bool:
        return self.stream_mode == SYNCHRONOUS

    @property
    def decoder_names(self) -> tuple[str, ...]:
        return ("decoder",) if self.stream_mode == INDEPENDENT else _DIRECTION_NAMES

    def get_weight_shapes(self) -> WeightShapes:
        size = self.hidden_size
        shapes: WeightShapes = {"embedding": (self.vocab_size, size)}
        for layer in range(_NUM_LAYERS):
            shapes |= get_norm_shapes(f"encoder.{layer}.norm", size)
            for direction in _DIRECTION_NAMES:
                shapes |= _get_lstm_shapes(f"encoder.{layer}.{direction}", size // 2, size)
        for name in self.decoder_names:
            shapes |= self._get_decoder_shapes(name)
        # The prior has no bias, because that would only add to the bias of the output layer.
        return shapes | get_linear_shapes("output", self.vocab_size, size) | {"prior": (self.vocab_size,)}

    def _get_decoder_shapes(self, name: str) -> WeightShapes:
        size = self.hidden_size
        bottleneck_size = ceil(size / 64) * 16  # a quarter, rounded up to whole SIMD vectors
        attention_names = ("source",) if self.stream_mode == INDEPENDENT else ("partner", "source")
        shapes: WeightShapes = {}
        for layer in range(_NUM_LAYERS + 1):
            for parameter in ("scale", "shift"):
                shapes |= get_linear_shapes(f"{name}.{layer}.{parameter}.in", bottleneck_size, size)
                shapes |= get_linear_shapes(f"{name}.{layer}.{parameter}.out", size, bottleneck_size)
        for layer in range(_NUM_LAYERS):
            shapes |= _get_lstm_shapes(f"{name}.{layer}", size, size)
        for attention in attention_names:
            shapes |= {f"{name}.{attention}.q": (size, size), f"{name}.{attention}.kv": (2 * size, size)}
        return shapes | get_linear_shapes(f"{name}.feature", size, (1 + len(attention_names)) * size)

    def build_model(self, ops: Ops) -> LstmModel:
        return LstmModel(self, ops)


def _get_lstm_shapes(name: str, hidden_size: int, input_size: int) -> WeightShapes:
    return get_linear_shapes(f"{name}.input", 4 * hidden_size, input_size) | {
        f"{name}.recurrent": (4 * hidden_size, hidden_size)
    }


@dataclass(frozen=True)
class _SourceConditioning:
    """One decoder's projections of the encoder output."""

    norm_parameters: list[tuple[Activations, Activations]]  # per norm: the weight and the bias, by source
    memory: Activations  # keys and values, by source token


class _OppositeMemory(NamedTuple):
    """The other decoder's states as keys and values, and which of them each row attends to."""

    keys_values: Activations
    pattern: VarlenAttention | CachedAttention


class _LstmDecoder:
    """The layers of one decoder, up to the output layer."""

    def __init__(self, ops: Ops, name: str, config: LstmConfig) -> None:
        self._ops = ops
        self._attention_sizes = (config.num_heads, config.hidden_size)
        self._norm = ops.create_non_affine_norm(config.hidden_size)
        self._norm_networks = [
            [
                (
                    ops.create_linear(f"{name}.{layer}.{parameter}.in"),
                    ops.create_linear(f"{name}.{layer}.{parameter}.out"),
                )
                for parameter in ("scale", "shift")
            ]
            for layer in range(_NUM_LAYERS + 1)
        ]
        self._layers = [
            (ops.create_linear(f"{name}.{layer}.input"), ops.create_lstm(f"{name}.{layer}.recurrent"))
            for layer in range(_NUM_LAYERS)
        ]
        self._source_query = ops.create_linear(f"{name}.source.q")
        self._source_key_value = ops.create_linear(f"{name}.source.kv")
        if config.stream_mode != INDEPENDENT:
            self._opposite_query = ops.create_linear(f"{name}.partner.q")
            self.opposite_key_value = ops.create_linear(f"{name}.partner.kv")
        self._feature = ops.create_linear(f"{name}.feature")

    def compute_conditioning(self, encoded: Activations, pooled: Activations) -> _SourceConditioning:
        norm_parameters = []
        for networks in self._norm_networks:
            scale, shift = (second(first.apply_with_activation(pooled, "relu")) for first, second in networks)
            norm_parameters.append((1 + scale, shift))
        return _SourceConditioning(norm_parameters, self._source_key_value(encoded))

    def run_layers(
        self,
        x: Activations,
        source_indices: IntArray,
        conditioning: _SourceConditioning,
        layout: SequenceLayout,
        initial_state: RecurrentState | None = None,
    ) -> tuple[Activations, RecurrentState]:
        """Return the normalized top-layer output, and the recurrent state, after each token."""

        def normalize(x: Activations, layer: int) -> Activations:
            weight, bias = (
                self._ops.gather_rows(parameter, source_indices)
                for parameter in conditioning.norm_parameters[layer]
            )
            return weight * self._norm(x) + bias

        recurrent_state = []
        for layer, (projection, lstm) in enumerate(self._layers):
            x, cell = lstm(
                projection(normalize(x, layer)), layout, initial_state[layer] if initial_state else None
            )
            recurrent_state.append((x, cell))
        return normalize(x, _NUM_LAYERS), recurrent_state

    def compute_features(
        self,
        hidden: Activations,
        conditioning: _SourceConditioning,
        cross_attention: VarlenAttention | CachedAttention,
        opposite: _OppositeMemory | None,
    ) -> Activations:
        """Return the input of the output layer. `opposite` is required if the model has two decoders."""
        ops = self._ops
        inputs = [hidden]
        if opposite:
            inputs.append(
                ops.compute_attention(self._opposite_query(hidden), *opposite, *self._attention_sizes)
            )
        inputs.append(
            ops.compute_attention(
                self._source_query(hidden), conditioning.memory, cross_attention, *self._attention_sizes
            )
        )
        x = self._feature(ops.apply_dropout(ops.concatenate(inputs)))
        return ops.maximum(x, _LEAKY_RELU_SLOPE * x)


class LstmState(DecoderState):
    """The encoder outputs and decoder states of an `LstmModel`."""

    def __init__(
        self,
        sources: PackedSequences,
        conditionings: list[_SourceConditioning],
        recurrent_cache: RecurrentState,
        opposite_cache: Activations,
    ) -> None:
        super().__init__(sources)
        self.conditionings = conditionings  # per decoder
        self.recurrent_cache = recurrent_cache  # by slot
        self.opposite_cache = opposite_cache  # by slot: the keys and values that the other decoder attends to


class LstmModel:
    """A bidirectional LSTM encoder with one or two LSTM decoders. It implements `Model`."""

    def __init__(self, config: LstmConfig, ops: Ops) -> None:
        self.config = config
        self._ops = ops
        self._embedding = ops.create_embedding("embedding")
        self._output_head = ops.create_output_head("output")
        self._encoder_layers = [
            (
                ops.create_norm(f"encoder.{layer}.norm"),
                {
                    direction: (
                        ops.create_linear(f"encoder.{layer}.{direction}.input"),
                        ops.create_lstm(f"encoder.{layer}.{direction}.recurrent"),
                    )
                    for direction in _DIRECTION_NAMES
                },
            )
            for layer in range(_NUM_LAYERS)
        ]
        self._decoders = [_LstmDecoder(ops, name, config) for name in config.decoder_names]
        self._has_two_decoders = len(self._decoders) == 2

    def encode(self, sources: PackedSequences, slot_count: int) -> LstmState:
        ops, size = self._ops, self.config.hidden_size
        x = self._embedding(sources.tokens)
        for norm, lstms in self._encoder_layers:
            x = norm(x)
            outputs = [
                lstm(projection(x), SequenceLayout(sources.offsets, reverse=direction == "backward"))[0]
                for direction, (projection, lstm) in lstms.items()
            ]
            x = ops.concatenate(outputs)
        pooled = ops.max_pool(x, sources.offsets)
        recurrent_cache = [
            [ops.allocate_rows(slot_count, size), ops.allocate_rows(slot_count, size)]
            for _ in range(_NUM_LAYERS)
        ]
        conditionings = [decoder.compute_conditioning(x, pooled) for decoder in self._decoders]
        opposite_cache = ops.allocate_rows(slot_count if self._has_two_decoders else 0, 2 * size)
        return LstmState(sources, conditionings, recurrent_cache, opposite_cache)

    def decode_step(self, tokens: IntArray, state: LstmState) -> Prediction:
        state.begin_step(tokens)
        rows_by_decoder = self._group_by_decoder(state.is_backward)
        # Both decoders advance before either attends to the other.
        hidden = {
            index: self._advance_decoder(index, rows, tokens, state)
            for index, rows in rows_by_decoder.items()
        }
        cross_attention = state.build_cross_attention()
        opposite_attention = state.index_table.build_opposite_attention(state.opposite_rows)
        features = []
        for index, rows in rows_by_decoder.items():
            opposite = None
            if self._has_two_decoders:
                opposite = _OppositeMemory(state.opposite_cache, opposite_attention._replace(table_rows=rows))
            pattern = cross_attention._replace(table_rows=cross_attention.table_rows[rows])
            features.append(
                self._decoders[index].compute_features(
                    hidden[index], state.conditionings[index], pattern, opposite
                )
            )
        return self._predict_tokens(
            features, rows_by_decoder, np.arange(len(tokens)), state.source_indices, state
        )

    def _advance_decoder(self, index: int, rows: IntArray, tokens: IntArray, state: LstmState) -> Activations:
        """Run decoder `index` for one step on its `rows`, update the caches, and return its output."""
        slots = state.index_table.slots[rows, -1]
        previous_state = None
        if state.index_table.step_count > 1:
            previous_slots = state.index_table.slots[rows, -2]
            previous_state = [
                [self._ops.gather_rows(cache, previous_slots) for cache in layer_caches]
                for layer_caches in state.recurrent_cache
            ]
        hidden, recurrent_state = self._decoders[index].run_layers(
            self._embedding(tokens[rows]),
            state.source_indices[rows],
            state.conditionings[index],
            SequenceLayout(np.arange(len(rows) + 1)),
            previous_state,
        )
        for layer_caches, layer_state in zip(state.recurrent_cache, recurrent_state, strict=True):
            for cache, values in zip(layer_caches, layer_state, strict=True):
                cache[slots] = values[: len(rows)]
        if self._has_two_decoders:
            state.opposite_cache[slots] = self._decoders[1 - index].opposite_key_value(hidden)[: len(rows)]
        return hidden

    def decode_teacher_forced(self, decoder_input: TeacherForcingInput, state: LstmState) -> Prediction:
        subsets = self._split_by_decoder(decoder_input)
        hidden = {}
        for index, subset in subsets.items():
            hidden[index], _ = self._decoders[index].run_layers(
                self._embedding(subset.inputs.tokens),
                subset.repeat_per_token(subset.source_indices),
                state.conditionings[index],
                SequenceLayout(subset.inputs.offsets),
            )

        features = []
        for index, subset in subsets.items():
            decoder = self._decoders[index]
            opposite = None
            if self._has_two_decoders:
                # If the other decoder has no streams, nothing is attended to, so any keys will do.
                other = 1 - index if 1 - index in subsets else index
                pattern = VarlenAttention(
                    subset.inputs.offsets, subsets[other].inputs.offsets, 1, subset.opposite_streams
                )
                opposite = _OppositeMemory(decoder.opposite_key_value(hidden[other]), pattern)
            cross_attention = subset.build_cross_attention(state.sources)
            features.append(
                decoder.compute_features(hidden[index], state.conditionings[index], cross_attention, opposite)
            )

        rows_by_decoder = self._group_by_decoder(decoder_input.repeat_per_token(decoder_input.is_backward))
        source_indices = decoder_input.repeat_per_token(decoder_input.source_indices)
        return self._predict_tokens(
            features, rows_by_decoder, decoder_input.scored_rows, source_indices, state
        )

    def _group_by_decoder(self, is_backward: BoolArray) -> dict[int, IntArray]:
        """Return the indices into `is_backward` that each decoder handles, omitting a decoder with none."""
        if not self._has_two_decoders:
            return {0: np.arange(len(is_backward))}
        groups = (np.flatnonzero(~is_backward), np.flatnonzero(is_backward))
        return {index: group for index, group in enumerate(groups) if len(group)}

    def _split_by_decoder(self, decoder_input: TeacherForcingInput) -> dict[int, TeacherForcingInput]:
        """Return each decoder's streams. Their `opposite_streams` index the other decoder's streams."""
        streams_by_decoder = self._group_by_decoder(decoder_input.is_backward)
        subset_indices = np.empty(len(decoder_input.inputs), np.int64)
        for streams in streams_by_decoder.values():
            subset_indices[streams] = np.arange(len(streams))
        opposite_streams = decoder_input.opposite_streams
        opposite_streams = np.where(
            opposite_streams == NO_OPPOSITE, NO_OPPOSITE, subset_indices[opposite_streams]
        )
        return {
            index: TeacherForcingInput(
                PackedSequences.from_lists([decoder_input.inputs[stream] for stream in streams]),
                decoder_input.source_indices[streams],
                opposite_streams[streams],
                decoder_input.is_scored[streams],
            )
            for index, streams in streams_by_decoder.items()
        }

    def _predict_tokens(
        self,
        features: list[Activations],
        rows_by_decoder: dict[int, IntArray],
        scored_rows: IntArray,
        source_indices: IntArray,
        state: LstmState,
    ) -> Prediction:
        """Restore the row order of the decoders' `features`, and average the output and prior logits."""
        ops = self._ops
        feature_rows = np.empty(len(source_indices), np.int64)
        offset = 0
        for decoder_features, rows in zip(features, rows_by_decoder.values(), strict=True):
            feature_rows[rows] = offset + np.arange(len(rows))
            offset += len(decoder_features)  # including padding rows
        x = 0.5 * ops.gather_rows(ops.concatenate(features, axis=0), feature_rows[scored_rows])
        prior = SourceTokenBias(
            state.sources, source_indices[scored_rows], 0.5 * ops.exp(ops.get_weight("prior"))
        )
        return self._output_head(x, prior)
