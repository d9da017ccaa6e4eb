"""The GRU encoder-decoder of Cho et al. (2014).

One context vector summarizes the source. It initializes the decoder, and is an input to every step and to
the maxout readout. With attention, the readout also gets the decoder's attention over the encoder states.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from boustro.arrays import IntArray, PackedSequences
from boustro.backends.interface import (
    Activations,
    CachedAttention,
    Ops,
    Prediction,
    SequenceLayout,
    VarlenAttention,
)
from boustro.errors import require_choice
from boustro.models.config import INDEPENDENT, INTERLEAVED, ModelConfig, WeightShapes, get_linear_shapes
from boustro.models.decoder_state import DecoderState, TeacherForcingInput


@dataclass(frozen=True, kw_only=True)
class GruConfig(ModelConfig):
    """The config of a `GruModel`. `num_heads` applies only with `use_attention`."""

    model_type = "gru"

    use_attention: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        require_choice("a GRU's streams", self.stream_mode, (INDEPENDENT, INTERLEAVED))

    def __str__(self) -> str:
        attention = f"{self.num_heads} heads of attention" if self.use_attention else "no attention"
        return f"GRU of width {self.hidden_size}, {attention}"

    def get_weight_shapes(self) -> WeightShapes:
        size = self.hidden_size
        # An interleaved stream also receives the opposite stream's previous token.
        input_size = 2 * size if self.stream_mode == INTERLEAVED else size
        readout_size = 2 * size + input_size
        attention_shapes: WeightShapes = {}
        if self.use_attention:
            readout_size += size
            attention_shapes = {"decoder.source.q": (size, size), "decoder.source.kv": (2 * size, size)}
        return {
            "embedding": (self.vocab_size, size),
            **get_linear_shapes("encoder.input", 3 * size, size),
            "encoder.recurrent": (3 * size, size),
            **get_linear_shapes("summary.context", size, size),
            **get_linear_shapes("summary.start", size, size),
            "summary.gates": (3 * size, size),
            **get_linear_shapes("decoder.input", 3 * size, input_size),
            "decoder.recurrent": (3 * size, size),
            **attention_shapes,
            **get_linear_shapes("decoder.readout", 2 * size, readout_size),
            **get_linear_shapes("output", self.vocab_size, size),
        }

    def build_model(self, ops: Ops) -> GruModel:
        return GruModel(self, ops)


class GruState(DecoderState):
    """The encoder outputs and decoder states of a `GruModel`."""

    context: Activations  # by source
    context_gates: Activations  # by source: the context's term in the decoder gates
    initial_hidden: Activations  # by source
    memory: Activations  # by source token: keys and values, or None without attention
    hidden_cache: Activations  # by slot


class GruModel:
    """A single-layer GRU encoder and decoder. It implements `Model`."""

    def __init__(self, config: GruConfig, ops: Ops) -> None:
        self.config = config
        self._ops = ops
        self._embedding = ops.create_embedding("embedding")
        self._output_head = ops.create_output_head("output")
        self._encoder_input = ops.create_linear("encoder.input")
        self._encoder = ops.create_gru("encoder.recurrent")
        self._decoder_input = ops.create_linear("decoder.input")
        self._decoder = ops.create_gru("decoder.recurrent")
        self._context = ops.create_linear("summary.context")
        self._initial_hidden = ops.create_linear("summary.start")
        self._context_gates = ops.create_linear("summary.gates")
        self._readout = ops.create_linear("decoder.readout")
        if config.use_attention:
            self._query = ops.create_linear("decoder.source.q")
            self._key_value = ops.create_linear("decoder.source.kv")

    def encode(self, sources: PackedSequences, slot_count: int) -> GruState:
        ops = self._ops
        encoded = self._encoder(
            self._encoder_input(self._embedding(sources.tokens)), SequenceLayout(sources.offsets)
        )
        state = GruState(sources)
        state.context = ops.tanh(self._context(ops.gather_rows(encoded, sources.offsets[1:] - 1)))
        state.initial_hidden = ops.tanh(self._initial_hidden(state.context))
        state.context_gates = self._context_gates(state.context)
        state.memory = self._key_value(encoded) if self.config.use_attention else None
        state.hidden_cache = ops.allocate_rows(slot_count, self.config.hidden_size)
        return state

    def decode_step(self, tokens: IntArray, state: GruState) -> Prediction:
        slots = state.begin_step(tokens)
        if state.index_table.step_count > 1:
            previous_hidden = self._ops.gather_rows(state.hidden_cache, state.index_table.slots[:, -2])
        else:
            previous_hidden = self._ops.gather_rows(state.initial_hidden, state.source_indices)
        hidden, prediction = self._run_decoder(
            tokens,
            state.opposite_rows,
            state.source_indices,
            SequenceLayout(np.arange(len(tokens) + 1)),
            previous_hidden,
            state.build_cross_attention(),
            state,
        )
        state.hidden_cache[slots] = hidden[: len(tokens)]
        return prediction

    def decode_teacher_forced(self, decoder_input: TeacherForcingInput, state: GruState) -> Prediction:
        inputs = decoder_input.inputs
        _, prediction = self._run_decoder(
            inputs.tokens,
            decoder_input.repeat_per_token(inputs.offsets[decoder_input.opposite_streams]) + inputs.positions,
            decoder_input.repeat_per_token(decoder_input.source_indices),
            SequenceLayout(inputs.offsets),
            self._ops.gather_rows(state.initial_hidden, decoder_input.source_indices),
            decoder_input.build_cross_attention(state.sources),
            state,
        )
        return prediction

    def _run_decoder(
        self,
        tokens: IntArray,
        opposite_rows: IntArray,
        source_indices: IntArray,
        layout: SequenceLayout,
        initial_hidden: Activations,
        cross_attention: VarlenAttention | CachedAttention,
        state: GruState,
    ) -> tuple[Activations, Prediction]:
        """Return the hidden state and the prediction after each token. The index arrays are by token."""
        ops, size = self._ops, self.config.hidden_size
        embedded = self._embedding(tokens)
        if self.config.stream_mode == INTERLEAVED:
            embedded = ops.concatenate([embedded, ops.gather_rows(embedded, opposite_rows)])
        gate_inputs = self._decoder_input(embedded) + ops.gather_rows(state.context_gates, source_indices)
        hidden = self._decoder(gate_inputs, layout, initial_hidden)
        features = [hidden, embedded, ops.gather_rows(state.context, source_indices)]
        if self.config.use_attention:
            queries = self._query(hidden)
            features.append(
                ops.compute_attention(queries, state.memory, cross_attention, self.config.num_heads, size)
            )
        readout = self._readout(ops.concatenate(features))
        maxout = ops.maximum(readout[:, :size], readout[:, size:])
        return hidden, self._output_head(ops.apply_dropout(maxout))
