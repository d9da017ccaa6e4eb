"""Corpus cleaning in training and in the commands, and on real corpora."""

import json
import logging

import pytest

import boustro
from boustro.data.cleaning import clean_corpus
from boustro.data.corpus import read_corpus
from boustro.formats.columns import ColumnSelector
from boustro.training.config import TrainingOptions
from boustro.training.job import TrainingJob
from support.factories import make_number_pairs
from support.noisy_pairs import CLEAN_PAIRS, NOISY_PAIRS, WORD_PAIRS, format_tsv


def split_for_training(pairs, dev_pairs=None, **options):
    corpora = [read_corpus(pairs), dev_pairs and read_corpus(dev_pairs)]
    job = TrainingJob(
        options=TrainingOptions(**options),
        thread_count=1,
        start_time=0.0,
        corpora=corpora,
        output_directory=None,
    )
    return job.take_split()


def test_inspect_and_train_report_each_dropped_pair(write_file, run_cli):
    path = write_file("pairs.tsv", format_tsv(CLEAN_PAIRS + NOISY_PAIRS).encode("cp1252"))
    inspect_output = run_cli("inspect", path, "--encoding", "cp1252").stdout
    training_log = run_cli("train", path, "--out", "model", "--model", "rules", "--encoding", "cp1252").stderr
    assert f"{len(CLEAN_PAIRS)} of {len(CLEAN_PAIRS) + 4} pairs" in inspect_output
    descriptions = [
        "with a blank side",
        "that repeat an earlier one",
        "left untranslated",
        "with badly mismatched lengths",
    ]
    for index, (description, (source, _)) in enumerate(zip(descriptions, NOISY_PAIRS, strict=True)):
        report = f"Dropped 1 pair(s) {description}:\n  {path}:{len(CLEAN_PAIRS) + index + 1}: {source!r} -> "
        assert report in inspect_output
        assert report in training_log


def test_training_without_cleaning_drops_only_blank_pairs(caplog):
    caplog.set_level(logging.INFO, "boustro")
    split = split_for_training(CLEAN_PAIRS + NOISY_PAIRS, CLEAN_PAIRS[:2], clean=False)
    assert split.training_pairs == CLEAN_PAIRS + NOISY_PAIRS[1:]
    assert "Kept 3 pair(s) whose source is in the dev set" in caplog.text


def test_dev_set_is_not_cleaned_and_its_sources_leave_the_training_set(caplog):
    caplog.set_level(logging.INFO, "boustro")
    dev_pairs = [(CLEAN_PAIRS[3][0], "Anders."), *NOISY_PAIRS[2:] * 2]
    split = split_for_training(CLEAN_PAIRS, dev_pairs)
    assert split.training_pairs == CLEAN_PAIRS[:3] + CLEAN_PAIRS[4:]
    assert split.dev_pairs == dev_pairs
    assert "Dropped 1 pair(s) whose source is in the dev set" in caplog.text


def test_command_names_the_flag_when_cleaning_drops_every_pair(write_file, run_cli):
    path = write_file("pairs.tsv", format_tsv(CLEAN_PAIRS))
    result = run_cli("train", path, "--dev", path, "--out", "model", "--model", "rules", expect_success=False)
    assert "leaves no pairs" in result.stderr
    assert "--no-clean" in result.stderr


def test_training_without_a_dev_set_holds_out_unseen_sources():
    pairs = make_number_pairs(900, 0)
    split = split_for_training(pairs + [(source, f"{target}!") for source, target in pairs])
    dev_sources = {source for source, _ in split.dev_pairs}
    assert dev_sources
    assert dev_sources.isdisjoint(source for source, _ in split.training_pairs)


def test_model_records_the_languages_that_its_data_declares(write_file, run_cli, tmp_path):
    entries = "".join(f'msgid "{source}"\nmsgstr "{target}"\n\n' for source, target in WORD_PAIRS)
    po_path = write_file("a.po", f'msgid ""\nmsgstr "Language: de_AT\\n"\n\n{entries}')
    csv_path = write_file("b.csv", "sun;Sonne\n")
    run_cli("train", po_path, csv_path, "--source-lang", "en", "--model", "rules", "--out", "model")
    model = boustro.load(tmp_path / "model")
    assert (model.bundle.source_lang, model.bundle.target_lang) == ("en", "de-AT")
    assert model.translate(["tea", "sun"]) == ["Tee", "Sonne"]


@pytest.mark.parametrize(
    ("name", "columns"),
    [
        ("tainan_headlines/dev.jsonl", ("text", "title")),
        ("csl/csl_title_train.json", ("abst", "title")),
        ("cmudict/test.txt", ()),
    ],
)
def test_real_title_and_pronunciation_corpora_lose_only_duplicates(shared_data, name, columns):
    corpus = read_corpus(shared_data / name, None, ColumnSelector(*columns))
    assert set(clean_corpus(corpus).pairs) == set(corpus.pairs)


def test_align_and_evaluate_accept_an_encoding_and_do_not_clean(write_file, run_cli, tmp_path):
    pairs = CLEAN_PAIRS + NOISY_PAIRS
    clean_path = write_file("clean.tsv", format_tsv(CLEAN_PAIRS).encode("utf-16"))
    noisy_path = write_file("noisy.tsv", format_tsv(NOISY_PAIRS).encode("utf-16"))
    assert run_cli("align", clean_path, noisy_path, "--encoding", "utf-16").stdout.count("\n") == len(pairs)

    boustro.train(WORD_PAIRS, out=tmp_path / "model", model="rules", quiet=True)
    result = run_cli(
        "evaluate", "model", "--data", clean_path, "--data", noisy_path, "--json", "--encoding", "utf-16"
    )
    assert json.loads(result.stdout)[0]["sentences"] == len({source for source, target in pairs if target})
    assert f"blank side, the first at {noisy_path}:1" in result.stderr
