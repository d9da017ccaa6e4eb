import inspect
from dataclasses import fields
from typing import get_type_hints

import pytest

import boustro
from boustro.training.config import TrainingOptions


@pytest.mark.parametrize(
    ("function_name", "positional_names", "overridden_names"),
    [
        ("train", ["data", "target_file"], []),
        ("distill", ["teacher", "data", "target_file"], ["teacher", "direction"]),
    ],
)
def test_signature_shows_every_option_with_its_type_and_default(
    function_name, positional_names, overridden_names
):
    function = getattr(boustro, function_name)
    parameters = inspect.signature(function).parameters
    type_hints = get_type_hints(function)
    assert type_hints["return"] is boustro.Translator
    assert [
        name for name, parameter in parameters.items() if parameter.kind is not parameter.KEYWORD_ONLY
    ] == positional_names
    for option in fields(TrainingOptions):
        if option.name not in overridden_names:
            assert (type_hints[option.name], parameters[option.name].default) == (option.type, option.default)


def test_misspelt_keyword_is_named_with_a_suggestion():
    with pytest.raises(TypeError, match=r"^train\(\) got an unexpected keyword argument 'stepz'.*'steps'"):
        boustro.train("pairs.tsv", out="model", stepz=3)


def test_missing_argument_is_named_with_the_public_function():
    with pytest.raises(TypeError, match=r"^distill\(\).*'out'"):
        boustro.distill("teacher", "pairs.tsv")
