from collections import Counter

import numpy as np
import pytest

from boustro.decoding.options import TranslationOptions
from boustro.special_tokens import RESERVED_ID_COUNT
from support.factories import StubModel, compute_stub_log_prob, make_random_stub, make_stub_generator

SOURCE = (5,)


def measure_frequencies(generator, sample_count=2048, **options):
    """Return the relative frequency of each sampled token sequence."""
    counts = Counter()
    for seed in range(sample_count // 256):
        [samples] = generator.generate([SOURCE], TranslationOptions(beam=256, seed=seed, **options))
        counts.update(tuple(sample.tokens) for sample in samples)
    assert counts.total() == sample_count
    return {tokens: count / sample_count for tokens, count in counts.items()}


@pytest.mark.parametrize(
    ("temperature", "top_p", "expected"),
    [
        (1, 1, [0.6, 0.3, 0.1]),
        (0.5, 1, [36 / 46, 9 / 46, 1 / 46]),
        (1, 0.8, [2 / 3, 1 / 3]),
        (1, 0.5, [1]),
        (0.5, 0.7, [1]),
    ],
)
def test_token_frequencies_follow_temperature_and_top_p(temperature, top_p, expected):
    model = StubModel(lambda source, prefix: [5, 5, 5, 5, *np.log([0.6, 0.3, 0.1])])
    generator = make_stub_generator(model, "forward", vocab_size=7, length_limit=1)
    frequencies = measure_frequencies(generator, temperature=temperature, top_p=top_p)
    expected_frequencies = {(token,): value for token, value in enumerate(expected, RESERVED_ID_COUNT)}
    assert frequencies == pytest.approx(expected_frequencies, abs=0.03)


@pytest.mark.parametrize("direction_name", ["backward", "middle"])
def test_sample_ends_at_eos_and_is_never_empty(direction_name):
    # Each stream has one text token, which is as probable as EOS.
    model = StubModel(
        lambda source, prefix: [-99, 0, -99, -99, *np.where(np.arange(2) == prefix[0] % 2, 0, -99)]
    )
    generator = make_stub_generator(model, direction_name, vocab_size=6, length_limit=3)
    frequency_by_length = Counter()
    for tokens, frequency in measure_frequencies(generator, top_p=1).items():
        frequency_by_length[len(tokens)] += frequency
    assert frequency_by_length == pytest.approx({1: 0.5, 2: 0.25, 3: 0.25}, abs=0.03)


def test_default_top_p_excludes_the_label_smoothing_tail():
    model = StubModel(lambda source, prefix: np.log([1e-9] * 4 + [0.5, 0.38] + [0.002] * 60))
    generator = make_stub_generator(model, "forward", vocab_size=66, length_limit=1)
    assert set(measure_frequencies(generator, 256, sample=True)) == {(4,), (5,)}


@pytest.mark.parametrize("direction_name", ["forward", "backward", "both"])
def test_samples_have_unmodified_log_probs_and_depend_only_on_the_seed(direction_name):
    model = make_random_stub(7, 0)
    generator = make_stub_generator(model, direction_name, vocab_size=7, length_limit=9)
    options = TranslationOptions(temperature=2, seed=7, no_repeat=2)
    [samples] = generator.generate([SOURCE], options)
    expected = [compute_stub_log_prob(model, SOURCE, sample.tokens, sample.order.name) for sample in samples]
    assert [sample.log_prob for sample in samples] == pytest.approx(expected, abs=1e-4)
    assert generator.generate([(6, 6), SOURCE, (4,)], options)[1] == samples
    assert generator.generate([SOURCE], TranslationOptions(temperature=2, seed=8, no_repeat=2)) != [samples]
    unseeded = TranslationOptions(beam=50, sample=True)
    assert generator.generate([SOURCE], unseeded) != generator.generate([SOURCE], unseeded)
