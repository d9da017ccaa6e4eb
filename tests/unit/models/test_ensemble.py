import itertools

import numpy as np
import pytest

from boustro.decoding.directions import DIRECTIONS
from boustro.decoding.options import TranslationOptions
from boustro.decoding.reranking import compute_mean_log_prob
from boustro.models.ensemble import Ensemble
from support.factories import StubModel, make_random_stub, make_stub_generator


@pytest.mark.parametrize("direction_name", DIRECTIONS)
def test_ensemble_averages_the_probabilities_of_its_members(direction_name):
    members = [make_random_stub(7, seed) for seed in range(3)]

    def compute_mean_logits(source, prefix):
        return np.log(
            np.mean([np.exp(member.compute_log_probs(source, prefix)) for member in members], axis=0)
        )

    ensemble = make_stub_generator(Ensemble(members), direction_name, vocab_size=7, length_limit=6)
    reference = make_stub_generator(
        StubModel(compute_mean_logits), direction_name, vocab_size=7, length_limit=6
    )
    sources, options = [(4,), (5, 6)], TranslationOptions()
    for nbest, expected in zip(
        ensemble.generate(sources, options), reference.generate(sources, options), strict=True
    ):
        assert [h.tokens for h in nbest] == [h.tokens for h in expected]
        assert [h.score for h in nbest] == pytest.approx([h.score for h in expected], abs=1e-4)

    targets = list(itertools.product((4, 6), repeat=3))
    log_probs, expected_log_probs = (
        list(map(compute_mean_log_prob, generator.score_tokens([(4,)] * len(targets), targets)))
        for generator in (ensemble, reference)
    )
    assert log_probs == pytest.approx(expected_log_probs, abs=1e-4)
