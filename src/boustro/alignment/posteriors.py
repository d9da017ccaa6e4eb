"""Link posteriors of one sentence pair in one direction, under IBM Model 1, a diagonal prior or an HMM.

Each matrix has a row for each generated word. Column `FIRST_COLUMN + i` is word i of the conditioning
sentence, and column `FIRST_COLUMN - 1` is the HMM's start state. Both ends of a row are padded with zeros,
so that SIMD loads can be shifted by a jump. One minus the sum of a row's posteriors is the posterior of
the null word.
"""

from typing import NamedTuple

import numpy as np

from boustro.arrays import FloatArray
from boustro.system.simd import LANES, fma, inline_kernel, kernel, load, maximum, reduce_sum, splat, store

MAX_JUMP = 7  # each jump up to this distance has its own weight; all longer jumps share the last bucket
JUMP_BUCKET_COUNT = 2 * MAX_JUMP + 2
ROW_PADDING = LANES
FIRST_COLUMN = ROW_PADDING + 1

# Rows of `PosteriorWorkspace.scratch`. Alpha and beta are the forward and backward probabilities.
_ALPHA, _TRANSITION_NORM, _EMITTED_BETA, _BETA, _SCALE, _SCRATCH_ROW_COUNT = range(6)
_MIN_ALPHA = 1e-20  # prevents subnormal floats, which are slow


class PosteriorWorkspace(NamedTuple):
    """The inputs, outputs and buffers for one direction. A thread reuses them for all its pairs."""

    emissions: FloatArray  # input: t(row word | column word)
    null_emissions: FloatArray  # input, by row: t(row word | null word)
    posteriors: FloatArray  # output
    normalized_alphas: FloatArray  # alpha before each row, over the total weight of the state's jumps
    scratch: FloatArray
    jump_sums: FloatArray  # per-lane partial sums, which `compute_expected_jump_count` reduces


def allocate_workspace(max_length: int) -> PosteriorWorkspace:
    def allocate_rows(row_count: int) -> FloatArray:
        return np.zeros((row_count, max_length + 4 * LANES), np.float32)

    return PosteriorWorkspace(
        emissions=allocate_rows(max_length),
        null_emissions=allocate_rows(1)[0],
        posteriors=allocate_rows(max_length),
        normalized_alphas=allocate_rows(max_length),
        scratch=allocate_rows(_SCRATCH_ROW_COUNT),
        jump_sums=allocate_rows(JUMP_BUCKET_COUNT),
    )


@inline_kernel
def compute_row_end(column_count: int) -> int:
    """Return the end of the last SIMD vector that holds one of `column_count` columns."""
    return ROW_PADDING + (column_count + LANES) // LANES * LANES


@kernel
def compute_diagonal_posteriors(
    workspace: PosteriorWorkspace, row_count: int, column_count: int, tension: float, null_prob: float
) -> None:
    """Fill in the posteriors under fast_align's diagonal prior (Dyer et al. 2013).

    A `tension` of 0 makes the prior uniform, which gives IBM Model 1.
    """
    emissions, posteriors = workspace.emissions, workspace.posteriors
    column_factors = workspace.scratch[_ALPHA]
    for i in range(column_count):
        column_factors[i] = np.exp(tension * (i + 1) / column_count)
    for row in range(row_count):
        row_factor = np.float32(np.exp(tension * (row + 1) / row_count))
        prior_sum = np.float32(0)
        joint_sum = np.float32(0)
        for i in range(column_count):
            # This is exp(-tension * distance from the diagonal), with no exp in the inner loop.
            prior = min(column_factors[i], row_factor) / max(column_factors[i], row_factor)
            joint = prior * emissions[row, FIRST_COLUMN + i]
            posteriors[row, FIRST_COLUMN + i] = joint
            prior_sum += prior
            joint_sum += joint
        scale = 1 / (joint_sum + prior_sum * null_prob / (1 - null_prob) * workspace.null_emissions[row])
        for column in range(ROW_PADDING, compute_row_end(column_count), LANES):
            store(posteriors, row, column, load(posteriors, row, column) * scale)


@kernel
def compute_hmm_posteriors(
    workspace: PosteriorWorkspace,
    row_count: int,
    column_count: int,
    jump_weights: FloatArray,
    null_prob: float,
) -> None:
    """Fill in the posteriors and the jump sums by forward-backward in the HMM of Vogel et al. (1996).

    A word that is aligned to null leaves the state unchanged. `jump_weights[MAX_JUMP + d]` is the weight of
    a jump by d. All longer jumps share the last weight, which must be the smallest, so a row takes linear
    rather than quadratic time.
    """
    _initialize_states(workspace.scratch, column_count, jump_weights, null_prob)
    row_end = compute_row_end(column_count)
    final_scale = _run_forward_pass(workspace, row_count, row_end, jump_weights, null_prob)
    _run_backward_pass(workspace, row_count, row_end, jump_weights, null_prob, final_scale)


