"""Resolution of model names."""

from pathlib import Path

import pytest

from boustro import BoustroError
from boustro.model_io.resolve import derive_model_names, load_neural_bundle


def test_model_name_is_the_shortest_unique_path_suffix(tmp_path):
    assert derive_model_names([tmp_path / "a/m", tmp_path / "b/m", Path("org/t5")]) == ["a/m", "b/m", "t5"]


def test_rules_model_is_rejected_where_a_neural_model_is_required():
    with pytest.raises(BoustroError, match="is a rules model, but a neural model is required"):
        load_neural_bundle(Path(__file__).parents[2] / "saved" / "format-1" / "rules")
