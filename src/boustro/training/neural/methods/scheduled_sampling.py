"""Scheduled sampling (Bengio et al. 2015): replace some decoder inputs by the model's own predictions."""

from dataclasses import dataclass, replace
from math import log
from typing import Any

import numpy as np

from boustro.arrays import PackedSequences
from boustro.backends.interface import NO_OPPOSITE
from boustro.decoding.directions import Direction
from boustro.models.decoder_state import Model
from boustro.training.neural.data.batching import MicroBatch

_INVERSE_SIGMOID_K = 100  # the paper's constant k: the sampling probability starts at 1 / (k + 1)
_MAX_ASYMPTOTIC_PROBABILITY = 0.999  # where the curves that never reach 1 end instead


@dataclass(frozen=True)
class SamplingSchedule:
    """The paper's schedules, rescaled to reach `final_probability` at the end of the run."""

    curve: str = "constant"  # or "linear", "exponential" or "inverse-sigmoid"
    final_probability: float = 0.0  # 0 is teacher forcing, and a constant 1 is free running

    def compute_probability(self, progress: float) -> float:
        """Return the probability that a decoder input is a prediction, at a `progress` from 0 to 1."""
        final = self.final_probability
        if self.curve == "constant" or not final:
            return final
        if self.curve == "linear":
            return final * progress
        final = min(final, _MAX_ASYMPTOTIC_PROBABILITY)
        if self.curve == "exponential":
            return float(1 - (1 - final) ** progress)
        growth = np.exp(progress * log(_INVERSE_SIGMOID_K * final / (1 - final)))
        return min(final, float(growth / (_INVERSE_SIGMOID_K + growth)))


def apply_scheduled_sampling(
    model: Model[Any], batch: MicroBatch, direction: Direction, probability: float, rng: np.random.Generator
) -> MicroBatch:
    """Replace each decoder input, with `probability`, by the greedy prediction from the inputs before it.

    The model runs one decode step at a time and sees earlier replacements, so this is exact for a
    Transformer too. Start tokens, labels and unscored streams are unchanged.
    """
    decoder_input = batch.decoder_input
    inputs = decoder_input.inputs
    tokens, stream_offsets, lengths = inputs.tokens.copy(), inputs.offsets[:-1], inputs.lengths
    is_replaceable = decoder_input.repeat_per_token(decoder_input.is_scored) & (inputs.positions > 0)
    is_replaced = is_replaceable & (rng.random(len(tokens)) < probability)
    end_token_by_start = {
        start: order.end_token for order in direction.orders for start in order.start_tokens
    }
    end_tokens = np.array([end_token_by_start[start] for start in tokens[stream_offsets].tolist()])

    state = model.encode(batch.sources, len(tokens))
    row_by_stream = decoder_input.source_indices
    for step in range(inputs.positions[is_replaced].max(initial=0)):
        streams = np.flatnonzero(lengths > step)
        parent_rows = row_by_stream[streams]
        row_by_stream = np.full(len(lengths) + 1, NO_OPPOSITE)  # the extra entry is at index NO_OPPOSITE
        row_by_stream[streams] = np.arange(len(streams))
        state.reorder_beams(parent_rows, row_by_stream[decoder_input.opposite_streams[streams]])
        input_indices = stream_offsets[streams] + step
        top = model.decode_step(tokens[input_indices], state).select_top_k(1, end_tokens[streams])
        predictions = np.where(top.end_log_probs > top.log_probs[:, 0], end_tokens[streams], top.tokens[:, 0])
        # After a stream's last input comes the next stream's start token, which is never replaced.
        replaces_next = is_replaced[(input_indices + 1) % len(tokens)]
        tokens[input_indices[replaces_next] + 1] = predictions[replaces_next]
    return batch._replace(
        decoder_input=replace(decoder_input, inputs=PackedSequences(tokens, inputs.offsets))
    )
