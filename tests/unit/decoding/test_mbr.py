import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sacrebleu.metrics import CHRF

from boustro.decoding.mbr import compute_expected_chrf


@given(st.lists(st.text("ab 猫🐢", max_size=12), min_size=1, max_size=5))
def test_expected_chrf_matches_pairwise_sacrebleu_scores(texts):
    weights = np.arange(1.0, len(texts) + 1)
    expected = [
        np.average(
            [CHRF().sentence_score(hypothesis, [reference]).score for reference in texts], weights=weights
        )
        for hypothesis in texts
    ]
    assert compute_expected_chrf(texts, weights) == pytest.approx(expected, abs=1e-6)
