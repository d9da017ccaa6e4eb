"""`update` in Python and on the command line."""

import errno
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import boustro
from boustro import BoustroError
from boustro.training.config import TrainingOptions
from boustro.training.output_directory import OutputDirectory
from support.pair_files import build_po, build_tmx, build_xliff_1, build_xliff_2
from support.servers import train_dictionary_model
from support.tiny_checkpoints import get_tiny_checkpoint

RELEASED_MODELS = Path(__file__).parents[1] / "saved" / "format-1"
SOURCE, TARGET = CORRECTION = "One two three.", "Aller guten Dinge sind drei."
PO_ENTRY = f'msgid "{SOURCE}"\nmsgstr "{TARGET}"\n'


@pytest.fixture
def directory(tmp_path):
    return train_dictionary_model(tmp_path / "model", languages=("en", "de"))


def get_counts(result):
    return result.added, result.changed, result.unchanged


def read_files(directory):
    return {path: path.read_bytes() for path in directory.rglob("*") if path.is_file()}


@pytest.mark.parametrize("name", ["transformer", "gru", "phrase", "rules"])
def test_loaded_released_model_uses_a_correction_at_once(tmp_path, name):
    directory = shutil.copytree(RELEASED_MODELS / name, tmp_path / name)
    original_files = read_files(directory)
    model = boustro.load(directory)
    [other_before] = model.candidates("Nine eight", 1)
    assert get_counts(boustro.update(directory, [CORRECTION])) == (1, 0, 0)
    assert model.translate(SOURCE) == boustro.load(directory).translate(SOURCE) == TARGET
    assert model.candidates("Nine eight", 1) == [other_before]
    assert model.candidates(SOURCE, 1, memory=False)[0].text != TARGET
    assert original_files.items() <= read_files(directory).items()


@pytest.mark.parametrize("has_memory", [True, False])
def test_translator_that_train_returns_can_be_updated(tmp_path, monkeypatch, has_memory):
    monkeypatch.chdir(tmp_path)
    pairs = [(SOURCE, "Eins zwei drei."), ("Four five.", "Vier fünf.")]
    model = boustro.train(pairs, out="model", model="rules", memory=has_memory, quiet=True)
    monkeypatch.chdir(tmp_path / "model")  # the relative path is no longer valid
    counts = boustro.update(model, [CORRECTION, pairs[1], ("Six.", "Halbes Dutzend.")])
    assert get_counts(counts) == ((1, 1, 1) if has_memory else (3, 0, 0))
    assert model.translate([SOURCE, "Six."]) == [TARGET, "Halbes Dutzend."]


def test_rules_model_without_a_manifest_can_be_updated(directory):
    (directory / "boustro.json").unlink()
    boustro.update(directory, [CORRECTION])
    assert boustro.load(directory).translate(SOURCE) == TARGET


def test_command_reports_counts_and_the_newest_correction_wins(run_cli, write_file, directory):
    table = write_file("a.csv", f"note,de,en\nx,Erst,{SOURCE}\ny,Vier Stück,Four\nz,,Five\n".encode("cp1252"))
    result = run_cli("update", "model", table, "--encoding", "cp1252")
    assert result.stdout == "model: 2 added, 0 changed, 0 already present.\n"
    assert "1 pair(s) with a blank side" in result.stderr
    sources = write_file("sources.txt", f"{SOURCE}\nFour\nSix\n")
    targets = write_file("targets.txt", f"{TARGET}\nVier Stück\nSix\n")
    result = run_cli("update", "model", sources, targets)
    assert result.stdout == "model: 1 added, 1 changed, 1 already present.\n"
    assert run_cli("translate", "model", sources).stdout == targets.read_text(encoding="utf-8")


def test_concurrent_updates_lose_no_pair(directory):
    pairs = [(f"Source {letter}", f"Ziel {letter * 2}") for letter in "abcdefgh"]
    with ThreadPoolExecutor(len(pairs)) as executor:
        list(executor.map(lambda pair: boustro.update(directory, [pair]), pairs))
    assert get_counts(boustro.update(directory, pairs)) == (0, 0, len(pairs))


@pytest.mark.parametrize(
    ("name", "content", "approval"),
    [
        (
            "a.po",
            build_po('msgid "One two"\nmsgstr ""\n\nmsgid "Three four"\nmsgstr ""\n'),
            ("#, fuzzy\n", ""),
        ),
        (
            "a.xlf",
            build_xliff_1(
                '<trans-unit id="1"><source>One two</source></trans-unit>'
                '<trans-unit id="2"><source>Three four</source></trans-unit>'
            ),
            ("needs-review-translation", "final"),
        ),
        (
            "a.xlf",
            build_xliff_2(
                '<unit id="1"><segment><source>One two</source></segment></unit>'
                '<unit id="2"><segment><source>Three four</source></segment></unit>'
            ),
            ('state="translated"', 'state="reviewed"'),
        ),
    ],
    ids=["PO", "XLIFF 1.2", "XLIFF 2.0"],
)
def test_only_reviewed_entries_of_a_translated_file_are_added(write_file, directory, name, content, approval):
    model = boustro.load(directory)
    path = write_file(name, content)
    boustro.translate_file(model, path, path, overwrite_input=True)
    with pytest.raises(BoustroError, match=r"fuzzy|unfinished"):
        boustro.update(model, path)
    reviewed = path.read_text(encoding="utf-8").replace("Eins zwei", "Ein Paar").replace(*approval, 1)
    assert get_counts(boustro.update(model, write_file(name, reviewed))) == (1, 0, 0)
    assert model.translate("One two") == "Ein Paar"
    assert not model.candidates("Three four", 1)[0].from_memory


