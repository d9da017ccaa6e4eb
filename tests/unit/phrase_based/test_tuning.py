import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sacrebleu.metrics import BLEU

from boustro.arrays import PackedSequences
from boustro.phrase_based.tuning import NbestPool, compute_bleu_statistics, compute_expected_log_bleu

SENTENCE_COUNT = 200
NBEST_SIZE = 20

sentences = st.lists(st.integers(0, 2), min_size=1, max_size=9)


@given(sentences, st.lists(sentences, min_size=1, max_size=3))
def test_bleu_statistics_match_sacrebleu(hypothesis, references):
    hypothesis_text, *reference_texts = (" ".join(map(str, words)) for words in (hypothesis, *references))
    expected = BLEU(tokenize="none", effective_order=True).sentence_score(hypothesis_text, reference_texts)
    padded = np.array([[*hypothesis, 0, 0]])
    [statistics] = compute_bleu_statistics(
        padded, np.array([len(hypothesis)]), PackedSequences.from_lists(references)
    )
    assert statistics.tolist() == [*expected.counts, *expected.totals, expected.ref_len]


def generate_nbest_lists(rng, true_weights, reference_length):
    """Yield each sentence's features and BLEU statistics. Matches rise with the score of `true_weights`."""
    for features in rng.normal(size=(SENTENCE_COUNT, NBEST_SIZE, len(true_weights))):
        matches = np.outer(5 + np.clip(features @ true_weights, -4, 4), [1, 0.8, 0.6, 0.4])
        totals = np.full((NBEST_SIZE, 4), 10) + features[:, :1]
        yield features, np.column_stack([matches, totals, np.full(NBEST_SIZE, reference_length)])


@pytest.mark.parametrize("reference_length", [8, 12], ids=["no-brevity-penalty", "brevity-penalty"])
def test_expected_bleu_gradient_matches_finite_differences(reference_length):
    rng = np.random.default_rng(0)
    nbest_lists = generate_nbest_lists(rng, np.ones(3), reference_length)
    features, statistics = (np.vstack(arrays).T for arrays in zip(*nbest_lists, strict=True))

    def evaluate_objective(weights):
        return compute_expected_log_bleu(weights, features, statistics, [NBEST_SIZE] * SENTENCE_COUNT)

    weights = rng.normal(size=3)
    log_bleu, gradient = evaluate_objective(weights)
    expected = [
        (evaluate_objective(weights + step)[0] - evaluate_objective(weights - step)[0]) / 2e-5
        for step in 1e-5 * np.eye(3)
    ]
    assert gradient == pytest.approx(expected, abs=1e-6)
    assert log_bleu < 0


def test_optimization_recovers_the_direction_of_the_true_weights():
    true_weights = np.array([0, 1.0, -0.6, 0.3])
    pool = NbestPool(SENTENCE_COUNT)
    for index, (features, statistics) in enumerate(
        generate_nbest_lists(np.random.default_rng(0), true_weights, 8)
    ):
        pool.add_hypotheses(index, features, statistics)
    # Feature 0 changes the length, so its optimal weight is not 0.
    weights = pool.optimize_weights(np.zeros(4), np.zeros(4))[1:]
    cosine = weights @ true_weights[1:] / np.linalg.norm(weights) / np.linalg.norm(true_weights)
    assert cosine > 0.98
