import pytest

from boustro.decoding.directions import BACKWARD, DIRECTIONS, FORWARD
from boustro.decoding.reranking import compute_mean_log_prob
from boustro.decoding.teacher_forcing import ForcedTarget, build_teacher_forcing_input
from boustro.special_tokens import BACKWARD_BOS_ID, EOS_ID, FORWARD_BOS_ID
from support.factories import (
    MODEL_CONFIGS,
    compute_stub_log_prob,
    get_default_direction,
    make_random_stub,
    make_stub_generator,
)


def test_backward_order_reverses_the_target_but_not_bos_and_eos():
    targets = [ForcedTarget(0, BACKWARD, [7, 8, 9]), ForcedTarget(1, FORWARD, [7, 8])]
    decoder_input, labels = build_teacher_forcing_input(targets, DIRECTIONS["both"])
    assert decoder_input.inputs.tokens.tolist() == [BACKWARD_BOS_ID, 9, 8, 7, FORWARD_BOS_ID, 7, 8]
    assert labels.tolist() == [9, 8, 7, EOS_ID, 7, 8, EOS_ID]


def test_synchronous_lstm_reverses_bos_and_eos_too():
    direction = get_default_direction(MODEL_CONFIGS["synchronous lstm"])
    targets = [ForcedTarget(0, FORWARD, [7, 8], [7, 8])]
    decoder_input, labels = build_teacher_forcing_input(targets, direction, score_opposite=True)
    assert decoder_input.inputs.tokens.tolist() == [FORWARD_BOS_ID, 7, 8, EOS_ID, 8, 7]
    assert labels.tolist() == [7, 8, EOS_ID, 8, 7, FORWARD_BOS_ID]


@pytest.mark.parametrize("direction_name", DIRECTIONS)
def test_token_scores_sum_to_the_log_probability(direction_name):
    model = make_random_stub(9, 0)
    source, targets = (5, 4), [[4, 8, 6], [], [5]]
    expected = [compute_stub_log_prob(model, source, target, direction_name) for target in targets]
    token_log_probs = make_stub_generator(model, direction_name, 9, None).score_tokens([source] * 3, targets)
    assert list(map(compute_mean_log_prob, token_log_probs)) == pytest.approx(expected, abs=1e-4)
