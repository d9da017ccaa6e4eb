"""The CPU engine's output layer against a float64 log-softmax."""

import numpy as np
import pytest
import torch

from boustro.backends.cpu.ops import CpuOps
from boustro.backends.pytorch.reference import TorchPrediction
from boustro.special_tokens import EOS_ID, RESERVED_ID_COUNT


def predict_tokens(x, weight, precision):
    return CpuOps({"output": weight}, precision).create_output_head("output")(x)


def compute_expected_log_probs(x, weight):
    logits = x.astype(np.float64) @ weight.T
    return logits - np.logaddexp.reduce(logits, axis=1, keepdims=True)


@pytest.mark.parametrize("vocab_size", [9, 16, 45, 1000])
@pytest.mark.parametrize("k", [1, 4, 16, 50])
def test_top_k_matches_a_full_sort(vocab_size, k):
    rng = np.random.default_rng(vocab_size)
    weight = rng.normal(size=(vocab_size, 16)).astype(np.float32)
    x = rng.normal(size=(70, 16)).astype(np.float32)
    x[0] = 0  # all logits tie, so the lowest ids must be selected
    expected = compute_expected_log_probs(x, weight)
    ranking = np.argsort(-expected[:, RESERVED_ID_COUNT:], axis=1, kind="stable")
    expected_tokens = ranking[:, :k] + RESERVED_ID_COUNT
    count = expected_tokens.shape[1]  # less than k if the vocabulary is small

    result = predict_tokens(x, weight, "float32").select_top_k(k, np.full(len(x), EOS_ID))

    np.testing.assert_array_equal(result.tokens[:, :count], expected_tokens)
    expected_log_probs = np.take_along_axis(expected, expected_tokens, 1)
    np.testing.assert_allclose(result.log_probs[:, :count], expected_log_probs, rtol=0, atol=1e-4)
    assert (result.log_probs[:, count:] == -np.inf).all()
    np.testing.assert_allclose(result.end_log_probs, expected[:, EOS_ID], rtol=0, atol=1e-4)


@pytest.mark.parametrize("k", [1, 4, 20])
def test_banned_tokens_are_skipped_and_extra_tokens_are_scored_as_in_pytorch(k):
    rng = np.random.default_rng(k)
    weight, x = (rng.normal(size=(row_count, 16)).astype(np.float32) for row_count in (100, 70))
    end_tokens = np.full(len(x), EOS_ID)
    prediction = predict_tokens(x, weight, "float32")
    unrestricted = prediction.select_top_k(k + 3, end_tokens)
    padding = np.full((len(x), 1), -1)
    banned = np.hstack([unrestricted.tokens[:, [0, 1, 1, 2]], padding, padding])
    extra_tokens = np.hstack([unrestricted.tokens[:, :1], padding])

    result = prediction.select_top_k(k, end_tokens, banned, extra_tokens)

    columns = [*range(3, k + 3), 0]
    np.testing.assert_array_equal(result.tokens[:, :-1], unrestricted.tokens[:, columns])
    np.testing.assert_array_equal(result.log_probs[:, :-1], unrestricted.log_probs[:, columns])
    assert (result.log_probs[:, -1] == -np.inf).all()
    reference = TorchPrediction(torch.tensor(weight), None, torch.tensor(x))
    for actual, expected in zip(
        result, reference.select_top_k(k, end_tokens, banned, extra_tokens), strict=True
    ):
        assert actual.dtype == expected.dtype
        np.testing.assert_allclose(actual, expected, rtol=0, atol=1e-4)


def test_int8_is_accurate_despite_outlier_features_and_a_large_mean_weight():
    """As in flan-t5, a few inputs are very large and have very small weights."""
    rng = np.random.default_rng(0)
    feature_scales = np.where(np.arange(256) % 64, 1, 100)
    weight = ((rng.normal(size=(500, 256)) + 5 * rng.normal(size=256)) / feature_scales / 8).astype(
        np.float32
    )
    x = (rng.normal(size=(40, 256)) * feature_scales).astype(np.float32)
    log_probs = np.log(predict_tokens(x, weight, "int8").compute_probabilities())
    assert (log_probs - compute_expected_log_probs(x, weight)).std() < 0.1
