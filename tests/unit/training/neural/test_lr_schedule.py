from math import inf

import pytest

from boustro.training.neural.lr_schedule import compute_lr_scale


@pytest.mark.parametrize(
    ("step", "max_steps", "progress", "expected"),
    [
        (0, inf, 0, 1 / 30),
        (14, 1000, 0.014, 0.5),
        (1, 12, 1 / 12, 0.5),  # the warm-up of a short run is a third of it
        (500, 1000, 0.5, 1),
        (750, 1000, 0.75, 0.5),
        (750, inf, 0.99, 0.02),
    ],
)
def test_learning_rate_warms_up_and_decays_linearly(step, max_steps, progress, expected):
    assert compute_lr_scale(step, max_steps, progress) == pytest.approx(expected)
