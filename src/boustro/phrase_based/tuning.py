"""Minimum risk tuning: weights that maximize the expected BLEU of n-best lists (Smith and Eisner 2006).

Unlike BLEU, its expectation is differentiable. It can be regularized toward default weights, which matters
for small dev sets.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from boustro.arrays import Float64Array, IntArray, PackedSequences, compute_offsets
from boustro.system.simd import inline_kernel, kernel

_BLEU_ORDER = 4
# The layout of a vector of BLEU statistics.
_MATCHES = slice(0, _BLEU_ORDER)
_TOTALS = slice(_BLEU_ORDER, 2 * _BLEU_ORDER)
_REFERENCE_LENGTH = 2 * _BLEU_ORDER
_STATISTIC_COUNT = _REFERENCE_LENGTH + 1

_ADAM_STEPS = 80
_LEARNING_RATE = 0.1
_L2_WEIGHT = 1.0  # relative to the log BLEU of one dev sentence


def compute_bleu_statistics(words: IntArray, lengths: IntArray, references: PackedSequences) -> Float64Array:
    """Return each hypothesis's n-gram matches, n-gram totals and closest reference length.

    Hypothesis i is `words[i, : lengths[i]]`.
    """
    statistics = np.zeros((len(lengths), _STATISTIC_COUNT))
    _count_matches(words, lengths, references.tokens, references.offsets, statistics)
    statistics[:, _TOTALS] = np.maximum(lengths[:, None] - np.arange(_BLEU_ORDER), 0)
    reference_lengths = np.sort(references.lengths)
    closest_indices = np.abs(lengths[:, None] - reference_lengths).argmin(axis=1)
    statistics[:, _REFERENCE_LENGTH] = reference_lengths[closest_indices]
    return statistics


@kernel
def _count_matches(
    words: IntArray,
    lengths: IntArray,
    reference_tokens: IntArray,
    reference_offsets: IntArray,
    statistics: Float64Array,
) -> None:
    """Count clipped matches: an n-gram matches if a reference has it more often than it occurred earlier."""
    for row in range(len(lengths)):
        for i in range(lengths[row]):
            for order in range(1, min(_BLEU_ORDER, lengths[row] - i) + 1):
                max_reference_count = 0
                for reference in range(len(reference_offsets) - 1):
                    tokens = reference_tokens[reference_offsets[reference] : reference_offsets[reference + 1]]
                    reference_count = _count_ngram(words[row, i : i + order], tokens)
                    max_reference_count = max(max_reference_count, reference_count)
                if not max_reference_count:
                    break
                earlier_count = _count_ngram(words[row, i : i + order], words[row, : i + order - 1])
                if earlier_count < max_reference_count:
                    statistics[row, order - 1] += 1


@inline_kernel
def _count_ngram(ngram: IntArray, tokens: IntArray) -> int:
    count = 0
    for start in range(len(tokens) - len(ngram) + 1):
        match_length = 0
        while match_length < len(ngram) and tokens[start + match_length] == ngram[match_length]:
            match_length += 1
        if match_length == len(ngram):
            count += 1
    return count


def compute_log_bleu(statistics: Float64Array) -> tuple[float, Float64Array]:
    """Return the log BLEU of summed `statistics`, and its gradient. Add-one smoothing keeps both finite."""
    matches, totals = statistics[_MATCHES] + 1, statistics[_TOTALS] + 1
    brevity_penalty = max(0, (statistics[_REFERENCE_LENGTH] + 1) / totals[0] - 1)
    gradient = np.concatenate([1 / (_BLEU_ORDER * matches), -1 / (_BLEU_ORDER * totals), [0]])
    if brevity_penalty:
        gradient[_TOTALS.start] += (brevity_penalty + 1) / totals[0]
        gradient[_REFERENCE_LENGTH] = -1 / totals[0]
    return float(np.log(matches / totals).mean() - brevity_penalty), gradient


class NbestPool:
    """The n-best lists of each dev sentence, merged over tuning iterations and without duplicates."""

    def __init__(self, sentence_count: int) -> None:
        # A dict is an ordered set. A row is the float32 bytes of the BLEU statistics and the features.
        self._rows: list[dict[bytes, None]] = [{} for _ in range(sentence_count)]

    def __len__(self) -> int:
        return sum(map(len, self._rows))

    def add_hypotheses(self, sentence_index: int, features: Float64Array, statistics: Float64Array) -> None:
        rows = np.hstack([statistics, features]).astype(np.float32)
        self._rows[sentence_index] |= dict.fromkeys(map(bytes, rows))

    def optimize_weights(self, weights: Float64Array, prior_weights: Float64Array) -> Float64Array:
        """Maximize the expected BLEU by Adam from `weights`, with an L2 penalty toward `prior_weights`."""
        values = np.frombuffer(b"".join(row for rows in self._rows for row in rows), np.float32)
        statistics, features = np.split(values.reshape(len(self), -1).T.copy(), [_STATISTIC_COUNT])
        list_sizes = [len(rows) for rows in self._rows]
        first_moment, second_moment = np.zeros_like(weights), np.zeros_like(weights)
        for step in range(1, _ADAM_STEPS + 1):
            _, gradient = compute_expected_log_bleu(weights, features, statistics, list_sizes)
            gradient -= _L2_WEIGHT / len(list_sizes) * (weights - prior_weights)
            first_moment = 0.8 * first_moment + 0.2 * gradient
            second_moment = 0.95 * second_moment + 0.05 * gradient**2
            update = first_moment / (1 - 0.8**step) / (np.sqrt(second_moment / (1 - 0.95**step)) + 1e-9)
            weights = weights + _LEARNING_RATE * (1 - step / (_ADAM_STEPS + 1)) * update
        return weights


def compute_expected_log_bleu(
    weights: Float64Array,
    features: NDArray[np.floating],
    statistics: NDArray[np.floating],
    list_sizes: Sequence[int],
) -> tuple[float, Float64Array]:
    """Return the log BLEU of the expected statistics, and its gradient with respect to `weights`.

    A column of `features` and `statistics` is a hypothesis. Its probability is the softmax over its list.
    """
    list_starts = compute_offsets(list_sizes)[:-1]
    scores = weights.astype(features.dtype) @ features
    probs = np.exp(np.maximum(scores - np.maximum.reduceat(scores, list_starts).repeat(list_sizes), -30))
    probs /= np.add.reduceat(probs, list_starts).repeat(list_sizes)
    log_bleu, statistics_gradient = compute_log_bleu((statistics @ probs).astype(np.float64))
    gains = statistics_gradient.astype(statistics.dtype) @ statistics
    gains -= np.add.reduceat(probs * gains, list_starts).repeat(list_sizes)
    return log_bleu, (features @ (probs * gains)).astype(np.float64)
