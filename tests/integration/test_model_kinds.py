"""The model registry's lazy references. Resolving them imports torch, so this is no unit test."""

from pkgutil import resolve_name

import pytest

from boustro.model_io.config_serialization import SHAPE_SCHEMAS
from boustro.model_io.registry import MODEL_KINDS
from boustro.models.architectures import MODEL_CONFIG_CLASSES


@pytest.mark.parametrize("name", MODEL_KINDS)
def test_every_reference_resolves_to_a_callable(name):
    kind = MODEL_KINDS[name]
    for reference in (kind.reader, kind.translator, kind.trainer, *kind.exporters.values()):
        assert callable(resolve_name(reference))


def test_every_architecture_is_registered_and_has_a_schema():
    neural_kinds = {name for name, kind in MODEL_KINDS.items() if kind.is_neural}
    assert neural_kinds == set(MODEL_CONFIG_CLASSES) == set(SHAPE_SCHEMAS)