def test_corrected_homonyms_keep_their_contexts(write_file, directory):
    entries = 'msgctxt "month"\nmsgid "May"\nmsgstr "{}"\n\nmsgctxt "verb"\nmsgid "May"\nmsgstr "{}"\n'
    boustro.update(directory, write_file("reviewed.po", build_po(entries.format("Mai", "Darf"))))
    path = write_file("new.po", build_po(entries.format("", "")))
    boustro.translate_file(directory, path, path, overwrite_input=True)
    assert path.read_text(encoding="utf-8").count('msgstr "Mai"\n') == 1
    assert path.read_text(encoding="utf-8").endswith('msgstr "Darf"\n')


@pytest.mark.parametrize(
    ("languages", "files"),
    [
        (("en", "de"), {"a.po": build_po(PO_ENTRY, r"Language: fr\n")}),
        (("en", "de"), {"a.tmx": build_tmx([{"fr": "Un", "de": "Eins"}], "fr")}),
        (("en", "de"), {"a.tsv": "English\tFrench\nOne\tUn\n"}),
        (("en", "de"), {"a.en": "One\n", "a.fr": "Un\n"}),
        (("de", "fr"), {"a.po": build_po(PO_ENTRY)}),
        (("en", "sr-Latn"), {"a.po": build_po(PO_ENTRY, r"Language: sr_Cyrl\n")}),
        (
            ("en", "zh-Hans"),
            {
                "a.po": build_po(PO_ENTRY, r"Language: zh_CN\n"),
                "b.po": build_po(PO_ENTRY, r"Language: zh_TW\n"),
            },
        ),
    ],
    ids=["target", "source", "header", "suffixes", "msgid as target", "script", "second file"],
)
def test_file_in_other_languages_is_rejected(tmp_path, write_file, languages, files):
    directory = train_dictionary_model(tmp_path / "model", languages=languages)
    original_files = read_files(directory)
    with pytest.raises(BoustroError, match="the model's languages"):
        boustro.update(directory, [write_file(name, content) for name, content in files.items()])
    assert read_files(directory) == original_files


def test_file_in_the_opposite_direction_or_a_regional_variety_is_accepted(write_file, directory):
    boustro.update(directory, write_file("a.tmx", build_tmx([{"de-AT": TARGET, "en-GB": SOURCE}], "de-AT")))
    assert boustro.load(directory).translate(SOURCE) == TARGET


def test_checkpoint_is_rejected_with_an_alternative(run_cli, write_file, tmp_path):
    checkpoint = tmp_path / "checkpoint"
    checkpoint.mkdir()
    (checkpoint / "config.json").write_text("{}")
    table = write_file("a.tsv", "One\tEins\n")
    for name in (checkpoint, "some-owner/some-model"):
        assert "as --memory" in run_cli("update", name, table, expect_success=False).stderr
    assert [path.name for path in checkpoint.iterdir()] == ["config.json"]
    assert "no such directory" in run_cli("update", "missing", table, expect_success=False).stderr


def test_loaded_checkpoint_is_rejected(tmp_path_factory):
    model = boustro.load(get_tiny_checkpoint(tmp_path_factory.getbasetemp(), "t5").directory)
    with pytest.raises(BoustroError, match="cannot store corrections"):
        boustro.update(model, [CORRECTION])


@pytest.mark.parametrize("name", ["model", "first-run"])
def test_directory_in_training_is_rejected(directory, name):
    path = directory.with_name(name)
    with (
        OutputDirectory(path, TrainingOptions(overwrite=True)).acquire_lock(),
        pytest.raises(BoustroError, match="is being trained"),
    ):
        boustro.update(path, [CORRECTION])


def test_lock_file_of_a_killed_run_is_ignored(directory):
    (directory / ".boustro-lock").touch()
    assert boustro.update(directory, [CORRECTION]).added == 1


def test_read_only_directory_is_reported(directory, monkeypatch):
    def raise_read_only_error(*_):  # file modes do not restrict the root user
        raise OSError(errno.EROFS, "Read-only file system")

    monkeypatch.setattr("boustro.training.update.add_corrections", raise_read_only_error)
    with pytest.raises(BoustroError, match=r"Read-only file system.*a copy"):
        boustro.update(directory, [CORRECTION])


def test_update_does_not_import_torch(tmp_path):
    directory = shutil.copytree(RELEASED_MODELS / "transformer", tmp_path / "model")
    script = (
        "import sys, boustro; boustro.update(sys.argv[1], [('a', 'b')]); sys.exit('torch' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script, directory], check=True)
