"""Recovery from GPU out-of-memory errors. All but the last test simulate the error, and need no GPU."""

import os
import subprocess
import sys
import weakref
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch

from boustro import BoustroError
from boustro.backends.pytorch.cuda import run_with_splitting
from boustro.backends.pytorch.out_of_memory import retry_on_oom
from boustro.training.config import TrainingOptions
from boustro.training.neural.data.batching import BatchSampler, GlobalBatch
from boustro.training.neural.distributed.process_group import ProcessGroup
from boustro.training.neural.hardware import TrainingHardware
from boustro.training.neural.hyperparameters import choose_hyperparameters
from boustro.training.neural.train_step import TrainStep
from support.factories import MODEL_CONFIGS, get_default_direction, make_random_dataset, make_random_weights
from support.gpu import DEVICE, requires_gpu

MEMORY_LIMITED_PROGRAM = """
import boustro, torch
from support.factories import make_number_pairs
torch.cuda.set_per_process_memory_fraction(0.7e9 / torch.cuda.get_device_properties(0).total_memory)
pairs = make_number_pairs(20000, 0)
options = {"width": 256, "batch_tokens": 60000, "clean": False, "dropout": 0.0, "direction": "forward"}
model = boustro.train(pairs, out="model", steps=60, model="transformer", memory=False, **options)
assert len(model.candidates([source for source, _ in pairs[:4000]], 1, beam=32, margin=float("inf"))) == 4000
assert torch.cuda.memory_stats()["num_ooms"] > 1
"""


def test_tensors_of_the_failed_attempt_are_freed_before_the_retry():
    references = []

    def allocate_and_fail():
        tensor = torch.zeros(1)
        references.append(weakref.ref(tensor))
        raise torch.OutOfMemoryError

    assert retry_on_oom(allocate_and_fail, lambda: [reference() for reference in references]) == [None]


def test_inference_batch_is_halved_until_it_fits():
    def negate_items(batch):
        if len(batch) > 2 or 99 in batch:
            raise torch.OutOfMemoryError
        return [-item for item in batch]

    assert run_with_splitting(negate_items, list(range(9))) == [-item for item in range(9)]
    with pytest.raises(BoustroError, match="too little free memory"):
        run_with_splitting(negate_items, [1, 99])


def test_training_step_in_micro_batches_gives_the_same_update(monkeypatch):
    config = MODEL_CONFIGS["transformer"]
    direction = get_default_direction(config)
    dataset = make_random_dataset(60)
    options = TrainingOptions(steps=9, dropout=0.0)
    hyperparameters = choose_hyperparameters(
        options, dataset, config.vocab_size, TrainingHardware("float32", 1)
    )
    hyperparameters = replace(hyperparameters, model_config=config)
    batch = GlobalBatch(
        dataset, direction, next(BatchSampler(dataset.pair_lengths, 900, direction.orders, 0))
    )
    accumulate_gradients = TrainStep._accumulate_gradients

    def run_step(max_label_count):
        def accumulate_with_memory_limit(self, micro_batches, *args):
            if any(len(micro_batch.labels) > max_label_count for micro_batch in micro_batches):
                raise torch.OutOfMemoryError
            return accumulate_gradients(self, micro_batches, *args)

        monkeypatch.setattr(TrainStep, "_accumulate_gradients", accumulate_with_memory_limit)
        weights = make_random_weights(config)
        train_step = TrainStep(hyperparameters, direction, weights, 0, ProcessGroup(), device=DEVICE)
        return train_step, train_step.update_weights(batch, 0, 1)

    unsplit_step, expected_loss = run_step(max_label_count=1000)
    split_step, loss = run_step(max_label_count=150)
    assert not unsplit_step.ran_out_of_memory
    assert split_step.ran_out_of_memory
    assert loss == pytest.approx(expected_loss, rel=1e-5)
    name = "decoder.1.cross.q"
    np.testing.assert_allclose(split_step.copy_weights()[name], unsplit_step.copy_weights()[name], atol=1e-5)
    with pytest.raises(BoustroError, match="too little free memory"):
        run_step(max_label_count=1)


@requires_gpu
def test_training_and_inference_recover_under_a_real_memory_limit(tmp_path):
    python_path = os.pathsep.join(str(Path(path).resolve()) for path in sys.path)
    result = subprocess.run(
        [sys.executable, "-c", MEMORY_LIMITED_PROGRAM],
        cwd=tmp_path,
        env=os.environ | {"PYTHONPATH": python_path},
        capture_output=True,
        text=True,
    )
    assert result.returncode == 0, result.stderr
    assert "each batch was split into" in result.stderr
