"""ROUGE-L against Google's rouge-score package."""

import pytest
from hypothesis import given
from hypothesis import strategies as st
from rouge_score.rouge_scorer import RougeScorer

from boustro.evaluation.metrics import compute_corpus_scores

SENTENCES = st.lists(st.sampled_from(["a", "B", "b,", "cat", "7."]), min_size=1, max_size=90).map(" ".join)


@given(SENTENCES, SENTENCES)
def test_rouge_l_equals_the_reference_implementation(hypothesis, reference):
    expected = RougeScorer(["rougeL"]).score(reference, hypothesis)["rougeL"].fmeasure
    assert compute_corpus_scores([hypothesis], [[reference]]).rouge_l == pytest.approx(100 * expected)
