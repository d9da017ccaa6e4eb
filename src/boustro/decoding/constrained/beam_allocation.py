"""Choosing the survivors of a lexically constrained beam, after Post and Vilar (2018).

The regular beam holds the best extensions that violate no constraint, so a model that satisfies the
constraints by itself is not disturbed. A few extra slots hold extensions that score lower but have made more
progress. They find the most probable position of a constraint that the regular beam omits.
"""

from typing import NamedTuple

import numpy as np

from boustro.arrays import Float64Array, IntArray
from boustro.decoding.beam_step import Extensions
from boustro.system.simd import inline_kernel

# Columns of `Candidates.values`. SCORE is LOG_PROB minus all penalties, and MISSING_COUNT is in tokens.
LOG_PROB, PENALTY, SCORE, MISSING_COUNT = range(4)
# Columns of `Candidates.choices`. The first three are those of `Extensions.choices`.
PARENT, FIRST_TOKEN, SECOND_TOKEN, MASK, KIND = range(5)
# A candidate ends outside or inside a constraint, or needs no further consideration.
OUTSIDE, INSIDE, _CONSUMED = range(3)

_EXTRA_SLOT_COUNTS = (3, 2)  # by kind
EXTRA_SLOT_COUNT = sum(_EXTRA_SLOT_COUNTS)
_MISSING_TOKEN_COST = 6.0  # the estimated cost in nats of generating one more token of a constraint


class Candidates(NamedTuple):
    """The extensions of one group that violate no constraint."""

    values: Float64Array
    choices: IntArray


@inline_kernel
def allocate_slots(
    candidates: Candidates,
    count: int,
    regular: Extensions,
    finished_log_prob: float,
    pruning_threshold: float,
    survivors: IntArray,
) -> int:
    """Write the indices of the survivors among the first `count` candidates, and return how many there are.

    `regular` has the scores and indices of the best ones. The first extra slot of each kind is only pruned
    against `finished_log_prob`, so a constraint is placed even if the model finds it improbable everywhere.
    """
    values, choices = candidates
    min_score = max(regular.log_probs[0], finished_log_prob) - pruning_threshold
    survivor_count = 0
    best_estimate = -np.inf
    while survivor_count < len(regular.log_probs) and regular.log_probs[survivor_count] > min_score:
        index = survivors[survivor_count] = regular.choices[survivor_count, 0]
        choices[index, KIND] = _CONSUMED
        best_estimate = max(best_estimate, _estimate_final_score(values, index))
        survivor_count += 1
    for kind, slot_count in enumerate(_EXTRA_SLOT_COUNTS):
        for slot in range(slot_count):
            best_index = -1
            min_estimate = best_estimate - pruning_threshold if slot else -np.inf
            for index in range(count):
                if choices[index, KIND] != kind or _estimate_final_score(values, index) <= min_estimate:
                    continue
                is_pruned = values[index, SCORE] <= finished_log_prob - pruning_threshold
                if is_pruned or _is_dominated(candidates, index, survivors[:survivor_count]):
                    choices[index, KIND] = _CONSUMED
                else:
                    best_index, min_estimate = index, _estimate_final_score(values, index)
            if best_index < 0:
                break
            choices[best_index, KIND] = _CONSUMED
            survivors[survivor_count] = best_index
            survivor_count += 1
    return survivor_count


@inline_kernel
def _estimate_final_score(values: Float64Array, index: int) -> float:
    return float(values[index, SCORE] - _MISSING_TOKEN_COST * values[index, MISSING_COUNT])


@inline_kernel
def _is_dominated(candidates: Candidates, index: int, survivors: IntArray) -> bool:
    """Return whether one of `survivors` has at least the score and the progress of candidate `index`."""
    values, choices = candidates
    is_dominated = False
    for other in survivors:
        is_dominated |= (
            values[other, SCORE] >= values[index, SCORE]
            and values[other, MISSING_COUNT] <= values[index, MISSING_COUNT]
            and not choices[index, MASK] & ~choices[other, MASK]
        )
    return is_dominated
