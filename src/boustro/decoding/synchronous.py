"""Synchronous bidirectional decoding: which row of the opposite stream each row attends to.

Rows come in groups, with `beam_sizes[g]` hypotheses in group g. In a synchronous search, groups 2i and
2i + 1 are the two decoding orders of one source, so the opposite of group g is `g ^ 1`.
"""

from itertools import pairwise

import numpy as np

from boustro.arrays import IntArray, compute_offsets
from boustro.backends.distribution import Distribution
from boustro.backends.interface import NO_OPPOSITE, Prediction
from boustro.decoding.directions import Direction
from boustro.models.decoder_state import DecoderState, Model
from boustro.system.simd import kernel


class StreamPairing[S: DecoderState]:
    """Runs the decode steps of one search, and pairs each row with its opposite stream if it has one."""

    def __init__(
        self, model: Model[S], state: S, direction: Direction, pairing: str, max_row_count: int
    ) -> None:
        self._model = model
        self._state = state
        self._is_synchronous = direction.synchronous
        self._uses_mean_pairing = direction.synchronous and pairing == "mean"
        if direction.orders[0].stream_count == 2:  # interleaved streams are adjacent rows
            self._fixed_opposite_rows = np.arange(max_row_count) ^ 1
        else:
            self._fixed_opposite_rows = np.full(max_row_count, NO_OPPOSITE)
        self._state_rows = np.arange(max_row_count)  # with mean pairing, the state's row for each search row

    def decode_step(self, tokens: IntArray, parent_rows: IntArray, beam_sizes: IntArray) -> Prediction:
        """Continue row `parent_rows[i]` with `tokens[i]`, and predict the next token."""
        if self._uses_mean_pairing:
            return self._decode_all_pairs(tokens, parent_rows, beam_sizes)
        if self._is_synchronous:
            opposite_rows = _pair_by_rank(beam_sizes)
        else:
            opposite_rows = self._fixed_opposite_rows[: len(tokens)]
        self._state.reorder_beams(parent_rows, opposite_rows)
        return self._model.decode_step(tokens, self._state)

    def _decode_all_pairs(self, tokens: IntArray, parent_rows: IntArray, beam_sizes: IntArray) -> Prediction:
        """Run each row with every row of the opposite beam, and average the probabilities, as Su does.

        A Transformer's keys and values depend on the opposite row. Later steps use those that were
        computed with the row of equal rank.
        """
        groups = np.repeat(np.arange(len(beam_sizes)), beam_sizes)
        group_offsets = compute_offsets(beam_sizes)
        ranks = np.arange(len(tokens)) - group_offsets[groups]
        opposite_sizes = beam_sizes[groups ^ 1]
        opposite_offsets = group_offsets[groups ^ 1]

        # The state gets one row per pair. A search row whose opposite beam has finished gets one too.
        pair_offsets = compute_offsets(np.maximum(opposite_sizes, 1))
        rows = np.repeat(np.arange(len(tokens)), np.diff(pair_offsets))
        opposite_rows = opposite_offsets[rows] + np.arange(pair_offsets[-1]) - pair_offsets[rows]
        opposite_pairs = np.where(
            opposite_sizes[rows] > 0, pair_offsets[opposite_rows] + ranks[rows], NO_OPPOSITE
        )
        self._state.reorder_beams(self._state_rows[parent_rows][rows], opposite_pairs)
        equal_ranks = np.where(opposite_sizes > 0, _pair_by_rank(beam_sizes) - opposite_offsets, 0)
        self._state_rows = pair_offsets[:-1] + equal_ranks

        probabilities = self._model.decode_step(tokens[rows], self._state).compute_probabilities()
        return Distribution(
            np.stack([probabilities[start:end].sum(axis=0) for start, end in pairwise(pair_offsets)])
        )


@kernel
def _pair_by_rank(beam_sizes: IntArray) -> IntArray:
    """Return for each row the row of equal rank in the opposite beam, or the last if that beam is smaller."""
    row_count = 0
    for beam_size in beam_sizes:
        row_count += beam_size
    opposite_rows = np.empty(row_count, np.int64)
    offset = 0
    for group, beam_size in enumerate(beam_sizes):
        opposite_size = beam_sizes[group ^ 1]
        opposite_offset = offset - opposite_size if group % 2 else offset + beam_size
        for rank in range(beam_size):
            opposite_rows[offset + rank] = (
                opposite_offset + min(rank, opposite_size - 1) if opposite_size else NO_OPPOSITE
            )
        offset += beam_size
    return opposite_rows