@inline_kernel
def _initialize_states(
    scratch: FloatArray, column_count: int, jump_weights: FloatArray, null_prob: float
) -> None:
    """Set each state's initial alpha, final beta and transition normalizer."""
    long_jump_weight = jump_weights[JUMP_BUCKET_COUNT - 1]
    for column in range(ROW_PADDING, compute_row_end(column_count) + LANES, LANES):
        for row in (_ALPHA, _TRANSITION_NORM, _EMITTED_BETA, _BETA):
            store(scratch, row, column, splat(0))
    for state in range(-1, column_count):
        weight_sum = long_jump_weight * column_count
        for jump in range(max(-MAX_JUMP, -state), min(MAX_JUMP, column_count - 1 - state) + 1):
            weight_sum += jump_weights[MAX_JUMP + jump] - long_jump_weight
        scratch[_TRANSITION_NORM, FIRST_COLUMN + state] = (1 - null_prob) / weight_sum
        # The sentence ends with a jump past the last word.
        final_bucket = min(MAX_JUMP + column_count - state, JUMP_BUCKET_COUNT - 1)
        scratch[_BETA, FIRST_COLUMN + state] = jump_weights[final_bucket]
    scratch[_ALPHA, FIRST_COLUMN - 1] = 1


@inline_kernel
def _run_forward_pass(
    workspace: PosteriorWorkspace, row_count: int, row_end: int, jump_weights: FloatArray, null_prob: float
) -> np.float32:
    """Store each link's forward probability in `posteriors`, and return the last row's scaling factor."""
    emissions, null_emissions, posteriors, normalized_alphas, scratch, _ = workspace
    long_jump_weight = jump_weights[JUMP_BUCKET_COUNT - 1]
    scale = np.float32(1)
    for row in range(row_count):
        mass = splat(0)
        for column in range(ROW_PADDING, row_end, LANES):
            alpha = maximum(load(scratch, _ALPHA, column) * scale, _MIN_ALPHA)
            store(scratch, _ALPHA, column, alpha)
            normalized_alpha = alpha * load(scratch, _TRANSITION_NORM, column)
            store(normalized_alphas, row, column, normalized_alpha)
            mass += normalized_alpha
        store(normalized_alphas, row, row_end, splat(0))
        long_jump_mass = long_jump_weight * reduce_sum(mass)
        mass = splat(0)
        for column in range(ROW_PADDING, row_end, LANES):
            incoming = splat(long_jump_mass)
            for jump in range(-MAX_JUMP, MAX_JUMP + 1):
                excess_weight = jump_weights[MAX_JUMP + jump] - long_jump_weight
                incoming = fma(load(normalized_alphas, row, column - jump), excess_weight, incoming)
            link_alpha = incoming * load(emissions, row, column)
            store(posteriors, row, column, link_alpha)
            alpha = fma(load(scratch, _ALPHA, column), null_prob * null_emissions[row], link_alpha)
            store(scratch, _ALPHA, column, alpha)
            mass += alpha
        scale = np.float32(1) / reduce_sum(mass)
        scratch[_SCALE, row] = scale
    return scale


@inline_kernel
def _run_backward_pass(
    workspace: PosteriorWorkspace,
    row_count: int,
    row_end: int,
    jump_weights: FloatArray,
    null_prob: float,
    final_scale: np.float32,
) -> None:
    """Multiply `posteriors` by the backward probabilities, and accumulate `jump_sums`."""
    emissions, null_emissions, posteriors, normalized_alphas, scratch, jump_sums = workspace
    long_jump_weight = jump_weights[JUMP_BUCKET_COUNT - 1]
    mass = splat(0)
    for column in range(ROW_PADDING, row_end, LANES):
        mass = fma(load(scratch, _ALPHA, column), load(scratch, _BETA, column), mass)
    end_normalizer = np.float32(1) / (reduce_sum(mass) * final_scale)  # applies to the last row only
    for bucket in range(JUMP_BUCKET_COUNT):
        store(jump_sums, bucket, 0, splat(0))
    for row in range(row_count - 1, -1, -1):
        scale = scratch[_SCALE, row] * end_normalizer
        end_normalizer = np.float32(1)
        mass = splat(0)
        for column in range(ROW_PADDING, row_end, LANES):
            beta = load(scratch, _BETA, column) * scale
            store(scratch, _BETA, column, beta)
            posterior = load(posteriors, row, column) * beta
            store(posteriors, row, column, posterior)
            emitted_beta = load(emissions, row, column) * beta
            store(scratch, _EMITTED_BETA, column, emitted_beta)
            store(jump_sums, JUMP_BUCKET_COUNT - 1, 0, load(jump_sums, JUMP_BUCKET_COUNT - 1, 0) + posterior)
            mass += emitted_beta
        long_jump_mass = long_jump_weight * reduce_sum(mass)
        for column in range(ROW_PADDING, row_end, LANES):
            outgoing = splat(long_jump_mass)
            normalized_alpha = load(normalized_alphas, row, column)
            for jump in range(-MAX_JUMP, MAX_JUMP + 1):
                bucket = MAX_JUMP + jump
                emitted_beta = load(scratch, _EMITTED_BETA, column + jump)
                outgoing = fma(emitted_beta, jump_weights[bucket] - long_jump_weight, outgoing)
                store(jump_sums, bucket, 0, fma(emitted_beta, normalized_alpha, load(jump_sums, bucket, 0)))
            null_beta = load(scratch, _BETA, column) * (null_prob * null_emissions[row])
            store(scratch, _BETA, column, fma(outgoing, load(scratch, _TRANSITION_NORM, column), null_beta))


@inline_kernel
def compute_expected_jump_count(
    workspace: PosteriorWorkspace, jump_weights: FloatArray, bucket: int
) -> float:
    """Return the expected count of a jump after `compute_hmm_posteriors`. The last bucket sums all jumps."""
    weight = jump_weights[bucket] if bucket < JUMP_BUCKET_COUNT - 1 else 1
    return float(reduce_sum(load(workspace.jump_sums, bucket, 0)) * weight)
