"""Sampled softmax (Jean et al. 2015). In a small model, the full output layer is half of a step's cost.

A step scores the tokens in its batch and a sample of the others. Each sampled token is weighted by the
inverse of its inclusion probability, so the estimate of the softmax denominator is unbiased.
"""

from math import ceil

import numpy as np

from boustro.arrays import FloatArray
from boustro.backends.pytorch.cpu_training import SampledVocabulary
from boustro.special_tokens import RESERVED_ID_COUNT
from boustro.training.neural.data.batching import GlobalBatch, TokenizedDataset

_EXPECTED_SAMPLE_SIZE = 768
_TYPICAL_SCORED_COUNT = 1300  # the sample and the tokens of the batch
_SMALL_SAMPLE_FRACTION = 0.85  # of a run
# The end of a run uses a sample this many times larger. That corrects the bias as well as the full softmax.
_LARGE_SAMPLE_FACTOR = 4
_MAX_COUNTED_TARGETS = 20_000


def choose_small_sample_fraction(vocab_size: int) -> float:
    """Return the initial fraction of a run that uses the small sample. 0 selects the full softmax."""
    return _SMALL_SAMPLE_FRACTION if vocab_size > 2 * _TYPICAL_SCORED_COUNT else 0


def estimate_relative_cost(vocab_size: int, small_sample_fraction: float) -> float:
    """Return the mean cost of the output layer over a run, relative to the full softmax."""
    if not small_sample_fraction:
        return 1
    large_count = min(_TYPICAL_SCORED_COUNT + (_LARGE_SAMPLE_FACTOR - 1) * _EXPECTED_SAMPLE_SIZE, vocab_size)
    return (
        small_sample_fraction * _TYPICAL_SCORED_COUNT + (1 - small_sample_fraction) * large_count
    ) / vocab_size


def compute_inclusion_probabilities(dataset: TokenizedDataset, vocab_size: int) -> FloatArray:
    """Return each token's probability of being sampled.

    Frequent tokens are more likely, because they dominate the denominator. No token has probability 0.
    """
    counts = np.ones(vocab_size, np.float32)
    pair_count = len(dataset.targets)
    for pair_index in range(0, pair_count, ceil(pair_count / _MAX_COUNTED_TARGETS)):
        counts[dataset.targets[pair_index]] += 1
        dataset.release_pages()
    weights = np.sqrt(counts)
    probabilities: FloatArray = np.minimum(1, _EXPECTED_SAMPLE_SIZE * weights / weights.sum())
    return probabilities


def sample_vocabulary(
    batch: GlobalBatch,
    inclusion_probabilities: FloatArray,
    include_sources: bool,
    rng: np.random.Generator,
    large_sample: bool = False,
) -> SampledVocabulary:
    """Sample the tokens that one step scores. A model with a copy mechanism needs `include_sources`.

    The sample depends on the global batch, and so not on how that is split among threads or ranks.
    """
    probabilities = np.minimum(inclusion_probabilities * (_LARGE_SAMPLE_FACTOR if large_sample else 1), 1)
    probabilities[:RESERVED_ID_COUNT] = 1
    dataset = batch.dataset
    for texts in (dataset.targets, dataset.sources) if include_sources else (dataset.targets,):
        probabilities[[token for sample in batch.samples for token in texts[sample.pair_index]]] = 1
    tokens = np.flatnonzero(rng.random(len(probabilities), np.float32) < probabilities)
    return SampledVocabulary(tokens, np.reciprocal(probabilities[tokens]))
