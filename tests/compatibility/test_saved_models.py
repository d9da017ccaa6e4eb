"""Model directories of released formats must load, translate as they did, and be saved back unchanged."""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import boustro
from boustro import BoustroError
from boustro.formats.columns import SelectedColumns
from boustro.model_io.registry import MODEL_KINDS
from boustro.model_io.resolve import load_bundle
from boustro.model_io.schema import FORMAT_VERSION

FIXTURE_ROOT = Path(__file__).parents[1] / "saved"
FORMAT_1 = FIXTURE_ROOT / "format-1"
FIXTURES = sorted(path.parent for path in FIXTURE_ROOT.glob("*/*/boustro.json"))
parametrize_fixtures = pytest.mark.parametrize(
    "directory", FIXTURES, ids=lambda path: f"{path.parent.name}/{path.name}"
)


def read_manifest(directory):
    return json.loads((directory / "boustro.json").read_bytes())


def write_manifest(directory, manifest):
    (directory / "boustro.json").write_text(json.dumps(manifest))


def translate_sample(directory):
    return boustro.load(directory).candidates("One 2 three. Four.", 2)[0].text


def test_current_format_has_a_fixture_of_every_kind():
    kinds = {load_bundle(path).kind for path in FIXTURES if path.parent.name == f"format-{FORMAT_VERSION}"}
    assert kinds == set(MODEL_KINDS)


@parametrize_fixtures
def test_saved_model_output_is_unchanged(directory):
    model = boustro.load(directory, precision="float32")
    expected = json.loads((directory.parent / "expected.json").read_bytes())[directory.name]
    for source, (text, score) in expected.items():
        [best] = model.candidates(source, 1)
        assert (best.text, best.score) == (text, pytest.approx(score, abs=1e-3))


@parametrize_fixtures
def test_load_then_save_reproduces_the_manifest_and_the_files(directory, tmp_path):
    load_bundle(directory).save(tmp_path)

    expected = {"reworded": []} | read_manifest(directory)
    record = expected["training"]
    if "dev" in record:
        expected["low_confidence"] = record["dev"]["low_confidence"]
    expected |= {key: record[key] for key in ("imported", "conversion") if key in record}
    # Compared as text, because 1 == 1.0 == True.
    assert json.dumps(read_manifest(tmp_path), sort_keys=True) == json.dumps(expected, sort_keys=True)
    for name in expected["files"].values():
        assert (tmp_path / name).read_bytes() == (directory / name).read_bytes()


def test_rescorer_and_columns_are_saved_under_their_format_1_keys(tmp_path):
    phrase_bundle = load_bundle(FORMAT_1 / "phrase")
    bundle = replace(
        phrase_bundle,
        rescorer=load_bundle(FORMAT_1 / "gru"),
        rescoring_weights=np.append(phrase_bundle.weights, 0.5),
        columns=SelectedColumns(1, 0, ["de", "en"]),
    )
    bundle.save(tmp_path)

    manifest = read_manifest(tmp_path)
    gru_manifest = read_manifest(FORMAT_1 / "gru")
    assert manifest["columns"] == {"source": 1, "target": 0, "names": ["de", "en"]}
    assert manifest["rescoring_weights"] == manifest["weights"] | {"Neural0": [0.5]}
    assert manifest["files"] == read_manifest(FORMAT_1 / "phrase")["files"] | gru_manifest.pop("files")
    del gru_manifest["format_version"]
    assert manifest["rescorer"].items() >= gru_manifest.items()
    reloaded = load_bundle(tmp_path)
    assert (reloaded.columns, reloaded.rescorer.config) == (bundle.columns, bundle.rescorer.config)


def test_unfinished_flag_is_read_from_the_training_record_and_saved_at_the_top_level(tmp_path):
    assert not load_bundle(FORMAT_1 / "gru").is_unfinished
    bundle = load_bundle(copy_with_edit("gru", "training.unfinished", True, tmp_path))
    assert bundle.is_unfinished
    replace(bundle, training_record={}).save(tmp_path / "resaved")
    assert read_manifest(tmp_path / "resaved")["unfinished"] is True
    assert load_bundle(tmp_path / "resaved").is_unfinished


def test_top_level_keys_take_precedence_over_the_training_record(tmp_path):
    directory = shutil.copytree(FORMAT_1 / "t5", tmp_path / "model")
    manifest = read_manifest(directory)
    manifest["training"]["dev"] = {"low_confidence": 0.25}
    write_manifest(directory, manifest)
    bundle = load_bundle(directory)
    assert (bundle.low_confidence_threshold, bundle.imported_from, bundle.conversion_stamp) == (
        0.25,
        "t5",
        "",
    )

    write_manifest(directory, manifest | {"low_confidence": 0.5, "imported": None, "conversion": "2 a"})
    bundle = load_bundle(directory)
    assert (bundle.low_confidence_threshold, bundle.imported_from, bundle.conversion_stamp) == (
        0.5,
        None,
        "2 a",
    )


