"""Which tokens each stream of a bidirectional decoder depends on, and how copy mechanisms weight tokens."""

import numpy as np
import pytest

from boustro.arrays import PackedSequences
from boustro.backends.cpu.ops import CpuOps
from boustro.backends.interface import CopyPointer, SourceTokenBias
from boustro.decoding.directions import BACKWARD, FORWARD, MIDDLE
from boustro.decoding.teacher_forcing import ForcedTarget
from support.factories import MODEL_CONFIGS
from support.teacher_forcing import SOURCES, TARGETS, predict_streams


@pytest.mark.parametrize("model_name", [name for name in MODEL_CONFIGS if name.startswith("middle")])
def test_interleaved_stream_depends_only_on_earlier_tokens_of_the_opposite_stream(model_name):
    original, changed = (
        predict_streams(model_name, [ForcedTarget(0, MIDDLE, [4, 5, 6, 7, token, 9])], SOURCES[:1])[0]
        for token in (8, 20)
    )
    assert np.isclose(original, changed, rtol=1e-5, atol=0).all(axis=1).tolist() == [True, True, False, False]


def test_synchronous_transformer_without_an_opposite_stream_equals_the_independent_one():
    forced_targets = [ForcedTarget(i, order, TARGETS[i]) for i in range(3) for order in (FORWARD, BACKWARD)]
    synchronous = predict_streams("synchronous transformer", forced_targets)
    independent = predict_streams("transformer", forced_targets)
    assert np.array_equal(np.vstack(synchronous), np.vstack(independent))


@pytest.mark.parametrize("model_name", ["synchronous transformer", "synchronous lstm"])
@pytest.mark.parametrize("length", [4, 5])
def test_reference_as_opposite_stream_leaks_exactly_the_second_half(model_name, length):
    def predict_position(target, position):
        return predict_streams(model_name, [ForcedTarget(0, FORWARD, target, target)], SOURCES[:1])[0][
            position
        ]

    target = list(range(10, 10 + length))
    for position in range(length):
        changed = [*target[:position], 30, *target[position + 1 :]]
        is_leaked = not np.array_equal(
            predict_position(target, position), predict_position(changed, position)
        )
        assert is_leaked == (2 * position >= length)


def test_source_token_bias_counts_a_token_once_and_the_pointer_counts_each_position():
    head = CpuOps({"output": np.zeros((8, 16), np.float32)}, "float32").create_output_head("output")
    x = np.zeros((2, 16), np.float32)
    sources = PackedSequences.from_lists([[5, 6, 5, 5], [7]])
    source_indices = np.arange(2)

    bias = SourceTokenBias(sources, source_indices, np.full(8, np.log(3), np.float32))
    expected = np.array([[1, 1, 1, 1, 1, 3, 3, 1], [1, 1, 1, 1, 1, 1, 1, 3]]) / [[12], [10]]
    assert head(x, bias).compute_probabilities() == pytest.approx(expected, rel=1e-4)

    keys = np.log([[1], [2], [3], [4], [5]]).repeat(16, axis=1).astype(np.float32)
    pointer = CopyPointer(sources, source_indices, x + 0.25, keys)
    expected = np.array([[1, 1, 1, 1, 1, 9, 3, 1], [1, 1, 1, 1, 1, 1, 1, 6]]) / [[18], [13]]
    assert head(x, pointer).compute_probabilities() == pytest.approx(expected, rel=1e-4)
