from dataclasses import fields

import pytest

from boustro import BoustroError
from boustro.option_fields import get_option_specs
from boustro.training.config import TRAINING_OPTION_GROUPS, TrainingOptions


def test_every_option_is_declared_in_exactly_one_group():
    grouped_names = [name for group in TRAINING_OPTION_GROUPS.values() for name in get_option_specs(group)]
    assert grouped_names == [option.name for option in fields(TrainingOptions)]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"minutes": 1, "steps": 1}, "`minutes` or `steps`, not both"),
        ({"steps": 1.5}, "`steps` must be an integer"),
        ({"dropout": 1}, "`dropout` must be between 0 and 0.9, got 1"),
        ({"model": "cnn"}, "`model` must be one of auto, transformer, gru, lstm, phrase, rules"),
        ({"from_model": "base", "width": 64}, "`width` cannot be combined with `from_model`"),
        ({"from_model": "base", "model": "gru"}, "`model` cannot be combined with `from_model`"),
        ({"vocabulary_from": "base", "nfkc": True}, "`nfkc` cannot be combined with `vocabulary_from`"),
        ({"model": "lstm", "copy": False}, "`copy` is only for `model='transformer'`"),
        ({"rescore": "base"}, "`rescore` is only for `model='phrase'`"),
        ({"model": "gru", "heads": 2}, "`heads` requires `attention=True`"),
        ({"model": "phrase", "device": "cuda"}, "trained on the CPU"),
        ({"model": "phrase", "direction": "both"}, "`direction` is only for neural models"),
        ({"model": "rules", "units": "characters"}, "`units` is only for neural models"),
        ({"streams": "independent", "direction": "forward"}, "`streams` is only for `direction='both'`"),
        ({"model": "gru", "streams": "synchronous"}, "cannot be synchronous"),
        ({"partner": "true"}, "`partner` requires"),
        ({"regime": "free-running", "own_share": 0.5}, "only for `regime='scheduled-sampling'`"),
    ],
    ids=str,
)
def test_invalid_options_are_rejected_by_their_python_name(options, message):
    with pytest.raises(BoustroError, match=message):
        TrainingOptions(**options)


@pytest.mark.parametrize("model", ["auto", "transformer"])
def test_transformer_options_and_fine_tuning_accept_both_of_its_kinds(model):
    assert TrainingOptions(model=model, copy=True, decoder_layers=1).model_type == "transformer"
    assert not TrainingOptions(model=model, from_model="base").architecture_option_names


def test_phrase_model_accepts_units_and_the_forward_direction():
    assert not TrainingOptions(model="phrase", units="characters", direction="forward").is_neural
