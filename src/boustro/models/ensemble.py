"""An ensemble: several models that act as one, with the mean of their next-token probabilities."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from boustro.arrays import FloatArray, IntArray, PackedSequences
from boustro.backends.distribution import Distribution
from boustro.backends.interface import Prediction, TopKResult
from boustro.models.decoder_state import DecoderState, Model, TeacherForcingInput


@dataclass(frozen=True)
class _MeanPrediction:
    predictions: Sequence[Prediction]

    def select_top_k(
        self,
        k: int,
        end_tokens: IntArray,
        banned: IntArray | None = None,
        extra_tokens: IntArray | None = None,
    ) -> TopKResult:
        return Distribution(self.compute_probabilities()).select_top_k(k, end_tokens, banned, extra_tokens)

    def compute_log_probs(self, tokens: IntArray) -> FloatArray:
        log_probs = [prediction.compute_log_probs(tokens) for prediction in self.predictions]
        log_sum: FloatArray = np.logaddexp.reduce(log_probs)
        return log_sum - np.float32(np.log(len(self.predictions)))

    def compute_probabilities(self) -> FloatArray:
        total = self.predictions[0].compute_probabilities()
        for prediction in self.predictions[1:]:
            total = total + prediction.compute_probabilities()
        return total / np.float32(len(self.predictions))


class EnsembleState(DecoderState):
    """The states of all members. Only they track rows and cache slots."""

    def __init__(self, member_states: Sequence[DecoderState]) -> None:
        super().__init__(member_states[0].sources)
        self.member_states = member_states

    def reorder_beams(self, parent_rows: IntArray, opposite_rows: IntArray) -> None:
        for member_state in self.member_states:
            member_state.reorder_beams(parent_rows, opposite_rows)


@dataclass(frozen=True)
class Ensemble:
    """A `Model` made of `members`, which must share a vocabulary."""

    members: Sequence[Model[Any]]

    def encode(self, sources: PackedSequences, slot_count: int) -> EnsembleState:
        return EnsembleState([member.encode(sources, slot_count) for member in self.members])

    def decode_step(self, tokens: IntArray, state: EnsembleState) -> Prediction:
        pairs = zip(self.members, state.member_states, strict=True)
        return _MeanPrediction([member.decode_step(tokens, member_state) for member, member_state in pairs])

    def decode_teacher_forced(self, decoder_input: TeacherForcingInput, state: EnsembleState) -> Prediction:
        pairs = zip(self.members, state.member_states, strict=True)
        return _MeanPrediction(
            [member.decode_teacher_forced(decoder_input, member_state) for member, member_state in pairs]
        )
