"""A competence-based curriculum (Platanios et al. 2019): the first epoch starts with short pairs."""

from math import ceil

import numpy as np
from numpy.typing import NDArray

_UNDELAYED_FRACTION = 0.3  # the shortest pairs, which can appear from the first step
# The curriculum orders this many times the pairs that the run needs, so that the run does reach long ones.
_POOL_FACTOR = 3


def apply_length_curriculum(
    pair_indices: NDArray[np.uint32],
    pair_lengths: NDArray[np.int16],
    epochs: float,
    rng: np.random.Generator,
) -> None:
    """Reorder the start of the shuffled `pair_indices` in place, for a run of `epochs` (at most 1).

    Each pair gets a random position, whose lower bound rises with the pair's length.
    """
    pool = pair_indices[: ceil(_POOL_FACTOR * epochs * len(pair_indices))]
    length_ranks = pair_lengths[pool].argsort(kind="stable").argsort() / len(pool)
    delays = np.maximum(length_ranks - _UNDELAYED_FRACTION, 0) / (1 - _UNDELAYED_FRACTION)
    earliest_positions = delays * min(1.5 * epochs * len(pair_indices) / len(pool), 0.9)
    pool[:] = pool[rng.uniform(earliest_positions, 1).argsort()]
