"""A model directory survives a failed save, and an inconsistent one is rejected."""

import json
import shutil
from dataclasses import replace

import pytest

import boustro
from boustro import BoustroError
from boustro.model_io.resolve import load_neural_bundle
from support.factories import make_random_weights
from support.training_runs import fail_fsync_after, read_manifest


@pytest.mark.parametrize("successful_write_count", range(3))
def test_failed_save_leaves_the_previous_model(
    tmp_path, numbers_directory, monkeypatch, successful_write_count
):
    directory = shutil.copytree(numbers_directory, tmp_path / "model")
    bundle = load_neural_bundle(directory)
    fail_fsync_after(monkeypatch, successful_write_count)
    with pytest.raises(OSError, match="No space left"):
        replace(bundle, weights=make_random_weights(bundle.config)).save(directory)
    assert boustro.load(directory).translate("One.") == "Eins."


@pytest.mark.parametrize(
    ("corrupt_model", "message"),
    [
        (lambda manifest, _: manifest.update(format_version=99), "Upgrade boustro"),
        (lambda manifest, _: manifest["shape"].update(width=128), "do not have the shape"),
        (
            lambda manifest, _: manifest["shape"].update(heads=2),
            "heads 2, but the weights were trained with 4",
        ),
        (lambda manifest, _: manifest.update(direction="forward"), "trained with both"),
        (lambda manifest, _: manifest.pop("habits"), "missing required field `habits`"),
        (lambda manifest, _: manifest["habits"].update(longest_target=10**6), "longest_target"),
        (lambda manifest, _: manifest.update(habits=None), "is corrupt"),
        (lambda manifest, _: manifest["habits"]["rules"].update(banned=[[]]), "is corrupt"),
        (lambda _, weights_path: weights_path.write_bytes(weights_path.read_bytes()[:-9]), "checksum"),
        (lambda _, weights_path: weights_path.unlink(), "is corrupt"),
    ],
)
def test_corrupt_model_directory_is_rejected(tmp_path, numbers_directory, corrupt_model, message):
    directory = shutil.copytree(numbers_directory, tmp_path / "model")
    manifest = read_manifest(directory)
    corrupt_model(manifest, directory / manifest["files"]["weights"])
    (directory / "boustro.json").write_text(json.dumps(manifest))
    with pytest.raises(BoustroError, match=message):
        boustro.load(directory)
