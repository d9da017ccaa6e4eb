"""Mapping words to integer IDs."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from itertools import count

import numpy as np

from boustro.arrays import PackedSequences, compute_offsets


def assign_word_ids[T: Hashable](
    sentences: Iterable[Sequence[T]], reserved_words: Sequence[T] = ()
) -> tuple[PackedSequences, list[T]]:
    """Return `sentences` as IDs, and the vocabulary: `reserved_words`, then words by first occurrence."""
    reserved_ids = {word: word_id for word_id, word in enumerate(reserved_words)}
    word_ids = defaultdict(count(len(reserved_words)).__next__, reserved_ids)
    tokens: list[int] = []
    lengths = []
    for sentence in sentences:
        tokens += map(word_ids.__getitem__, sentence)
        lengths.append(len(sentence))
    return PackedSequences(np.array(tokens, np.int64), compute_offsets(lengths)), list(word_ids)
