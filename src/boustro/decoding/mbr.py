"""Minimum Bayes risk (MBR) scores: each candidate's expected chrF (Popović 2015) against all candidates."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from boustro.arrays import Float64Array, IntArray, PackedSequences
from boustro.system.simd import kernel

_MAX_NGRAM_ORDER = 6
_BETA_SQUARED = 4  # the weight of recall
_HASH_BASE = np.uint64(0x9E3779B97F4A7C15)


def compute_expected_chrf(texts: Sequence[str], weights: Float64Array) -> list[float]:
    """Return each text's chrF, from 0 to 100, as a weighted mean over all `texts` as references."""
    match_counts, ngram_counts = count_shared_ngrams(pack_characters(texts))
    effective_orders = np.maximum((np.minimum(ngram_counts[:, None], ngram_counts[None]) > 0).sum(axis=2), 1)
    precision = (match_counts / np.maximum(ngram_counts[:, None], 1)).sum(axis=2) / effective_orders
    recall = precision.T
    chrf = (1 + _BETA_SQUARED) * precision * recall / np.maximum(_BETA_SQUARED * precision + recall, 1e-30)
    expected_chrf: list[float] = (100 * (chrf * weights).sum(axis=1) / weights.sum()).tolist()
    return expected_chrf


def pack_characters(texts: Sequence[str]) -> PackedSequences:
    """Return the code points of `texts`, without whitespace."""
    return PackedSequences.from_lists([list(map(ord, "".join(text.split()))) for text in texts])


def count_shared_ngrams(texts: PackedSequences) -> tuple[IntArray, IntArray]:
    """Return the n-grams that each two texts share, as (texts, texts, orders), and those of each text."""
    hashes, ngram_counts = _hash_ngrams(texts)
    return _count_matches(hashes, ngram_counts), ngram_counts


def _hash_ngrams(texts: PackedSequences) -> tuple[NDArray[np.uint64], IntArray]:
    """Return sorted n-gram hashes of (texts, orders, padded length), and counts of (texts, orders)."""
    lengths = texts.lengths
    tokens = np.zeros((len(texts), lengths.max() + _MAX_NGRAM_ORDER), np.uint64)
    tokens[np.repeat(np.arange(len(texts)), lengths), texts.positions] = texts.tokens
    ngram_counts = np.maximum(lengths[:, None] - np.arange(_MAX_NGRAM_ORDER), 0)
    hashes = np.empty((len(texts), _MAX_NGRAM_ORDER, lengths.max()), np.uint64)
    for order in range(_MAX_NGRAM_ORDER):
        prefix_hashes = hashes[:, order - 1] * _HASH_BASE if order else 0
        hashes[:, order] = tokens[:, order : order - _MAX_NGRAM_ORDER] + prefix_hashes
    hashes[np.arange(lengths.max()) >= ngram_counts[:, :, None]] = np.iinfo(np.uint64).max  # sorts last
    hashes.sort()
    return hashes, ngram_counts


@kernel
def _count_matches(hashes: NDArray[np.uint64], ngram_counts: IntArray) -> IntArray:
    match_counts = np.zeros((len(hashes), len(hashes), _MAX_NGRAM_ORDER), np.int64)
    for first in range(len(hashes)):
        for second in range(first + 1):
            for order in range(_MAX_NGRAM_ORDER):
                i = j = match_count = 0
                while i < ngram_counts[first, order] and j < ngram_counts[second, order]:
                    left, right = hashes[first, order, i], hashes[second, order, j]
                    # The merge is branchless, because comparisons of hashes are unpredictable.
                    match_count += left == right
                    i += left <= right
                    j += right <= left
                match_counts[first, second, order] = match_counts[second, first, order] = match_count
    return match_counts
