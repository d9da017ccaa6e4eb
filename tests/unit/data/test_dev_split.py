import random

from boustro.data.dev_split import hold_out_dev_pairs


def test_all_pairs_of_a_held_out_source_leave_the_training_set():
    pairs = [(f"source {index}", target) for target in ("a", "b") for index in range(500)]
    training_pairs, dev_pairs = hold_out_dev_pairs(pairs, random.Random(0))
    dev_sources = {source for source, _ in dev_pairs}
    assert len(dev_sources) == 20
    assert dev_pairs == [pair for pair in pairs if pair[0] in dev_sources]
    assert training_pairs == [pair for pair in pairs if pair[0] not in dev_sources]


def test_too_few_distinct_sources_give_no_dev_set_and_leave_the_rng_unchanged():
    pairs = [(f"source {index}", "target") for index in range(99)] * 2
    rng = random.Random(0)
    assert hold_out_dev_pairs(pairs, rng) == (pairs, [])
    assert rng.getstate() == random.Random(0).getstate()
