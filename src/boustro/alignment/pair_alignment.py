"""Word alignment of a single pair from link scores, without training."""

import numpy as np

from boustro.alignment.posteriors import (
    FIRST_COLUMN,
    MAX_JUMP,
    allocate_workspace,
    compute_hmm_posteriors,
)
from boustro.alignment.symmetrization import (
    GROW_DIAG_FINAL_AND,
    UNALIGNED,
    WordAlignments,
    symmetrize_alignments,
)
from boustro.arrays import Float64Array, PackedSequences, compute_offsets

_LONG_JUMP_WEIGHT = 0.1  # of any jump; a jump to the next word gets 1 more
_JUMP_WEIGHTS = np.append(
    _LONG_JUMP_WEIGHT + 0.4 ** np.abs(np.arange(-MAX_JUMP, MAX_JUMP + 1) - 1), _LONG_JUMP_WEIGHT
).astype(np.float32)
_NULL_PROB = 0.1
_NULL_SCORE = 0.003
_MIN_LINK_SCORE = 0.0002
_MIN_EXPLAINED_SCORE = 0.1  # a word whose best link is below this is unexplained
_UNEXPLAINED_LINK_SCORE = 0.02
_POSTERIOR_THRESHOLD = 0.3


def align_by_link_scores(link_scores: Float64Array) -> WordAlignments:
    """Align one pair by an HMM. `link_scores[i, j]` is about p(target word j translates source word i).

    Words without a likely link are linked to each other if their neighbors' links allow it.
    """
    is_source_unexplained = link_scores.max(axis=1) < _MIN_EXPLAINED_SCORE
    is_target_unexplained = link_scores.max(axis=0) < _MIN_EXPLAINED_SCORE
    link_scores = link_scores + np.where(
        np.outer(is_source_unexplained, is_target_unexplained), _UNEXPLAINED_LINK_SCORE, _MIN_LINK_SCORE
    )
    forward, backward = _select_best_columns(link_scores.T), _select_best_columns(link_scores)
    return symmetrize_alignments(forward, backward, GROW_DIAG_FINAL_AND)


def _select_best_columns(emissions: Float64Array) -> PackedSequences:
    """Return the column with the highest posterior in each row, or `UNALIGNED`."""
    row_count, column_count = emissions.shape
    workspace = allocate_workspace(max(row_count, column_count))
    cells = np.s_[:row_count, FIRST_COLUMN : FIRST_COLUMN + column_count]
    workspace.emissions[cells] = emissions
    workspace.null_emissions[:] = _NULL_SCORE
    compute_hmm_posteriors(workspace, row_count, column_count, _JUMP_WEIGHTS, _NULL_PROB)
    posteriors = workspace.posteriors[cells]
    columns = np.where(posteriors.max(axis=1) > _POSTERIOR_THRESHOLD, posteriors.argmax(axis=1), UNALIGNED)
    return PackedSequences(columns, compute_offsets([row_count]))
