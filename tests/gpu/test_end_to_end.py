"""Training and translation on a GPU, and on a CPU that takes the GPU code path."""

import os
import signal
from functools import partial

import numpy as np
import pytest
import torch

import boustro
from boustro import BoustroError
from boustro.backends.pytorch.cuda import CudaOps
from boustro.training.neural.callbacks import TrainingCallback
from boustro.training.neural.train_step import TrainStep
from support.factories import make_number_pairs
from support.gpu import DEVICE, requires_gpu, requires_no_gpu
from support.training_runs import train_neural_model

TRAINING_VARIANTS = [
    {},
    {"direction": "middle"},
    {"streams": "synchronous"},
    {"copy": True},
    {"regime": "scheduled-sampling"},
    {"model": "lstm"},
    {"model": "gru", "attention": True},
]


@pytest.fixture
def simulated_gpu(monkeypatch):
    """Report a GPU without bfloat16, and place its tensors on the CPU."""
    monkeypatch.setattr("boustro.backends.selection._has_gpu", lambda: True)
    monkeypatch.setattr("boustro.backends.pytorch.cuda.has_bfloat16", lambda: False)
    monkeypatch.setattr("boustro.training.neural.hardware.has_bfloat16", lambda: False)
    monkeypatch.setattr("boustro.training.neural.hardware._measure_matmul_flops", lambda *_: 1e11)
    monkeypatch.setattr(
        "boustro.training.neural.session.TrainStep",
        lambda *args, **kwargs: TrainStep(*args, **kwargs | {"device": DEVICE}),
    )
    monkeypatch.setattr(CudaOps, "from_weights", partial(CudaOps.from_weights, device=DEVICE))
    monkeypatch.setattr(torch.cuda, "get_device_name", lambda: "simulated GPU")


@requires_no_gpu
@pytest.mark.parametrize("options", [{"device": "cuda"}, {"precision": "bfloat16"}], ids=str)
def test_load_rejects_gpu_options_without_a_gpu(numbers_directory, options):
    with pytest.raises(BoustroError, match="GPU"):
        boustro.load(numbers_directory, **options)


@requires_no_gpu
def test_train_rejects_cuda_without_a_gpu(tmp_path):
    with pytest.raises(BoustroError, match="no GPU"):
        train_neural_model(make_number_pairs(20, 0), out=tmp_path / "model", device="cuda")


@requires_no_gpu
@pytest.mark.usefixtures("simulated_gpu")
@pytest.mark.parametrize("options", TRAINING_VARIANTS, ids=str)
def test_model_trained_on_a_simulated_gpu_scores_as_on_the_cpu(tmp_path, caplog, options):
    caplog.set_level("INFO", "boustro")
    directory = tmp_path / "model"
    options = {"direction": "both", "steps": 12, "width": 32, "batch_tokens": 64} | options
    gpu_translator = train_neural_model(
        make_number_pairs(30, 0), out=directory, dev=[("Six.", "Sechs.")], **options
    )
    cpu_translator = boustro.load(directory, precision="float32", device="cpu")
    assert "simulated GPU" in caplog.text
    assert gpu_translator.get_model_runner(None).on_gpu
    assert not cpu_translator.get_model_runner(None).on_gpu
    sources = [source for source, _ in make_number_pairs(6, 1)]
    actual = [best.score for [best] in gpu_translator.candidates(sources, 1)]
    expected = [best.score for [best] in cpu_translator.candidates(sources, 1)]
    assert actual == pytest.approx(expected, abs=1e-3)


@requires_gpu
@pytest.mark.parametrize("options", TRAINING_VARIANTS, ids=str)
def test_model_trained_on_the_gpu_translates_on_both_devices(tmp_path, caplog, monkeypatch, options):
    # Enable character n-gram embeddings despite the small vocabulary.
    monkeypatch.setattr("boustro.training.neural.hyperparameters._LARGE_VOCABULARY_SIZE", 0)
    caplog.set_level("INFO", "boustro")
    directory = tmp_path / "model"
    gpu_translator = train_neural_model(
        make_number_pairs(3000, 0), out=directory, steps=500, width=64, clean=False, **options
    )
    assert torch.cuda.get_device_name() in caplog.text
    assert gpu_translator.bundle.training_record["precision"] == "bfloat16"
    for translator in (gpu_translator, boustro.load(directory, device="cpu")):
        assert boustro.evaluate(translator, make_number_pairs(200, 1)).exact > 85


@requires_gpu
def test_ensemble_on_the_gpu_supports_every_decoding_mode(numbers_directory):
    translator = boustro.load(numbers_directory, numbers_directory)
    for options in (
        {"sample": True, "temperature": 0.1},
        {"rerank": "mbr"},
        {"explain": True},
        {"precision": "float32"},
        {"precision": "int8"},
    ):
        assert translator.candidates("One two three.", 1, **options)[0].text == "Eins zwei drei."
    assert translator.translate("One <b>two</b> three.") == "Eins <b>zwei</b> drei."
    cpu_score = translator.score("One.", "Eins.", precision="int8")
    assert translator.score("One.", "Eins.") == pytest.approx(cpu_score, abs=0.1)


@requires_gpu
def test_translate_command_runs_on_the_gpu(numbers_directory, run_cli_process):
    result = run_cli_process("translate", numbers_directory, "--device", "cuda", stdin="Six.\n")
    assert result.stdout == "Sechs.\n"


@requires_gpu
def test_resumed_gpu_run_matches_an_uninterrupted_run(tmp_path, monkeypatch):
    on_step_end = TrainingCallback.on_step_end

    def train_weights(name):
        translator = train_neural_model(
            make_number_pairs(300, 0), out=tmp_path / name, steps=30, dropout=0.1, quiet=True
        )
        return np.concatenate([weight.ravel() for weight in translator.bundle.weights.values()])

    def interrupt_at_step_11(self):
        on_step_end(self)
        if self._state.step == 11:
            os.kill(os.getpid(), signal.SIGINT)

    expected = train_weights("uninterrupted")
    monkeypatch.setattr(TrainingCallback, "on_step_end", interrupt_at_step_11)
    with pytest.raises(KeyboardInterrupt):
        train_weights("resumed")
    assert np.linalg.norm(train_weights("resumed") - expected) < 0.02 * np.linalg.norm(expected)
