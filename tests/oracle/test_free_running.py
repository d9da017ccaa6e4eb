"""Step-by-step scheduled sampling against one teacher-forced pass of the PyTorch reference backend."""

import numpy as np
import pytest
import torch

from boustro.backends.pytorch.cpu_training import CpuTrainingOps
from boustro.backends.pytorch.reference import TorchOps
from boustro.training.neural.methods.scheduled_sampling import apply_scheduled_sampling
from support.factories import (
    MODEL_CONFIGS,
    get_default_direction,
    make_blank_mask,
    make_random_batch,
    make_random_weights,
)


@pytest.mark.parametrize("model_name", MODEL_CONFIGS)
def test_free_running_inputs_are_the_greedy_rollout(model_name):
    config = MODEL_CONFIGS[model_name]
    weights = make_random_weights(config)
    direction = get_default_direction(config)
    original = make_random_batch(config)
    model = config.build_model(CpuTrainingOps(weights, torch.float32, None))
    batch = apply_scheduled_sampling(model, original, direction, 1, np.random.default_rng(0))

    decoder_input = batch.decoder_input
    inputs, rows = decoder_input.inputs, decoder_input.scored_rows
    reference = config.build_model(TorchOps(make_random_weights(config)))
    prediction = reference.decode_teacher_forced(decoder_input, reference.encode(batch.sources, 0))
    end_token_by_start = {
        start: order.end_token for order in direction.orders for start in order.start_tokens
    }
    start_tokens = decoder_input.repeat_per_token(inputs.tokens[inputs.offsets[:-1]])[rows]
    is_allowed = np.tile(~make_blank_mask(config), (len(rows), 1))
    is_allowed[np.arange(len(rows)), [end_token_by_start[start] for start in start_tokens]] = True
    greedy_tokens = np.where(is_allowed, prediction.compute_probabilities(), 0).argmax(axis=1)
    has_next_input = ~np.isin(rows + 1, inputs.offsets)
    assert (inputs.tokens[rows[has_next_input] + 1] == greedy_tokens[has_next_input]).all()

    is_fixed = ~decoder_input.repeat_per_token(decoder_input.is_scored) | (inputs.positions == 0)
    assert (inputs.tokens[is_fixed] == original.decoder_input.inputs.tokens[is_fixed]).all()
    assert batch.labels is original.labels
