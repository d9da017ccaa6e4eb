from dataclasses import replace

import pytest

import boustro
from boustro import BoustroError
from boustro.decoding.options import TranslationOptions
from boustro.option_fields import get_option_specs
from support.examples import RULES_MODEL
from support.stub_translators import StubTranslator, copy_source


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda model: model.translate("no", beam=0), "`beam` must be between"),
        (lambda model: model.translate("no", beam=2.5), "`beam` must be an integer"),
        (lambda model: model.translate("no", precision="int4"), "int8, bfloat16, float32"),
        (lambda model: model.translate("no", threads=0), "`threads` must be between"),
        (lambda model: model.translate("no", beams=2), "no option 'beams'"),
        (lambda model: model.translate(["no", None]), "Text 2: expected text"),
        (lambda model: model.translate("\ud800"), "lone surrogate"),
        (lambda model: model.candidates("no", 10000), "`n` must be between"),
        (lambda model: model.score("no", "no", beam=2), "no option 'beam'"),
        (lambda model: model.score(["a", "b"], ["c"]), "2 sources but 1 targets"),
        (lambda model: model.score("no " * 2000, "no"), "Pair 1: .*1,024"),
        (lambda model: boustro.load("nowhere"), "no such directory"),
    ],
)
def test_invalid_arguments_are_rejected(call, message):
    with pytest.raises(BoustroError, match=message):
        call(StubTranslator(copy_source))


def test_none_selects_the_default_of_every_option():
    translator = StubTranslator(copy_source)
    options = dict.fromkeys(get_option_specs(TranslationOptions))
    assert translator.candidates("no ab", **options) == translator.candidates("no ab")


@pytest.mark.parametrize(("options", "expected_row_count"), [({}, 3), ({"beam": None}, 3), ({"beam": 2}, 2)])
def test_generation_config_supplies_omitted_options(options, expected_row_count):
    translator = StubTranslator(lambda source, prefix: {})
    translator.bundle = replace(
        translator.bundle, generation_config=replace(translator.bundle.generation_config, beam_size=3)
    )
    translator.candidates("no", 1, direction="forward", **options)
    assert len(translator.model.step_log[1]) == expected_row_count


def test_classic_model_accepts_options_that_change_nothing():
    translator = boustro.load(RULES_MODEL)
    options = {"direction": "forward", "rerank": "none", "prefix": "", "no_repeat": 0, "sample": False}
    assert translator.translate("The dog.", **options) == "El perro."


@pytest.mark.parametrize("options", [{"direction": "backward"}, {"seed": 1}, {"no_repeat": 3}])
def test_classic_model_rejects_neural_options(options):
    [name] = options
    with pytest.raises(BoustroError, match=f"rules model does not support `{name}="):
        boustro.load(RULES_MODEL).translate("The dog.", **options)
