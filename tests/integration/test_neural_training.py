"""Complete neural training runs: reproducibility, the time budget, model selection and the output."""

import math
import re
import shutil
from dataclasses import replace

import numpy as np
import pytest

import boustro
from boustro import BoustroError
from boustro.training.neural import trainer, validation
from boustro.training.neural.loop import run_training_loop
from boustro.training.neural.train_step import TrainStep
from support.factories import make_number_pairs
from support.training_runs import (
    read_all_files,
    read_manifest,
    read_metrics,
    simulate_slow_steps,
    train_neural_model,
)

FEW_PAIRS = make_number_pairs(20, seed=0)


def test_repeated_nan_loss_stops_the_run_and_saves_nothing(tmp_path, monkeypatch):
    monkeypatch.setattr(TrainStep, "update_weights", lambda *_: math.nan)
    with pytest.raises(BoustroError, match="diverged"):
        train_neural_model(FEW_PAIRS, out=tmp_path / "model", steps=5)
    assert not (tmp_path / "model").exists()


def test_seed_determines_the_weights(tmp_path):
    def train_weights(name, seed):
        options = {"steps": 12, "seed": seed, "dropout": 0.1, "threads": 2, "batch_tokens": 200}
        model = train_neural_model(make_number_pairs(150, seed=0), out=tmp_path / name, **options)
        return np.concatenate([weight.ravel() for weight in model.bundle.weights.values()])

    weights = train_weights("first", seed=1)
    assert np.array_equal(weights, train_weights("same-seed", seed=1))
    assert not np.array_equal(weights, train_weights("other-seed", seed=2))


def test_training_record_and_metrics_have_the_format_1_keys(tmp_path, capsys):
    # A NumPy scalar, as from a hyperparameter sweep, must be written as a plain number.
    options = {"steps": 11, "streams": "synchronous", "learning_rate": np.float64(0.01), "quiet": True}
    train_neural_model(FEW_PAIRS, out=tmp_path, **options)
    assert capsys.readouterr().err == ""
    record = read_manifest(tmp_path)["training"]
    assert list(record) == [
        *("dropout", "label_smoothing", "batch_tokens", "rates", "regime", "precision", "sampled_share"),
        *("renaming", "easy_start", "swapped_share", "shares_spelling", "seed", "threads", "steps", "curve"),
        *("partner", "exact_guesses", "dev"),
    ]
    assert record["rates"] == {
        "muon": 0.01,
        "adam": 0.0025,
        "weight_decay": 0.05,
        "relative": False,
        "betas": [0.8, 0.997],
    }
    assert record["regime"] == {"schedule": "constant", "last_share": 0}
    assert list(record["exact_guesses"]) == ["training", "dev"]
    curve_keys = ("step", "seconds", "loss")
    assert {tuple(point) for point in record["curve"]} == {curve_keys, (*curve_keys, "dev_chrf")}
    metrics_keys = ("step", "seconds", "epoch", "loss", "learning_rate", "tokens_per_second")
    first_metrics, *_, last_metrics = read_metrics(tmp_path)
    assert tuple(first_metrics) == (*metrics_keys, "dev_chrf")
    assert tuple(last_metrics) == (*metrics_keys, "final_bleu", "final_chrf")


def test_learning_rate_decays_to_zero_by_the_deadline(tmp_path, monkeypatch, clock):
    lr_scales = simulate_slow_steps(monkeypatch, clock)
    train_neural_model(FEW_PAIRS, out=tmp_path, minutes=1, started=80.0)
    assert 139 < clock[0] <= 140
    assert max(lr_scales) == 1
    assert 0 < lr_scales[-1] < 0.01


def test_slow_dev_set_is_truncated_to_fit_the_budget(tmp_path, monkeypatch, capsys, clock):
    evaluate_references = validation.evaluate_references

    def evaluate_slowly(translator, references, beam=4, **_):
        seconds = len(references) * (0.1 if beam == 1 else 0.25)
        clock[0] += seconds
        scores = evaluate_references(translator, references, beam=1)
        return replace(scores, sentences_per_second=len(references) / seconds)

    simulate_slow_steps(monkeypatch, clock)
    for module in ("neural.validation", "system_selection"):
        monkeypatch.setattr(f"boustro.training.{module}.evaluate_references", evaluate_slowly)
    train_neural_model(FEW_PAIRS, out=tmp_path, dev=make_number_pairs(900, seed=1), minutes=1, started=100.0)
    assert 155 < clock[0] <= 160
    assert "Scored 16 of" in capsys.readouterr().err


def test_fine_tuning_that_keeps_the_base_weights_says_so(tmp_path, numbers_directory, caplog, capsys):
    pairs = [(source, "null") for source, _ in make_number_pairs(30, seed=2)]
    options = {"from_model": numbers_directory, "dev": make_number_pairs(60, seed=1), "steps": 1}
    train_neural_model(pairs, out=tmp_path / "harmed", learning_rate=1.0, clean=False, **options)
    assert "The model is as it was: 1 step of fine-tuning" in caplog.text
    assert "Trained for 1 step (" in capsys.readouterr().err
    caplog.clear()
    train_neural_model(pairs, out=tmp_path / "changed", learning_rate=1e-5, clean=False, **options)
    assert "as it was" not in caplog.text
    train_neural_model(pairs, out=tmp_path / "default", clean=False, **options)
    assert "almost as it was: fine-tuning ended after 1 step" in caplog.text


