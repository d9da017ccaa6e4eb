import numpy as np
import pytest

from boustro.alignment.aligner import align_sentences
from boustro.alignment.error_rate import compute_error_rate
from support.aligned_corpora import make_gold_aligned_pairs


@pytest.mark.parametrize("model", ["ibm1", "diagonal", "hmm"])
def test_gold_links_are_recovered_identically_for_any_thread_count(model):
    pairs, gold_alignments = make_gold_aligned_pairs(600)
    sources, targets = zip(*pairs, strict=True)
    alignments = align_sentences(sources, targets, thread_count=1, model=model)
    error_rate, _, _ = compute_error_rate(alignments, gold_alignments)
    assert error_rate < 6
    assert np.array_equal(
        alignments.links, align_sentences(sources, targets, thread_count=3, model=model).links
    )
    for side in (0, 1):  # some word on each side has two links
        assert any(
            len({link[side] for link in alignments[i]}) < len(alignments[i]) for i in range(len(pairs))
        )
