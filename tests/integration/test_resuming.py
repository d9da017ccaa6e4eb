"""Interrupted training runs. The oracle is the same run without an interruption."""

import math
import os
import shutil
import signal
import subprocess

import pytest

import boustro
from boustro import BoustroError
from boustro.training.neural import callbacks, hyperparameters, trainer
from boustro.training.neural.methods import sampled_softmax
from support.factories import make_number_pairs
from support.training_runs import (
    build_pausing_command,
    build_train_arguments,
    fail_fsync_after,
    format_tsv,
    interrupt_after_steps,
    read_all_files,
    read_manifest,
    read_metrics,
    simulate_slow_steps,
    train_neural_model,
    wait_until_paused,
)

PAIRS = make_number_pairs(300, seed=0)
OPTIONS = {"steps": 20, "dropout": 0.1, "threads": 2, "batch_tokens": 200, "width": 32}


def train_until_interrupted(directory, **options):
    """Leave a run in `directory` that stopped at step 8."""
    with pytest.MonkeyPatch.context() as monkeypatch, pytest.raises(KeyboardInterrupt):
        interrupt_after_steps(monkeypatch, 7)
        train_neural_model(PAIRS, out=directory, **OPTIONS | options)


@pytest.fixture
def interrupted_directory(build_once, tmp_path):
    return shutil.copytree(build_once("interrupted", train_until_interrupted), tmp_path / "model")


def read_run_output(directory):
    """Return everything that a run writes, except its timings. File names contain checksums."""
    manifest = read_manifest(directory)
    records = [
        {key: value for key, value in record.items() if "second" not in key}
        for record in (*manifest["training"]["curve"], *read_metrics(directory))
    ]
    return manifest["files"], manifest["habits"], records, sorted(path.name for path in directory.iterdir())


def read_saved_step(directory):
    return boustro.load(directory).bundle.training_record["steps"]


@pytest.mark.parametrize(
    "options",
    [
        {"direction": "both"},
        {"streams": "synchronous"},
        {"model": "gru", "regime": "scheduled-sampling", "precision": "bfloat16"},
    ],
    ids=str,
)
def test_resumed_run_equals_an_uninterrupted_run(tmp_path, monkeypatch, capsys, caplog, options):
    # Enable the sampled softmax and character n-gram embeddings despite the small vocabulary.
    monkeypatch.setattr(sampled_softmax, "_EXPECTED_SAMPLE_SIZE", 50)
    monkeypatch.setattr(sampled_softmax, "_TYPICAL_SCORED_COUNT", 50)
    monkeypatch.setattr(hyperparameters, "_LARGE_VOCABULARY_SIZE", 0)
    record = train_neural_model(PAIRS, out=tmp_path / "expected", **OPTIONS | options).bundle.training_record
    assert record["sampled_share"] > 0
    assert record["shares_spelling"] == ("direction" in options)

    directory = tmp_path / "model"
    interrupt_after_steps(monkeypatch, 7, 13)
    for step in (8, 14):
        with pytest.raises(KeyboardInterrupt):
            train_neural_model(PAIRS, out=directory, **OPTIONS | options)
        assert f"Stopped at step {step}" in caplog.messages[-1]
        assert "same command again" in caplog.messages[-1]
        partial_model = boustro.load(directory).bundle
        assert partial_model.is_unfinished
        assert partial_model.training_record["unfinished"]
    train_neural_model(PAIRS, out=directory, **OPTIONS | options)
    assert "Resuming at step 14" in capsys.readouterr().err
    assert read_run_output(directory) == read_run_output(tmp_path / "expected")
    with pytest.raises(BoustroError, match="no run to resume"):
        train_neural_model(PAIRS, out=directory, **OPTIONS | options)


