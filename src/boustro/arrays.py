"""Array type aliases, and packed batches: sequences concatenated without padding, one row per token."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain

import numpy as np
from numpy.typing import NDArray

type IntArray = NDArray[np.int64]
type Int32Array = NDArray[np.int32]
type Int8Array = NDArray[np.int8]
type FloatArray = NDArray[np.float32]
type Float64Array = NDArray[np.float64]
type BoolArray = NDArray[np.bool_]


def compute_offsets(lengths: IntArray | Sequence[int]) -> IntArray:
    """Return the start offset of each sequence, followed by the total length."""
    offsets = np.zeros(len(lengths) + 1, np.int64)
    np.cumsum(lengths, out=offsets[1:])
    return offsets


@dataclass(frozen=True)
class PackedSequences:
    tokens: IntArray
    offsets: IntArray  # sequence i is tokens[offsets[i] : offsets[i + 1]]

    @classmethod
    def from_lists(cls, sequences: Sequence[Sequence[int]]) -> PackedSequences:
        offsets = compute_offsets([len(sequence) for sequence in sequences])
        return cls(np.fromiter(chain.from_iterable(sequences), np.int64, offsets[-1]), offsets)

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def __getitem__(self, index: int) -> list[int]:
        tokens: list[int] = self.tokens[self.offsets[index] : self.offsets[index + 1]].tolist()
        return tokens

    @property
    def lengths(self) -> IntArray:
        return np.diff(self.offsets)

    @property
    def positions(self) -> IntArray:
        """The position of each token within its sequence."""
        return np.arange(len(self.tokens)) - np.repeat(self.offsets[:-1], self.lengths)
