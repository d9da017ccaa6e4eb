import random
from collections import Counter
from math import exp

import numpy as np
import pytest

from boustro.phrase_based.features import DIRECT_PHRASE_PROB, INVERSE_PHRASE_PROB, PREVIOUS_ORIENTATION
from boustro.phrase_based.phrase_table import build_phrase_table
from support.aligned_corpora import make_random_aligned_corpus, pack_aligned_corpus, unpack_phrase_table


def test_phrase_probabilities_and_lexical_weights_match_a_worked_example():
    rows = [
        ([0, 1], [3, 4], {(0, 0), (1, 1)}),
        ([0], [3, 5], {(0, 0)}),  # 5 is unaligned
        ([0], [4], {(0, 0)}),
        ([0, 1], [4], {(0, 0), (1, 0)}),
    ]
    table = build_phrase_table(*pack_aligned_corpus(*zip(*rows, strict=True)), source_vocabulary_size=2)
    probs = {
        (source, target): np.exp(scores[:4])
        for source, translations in unpack_phrase_table(table, vocabulary_size=2).items()
        for target, scores in translations
    }
    assert len(probs) == 6
    assert probs[(0,), (3,)] == pytest.approx([1, 1, 2 / 4, 2 / 4])
    assert probs[(0,), (3, 5)] == pytest.approx([1, 1, 1 / 4, 2 / 4 * 1])
    assert probs[(0, 1), (4,)] == pytest.approx([1 / 3, 2 / 4 * 2 / 4, 1 / 2, (2 / 4 + 1) / 2])


def test_unpruned_distributions_sum_to_one():
    corpus = make_random_aligned_corpus(random.Random(0), pair_count=300, max_length=8)
    table = build_phrase_table(*pack_aligned_corpus(*corpus), source_vocabulary_size=4, prune=False)
    sums = Counter()
    for source, translations in unpack_phrase_table(table, vocabulary_size=4).items():
        for target, scores in translations:
            sums["source", source] += exp(scores[DIRECT_PHRASE_PROB])
            sums["target", target] += exp(scores[INVERSE_PHRASE_PROB])
    assert len(sums) > 500
    assert list(sums.values()) == pytest.approx([1] * len(sums), abs=1e-4)
    orientation_probs = np.exp(table.scores[:, PREVIOUS_ORIENTATION:]).reshape(-1, 3)
    assert orientation_probs.sum(axis=1) == pytest.approx(1, abs=1e-5)