@parametrize_fixtures
def test_truncated_or_modified_file_is_reported_as_corrupt(directory, tmp_path):
    copy = shutil.copytree(directory, tmp_path / "model")
    for path in copy.iterdir():
        if path.suffix in (".tsv", ".txt"):  # users edit these, so they have no checksum
            continue
        original = path.read_bytes()
        middle = len(original) // 2
        for content in (b"", original[:middle], original[:middle] + b"\0\xff" + original[middle + 2 :]):
            path.write_bytes(content)
            with pytest.raises(BoustroError, match="is corrupt"):
                boustro.load(copy)
        path.write_bytes(original)


@parametrize_fixtures
def test_newer_format_asks_for_an_upgrade(directory, tmp_path):
    copy = shutil.copytree(directory, tmp_path / "model")
    write_manifest(copy, {"format_version": 99})
    with pytest.raises(BoustroError, match="Upgrade boustro"):
        boustro.load(copy)


def copy_with_edit(name, key_path, value, destination):
    """Copy the format 1 fixture `name`, and set the manifest key at the dotted `key_path` to `value`."""
    directory = shutil.copytree(FORMAT_1 / name, destination / name)
    parent = manifest = read_manifest(directory)
    *parent_keys, last_key = key_path.split(".")
    for key in parent_keys:
        parent = parent[key]
    parent[last_key] = value
    write_manifest(directory, manifest)
    return directory


@pytest.mark.parametrize(
    ("name", "key_path", "value"),
    [
        ("rules", "source_lang", "en"),
        ("rules", "comment", "unknown top-level keys are ignored"),
        ("transformer", "protected", []),
        ("transformer", "reworded", ["0月"]),
        ("transformer", "training", {"loss": float("nan")}),
        ("transformer", "habits.beam", 3),
        ("transformer", "habits.length_penalty", 0),
        ("transformer", "habits.rules", {"banned": [[7, 8]]}),
        ("gru", "habits", {"split": False, "longest_source": 64, "longest_target": 9, "length_ratio": 2}),
        ("phrase", "weights.LM0", [3]),
    ],
)
def test_valid_manifest_edit_is_accepted(tmp_path, name, key_path, value):
    assert translate_sample(copy_with_edit(name, key_path, value, tmp_path))


@pytest.mark.parametrize(
    ("name", "key_path", "value", "message"),
    [
        ("rules", "source_lang", 3, "source_lang"),
        ("rules", "model", "cnn", "model must be one of"),
        ("rules", "low_confidence", 3, "low_confidence"),
        ("transformer", "protected", ["verbs"], "protected"),
        ("transformer", "habits.beam", True, r"habits\.beam"),
        ("transformer", "habits.beam", 0, ": beam must be between"),
        ("transformer", "habits.split", 1, r"habits\.split"),
        ("transformer", "habits.beams", 2, "unknown field `beams`"),
        ("transformer", "habits.rules.banned", [[]], "is empty"),
        ("transformer", "habits.rules.banned_first", [300], "banned token"),
        ("transformer", "direction", "forward", "trained with both"),
        ("transformer", "files", {}, "no weights file"),
        ("phrase", "weights.LM0", 2.6, r"weights\.LM0"),
        ("phrase", "wording.spacing", "1", r"wording\.spacing"),
    ],
)
def test_invalid_manifest_edit_is_rejected_with_its_key(tmp_path, name, key_path, value, message):
    with pytest.raises(BoustroError, match=f"is corrupt.*{message}"):
        boustro.load(copy_with_edit(name, key_path, value, tmp_path))


def test_arbitrary_manifest_edit_gives_a_translation_or_a_user_error(tmp_path):
    copy_root = shutil.copytree(FIXTURE_ROOT, tmp_path / "saved")
    outcomes = []

    @given(
        st.data(),
        st.sampled_from(FIXTURES),
        st.sampled_from([None, -1, 0, 3, 1e30, "x", True, [], [7], {}, {"a": 1}]),
    )
    def edit_and_translate(data, directory, value):
        parent = manifest = read_manifest(directory)
        key = data.draw(st.sampled_from(sorted(parent)))
        while isinstance(parent[key], dict) and parent[key] and data.draw(st.integers(0, 5)):
            parent = parent[key]
            key = data.draw(st.sampled_from(sorted(parent)))
        parent[key] = value
        copy = copy_root / directory.relative_to(FIXTURE_ROOT)
        write_manifest(copy, manifest)
        try:
            translation = translate_sample(copy)
        except BoustroError as error:
            assert str(copy) in str(error)
            outcomes.append("rejected")
        else:
            assert isinstance(translation, str)
            outcomes.append("translated")

    edit_and_translate()
    assert outcomes.count("translated") >= 5
    assert outcomes.count("rejected") >= 5
