import numpy as np
import pytest

from boustro.arrays import PackedSequences
from boustro.decoding.directions import DIRECTIONS
from boustro.training.neural.data.batching import GlobalBatch, SampleIndex, TokenizedDataset
from boustro.training.neural.methods.data_augmentation import substitute_tokens, swap_alternate_pairs

BOTH = DIRECTIONS["both"]


def make_dataset(sources, targets):
    return TokenizedDataset(PackedSequences.from_lists(sources), PackedSequences.from_lists(targets))


def test_source_tokens_are_substituted_consistently_on_both_sides():
    sources = [list(range(start, start + 100)) for start in range(10, 910, 100)]
    dataset = make_dataset(sources, [[5, *source[::-1], source[0]] for source in sources])
    samples = [SampleIndex(index, BOTH.orders[0]) for index in range(9)]
    batch = substitute_tokens(GlobalBatch(dataset, BOTH, samples), 0.3, np.random.default_rng(0))
    for index, _ in batch.samples:
        source = batch.dataset.sources[index]
        assert batch.dataset.targets[index] == [5, *source[::-1], source[0]]
    assert (batch.dataset.sources.tokens != dataset.sources.tokens).mean() == pytest.approx(0.3, abs=0.05)


def test_alternate_pairs_swap_sides_and_keep_their_decoding_order():
    dataset = make_dataset([[10], [11, 12], [13]], [[20, 21], [22], [23]])
    samples = [SampleIndex(index, BOTH.orders[index % 2]) for index in (2, 0, 1)]
    batch = swap_alternate_pairs(GlobalBatch(dataset, BOTH, samples))
    pairs = [(batch.dataset.sources[index], batch.dataset.targets[index]) for index, _ in batch.samples]
    assert pairs == [([13], [23]), ([20, 21], [10]), ([11, 12], [22])]
    assert [sample.order for sample in batch.samples] == [sample.order for sample in samples]