def test_fine_tuning_resumes_without_its_base_model(tmp_path, numbers_directory):
    base_directory = tmp_path / "base"
    base_directory.symlink_to(numbers_directory)
    options = OPTIONS | {"from_model": base_directory, "width": None}
    train_neural_model(PAIRS, out=tmp_path / "expected", **options)
    train_until_interrupted(tmp_path / "model", **options)
    base_directory.unlink()
    lexicon = train_neural_model(PAIRS, out=tmp_path / "model", **options).bundle.lexicon
    assert lexicon.aligned_pair_count > boustro.load(numbers_directory).bundle.lexicon.aligned_pair_count
    assert read_run_output(tmp_path / "model") == read_run_output(tmp_path / "expected")


def test_resumed_run_uses_the_remaining_time_budget(tmp_path, monkeypatch, clock):
    lr_scales = simulate_slow_steps(monkeypatch, clock)
    interrupt_after_steps(monkeypatch, 400)
    with pytest.raises(KeyboardInterrupt):
        train_neural_model(PAIRS[:20], out=tmp_path, minutes=1)
    clock[0] = 5000.0
    train_neural_model(PAIRS[:20], out=tmp_path, minutes=1)
    assert 5018 < clock[0] <= 5020
    assert lr_scales[30:] == sorted(lr_scales[30:], reverse=True)
    assert lr_scales[-1] < 0.01


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"data": PAIRS[:-1]}, r"training data has changed \(300 pairs then, 299 pairs now"),
        ({"data": [("One.", "Zwei."), *PAIRS[1:]]}, "training data has changed"),
        ({"dev": PAIRS[:5]}, "dev data has changed"),
        ({"steps": 30, "seed": 1}, "`steps` was 20 and is now 30; `seed` was 0 and is now 1"),
        ({"heads": 1}, "`heads` was not set and is now 1"),
    ],
)
def test_changed_data_or_options_are_named_and_the_run_is_unchanged(interrupted_directory, changes, message):
    original_files = read_all_files(interrupted_directory)
    with pytest.raises(BoustroError, match=message):
        train_neural_model(**{"data": PAIRS, "out": interrupted_directory} | OPTIONS | changes)
    assert read_all_files(interrupted_directory) == original_files


@pytest.mark.parametrize(
    ("fingerprint", "message"),
    [(None, "another version"), ('{"format_version": 99}', "another version"), ("{", "is corrupt")],
)
def test_run_with_an_unknown_format_is_kept_until_overwritten(
    interrupted_directory, caplog, fingerprint, message
):
    path = interrupted_directory / "unfinished-run/fingerprint.json"
    path.unlink()  # a run of the first release has no such file
    if fingerprint:
        path.write_text(fingerprint)
    original_files = read_all_files(interrupted_directory)
    with pytest.raises(BoustroError, match=f"{message}.*`overwrite=True`"):
        train_neural_model(PAIRS, out=interrupted_directory, **OPTIONS)
    assert read_all_files(interrupted_directory) == original_files
    train_neural_model(PAIRS, out=interrupted_directory, **OPTIONS | {"steps": 1, "overwrite": True})
    assert "will be replaced" in caplog.text
    assert read_saved_step(interrupted_directory) == 1


def test_overwrite_restarts_only_a_changed_run_and_keeps_a_finished_model(interrupted_directory, capsys):
    directory = interrupted_directory
    train_neural_model(PAIRS, out=directory, **OPTIONS | {"steps": 3, "overwrite": True})
    assert "Resuming" not in capsys.readouterr().err
    train_until_interrupted(directory, overwrite=True)
    assert read_saved_step(directory) == 3
    assert read_saved_step(directory / "unfinished-run/model") == 8
    train_neural_model(PAIRS, out=directory, **OPTIONS | {"threads": 1, "overwrite": True})
    assert "The run started on 2 thread(s)" in capsys.readouterr().err
    assert read_saved_step(directory) == 20


def test_overwrite_discards_a_run_or_a_log_only_when_its_replacement_exists(interrupted_directory):
    directory = interrupted_directory
    metrics_path = directory / "metrics.jsonl"
    with pytest.raises(BoustroError, match="multiple of 48"):
        train_neural_model(PAIRS, out=directory, heads=3, overwrite=True, **OPTIONS)
    train_neural_model(PAIRS, out=directory, **OPTIONS)
    original_log = metrics_path.read_bytes()
    train_until_interrupted(directory, seed=1, overwrite=True)
    assert metrics_path.read_bytes() == original_log
    train_neural_model(PAIRS, out=directory, seed=1, **OPTIONS)
    assert metrics_path.read_bytes() != original_log
    steps = [record["step"] for record in read_metrics(directory)]
    assert steps == sorted(set(steps))
    assert steps[0] < 7


