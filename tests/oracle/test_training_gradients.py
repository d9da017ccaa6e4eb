"""The loss and the gradients of the CPU training kernels, against PyTorch's autograd and the full softmax."""

import re

import numpy as np
import pytest
import torch
from torch.nn.functional import cross_entropy

from boustro.backends.pytorch import autograd
from boustro.backends.pytorch.cpu_training import CpuTrainingOps, Int8TrainingOps
from boustro.backends.pytorch.reference import TorchOps
from boustro.training.neural.data.batching import BatchSampler, GlobalBatch
from boustro.training.neural.hardware import can_train_in_int8, get_activation_dtype
from boustro.training.neural.methods.sampled_softmax import sample_vocabulary
from support.factories import (
    MODEL_CONFIGS,
    get_default_direction,
    make_random_batch,
    make_random_dataset,
    make_random_weights,
)

requires_int8 = pytest.mark.skipif(not can_train_in_int8("cpu"), reason="training in int8 needs AVX2")


def make_trainable_weights(config, dtype=torch.float32):
    return {
        name: torch.tensor(weight, dtype=torch.float32 if name == "embedding" else dtype, requires_grad=True)
        for name, weight in make_random_weights(config).items()
    }


def run_forward_pass(config, ops, batch):
    model = config.build_model(ops)
    return model.decode_teacher_forced(batch.decoder_input, model.encode(batch.sources, 0))


@pytest.mark.parametrize("config", MODEL_CONFIGS.values(), ids=MODEL_CONFIGS)
@pytest.mark.parametrize(
    ("precision", "tolerance"),
    [("float32", 2e-4), ("bfloat16", 0.15), pytest.param("int8", 0.2, marks=requires_int8)],
)
def test_fused_kernels_match_the_pytorch_loss_and_gradients(config, precision, tolerance, monkeypatch):
    monkeypatch.setattr(autograd, "_MAX_LOGITS_PER_CHUNK", 20000)  # so that the loss takes several chunks
    # A smooth maximum, because rounding could change the winner of a near tie.
    monkeypatch.setattr(TorchOps, "maximum", lambda _, left, right: left.logaddexp(right))
    batch = make_random_batch(config)
    labels = torch.tensor(batch.labels)

    reference_weights = make_trainable_weights(config)
    log_probs = run_forward_pass(config, TorchOps(reference_weights), batch).log_softmax()
    cross_entropy(log_probs, labels, label_smoothing=0.1).backward()

    dtype = get_activation_dtype(precision)
    ops_class = Int8TrainingOps if precision == "int8" else CpuTrainingOps
    weights = make_trainable_weights(config, dtype)
    prediction = run_forward_pass(config, ops_class(weights, dtype, None), batch)
    loss = prediction.compute_loss(batch.labels, 0.1) / len(labels)
    loss.backward()

    assert loss.item() == pytest.approx(cross_entropy(log_probs, labels).item(), rel=tolerance / 10)
    for name, reference_weight in reference_weights.items():
        # Rounding can change the position that an LSTM's max pooling selects, and the gradients behind it.
        depends_on_max_pool = config.model_type == "lstm" and re.search("^encoder|^embedding|shift", name)
        if precision == "float32" or not depends_on_max_pool:
            expected = reference_weight.grad.to_dense()
            assert (weights[name].grad.to_dense() - expected).norm() < 2 * tolerance * expected.norm(), name


@pytest.mark.parametrize("name", ["transformer", "copying transformer", "middle gru", "lstm"])
def test_mean_sampled_softmax_gradient_matches_the_full_softmax(name):
    config = MODEL_CONFIGS[name]
    direction = get_default_direction(config)
    dataset = make_random_dataset(3, 12)
    global_batch = GlobalBatch(
        dataset, direction, next(BatchSampler(dataset.pair_lengths, 30, direction.orders, 0))
    )
    batch = global_batch.collate_samples()
    weights = make_trainable_weights(config)

    def compute_gradient(sampled_vocabulary):
        prediction = run_forward_pass(config, CpuTrainingOps(weights, torch.float32, None), batch)
        loss = prediction.compute_loss(batch.labels, 0.1, sampled_vocabulary)
        gradients = torch.autograd.grad(loss, list(weights.values()))
        return torch.cat([gradient.to_dense().flatten() for gradient in gradients])

    rng = np.random.default_rng(0)
    probabilities = np.linspace(0.2, 0.7, config.vocab_size, dtype=np.float32)
    vocabularies = [
        sample_vocabulary(global_batch, probabilities, config.has_copy_mechanism, rng) for _ in range(60)
    ]
    assert max(len(vocabulary.tokens) for vocabulary in vocabularies) < 0.7 * config.vocab_size
    expected = compute_gradient(None)
    estimates = torch.stack([compute_gradient(vocabulary) for vocabulary in vocabularies])
    assert (
        (estimates.mean(0) - expected).norm() < 0.3 * (estimates[0] - expected).norm() < 0.1 * expected.norm()
    )
