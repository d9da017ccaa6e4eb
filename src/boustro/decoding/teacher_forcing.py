"""Teacher forcing: whole targets as decoder inputs and labels, and their log probabilities."""

from collections.abc import Iterable, Sequence
from itertools import chain, pairwise
from typing import NamedTuple

import numpy as np

from boustro.arrays import FloatArray, IntArray, PackedSequences, compute_offsets
from boustro.backends.interface import NO_OPPOSITE
from boustro.decoding.directions import DecodingOrder, Direction, Tokens
from boustro.models.decoder_state import DecoderState, Model, TeacherForcingInput
from boustro.special_tokens import EOS_ID


class ForcedTarget(NamedTuple):
    """A target to score in one decoding order. Tokens are in reading order."""

    source_index: int
    order: DecodingOrder
    tokens: Tokens
    opposite_tokens: Tokens | None = None  # the output of the synchronous stream that it attends to


def pack_sources(sources: Iterable[Tokens]) -> PackedSequences:
    """Append EOS to each source, and concatenate them."""
    return PackedSequences.from_lists([[*source, EOS_ID] for source in sources])


def build_teacher_forcing_input(
    targets: Iterable[ForcedTarget], direction: Direction, *, score_opposite: bool = False
) -> tuple[TeacherForcingInput, IntArray]:
    """Return the decoder input, and the labels of its scored streams. Source indices must be ascending."""
    inputs: list[Tokens] = []
    scored_labels: list[Tokens] = []
    metadata: list[tuple[int, int, bool]] = []  # per stream: source index, opposite stream, is scored
    for target in targets:
        streams = _split_into_streams(target, direction, score_opposite)
        first_stream = len(inputs)
        for index, (start_token, labels, is_scored) in enumerate(streams):
            inputs.append([start_token, *labels[:-1]])
            opposite_stream = first_stream + 1 - index if len(streams) == 2 else NO_OPPOSITE
            metadata.append((target.source_index, opposite_stream, is_scored))
            if is_scored:
                scored_labels.append(labels)
    source_indices, opposite_streams, scored_mask = map(np.array, zip(*metadata, strict=True))
    decoder_input = TeacherForcingInput(
        PackedSequences.from_lists(inputs), source_indices, opposite_streams, scored_mask
    )
    return decoder_input, np.fromiter(chain(*scored_labels), np.int64)


def _split_into_streams(
    target: ForcedTarget, direction: Direction, score_opposite: bool
) -> list[tuple[int, Tokens, bool]]:
    """Return each stream's start token, its labels, and whether it is scored."""
    _, order, tokens, opposite_tokens = target
    streams = [
        (start_token, labels, True)
        for start_token, labels in zip(order.start_tokens, order.build_labels(tokens), strict=True)
    ]
    if opposite_tokens is not None:
        opposite_order = direction.get_opposite_order(order)
        # Nothing attends to the tokens that the opposite stream generates after the target has ended.
        opposite_labels = opposite_order.build_labels(opposite_tokens)[0][: len(tokens) + 1]
        streams.append((opposite_order.start_tokens[0], opposite_labels, score_opposite))
    return streams


def compute_token_log_probs[S: DecoderState](
    model: Model[S], state: S, targets: Sequence[ForcedTarget], direction: Direction
) -> list[FloatArray]:
    """Return the log probabilities of each target's tokens and EOS, stream by stream, in one forward pass."""
    if not targets:
        return []
    decoder_input, labels = build_teacher_forcing_input(targets, direction)
    stream_offsets = compute_offsets(decoder_input.inputs.lengths[decoder_input.is_scored])
    target_offsets = stream_offsets[:: targets[0].order.stream_count].tolist()
    log_probs = model.decode_teacher_forced(decoder_input, state).compute_log_probs(labels)
    return [log_probs[start:end] for start, end in pairwise(target_offsets)]
