"""What a decoder receives in training: scheduled sampling, and the input of the opposite stream."""

import math

import numpy as np
import pytest

import boustro
from boustro.training.neural import train_step
from boustro.training.neural.methods.scheduled_sampling import apply_scheduled_sampling
from support.factories import make_number_pairs
from support.training_runs import train_neural_model


@pytest.mark.parametrize(
    ("options", "expected_first", "expected_last"),
    [
        ({"regime": "free-running"}, 1, 1),
        ({"regime": "scheduled-sampling"}, 0.025, 0.225),
        ({"schedule": "constant", "own_share": 0.4}, 0.4, 0.4),
    ],
)
def test_training_follows_the_sampling_schedule(
    tmp_path, monkeypatch, options, expected_first, expected_last
):
    probabilities = []

    def record_probability(model, batch, direction, probability, rng):
        probabilities.append(probability)
        return apply_scheduled_sampling(model, batch, direction, probability, rng)

    monkeypatch.setattr(train_step, "apply_scheduled_sampling", record_probability)
    train_neural_model(
        make_number_pairs(30, 0), out=tmp_path / "model", steps=10, width=32, threads=1, **options
    )
    # The call at index 0 only compiles kernels.
    assert (probabilities[1], probabilities[-1]) == pytest.approx((expected_first, expected_last))


def test_only_training_on_the_reference_as_opposite_stream_causes_label_leakage(tmp_path):
    """The targets are uniform noise over four tokens, so a loss below log 4 per token shows leakage."""
    rng = np.random.default_rng(0)
    pairs = [(f"{index:04}", " ".join(rng.choice(list("abcd"), 7))) for index in range(3200)]
    test_pairs, training_pairs = pairs[:200], pairs[200:]
    entropy = math.log(4)

    def train_model(name, **options):
        return train_neural_model(
            training_pairs,
            out=tmp_path / name,
            dev=test_pairs[:20],
            model="lstm",
            streams="synchronous",
            width=32,
            steps=150,
            batch_tokens=384,
            label_smoothing=0,
            dropout=0,
            clean=False,
            threads=1,
            **options,
        )

    # Each list has the loss on each quarter of the target.
    leakage = boustro.evaluate(train_model("reference", partner="true"), test_pairs).leak
    assert min(leakage.true_partner[:2]) > 0.95 * entropy
    assert leakage.true_partner[2] < 0.5 * entropy
    assert leakage.generated_partner[2] > entropy

    default_model = train_model("default")
    leakage = boustro.evaluate(default_model, test_pairs).leak
    assert min(leakage.true_partner[:3] + leakage.generated_partner[:3]) > 0.95 * entropy
    assert default_model.bundle.training_record["exact_guesses"]["training"] < 1
