"""Invariants of whole models on the CPU engine."""

import pytest

from boustro.decoding.directions import DIRECTIONS
from support.factories import MODEL_CONFIGS
from support.random_search import SOURCES, build_cpu_model, generate_nbest, score_targets


def has_canonical_streams(hypothesis):
    """Check that teacher forcing uses the generated streams. Joining two can drop a doubled middle token."""
    generated_length = round(hypothesis.log_prob / hypothesis.score) - 1
    return hypothesis.order.stream_count == 1 or len(hypothesis.tokens) == generated_length


@pytest.mark.parametrize("config_name", [name for name in MODEL_CONFIGS if "synchronous" not in name])
def test_cached_decoding_matches_teacher_forcing(config_name):
    model = build_cpu_model(MODEL_CONFIGS[config_name], "float32")
    compared_count = 0
    for source, nbest in zip(SOURCES, generate_nbest(model, rerank="none"), strict=True):
        for hypothesis in filter(has_canonical_streams, nbest):
            [expected] = score_targets(
                model, [source], [hypothesis.tokens], DIRECTIONS[hypothesis.order.name]
            )
            assert hypothesis.log_prob == pytest.approx(expected, abs=1e-3)
            compared_count += 1
    assert compared_count


@pytest.mark.parametrize("config_name", MODEL_CONFIGS)
def test_int8_results_are_exactly_batch_invariant(config_name):
    model = build_cpu_model(MODEL_CONFIGS[config_name], "int8")
    pairings = ["rank", "mean"] if "synchronous" in config_name else ["rank"]
    for pairing in pairings:
        expected = [generate_nbest(model, [source], pairing=pairing)[0] for source in SOURCES]
        assert generate_nbest(model, pairing=pairing) == expected
        assert generate_nbest(model, SOURCES[::-1] * 9, pairing=pairing) == expected[::-1] * 9
