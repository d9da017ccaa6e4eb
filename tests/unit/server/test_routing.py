"""Model selection by language pair, name and task."""

from dataclasses import replace
from pathlib import Path

import pytest

from boustro import BoustroError
from boustro.model_io.resolve import load_neural_bundle
from boustro.server.config import ServerOptions
from boustro.server.model_registry import ModelRegistry
from boustro.server.routing import RoutingFields, route_request
from support.servers import UppercaseTranslator

FRENCH_PREFIX = "translate English to French:"


@pytest.fixture
def multitask_registry():
    bundle = load_neural_bundle(Path(__file__).parents[2] / "saved" / "format-1" / "t5")
    task_configs = dict.fromkeys(
        ["summarize:", "translate English to German:", FRENCH_PREFIX], bundle.generation_config
    )
    translator = UppercaseTranslator()
    translator.bundle = replace(
        bundle, generation_config=replace(bundle.generation_config, task_configs=task_configs)
    )
    return ModelRegistry({"t5": translator}, ServerOptions())


def test_target_script_is_never_substituted():
    translators = {"a": UppercaseTranslator("en", "zh-TW"), "b": UppercaseTranslator("en", "pt-BR")}
    registry = ModelRegistry(translators, ServerOptions())
    assert [registry.get_model_for_pair("en", target).name for target in ("zt", "pb", "pt")] == [
        "a",
        "b",
        "b",
    ]
    with pytest.raises(BoustroError, match="en to zt"):
        registry.get_model_for_pair("en", "zh")


@pytest.mark.parametrize(
    "fields",
    [
        {"source": "en", "target": "fr"},
        {"model": "t5", "target": "fr"},
        {"model": "t5", "prefix": FRENCH_PREFIX},
    ],
)
def test_languages_or_prefix_select_a_task(multitask_registry, fields):
    model = route_request(multitask_registry, RoutingFields(**fields)).model
    assert (model.target_lang, model.options) == ("fr", {"prefix": FRENCH_PREFIX})


def test_languages_that_contradict_the_named_model_are_rejected(multitask_registry):
    with pytest.raises(BoustroError, match="en to de, en to fr"):
        route_request(multitask_registry, RoutingFields(model="t5", source="de", target="en"))
