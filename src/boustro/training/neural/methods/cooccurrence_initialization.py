"""Co-occurrence embedding initialization: a source token starts near the target tokens that it occurs with.

Cross-attention is initialized to pass its values through, so the model then starts as a rough word-for-word
translator. A rare word would otherwise need many updates to reach that point.
"""

from math import ceil

import numpy as np
from numpy.typing import NDArray

from boustro.arrays import FloatArray, Int32Array, PackedSequences
from boustro.training.neural.data.batching import TokenizedDataset

_MAX_PAIRS = 60_000  # sampled evenly from the dataset
_MAX_TOKENS_PER_TEXT = 64  # from its start
_MAX_PAIRS_PER_TOKEN = 300
_MAX_MIX_FRACTION = 0.7  # of the vector of a token that occurs only in sources


def initialize_from_cooccurrences(embedding: FloatArray, dataset: TokenizedDataset) -> FloatArray:
    """Return a copy of `embedding` with each source token rotated towards its correlated target tokens."""
    pair_count = len(dataset.sources)
    pair_indices = range(0, pair_count, ceil(pair_count / _MAX_PAIRS))
    source_bags = _build_token_bags(dataset.sources, pair_indices, dataset)
    target_bags = _build_token_bags(dataset.targets, pair_indices, dataset)
    source_counts = np.bincount(source_bags.ravel(), minlength=len(embedding))
    target_counts = np.bincount(target_bags.ravel(), minlength=len(embedding))
    # An inverted index: the source bags with token t are bags_by_token[ends[t - 1] : ends[t]].
    bags_by_token = np.argsort(source_bags.ravel(), kind="stable") // _MAX_TOKENS_PER_TEXT
    ends = source_counts.cumsum()

    initialized = embedding.copy()
    for token in np.flatnonzero(source_counts[1:]) + 1:  # 0 is padding
        stride = ceil(source_counts[token] / _MAX_PAIRS_PER_TOKEN)
        bags = target_bags[bags_by_token[ends[token - 1] : ends[token] : stride]]
        target_tokens, cooccurrence_counts = np.unique(bags[bags > 0], return_counts=True)
        # A sharpened correlation. One co-occurrence, or as many as independence predicts, has little weight.
        expected_counts = target_counts[target_tokens] * len(bags) / len(pair_indices)
        excess_counts = np.maximum(cooccurrence_counts - expected_counts - 0.7, 0)
        weights = (excess_counts / np.sqrt(target_counts[target_tokens] + 2)) ** 3
        if weights.any():
            fraction = (
                _MAX_MIX_FRACTION * source_counts[token] / (source_counts[token] + target_counts[token] + 1)
            )
            target_direction = _normalize_vector(weights @ embedding[target_tokens])
            mixed = (1 - fraction) * _normalize_vector(embedding[token]) + fraction * target_direction
            initialized[token] = np.linalg.norm(embedding[token]) * _normalize_vector(mixed)
    return initialized


def _build_token_bags(texts: PackedSequences, pair_indices: range, dataset: TokenizedDataset) -> Int32Array:
    """Return one row of distinct tokens per pair, padded with zeros."""
    bags = np.zeros((len(pair_indices), _MAX_TOKENS_PER_TEXT), np.int32)
    for row, pair_index in enumerate(pair_indices):
        tokens = list(set(texts[pair_index][:_MAX_TOKENS_PER_TEXT]))
        bags[row, : len(tokens)] = tokens
        if row % 256 == 0:
            dataset.release_pages()
    return bags


def _normalize_vector(vector: NDArray[np.floating]) -> NDArray[np.floating]:
    unit_vector: NDArray[np.floating] = vector / np.linalg.norm(vector)
    return unit_vector
