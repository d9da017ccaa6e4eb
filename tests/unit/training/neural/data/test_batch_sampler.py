from collections import defaultdict
from itertools import islice

import numpy as np
import pytest

from boustro.decoding.directions import DIRECTIONS
from boustro.special_tokens import FORWARD_BOS_ID
from boustro.training.neural.data.batching import BatchSampler
from support.factories import make_random_dataset

BOTH = DIRECTIONS["both"]


def test_two_epochs_contain_each_pair_once_in_each_direction():
    dataset = make_random_dataset(200)
    inputs_by_source = defaultdict(list)
    for samples in islice(BatchSampler(dataset.pair_lengths, 1, BOTH.orders, seed=0), 400):
        batch = dataset.collate_samples(samples, BOTH)
        inputs_by_source[tuple(batch.sources[0])].append(batch.decoder_input.inputs[0])
    assert len(inputs_by_source) == 200
    for first_input, second_input in inputs_by_source.values():
        assert first_input[0] != second_input[0]
        assert first_input[1:] == second_input[:0:-1]
    assert 70 < sum(first_input[0] == FORWARD_BOS_ID for first_input, _ in inputs_by_source.values()) < 130


@pytest.mark.parametrize("epochs", [0.05, 0.3, 1])
def test_length_curriculum_starts_short_reaches_the_longest_pairs_and_skips_none(epochs):
    lengths = np.random.default_rng(0).gamma(3, 15, 20000).astype(np.int16) + 4
    sampler = BatchSampler(lengths, int(lengths.sum()), BOTH.orders, seed=0, curriculum_epochs=epochs)
    pair_indices = [sample.pair_index for sample in next(sampler)]
    assert sorted(pair_indices) == list(range(len(lengths)))
    epoch_lengths = lengths[pair_indices]
    run_lengths = epoch_lengths[epoch_lengths.cumsum() < epochs * lengths.sum()]
    assert run_lengths[: len(run_lengths) // 20].mean() < 0.6 * lengths.mean()
    assert (run_lengths[-len(run_lengths) // 10 :] > np.quantile(lengths, 0.98)).any()
