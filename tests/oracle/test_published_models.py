"""Each architecture against a direct transcription of its published equations."""

import numpy as np
import pytest
import torch

from boustro.backends.cpu.ops import CpuOps
from boustro.backends.interface import SequenceLayout
from boustro.decoding.directions import FORWARD, MIDDLE
from boustro.decoding.teacher_forcing import ForcedTarget
from boustro.special_tokens import BACKWARD_BOS_ID, EOS_ID, FORWARD_BOS_ID
from support.factories import MODEL_CONFIGS, get_default_direction, make_random_weights
from support.reference_models import (
    ReferenceGru,
    ReferenceInterleavedTransformer,
    ReferenceLstm,
    ReferenceSynchronousTransformer,
    compute_paired_probabilities,
)
from support.teacher_forcing import SOURCES, TARGETS, predict_streams

OPPOSITE_TARGETS = [[5, 6], [4, 5, 6, 7, 8, 9, 10, 11, 12], [14]]


def build_reference(reference_class, model_name, source):
    config = MODEL_CONFIGS[model_name]
    return reference_class(config, make_random_weights(config), source)


@pytest.mark.parametrize("is_diagonal", [True, False])
def test_gru_cell_equals_pytorch_only_with_a_diagonal_candidate_matrix(is_diagonal):
    """Cho's cell applies the reset gate before the matrix, and PyTorch's applies it after."""
    torch.manual_seed(0)
    cell = torch.nn.GRUCell(16, 16, bias=False).requires_grad_(False)
    x = torch.randn(5, 16)
    if is_diagonal:
        cell.weight_hh[32:] = torch.diag(torch.randn(16))
    pytorch_states = [torch.zeros(16)]
    for row in x:
        pytorch_states.append(cell(row, pytorch_states[-1]))
    gru = CpuOps({"recurrent": cell.weight_hh.numpy()}, "float32").create_gru("recurrent")
    states = gru((x @ cell.weight_ih.T).numpy(), SequenceLayout(np.array([0, 5])))
    assert np.allclose(states, torch.stack(pytorch_states[1:]).numpy(), atol=1e-4) == is_diagonal


@pytest.mark.parametrize("model_name", ["gru", "gru with attention"])
def test_gru_matches_the_reference(model_name):
    predictions = predict_streams(
        model_name, [ForcedTarget(i, FORWARD, target) for i, target in enumerate(TARGETS)]
    )
    for probabilities, source, target in zip(predictions, SOURCES, TARGETS, strict=True):
        expected = build_reference(ReferenceGru, model_name, source).compute_log_probs(
            [FORWARD_BOS_ID, *target]
        )
        assert np.log(probabilities) == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize(
    ("model_name", "reference_class", "backward_start"),
    [
        ("synchronous transformer", ReferenceSynchronousTransformer, BACKWARD_BOS_ID),
        ("synchronous lstm", ReferenceLstm, EOS_ID),
    ],
)
def test_synchronous_streams_match_the_reference(model_name, reference_class, backward_start):
    orders = get_default_direction(MODEL_CONFIGS[model_name]).orders
    forced_targets = [
        ForcedTarget(i, order, TARGETS[i], OPPOSITE_TARGETS[i]) for i in range(3) for order in orders
    ]
    predictions = iter(predict_streams(model_name, forced_targets))
    for source, target, opposite in zip(SOURCES, TARGETS, OPPOSITE_TARGETS, strict=True):
        reference = build_reference(reference_class, model_name, source)
        for streams in (
            ([FORWARD_BOS_ID, *target], [backward_start, *opposite[::-1]]),
            ([backward_start, *target[::-1]], [FORWARD_BOS_ID, *opposite]),
        ):
            assert next(predictions) == pytest.approx(
                compute_paired_probabilities(reference, *streams), rel=2e-3
            )


@pytest.mark.parametrize(
    ("model_name", "reference_class"),
    [("middle transformer", ReferenceInterleavedTransformer), ("middle lstm", ReferenceLstm)],
)
def test_interleaved_streams_match_the_reference(model_name, reference_class):
    predictions = predict_streams(
        model_name, [ForcedTarget(i, MIDDLE, target) for i, target in enumerate(TARGETS)]
    )
    forward, backward = [FORWARD_BOS_ID, 23, 24, 25], [BACKWARD_BOS_ID, 29, 28, 27]  # of the second target
    reference = build_reference(reference_class, model_name, SOURCES[1])
    assert predictions[2] == pytest.approx(
        compute_paired_probabilities(reference, forward, backward), rel=2e-3
    )
    assert predictions[3] == pytest.approx(
        compute_paired_probabilities(reference, backward, forward), rel=2e-3
    )
