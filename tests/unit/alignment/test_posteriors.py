"""Link posteriors, checked against enumeration of all alignments."""

from itertools import product
from math import exp, prod

import numpy as np
import pytest

from boustro.alignment.posteriors import (
    FIRST_COLUMN,
    JUMP_BUCKET_COUNT,
    MAX_JUMP,
    allocate_workspace,
    compute_diagonal_posteriors,
    compute_hmm_posteriors,
)
from boustro.system.simd import LANES

NULL_PROB = 0.2
MAX_LENGTH = 40


def make_random_workspace(row_count, column_count, rng):
    """Return a workspace with random emissions. A longer pair has used it, to expose stale values."""
    workspace = allocate_workspace(MAX_LENGTH)
    workspace.emissions[:, FIRST_COLUMN : FIRST_COLUMN + MAX_LENGTH] = 0.5
    workspace.null_emissions[:] = 0.5
    compute_hmm_posteriors(
        workspace, MAX_LENGTH, MAX_LENGTH, np.ones(JUMP_BUCKET_COUNT, np.float32), NULL_PROB
    )
    workspace.emissions[:] = 0
    get_cells(workspace.emissions, row_count, column_count)[:] = rng.uniform(
        0.01, 1, (row_count, column_count)
    )
    workspace.null_emissions[:row_count] = rng.uniform(0.01, 1, row_count)
    return workspace


def get_cells(matrix, row_count, column_count):
    return matrix[:row_count, FIRST_COLUMN : FIRST_COLUMN + column_count]


def enumerate_alignments(workspace, row_count, column_count, compute_prior):
    """Return the posterior of every alignment: a tuple with a column or None (null) for each row."""
    joint_probs = {
        alignment: compute_prior(alignment)
        * prod(
            float(workspace.null_emissions[j] if i is None else workspace.emissions[j, FIRST_COLUMN + i])
            for j, i in enumerate(alignment)
        )
        for alignment in product([None, *range(column_count)], repeat=row_count)
    }
    total = sum(joint_probs.values())
    return {alignment: prob / total for alignment, prob in joint_probs.items()}


def compute_marginals(alignment_probs, row_count, column_count):
    marginals = np.zeros((row_count, column_count))
    for alignment, prob in alignment_probs.items():
        for j, i in enumerate(alignment):
            if i is not None:
                marginals[j, i] += prob
    return marginals


@pytest.mark.parametrize(("row_count", "column_count"), [(1, 1), (4, 3), (3, 4), (3, 15), (3, 16), (2, 33)])
def test_hmm_posteriors_and_jump_counts_match_enumeration(row_count, column_count):
    rng = np.random.default_rng(row_count * column_count)
    workspace = make_random_workspace(row_count, column_count, rng)
    jump_weights = rng.uniform(0.1, 1, JUMP_BUCKET_COUNT).astype(np.float32)
    jump_weights[-1] = 0.05

    def get_weight(jump):
        return float(jump_weights[MAX_JUMP + jump] if abs(jump) <= MAX_JUMP else jump_weights[-1])

    weight_sums = {
        state: sum(get_weight(i - state) for i in range(column_count)) for state in range(-1, column_count)
    }

    def compute_prior(alignment):
        prior = 1.0
        state = -1
        for i in alignment:
            if i is None:
                prior *= NULL_PROB
            else:
                prior *= (1 - NULL_PROB) * get_weight(i - state) / weight_sums[state]
                state = i
        return prior * get_weight(column_count - state)

    alignment_probs = enumerate_alignments(workspace, row_count, column_count, compute_prior)
    expected_jump_counts = np.zeros(JUMP_BUCKET_COUNT)
    for alignment, prob in alignment_probs.items():
        for jump in np.diff([-1, *(i for i in alignment if i is not None)]):
            expected_jump_counts[-1] += prob
            if abs(jump) <= MAX_JUMP:
                expected_jump_counts[MAX_JUMP + jump] += prob

    compute_hmm_posteriors(workspace, row_count, column_count, jump_weights, NULL_PROB)
    expected = compute_marginals(alignment_probs, row_count, column_count)
    assert get_cells(workspace.posteriors, row_count, column_count) == pytest.approx(expected, abs=1e-5)
    jump_counts = workspace.jump_sums[:, :LANES].sum(axis=1) * [*jump_weights[:-1], 1]
    assert jump_counts == pytest.approx(expected_jump_counts, abs=1e-5)


@pytest.mark.parametrize(("row_count", "column_count"), [(1, 1), (4, 3), (2, 17)])
def test_ibm1_posteriors_match_enumeration(row_count, column_count):
    workspace = make_random_workspace(row_count, column_count, np.random.default_rng(row_count))
    alignment_probs = enumerate_alignments(workspace, row_count, column_count, lambda _: 1)
    compute_diagonal_posteriors(workspace, row_count, column_count, 0.0, 1 / (column_count + 1))
    expected = compute_marginals(alignment_probs, row_count, column_count)
    assert get_cells(workspace.posteriors, row_count, column_count) == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize(("row_count", "column_count"), [(1, 1), (4, 3), (2, 17)])
def test_diagonal_posteriors_match_enumeration(row_count, column_count):
    workspace = make_random_workspace(row_count, column_count, np.random.default_rng(row_count))
    tension = 4.0

    def compute_link_prior(j, i):
        weights = [
            exp(-tension * abs((k + 1) / column_count - (j + 1) / row_count)) for k in range(column_count)
        ]
        return NULL_PROB if i is None else (1 - NULL_PROB) * weights[i] / sum(weights)

    def compute_prior(alignment):
        return prod(compute_link_prior(j, i) for j, i in enumerate(alignment))

    alignment_probs = enumerate_alignments(workspace, row_count, column_count, compute_prior)
    compute_diagonal_posteriors(workspace, row_count, column_count, tension, NULL_PROB)
    expected = compute_marginals(alignment_probs, row_count, column_count)
    assert get_cells(workspace.posteriors, row_count, column_count) == pytest.approx(expected, abs=1e-5)
