"""The files of a translation memory in a model directory."""

import json
import pickle
import shutil
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import pytest

from boustro.data.corpus import read_corpus
from boustro.errors import BoustroError
from boustro.formats.segment import KeyedPair, SegmentKey
from boustro.memory import index_builder
from boustro.memory.match import CORRECTIONS, EXTRA, TRAINING
from boustro.memory.store import TranslationMemory
from boustro.model_io.memory import CORRECTIONS_FILE, add_corrections, find_memory_file
from boustro.model_io.model_directory import MANIFEST_FILE, read_memory
from boustro.model_io.resolve import load_bundle

SAVED_DIRECTORY = Path(__file__).parents[2] / "saved" / "format-1"
PAIRS = [("Open the door", "Öffne die Tür"), ("Close the window", "Schließe das Fenster")]


def save_model(directory, kind="transformer", pairs=PAIRS, **changes):
    memory = TranslationMemory.from_pairs(pairs) if pairs else None
    replace(load_bundle(SAVED_DIRECTORY / kind), memory=memory, **changes).save(directory)


def find_target(memory, source):
    [match] = memory.find_exact_matches([source])
    return match and (match.target, match.layer)


@pytest.mark.parametrize("kind", ["transformer", "phrase", "rules"])
def test_memory_and_flags_are_saved_for_every_kind(tmp_path, kind):
    save_model(tmp_path, kind, uses_training_memory=False)
    bundle = load_bundle(tmp_path)
    assert list(bundle.memory) == PAIRS
    assert (bundle.uses_training_memory, bundle.guides_by_matches) == (False, True)
    assert (
        json.loads((tmp_path / MANIFEST_FILE).read_text())["files"]["memory"]
        == find_memory_file(tmp_path).name
    )


def test_deleting_the_memory_file_removes_the_training_text(tmp_path):
    save_model(tmp_path)
    find_memory_file(tmp_path).unlink()
    assert load_bundle(tmp_path).memory is None
    assert not any(b"Close the window" in path.read_bytes() for path in tmp_path.iterdir())


def test_saving_another_model_removes_the_old_memory_but_no_user_file(tmp_path):
    save_model(tmp_path)
    add_corrections(tmp_path, read_corpus([("Stop", "Halt")]))
    (tmp_path / "memory-12345678.index").write_text("notes")
    save_model(tmp_path, pairs=None)
    assert [path.name for path in tmp_path.glob("*.index")] == ["memory-12345678.index"]


def test_corrections_survive_the_final_save_of_a_resumed_run(tmp_path):
    save_model(tmp_path, is_unfinished=True)
    add_corrections(tmp_path, read_corpus([("Open the door", "Mach die Tür auf")]))
    save_model(tmp_path)
    assert find_target(read_memory(tmp_path), "Open the door") == ("Mach die Tür auf", CORRECTIONS)


def test_fine_tuning_pairs_override_older_layers_after_saving(tmp_path):
    save_model(tmp_path)
    add_corrections(tmp_path, read_corpus([("Stop", "Halt"), ("Go", "Geh")]))
    base = load_bundle(tmp_path)
    add_corrections(tmp_path, read_corpus([("Wait", "Warte")]))  # during training
    newer = TranslationMemory.from_pairs([("Go", "Los"), ("Open the door", "Tür auf")])
    extra = TranslationMemory.from_pairs([("Stop", "Stopp")], layer=EXTRA)
    replace(base, memory=base.memory.combine(newer).combine(extra)).save(tmp_path)
    memory = read_memory(tmp_path)
    assert [
        find_target(memory, source) for source in ("Stop", "Wait", "Go", "Open the door", "Close the window")
    ] == [
        ("Halt", CORRECTIONS),
        ("Warte", CORRECTIONS),
        ("Los", TRAINING),
        ("Tür auf", TRAINING),
        ("Schließe das Fenster", TRAINING),
    ]
    assert len(list(tmp_path.glob("memory-*"))) == 1


def test_mapped_memory_is_saved_and_outlives_its_file(tmp_path, monkeypatch):
    monkeypatch.setattr(index_builder, "_MAX_IN_MEMORY_BYTES", 100)
    save_model(tmp_path / "run")
    bundle = load_bundle(tmp_path / "run")
    pickled = pickle.dumps(bundle.memory)
    assert b"Close the window" not in pickled
    assert list(pickle.loads(pickled)) == PAIRS
    shutil.rmtree(tmp_path / "run")
    bundle.save(tmp_path / "final")
    assert list(read_memory(tmp_path / "final")) == list(pickle.loads(pickle.dumps(bundle.memory))) == PAIRS


@pytest.mark.parametrize("has_manifest", [True, False])
def test_loaded_model_sees_updates_of_a_released_directory(tmp_path, has_manifest):
    directory = shutil.copytree(SAVED_DIRECTORY / "rules", tmp_path / "model")
    if not has_manifest:
        (directory / MANIFEST_FILE).unlink()
    bundle = load_bundle(directory)
    assert bundle.get_current_memory() is None
    assert add_corrections(directory, read_corpus([("Stop", "Halt")] * 3)) == 1
    assert bundle.get_current_memory() is bundle.get_current_memory()
    assert add_corrections(directory, read_corpus([("Stop", "Stopp"), ("Go", "Los")])) == 2
    assert find_target(bundle.get_current_memory(), "Stop") == ("Stopp", CORRECTIONS)
    (directory / CORRECTIONS_FILE).unlink()
    assert bundle.get_current_memory() is None


def test_keyed_corrections_last_until_a_plain_correction_of_their_source(tmp_path):
    keyed = KeyedPair(SegmentKey("May", "month"), "Mai", "Mai")
    add_corrections(tmp_path, replace(read_corpus([("May", "Mai")]), keyed_pairs=[keyed]))
    add_corrections(tmp_path, read_corpus([("Stop", "Halt")]))
    assert read_memory(tmp_path).find_keyed_pair(keyed.key) == keyed
    add_corrections(tmp_path, read_corpus([("May", "Darf")]))
    assert read_memory(tmp_path).find_keyed_pair(keyed.key) is None


def test_concurrent_updates_lose_nothing_and_readers_never_fail(tmp_path):
    def update_and_read(number):
        add_corrections(tmp_path, read_corpus([(f"Source {number}", f"Target {number}")]))
        return find_target(read_memory(tmp_path), f"Source {number}")

    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(update_and_read, range(12)))
    assert results == [(f"Target {number}", CORRECTIONS) for number in range(12)]
    assert len(read_memory(tmp_path)) == 12


@pytest.mark.parametrize(
    "corrupt",
    [
        lambda data: b"",
        lambda data: data[:50],
        lambda data: data[:-8],
        lambda data: data + b"x",
        lambda data: data.replace(b"door", b"dorr"),
    ],
)
def test_corrupt_memory_file_is_reported(tmp_path, corrupt):
    save_model(tmp_path)
    path = find_memory_file(tmp_path)
    path.write_bytes(corrupt(path.read_bytes()))
    with pytest.raises(BoustroError, match=f"{path.name} is corrupt.*delete it"):
        load_bundle(tmp_path)
