"""Temperature and top-p (nucleus) sampling."""

import numpy as np

from boustro.arrays import BoolArray, Float64Array, FloatArray, IntArray, PackedSequences
from boustro.backends.distribution import MIN_PROBABILITY
from boustro.backends.interface import Prediction, TopKResult
from boustro.decoding.options import DEFAULT_TOP_P, TranslationOptions
from boustro.special_tokens import RESERVED_ID_COUNT
from boustro.system.simd import inline_kernel, kernel

# Smaller weights would be subnormal, which is slow, and could never be sampled.
_MIN_LOG_WEIGHT = -80


class TokenSampler:
    """Samples the next token of each hypothesis. With a seed, batching does not affect the samples."""

    def __init__(
        self,
        sources: PackedSequences,
        length_limits: IntArray,
        stream_count: int,
        blank_mask: BoolArray,
        options: TranslationOptions,
        min_length: int,
    ) -> None:
        """`length_limits` has one entry per group, and the groups of a source are consecutive."""
        self._length_limits = length_limits
        self._stream_count = stream_count
        self._blank_mask = blank_mask
        self._min_length = min_length
        self._temperature = options.temperature or 1.0
        self._top_p = float(options.top_p or DEFAULT_TOP_P)
        self._uniform_samples = _draw_uniform_samples(sources, length_limits, stream_count, options.seed)

    def sample_tokens(
        self,
        prediction: Prediction,
        groups: IntArray,
        generated: IntArray,
        end_tokens: IntArray,
        banned: IntArray,
    ) -> TopKResult:
        """Sample one token or EOS for each row. `groups` has the group of each hypothesis.

        The sample gets the model's unmodified log probability, and the alternative gets -inf.
        """
        step, stream_count = generated.shape[1], self._stream_count
        rows = np.arange(len(end_tokens))
        weights = prediction.compute_probabilities() + MIN_PROBABILITY
        end_weights = weights[rows, end_tokens]
        weights[rows[:, None], np.maximum(banned, 0)] = 0  # NO_TOKEN becomes 0, a reserved id
        weights[:, :RESERVED_ID_COUNT] = 0

        has_visible_token = ~self._blank_mask[generated].all(axis=(1, 2))
        tokens_left = self._length_limits[groups] - step * stream_count
        tokens = np.empty(len(rows), np.int64)
        # The last stream samples first, because its EOS ends the hypothesis. Only then may the other end.
        is_end_allowed = np.full(len(groups), step >= self._min_length)
        for stream in reversed(range(stream_count)):
            stream_rows = rows[stream::stream_count]
            must_end = tokens_left <= stream
            weights[stream_rows[must_end]] = 0
            can_end = must_end | (is_end_allowed & (has_visible_token | (stream > 0)))
            ending_rows = stream_rows[can_end]
            weights[ending_rows, end_tokens[ending_rows]] = end_weights[ending_rows]
            if stream < stream_count - 1:  # an otherwise empty output needs a visible middle token
                weights[np.ix_(stream_rows[is_end_allowed & ~can_end], self._blank_mask)] = 0
            tokens[stream_rows] = _sample_top_p(
                self._apply_temperature(weights[stream::stream_count]),
                self._top_p,
                self._uniform_samples[groups, step, stream],
            )
            is_end_allowed = tokens[stream_rows] == end_tokens[stream_rows]

        log_probs = np.log(weights[rows, tokens])
        is_end = tokens == end_tokens
        impossible = np.float32(-np.inf)
        return TopKResult(
            tokens[:, None],
            np.where(is_end, impossible, log_probs)[:, None],
            np.where(is_end, log_probs, impossible),
        )

    def _apply_temperature(self, weights: FloatArray) -> FloatArray:
        if self._temperature == 1:
            return np.ascontiguousarray(weights, np.float32)
        with np.errstate(divide="ignore", over="ignore"):
            relative_weights = weights / weights.max(axis=1, keepdims=True)
            log_weights = np.log(relative_weights, dtype=np.float32) / self._temperature
        # Multiplying by the mask zeroes the clamped weights without a branch per token.
        scaled: FloatArray = np.exp(np.maximum(log_weights, _MIN_LOG_WEIGHT)) * (
            log_weights > _MIN_LOG_WEIGHT
        )
        return scaled


def _draw_uniform_samples(
    sources: PackedSequences, length_limits: IntArray, stream_count: int, seed: int | None
) -> Float64Array:
    """Return an array of (groups, steps, streams). Each source's tokens and `seed` seed its own generator."""
    samples = np.zeros((len(length_limits), length_limits.max() + 1, stream_count))
    groups_per_source = len(length_limits) // len(sources)
    for index in range(len(sources)):
        rng = np.random.default_rng(None if seed is None else [seed, *sources[index]])
        first_group = index * groups_per_source
        step_count = length_limits[first_group] + 1
        samples[first_group : first_group + groups_per_source, :step_count] = rng.random(
            (groups_per_source, step_count, stream_count)
        )
    return samples


@kernel
def _sample_top_p(weights: FloatArray, top_p: float, uniform_samples: Float64Array) -> IntArray:
    """Sample a token per row in proportion to its weight, from the heaviest that hold `top_p` of the mass."""
    row_count, vocab_size = weights.shape
    sampled_tokens = np.zeros(row_count, np.int64)
    candidate_tokens = np.empty(vocab_size, np.int64)
    candidate_weights = np.empty(vocab_size)
    for row, row_weights in enumerate(weights):
        total_mass = 0.0
        for weight in row_weights:
            total_mass += weight
        # Tokens up to this weight together hold less than the excluded mass, so they need no sorting.
        min_weight = 0.999 * (1 - top_p) * total_mass / vocab_size
        count = 0
        for token, weight in enumerate(row_weights):
            if weight > min_weight:
                candidate_tokens[count] = token
                candidate_weights[count] = weight
                count += 1
        if top_p < 1:
            missing_mass = top_p * total_mass
            for weight in np.sort(candidate_weights[:count])[::-1]:
                min_weight = weight
                missing_mass -= weight
                if missing_mass <= 0:
                    break
        sampled_tokens[row] = _sample_candidate(
            candidate_tokens[:count], candidate_weights[:count], min_weight, uniform_samples[row]
        )
    return sampled_tokens


@inline_kernel
def _sample_candidate(
    tokens: IntArray, weights: Float64Array, min_weight: float, uniform_sample: float
) -> int:
    """Invert the cumulative distribution of the tokens with at least `min_weight` at `uniform_sample`."""
    nucleus_mass = 0.0
    for weight in weights:
        nucleus_mass += weight * (weight >= min_weight)  # branchless, for speed
    remaining_mass = uniform_sample * nucleus_mass
    sampled_token = 0
    for i in range(len(tokens)):
        if weights[i] >= min_weight and remaining_mass >= 0:
            sampled_token = tokens[i]
            remaining_mass -= weights[i]
    return sampled_token
