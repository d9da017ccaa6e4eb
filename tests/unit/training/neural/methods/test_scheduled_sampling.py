import numpy as np
import pytest

from boustro.backends.cpu.ops import CpuOps
from boustro.training.neural.methods.scheduled_sampling import SamplingSchedule, apply_scheduled_sampling
from support.factories import MODEL_CONFIGS, get_default_direction, make_random_batch, make_random_weights

STEPS = np.arange(0, 701, 100)


def compute_teacher_forcing_probabilities(curve, final_value):
    """Return the schedule as the paper gives it: the probability of the reference token at each of STEPS."""
    schedule = SamplingSchedule(curve, 1 - final_value)
    return [1 - schedule.compute_probability(step / STEPS[-1]) for step in STEPS]


@pytest.mark.parametrize("probability", [0, 0.2])
def test_inputs_are_replaced_with_the_requested_probability(probability):
    config = MODEL_CONFIGS["gru"]
    model = config.build_model(CpuOps(make_random_weights(config), "float32"))
    original = make_random_batch(config, token_count=8000)
    batch = apply_scheduled_sampling(
        model, original, get_default_direction(config), probability, np.random.default_rng(0)
    )
    original_inputs = original.decoder_input.inputs
    is_changed = batch.decoder_input.inputs.tokens != original_inputs.tokens
    assert is_changed[original_inputs.positions > 0].mean() == pytest.approx(probability, rel=0.1)


def test_constant_schedule_does_not_decay():
    assert compute_teacher_forcing_probabilities("constant", 0.8) == pytest.approx([0.8] * len(STEPS))


@pytest.mark.parametrize(
    ("curve", "expected"),
    [
        ("linear", 1 - 0.001 * STEPS),
        ("exponential", 0.999**STEPS),
        ("inverse-sigmoid", 100 / (100 + np.exp(STEPS / 100))),
    ],
)
def test_schedules_match_the_published_curves(curve, expected):
    assert compute_teacher_forcing_probabilities(curve, expected[-1]) == pytest.approx(expected)
    assert compute_teacher_forcing_probabilities(curve, 1) == [1] * len(STEPS)
    assert compute_teacher_forcing_probabilities(curve, 0)[-1] < 0.002
