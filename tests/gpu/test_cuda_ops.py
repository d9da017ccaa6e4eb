"""The CUDA ops against the CPU backends. Without a GPU, the CUDA ops run on the CPU."""

import os
import sys
from types import SimpleNamespace
from unittest.mock import Mock

import numpy as np
import pytest
import torch

from boustro.backends.cpu.ops import CpuOps
from boustro.backends.pytorch.cpu_training import CpuTrainingOps
from boustro.backends.pytorch.cuda import CudaOps
from boustro.decoding.generator import SequenceGenerator
from boustro.decoding.options import TranslationOptions
from support.factories import (
    MODEL_CONFIGS,
    get_default_direction,
    make_blank_mask,
    make_random_batch,
    make_random_dataset,
    make_random_weights,
)
from support.gpu import DEVICE, HAS_GPU, requires_gpu


@pytest.fixture(params=[*MODEL_CONFIGS, "flan", "bart"])
def config_and_weights(request, tmp_path_factory):
    if config := MODEL_CONFIGS.get(request.param):
        return config, make_random_weights(config)
    from support.tiny_checkpoints import get_tiny_checkpoint  # only these cases require transformers

    bundle = get_tiny_checkpoint(tmp_path_factory.getbasetemp(), request.param).translator.bundle
    return bundle.config, dict(bundle.weights)


def predict_batch(model, batch):
    return model.decode_teacher_forced(batch.decoder_input, model.encode(batch.sources, 0))


def compute_loss_and_gradient(config, weights, batch, ops_class, device, dtype):
    """Return the loss, and the gradients of all trainable weights as one vector."""
    tensors = {
        name: torch.tensor(
            weight, device=device, dtype=torch.float32 if name.endswith("positions") else dtype
        )
        for name, weight in weights.items()
    }
    frozen_names = config.get_frozen_weight_names()
    parameters = [tensor.requires_grad_() for name, tensor in tensors.items() if name not in frozen_names]
    model = config.build_model(ops_class(tensors, dtype, None))
    loss = predict_batch(model, batch).compute_loss(batch.labels, 0.1)
    gradients = torch.autograd.grad(loss, parameters)
    return loss.item(), torch.cat([gradient.to_dense().flatten().float().cpu() for gradient in gradients])


def test_gpu_is_available_exactly_when_gpu_tests_are_requested():
    assert bool(os.environ.get("BOUSTRO_TEST_GPU")) == HAS_GPU


@pytest.mark.parametrize(
    ("precision", "tolerance"), [("float32", 1e-3), pytest.param("bfloat16", 0.15, marks=requires_gpu)]
)
def test_loss_and_gradients_match_cpu_training(config_and_weights, precision, tolerance):
    config, weights = config_and_weights
    batch = make_random_batch(config)
    loss, gradient = compute_loss_and_gradient(
        config, weights, batch, CudaOps, DEVICE, getattr(torch, precision)
    )
    expected_loss, expected_gradient = compute_loss_and_gradient(
        config, weights, batch, CpuTrainingOps, "cpu", torch.float32
    )
    assert loss == pytest.approx(expected_loss, rel=tolerance / 10)
    assert (gradient - expected_gradient).norm() < 2 * tolerance * expected_gradient.norm()


def test_beam_search_matches_the_cpu_engine(config_and_weights):
    config, weights = config_and_weights
    sources = [make_random_dataset(5, 12, 50).sources[i] for i in range(5)]

    def generate_best(ops):
        model = config.build_model(ops)
        generator = SequenceGenerator(
            model, get_default_direction(config), make_blank_mask(config), lambda length: length + 3
        )
        return [nbest[0] for nbest in generator.generate(sources, TranslationOptions(beam=3))]

    actual = generate_best(CudaOps.from_weights(weights, "float32", DEVICE))
    expected = generate_best(CpuOps(weights, "float32"))
    assert [best.tokens for best in actual] == [best.tokens for best in expected]
    assert [best.score for best in actual] == pytest.approx([best.score for best in expected], abs=2e-3)


def compute_reference_varlen_attention(
    queries, keys, values, query_offsets, key_offsets, max_query_length, max_key_length, *, window_size
):
    """Emulate `varlen_attn`, one sequence at a time."""
    query_lengths = query_offsets.diff().tolist()
    key_lengths = key_offsets.diff().tolist()
    assert (max_query_length, max_key_length) == (max(query_lengths), max(key_lengths))
    outputs = []
    for qkv in zip(
        queries.split(query_lengths), keys.split(key_lengths), values.split(key_lengths), strict=True
    ):
        q, k, v = (tensor.transpose(0, 1)[None] for tensor in qkv)
        output = torch.nn.functional.scaled_dot_product_attention(q, k, v, is_causal=window_size == (-1, 0))
        outputs.append(output[0].transpose(0, 1))
    return torch.cat(outputs)


@pytest.mark.parametrize("config_name", ["transformer", "gru with attention"])
def test_flash_attention_path_matches_padded_attention(config_name, monkeypatch):
    varlen_attn = Mock(wraps=compute_reference_varlen_attention)
    monkeypatch.setitem(sys.modules, "torch.nn.attention.varlen", SimpleNamespace(varlen_attn=varlen_attn))
    config = MODEL_CONFIGS[config_name]
    batch = make_random_batch(config)
    ops = CudaOps.from_weights(make_random_weights(config), "float32", "cpu")
    model = config.build_model(ops)
    expected = predict_batch(model, batch).compute_log_probs(batch.labels)
    varlen_attn.assert_not_called()

    monkeypatch.setattr(ops, "_has_flash_attention", True)
    actual = predict_batch(model, batch).compute_log_probs(batch.labels)
    varlen_attn.assert_called()
    np.testing.assert_allclose(actual, expected, atol=1e-4)
