import pytest

from boustro.evaluation.metrics import SentenceStatistics, compute_corpus_scores
from boustro.evaluation.significance import bootstrap_scores
from support.factories import make_number_pairs

SENTENCE_COUNT = 400


def test_bootstrap_agrees_with_corpus_scores_and_the_normal_approximation():
    targets = [target for _, target in make_number_pairs(SENTENCE_COUNT, 0)]
    references = [[target] for target in targets]

    def make_outputs(errors_in_ten):
        return [
            f"falsch {text}" if index % 10 < errors_in_ten else text for index, text in enumerate(targets)
        ]

    better = bootstrap_scores(SentenceStatistics(make_outputs(4), references))
    worse = bootstrap_scores(SentenceStatistics(make_outputs(5), references))
    expected_scores = compute_corpus_scores(make_outputs(4), references)
    for name, estimate in better.items():
        assert estimate.value == pytest.approx(getattr(expected_scores, name))
        assert estimate.compute_difference(estimate) == (0, 0, 0)
        assert estimate.compute_p_value(estimate) == 1
    # The systems differ on 10% of the sentences. An unpaired interval would be over twice as wide.
    half_width = 196 * (0.1 * 0.9 / SENTENCE_COUNT) ** 0.5
    expected_difference = (10, 10 - half_width, 10 + half_width)
    assert better["exact"].compute_difference(worse["exact"]) == pytest.approx(expected_difference, abs=0.5)
    assert better["exact"].compute_p_value(worse["exact"]) == 0