def test_sigint_after_the_last_step_saves_the_model_and_stops_the_program(tmp_path, monkeypatch):
    monkeypatch.setattr(trainer, "log_run_summary", lambda *_: signal.raise_signal(signal.SIGINT))
    with pytest.raises(KeyboardInterrupt):
        train_neural_model(PAIRS, out=tmp_path, **OPTIONS | {"steps": 2})
    assert not boustro.load(tmp_path).bundle.is_unfinished


@pytest.mark.parametrize(
    "name", ["state.safetensors", "run_config.json", "sources.tokens", "targets.offsets"]
)
def test_corrupt_run_is_not_resumed(interrupted_directory, name):
    path = interrupted_directory / "unfinished-run" / name
    path.write_bytes(path.read_bytes()[:-16])
    with pytest.raises(BoustroError, match=r"is corrupt.*start again"):
        train_neural_model(PAIRS, out=interrupted_directory, **OPTIONS)


def test_run_is_repeatable_after_a_full_disk_at_any_write(tmp_path, monkeypatch):
    options = OPTIONS | {"steps": 4, "threads": 1, "dev": PAIRS[50:52], "quiet": True}
    # Save a checkpoint after every step.
    monkeypatch.setattr(callbacks, "_MIN_CHECKPOINT_INTERVAL_SECONDS", 0)
    monkeypatch.setattr(callbacks, "_MAX_CHECKPOINT_INTERVAL_SECONDS", 0)
    monkeypatch.setattr(callbacks, "_MAX_CHECKPOINT_TIME_FRACTION", math.inf)
    fsync_calls = []
    monkeypatch.setattr(os, "fsync", fsync_calls.append)
    train_neural_model(PAIRS[:50], out=tmp_path / "expected", **options)
    assert len(fsync_calls) > 10
    for successful_call_count in range(3, len(fsync_calls)):  # the first four write the dataset
        directory = tmp_path / str(successful_call_count)
        fail_fsync_after(monkeypatch, successful_call_count)
        with pytest.raises((OSError, BoustroError), match="No space left"):
            train_neural_model(PAIRS[:50], out=directory, **options)
        monkeypatch.setattr(os, "fsync", lambda _: None)
        train_neural_model(PAIRS[:50], out=directory, **options)
        assert read_run_output(directory) == read_run_output(tmp_path / "expected")


def test_process_holds_the_lock_and_resumes_after_sigkill_and_sigterm(tmp_path, write_file):
    data = write_file("pairs.tsv", format_tsv(PAIRS))
    directory = tmp_path / "model"
    options = OPTIONS | {"steps": 40, "threads": 1, "batch_tokens": 64}

    def start_process(pause_step):
        command = build_pausing_command(build_train_arguments(data, directory, **options), pause_step)
        return subprocess.Popen(command, stdin=subprocess.PIPE, stderr=subprocess.PIPE, text=True)

    with start_process(pause_step=15) as process:
        wait_until_paused(process)
        with pytest.raises(BoustroError, match="Another run is writing"):
            train_neural_model(data, out=directory, overwrite=True, steps=1)
        process.kill()
    with pytest.raises(BoustroError, match="same `train` command again"):
        boustro.load(directory)

    with start_process(pause_step=25) as process:
        stderr = wait_until_paused(process)
        assert "Resuming at step" in stderr
        assert "%  step" in stderr
        process.terminate()
        process.stdin.close()
        assert "Run the same command again" in process.stderr.read()
    assert process.returncode == -signal.SIGTERM
    assert boustro.load(directory).candidates("One.")

    train_neural_model(data, out=directory, **options)
    train_neural_model(data, out=tmp_path / "expected", **options)
    assert read_run_output(directory) == read_run_output(tmp_path / "expected")