def test_clearly_better_earlier_weights_are_selected(tmp_path, monkeypatch, capsys):
    update_weights = TrainStep.update_weights

    def randomize_last_updates(self, batch, step, *args):
        loss = update_weights(self, batch, step, *args)
        if step >= 90:
            self._master_weights["embedding"].normal_()
        return loss

    monkeypatch.setattr(TrainStep, "update_weights", randomize_last_updates)
    dev_pairs = make_number_pairs(99, seed=1)
    model = train_neural_model(
        make_number_pairs(999, seed=0), out=tmp_path, dev=dev_pairs, steps=100, batch_tokens=300
    )
    assert "Selected the checkpoint of step" in capsys.readouterr().err
    assert 0 < model.bundle.training_record["steps"] < 90
    assert boustro.evaluate(model, dev_pairs).chrf > 25


@pytest.mark.parametrize(("reference", "expected_ngram_size"), [("ja ja ja ja ja ja", 0), ("ja ja", 2)])
def test_repeated_ngrams_are_banned_only_if_the_dev_set_lacks_them(tmp_path, reference, expected_ngram_size):
    sources = list(dict.fromkeys(source for source, _ in make_number_pairs(200, seed=0)))
    pairs = [(source, "ja ja ja ja ja ja") for source in sources]
    dev_pairs = [(source, reference) for source in sources[:60]]
    train_neural_model(
        pairs, out=tmp_path, dev=dev_pairs, steps=70, batch_tokens=150, split=False, clean=False
    )
    model = boustro.load(tmp_path)
    assert model.bundle.generation_config.no_repeat_ngram_size == expected_ngram_size
    assert (model.translate("Six.").split().count("ja") == 6) == (expected_ngram_size == 0)


def test_blank_and_overlong_pairs_are_skipped_and_counted(tmp_path, capsys):
    unusable_pairs = [("One.", " "), ("one " * 20000, "eins " * 20000)]
    dev_pairs = make_number_pairs(3, seed=1) + unusable_pairs
    train_neural_model(
        FEW_PAIRS + unusable_pairs, out=tmp_path, dev=dev_pairs, steps=2, vocabulary=32000, clean=False
    )
    stderr = capsys.readouterr().err
    assert stderr.count("Dropped 1 pair(s) with a blank side") == 2
    assert "Skipped 1 training pair" in stderr
    assert "Skipped 1 dev pair" in stderr
    assert re.search(r"Vocabulary of \d{3} tokens", stderr)


@pytest.mark.parametrize("direction", ["forward", "backward"])
def test_unidirectional_model_memorizes_a_few_pairs(tmp_path, direction):
    pairs = [("cat", "猫 🐢"), ("dog", "Hund"), ("good night", "gute Nacht"), ("thanks", "Danke schön")]
    model = train_neural_model(pairs, out=tmp_path, steps=100, direction=direction, dropout=0.0, threads=1)
    nbest_lists = model.candidates([source for source, _ in pairs], 1)
    assert [(best.text, best.direction) for [best] in nbest_lists] == [
        (target, direction) for _, target in pairs
    ]


def test_finished_model_is_replaced_only_with_overwrite(tmp_path, numbers_directory):
    directory = shutil.copytree(numbers_directory, tmp_path / "model")
    (directory / "notes.txt").write_text("user file")
    original_files = read_all_files(directory)
    with pytest.raises(BoustroError, match="`overwrite=True`"):
        train_neural_model(FEW_PAIRS, out=directory, steps=1)
    assert read_all_files(directory) == original_files
    train_neural_model(FEW_PAIRS, out=directory, steps=1, overwrite=True)
    assert boustro.load(directory).bundle.training_record["steps"] == 1
    assert len(list(directory.iterdir())) == 6
    assert (directory / "notes.txt").read_text() == "user file"


def test_model_that_appears_during_training_is_not_replaced(tmp_path, numbers_directory, monkeypatch):
    def save_other_model_and_train(*args):
        shutil.copytree(numbers_directory, tmp_path, dirs_exist_ok=True)
        return run_training_loop(*args)

    monkeypatch.setattr(trainer, "run_training_loop", save_other_model_and_train)
    train_neural_model(FEW_PAIRS, out=tmp_path, steps=1)
    assert boustro.load(tmp_path).translate("One.") == "Eins."
    assert boustro.load(next(tmp_path.glob("second-*"))).bundle.training_record["steps"] == 1


@pytest.mark.parametrize("name", ["unfinished-run/notes.txt", "metrics.jsonl"])
def test_user_files_are_not_mistaken_for_a_run(tmp_path, name):
    (tmp_path / name).parent.mkdir(exist_ok=True)
    (tmp_path / name).write_text("user file")
    with pytest.raises(BoustroError, match="another `out`"):
        train_neural_model(FEW_PAIRS, out=tmp_path, steps=1)
    assert (tmp_path / name).read_text() == "user file"


def test_tensorboard_receives_the_same_metrics_as_the_json_log(tmp_path):
    from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

    train_neural_model(FEW_PAIRS, out=tmp_path / "model", tensorboard=tmp_path / "events", steps=20)
    records = read_metrics(tmp_path / "model")
    events = EventAccumulator(str(tmp_path / "events")).Reload()
    for name in ("loss", "learning_rate", "dev_chrf", "final_bleu"):
        expected = {record["step"]: record[name] for record in records if name in record}
        assert expected
        assert {event.step: event.value for event in events.Scalars(name)} == pytest.approx(expected)
