"""The interface between models and decoding: the `Model` protocol, its state and its teacher-forced input."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from boustro.arrays import BoolArray, IntArray, PackedSequences
from boustro.backends.interface import NO_OPPOSITE, CachedAttention, Prediction, VarlenAttention
from boustro.models.kv_cache import CacheIndexTable
from boustro.special_tokens import FORWARD_BOS_ID


class DecoderState:
    """The live rows of one search. A row is one stream of one hypothesis.

    Each model subclasses this to add its encoder outputs and its caches, which `index_table` indexes.

    `opposite_rows[row]` is the row of the opposite stream that `row` is paired with at this step, or
    NO_OPPOSITE. Both advance in the same call, so its slots hold all that the opposite stream has generated.
    """

    def __init__(self, sources: PackedSequences) -> None:
        self.sources = sources
        self.source_lengths = sources.lengths
        self.source_indices: IntArray = np.arange(len(sources))  # by row
        self.opposite_rows: IntArray = np.full(len(sources), NO_OPPOSITE)
        self.index_table = CacheIndexTable(len(sources))
        self._source_token_table = sources.offsets[:-1, None] + np.arange(self.source_lengths.max())
        self._is_backward_by_first_slot: BoolArray = np.empty(0, np.bool_)

    @property
    def is_backward(self) -> BoolArray:
        """Whether each row is a backward stream. It is defined once the first step has begun."""
        return self._is_backward_by_first_slot[self.index_table.slots[:, 0]]

    def reorder_beams(self, parent_rows: IntArray, opposite_rows: IntArray) -> None:
        """Make row i a continuation of row `parent_rows[i]`. Rows without a continuation are dropped."""
        self.source_indices = self.source_indices[parent_rows]
        self.opposite_rows = opposite_rows
        self.index_table.reorder_rows(parent_rows)

    def begin_step(self, tokens: IntArray) -> slice:
        """Start a decode step with one input token per row, and return the rows' new cache slots."""
        slots = self.index_table.allocate_slots()
        if slots.start == 0:
            self._is_backward_by_first_slot = tokens != FORWARD_BOS_ID
        return slots

    def build_cross_attention(self) -> CachedAttention:
        """Let each row attend to the tokens of its source."""
        return CachedAttention(self._source_token_table, self.source_lengths, self.source_indices)


@dataclass(frozen=True)
class TeacherForcingInput:
    """Whole streams to decode in one pass. Each begins with its start token. Arrays are by stream."""

    inputs: PackedSequences
    source_indices: IntArray  # ascending
    opposite_streams: IntArray  # the stream that each one attends to, or NO_OPPOSITE
    is_scored: BoolArray  # an unscored stream gets no predictions, and is only attended to

    @property
    def is_backward(self) -> BoolArray:
        mask: BoolArray = self.inputs.tokens[self.inputs.offsets[:-1]] != FORWARD_BOS_ID
        return mask

    @property
    def scored_rows(self) -> IntArray:
        """The indices in `inputs.tokens` of the scored streams' tokens."""
        return np.flatnonzero(self.repeat_per_token(self.is_scored))

    def repeat_per_token[T: np.generic](self, stream_values: NDArray[T]) -> NDArray[T]:
        return np.repeat(stream_values, self.inputs.lengths)

    def build_cross_attention(self, sources: PackedSequences) -> VarlenAttention:
        """Let each stream attend to the tokens of its source."""
        first_streams = np.searchsorted(self.source_indices, np.arange(len(sources) + 1))
        return VarlenAttention(self.inputs.offsets[first_streams], sources.offsets)


class Model[S: DecoderState](Protocol):
    """An encoder-decoder. It holds only weights, and a search's data is in `S`, so threads can share it."""

    def encode(self, sources: PackedSequences, slot_count: int) -> S:
        """Return a state with one row per source. `slot_count` bounds the rows summed over all steps."""

    def decode_step(self, tokens: IntArray, state: S) -> Prediction:
        """Feed one token to each row, update `state` in place, and predict each row's next token."""

    def decode_teacher_forced(self, decoder_input: TeacherForcingInput, state: S) -> Prediction:
        """Predict the next token at every position of the scored streams."""
