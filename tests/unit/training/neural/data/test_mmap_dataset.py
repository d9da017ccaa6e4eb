import pytest

from boustro.training.neural.data.mmap_dataset import open_dataset, write_dataset


@pytest.mark.parametrize("vocab_size", [65_536, 65_537])
def test_dataset_round_trips_on_both_sides_of_the_16_bit_limit(tmp_path, vocab_size):
    max_id = vocab_size - 1
    write_dataset(tmp_path, [([[5, max_id], []], [[], [7]]), ([], []), ([[9]], [[8, 6]])], vocab_size)
    dataset = open_dataset(tmp_path, vocab_size)
    pairs = [(dataset.sources[index], dataset.targets[index]) for index in range(3)]
    assert pairs == [([5, max_id], []), ([], [7]), ([9], [8, 6])]
