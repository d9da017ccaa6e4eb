import pytest

from boustro.training.config import TrainingOptions
from boustro.training.neural.hardware import TrainingHardware
from boustro.training.neural.hyperparameters import choose_hyperparameters
from support.factories import make_random_dataset


@pytest.fixture(scope="module")
def choose_for_small_dataset():
    dataset = make_random_dataset(3000)

    def choose_with_options(vocab_size=301, is_document_level=False, **options):
        hardware = TrainingHardware("float32", 1)
        return choose_hyperparameters(
            TrainingOptions(**options), dataset, vocab_size, hardware, is_document_level=is_document_level
        )

    return choose_with_options


@pytest.fixture(scope="module")
def choose_for_large_dataset():
    dataset = make_random_dataset(30000)

    def choose_with_options(matmul_flops=4e11, elapsed_seconds=0, **options):
        hardware = TrainingHardware("float32", matmul_flops)
        return choose_hyperparameters(
            TrainingOptions(**options), dataset, 4000, hardware, elapsed_seconds=elapsed_seconds
        )

    return choose_with_options


def test_model_size_and_dropout_grow_with_the_remaining_budget(choose_for_large_dataset):
    short_run = choose_for_large_dataset(minutes=1)
    long_run = choose_for_large_dataset(minutes=60)
    assert short_run.model_config.parameter_count < long_run.model_config.parameter_count
    assert short_run.dropout < long_run.dropout
    assert choose_for_large_dataset(minutes=60, elapsed_seconds=59 * 60) == short_run


def test_step_budget_is_independent_of_hardware_speed(choose_for_large_dataset):
    slow, fast = (choose_for_large_dataset(steps=2000, matmul_flops=flops) for flops in (1e10, 1e13))
    assert slow == fast


def test_options_override_derived_values(choose_for_large_dataset):
    chosen = choose_for_large_dataset(width=80, decoder_layers=5, dropout=0.0, batch_tokens=777, minutes=60)
    assert (chosen.model_config.hidden_size, chosen.model_config.num_decoder_layers) == (80, 5)
    assert (chosen.dropout, chosen.batch_tokens) == (0, 777)


@pytest.mark.parametrize(
    ("options", "direction", "stream_mode"),
    [
        ({"steps": 50}, "forward", "independent"),
        ({"steps": 5000}, "both", "independent"),
        ({"steps": 50, "direction": "both"}, "both", "independent"),
        ({"steps": 50, "streams": "synchronous"}, "both", "synchronous"),
        ({"steps": 50, "model": "lstm"}, "forward", "independent"),
        ({"steps": 50, "model": "lstm", "partner": "true"}, "both", "synchronous"),
        ({"steps": 5000, "model": "lstm"}, "both", "synchronous"),
        ({"steps": 5000, "model": "lstm", "streams": "independent"}, "both", "independent"),
    ],
)
def test_both_directions_are_trained_on_request_or_with_enough_budget(
    choose_for_small_dataset, options, direction, stream_mode
):
    chosen = choose_for_small_dataset(**options)
    assert (chosen.direction, chosen.model_config.stream_mode) == (direction, stream_mode)


@pytest.mark.parametrize(
    ("steps", "copy", "is_document_level", "expected"),
    [(5000, True, True, 0.4), (50, True, True, 0), (5000, False, True, 0), (5000, True, False, 0)],
)
def test_token_substitution_requires_many_epochs_of_a_document_level_copy_task(
    choose_for_small_dataset, steps, copy, is_document_level, expected
):
    chosen = choose_for_small_dataset(steps=steps, copy=copy, is_document_level=is_document_level)
    assert chosen.substitution_probability == expected


@pytest.mark.parametrize(
    ("steps", "copy", "is_document_level", "expected"),
    [(5000, False, False, 0.5), (50, False, False, 0), (5000, True, False, 0), (5000, False, True, 0)],
)
def test_side_swapping_requires_many_epochs_of_a_translation_task(
    choose_for_small_dataset, steps, copy, is_document_level, expected
):
    chosen = choose_for_small_dataset(steps=steps, copy=copy, is_document_level=is_document_level)
    assert chosen.side_swap_fraction == expected


@pytest.mark.parametrize(
    ("steps", "vocab_size", "expected"), [(50, 20_000, True), (5000, 20_000, False), (50, 7000, False)]
)
def test_char_ngrams_require_a_large_vocabulary_and_few_epochs(
    choose_for_small_dataset, steps, vocab_size, expected
):
    assert choose_for_small_dataset(steps=steps, vocab_size=vocab_size).uses_char_ngrams is expected
