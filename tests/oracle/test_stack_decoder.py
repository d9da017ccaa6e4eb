"""Option collection, stack decoding and n-best extraction, checked against exhaustive search."""

import random
from itertools import product
from typing import NamedTuple

import numpy as np
import pytest

from boustro.arrays import PackedSequences
from boustro.phrase_based.features import (
    DISTORTION,
    FEATURE_COUNT,
    LANGUAGE_MODEL,
    NEXT_ORIENTATION,
    PHRASE_PENALTY,
    PREVIOUS_ORIENTATION,
    UNKNOWN_WORD_PENALTY,
    WORD_PENALTY,
)
from boustro.phrase_based.language_model import estimate_language_model, score_sentence
from boustro.phrase_based.nbest import extract_nbest
from boustro.phrase_based.ngram_trie import ABSENT
from boustro.phrase_based.phrase_extraction import DISCONTINUOUS, MONOTONE, SWAP
from boustro.phrase_based.phrase_options import COPY_ORIENTATION_LOG_PROBS, look_up_phrases, score_options
from boustro.phrase_based.phrase_table import build_phrase_table
from boustro.phrase_based.stack_decoder import run_stack_search
from support.aligned_corpora import make_random_aligned_corpus, pack_aligned_corpus, unpack_phrase_table

VOCABULARY_SIZE = 5
FIRST_COPY_ID = 100
NBEST_SIZE = 30
UNLIMITED = 50_000  # exceeds the number of hypotheses and of paths


class DerivationStep(NamedTuple):
    start: int
    end: int | None
    target: tuple[int, ...] = ()
    table_scores: np.ndarray | None = None  # None for a copied word


def enumerate_derivations(words, translations, distortion_limit, walls):
    """Yield every legal segmentation, order and choice of phrases."""

    def extend_derivation(uncovered, previous_end):
        if not uncovered:
            yield []
        for start, end in product(uncovered, range(1, len(words) + 1)):
            span = set(range(start, end))
            if not span or not span <= uncovered:
                continue
            remaining = uncovered - span
            if max(abs(start - previous_end), end - min(remaining, default=end)) > distortion_limit:
                continue
            if start != min(uncovered) and any(walls[min(uncovered) : end]):
                continue
            copy_options = [((FIRST_COPY_ID + start,), None)] if len(span) == 1 else []
            for option in translations.get(tuple(words[start:end])) or copy_options:
                for steps in extend_derivation(remaining, end):
                    yield [DerivationStep(start, end, *option), *steps]

    return extend_derivation(set(range(len(words))), 0)


def classify_orientation(left, right):
    if left.end == right.start:
        return MONOTONE
    return SWAP if right.end == left.start else DISCONTINUOUS


def compute_features(derivation, source_length, language_model):
    """Return the target words and the feature vector of `derivation`."""
    features = np.zeros(FEATURE_COUNT)
    padded = [DerivationStep(-1, 0), *derivation, DerivationStep(source_length, None)]
    for previous, step, following in zip(padded, derivation, padded[2:], strict=False):
        scores = step.table_scores
        if scores is None:
            features[UNKNOWN_WORD_PENALTY] -= 1
            scores = [*[0] * PREVIOUS_ORIENTATION, *COPY_ORIENTATION_LOG_PROBS]
        for feature in (
            *range(PREVIOUS_ORIENTATION),
            PREVIOUS_ORIENTATION + classify_orientation(previous, step),
            NEXT_ORIENTATION + classify_orientation(step, following),
        ):
            features[feature] += scores[feature]
        features[DISTORTION] -= abs(step.start - previous.end)
    target = tuple(word for step in derivation for word in step.target)
    features[LANGUAGE_MODEL] = score_sentence(language_model, np.array(target)).sum()
    features[WORD_PENALTY] = -len(target)
    features[PHRASE_PENALTY] = len(derivation)
    return target, features


def get_targets(nbest):
    return [
        tuple(words[: int(-features[WORD_PENALTY])].tolist())
        for words, features in zip(nbest.words, nbest.features, strict=True)
    ]


@pytest.mark.parametrize("seed", range(24))
def test_unpruned_search_matches_exhaustive_search(seed):
    rng = random.Random(seed)
    distortion_limit = (0, 2, 3, 6)[seed % 4]
    sources, targets, link_sets = make_random_aligned_corpus(
        rng, 7, max_length=3, vocabulary_size=VOCABULARY_SIZE
    )
    table = build_phrase_table(*pack_aligned_corpus(sources, targets, link_sets), VOCABULARY_SIZE)
    language_model = estimate_language_model(
        PackedSequences.from_lists(targets), 3 + VOCABULARY_SIZE, order=3
    )
    words = [*sources[0], *sources[1], *sources[2]][: 6 if distortion_limit < 3 else 5]
    words[rng.randrange(len(words))] = ABSENT if seed % 3 else words[0]
    walls = np.array([seed > 15 and rng.random() < 0.3 for _ in words])
    weights = np.array([rng.uniform(-0.5, 2) for _ in range(FEATURE_COUNT)])

    best_scores = {}
    translations = unpack_phrase_table(table, VOCABULARY_SIZE)
    for derivation in enumerate_derivations(words, translations, distortion_limit, walls):
        target, features = compute_features(derivation, len(words), language_model)
        best_scores[target] = max(best_scores.get(target, -np.inf), weights @ features)

    copy_ids = FIRST_COPY_ID + np.arange(len(words))
    phrases = look_up_phrases(table, np.array(words), copy_ids)
    options = score_options(
        phrases, np.zeros((0, FEATURE_COUNT)), len(words), table, language_model, weights, distortion_limit
    )
    last_ordered_words = np.full(len(words) + 1, -1)

    def decode_nbest(stack_size, nbest_size):
        graph = run_stack_search(
            options, language_model, weights, walls, last_ordered_words, stack_size, distortion_limit
        )
        return extract_nbest(graph, options, table.scores, nbest_size, stack_size)

    nbest = decode_nbest(UNLIMITED, NBEST_SIZE)
    nbest_targets = get_targets(nbest)
    assert len(set(nbest_targets)) == len(nbest_targets)
    assert nbest.scores == pytest.approx(sorted(best_scores.values(), reverse=True)[:NBEST_SIZE])
    assert nbest.scores == pytest.approx([best_scores[target] for target in nbest_targets])
    assert nbest.scores == pytest.approx(nbest.features @ weights)

    # A stack size of 1 still yields a legal translation.
    greedy = decode_nbest(stack_size=1, nbest_size=1)
    assert greedy.scores[0] <= best_scores[get_targets(greedy)[0]] + 1e-6
