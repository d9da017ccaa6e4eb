from hypothesis import given, settings
from hypothesis import strategies as st

from boustro.decoding.directions import DIRECTIONS
from boustro.training.neural.data.batching import BatchSampler, GlobalBatch
from support.factories import make_random_dataset

DATASET = make_random_dataset(30)


@settings(max_examples=60)
@given(st.integers(1, 400), st.integers(1, 9))
def test_global_batch_is_split_into_nonempty_balanced_shards(token_count, shard_count):
    direction = DIRECTIONS["both"]
    sampler = BatchSampler(DATASET.pair_lengths, token_count, direction.orders, token_count, shard_count)
    batch = GlobalBatch(DATASET, direction, next(sampler))
    shards = batch.split_evenly(shard_count)
    assert len(shards) == shard_count
    assert [sample for shard in shards for sample in shard.samples] == batch.samples
    sizes = [
        sum(int(DATASET.pair_lengths[sample.pair_index]) for sample in shard.samples) for shard in shards
    ]
    assert min(sizes) > 0
    assert max(sizes) < sum(sizes) / shard_count + 2 * DATASET.pair_lengths.max()
