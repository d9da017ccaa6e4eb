"""Holding out a dev set from the training pairs."""

import random
from collections.abc import Sequence
from itertools import compress

import numpy as np

from boustro.data.corpus import Pair
from boustro.system.spooled_list import spool_items

_MIN_SOURCE_COUNT = 100  # distinct sources that a corpus needs for any to be held out
_DEV_FRACTION = 0.04
_MAX_DEV_SOURCE_COUNT = 500


def hold_out_dev_pairs(pairs: Sequence[Pair], rng: random.Random) -> tuple[Sequence[Pair], list[Pair]]:
    """Split `pairs` into training and dev pairs that share no source. Both keep the order of `pairs`.

    If there are too few distinct sources, the dev set is empty and `rng` is not advanced.
    """
    # Hashes stand for the sources, because the text may not fit in memory.
    source_hashes = np.fromiter((hash(source) for source, _ in pairs), np.int64, len(pairs))
    first_indices = np.sort(np.unique(source_hashes, return_index=True)[1])
    source_count = len(first_indices)
    if source_count < _MIN_SOURCE_COUNT:
        return pairs, []
    sampled = rng.sample(range(source_count), min(_MAX_DEV_SOURCE_COUNT, int(_DEV_FRACTION * source_count)))
    is_dev = np.isin(source_hashes, source_hashes[first_indices[sampled]])
    dev_pairs = list(compress(pairs, is_dev.tobytes()))
    return spool_items(compress(pairs, (~is_dev).tobytes())), dev_pairs
