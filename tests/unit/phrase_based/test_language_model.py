"""The n-gram language model, checked against the recursive definition of modified Kneser-Ney smoothing."""

from collections import Counter, defaultdict
from functools import cache
from math import log

import numpy as np
import pytest

from boustro.arrays import PackedSequences
from boustro.phrase_based.language_model import (
    SENTENCE_END,
    SENTENCE_START,
    UNKNOWN_WORD,
    estimate_language_model,
    score_sentence,
)
from support.aligned_corpora import make_zipfian_sentences

VOCABULARY_SIZE = 60


def build_reference_model(sentences, order):
    """Return a function from a word and a context to the probability of the word."""
    raw_counts = Counter()
    for words in ([SENTENCE_START, *words, SENTENCE_END] for words in sentences):
        raw_counts.update(
            tuple(words[i : i + n]) for n in range(1, order + 1) for i in range(len(words) - n + 1)
        )
    continuation_counts = Counter(ngram[1:] for ngram in raw_counts)
    counts_by_context = defaultdict(dict)
    for ngram in raw_counts.keys() - {(SENTENCE_START,)}:
        uses_raw_count = len(ngram) == order or ngram[0] == SENTENCE_START
        counts_by_context[ngram[:-1]][ngram[-1]] = (
            raw_counts[ngram] if uses_raw_count else continuation_counts[ngram]
        )

    @cache
    def compute_discounts(context_length):
        n = Counter(
            count
            for context, counts in counts_by_context.items()
            if len(context) == context_length
            for count in counts.values()
        )
        discounts = [n[r] and r - (r + 1) * n[1] / (n[1] + 2 * n[2]) * n[r + 1] / n[r] for r in (1, 2, 3)]
        is_valid = all(0 < discount <= r for r, discount in enumerate(discounts, 1))
        return [0, *discounts] if is_valid else [0, 0.5, 1, 1.5]

    def compute_prob(word, context):
        lower_order_prob = compute_prob(word, context[1:]) if context else 1 / (VOCABULARY_SIZE - 1)
        if not (counts := counts_by_context.get(context)):
            return lower_order_prob
        discounts = {key: compute_discounts(len(context))[min(count, 3)] for key, count in counts.items()}
        discounted_count = counts.get(word, 0) - discounts.get(word, 0)
        return (discounted_count + sum(discounts.values()) * lower_order_prob) / sum(counts.values())

    return compute_prob


@pytest.mark.parametrize(("sentence_count", "order"), [(1, 5), (8, 2), (400, 3), (400, 5)])
def test_probabilities_match_the_recursion_and_sum_to_one(sentence_count, order):
    sentences = make_zipfian_sentences(sentence_count, VOCABULARY_SIZE, seed=0)
    model = estimate_language_model(PackedSequences.from_lists(sentences), VOCABULARY_SIZE, order)
    compute_prob = build_reference_model(sentences, order)
    unseen_sentences = make_zipfian_sentences(20, VOCABULARY_SIZE, seed=1)
    for words in [*sentences[:10], *unseen_sentences, [UNKNOWN_WORD, 3, UNKNOWN_WORD], []]:
        padded = SENTENCE_START, *words, SENTENCE_END
        expected = [
            log(compute_prob(padded[i], padded[max(0, i + 1 - order) : i])) for i in range(1, len(padded))
        ]
        assert score_sentence(model, np.array(words, np.int64)) == pytest.approx(expected, abs=1e-5)
        next_log_probs = [
            score_sentence(model, np.array([*words, word]))[-2] for word in range(VOCABULARY_SIZE)
        ]
        assert np.exp(next_log_probs).sum() == pytest.approx(1, abs=1e-5)
