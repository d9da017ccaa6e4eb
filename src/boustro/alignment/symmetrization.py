"""Symmetrization: merging two directional alignments into a many-to-many alignment.

Throughout, i is a source position and j a target position.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from boustro.arrays import BoolArray, Int8Array, IntArray, PackedSequences, compute_offsets
from boustro.system.simd import inline_kernel, kernel

UNALIGNED = -1
GROW_DIAG_FINAL_AND = "grow-diag-final-and"

_FORWARD, _BACKWARD, _SELECTED = 1, 2, 4  # flags of a cell in the alignment matrix
# The links that each method starts from. Bit 1 selects those that are only in the forward alignment,
# bit 2 those that are only in the backward alignment, and bit 3 those that are in both.
_SEED_MASKS = {
    GROW_DIAG_FINAL_AND: 0b1000,
    "intersection": 0b1000,
    "union": 0b1110,
    "forward": 0b1010,
    "backward": 0b1100,
}
SYMMETRIZATION_METHODS = tuple(_SEED_MASKS)
_NEIGHBOR_OFFSETS = ((-1, 0), (0, -1), (1, 0), (0, 1), (-1, -1), (-1, 1), (1, -1), (1, 1))


@dataclass(frozen=True)
class WordAlignments:
    """The alignment links of each sentence pair in a corpus."""

    links: IntArray  # (link count, 2): source and target position, sorted within a pair
    offsets: IntArray  # of each pair's links

    def __getitem__(self, pair: int) -> list[tuple[int, int]]:
        return list(map(tuple, self.links[self.offsets[pair] : self.offsets[pair + 1]].tolist()))

    def take_first(self, pair_count: int) -> WordAlignments:
        return WordAlignments(self.links[: self.offsets[pair_count]], self.offsets[: pair_count + 1])

    def take_pairs(self, indices: Sequence[int]) -> WordAlignments:
        starts, lengths = self.offsets.take(indices), np.diff(self.offsets).take(indices)
        offsets = compute_offsets(lengths)
        return WordAlignments(
            self.links[np.repeat(starts - offsets[:-1], lengths) + np.arange(offsets[-1])], offsets
        )

    def swap_sides(self) -> WordAlignments:
        """Return the alignments of the same pairs with source and target exchanged."""
        pairs = np.repeat(np.arange(len(self.offsets) - 1), np.diff(self.offsets))
        order = np.lexsort((*self.links.T, pairs))
        return WordAlignments(self.links[order, ::-1], self.offsets)

    def to_pharaoh(self) -> Iterator[str]:
        """Yield a line such as `0-0 1-2` for each pair."""
        for pair in range(len(self.offsets) - 1):
            yield " ".join([f"{i}-{j}" for i, j in self[pair]])

    def to_token_indices(
        self, sources: PackedSequences, targets: PackedSequences
    ) -> tuple[IntArray, IntArray]:
        """Return each link's index in `sources.tokens`, and in `targets.tokens`."""
        pairs = np.repeat(np.arange(len(sources)), np.diff(self.offsets))
        return sources.offsets[pairs] + self.links[:, 0], targets.offsets[pairs] + self.links[:, 1]


def symmetrize_alignments(forward: PackedSequences, backward: PackedSequences, method: str) -> WordAlignments:
    """Merge `forward`, a source position or `UNALIGNED` for each target word, with the reverse."""
    links = np.empty((len(forward.tokens) + len(backward.tokens), 2), np.int64)
    offsets = np.zeros(len(forward) + 1, np.int64)
    max_length = max(forward.lengths.max(initial=0), backward.lengths.max(initial=0))
    _merge_alignments(
        forward.tokens,
        forward.offsets,
        backward.tokens,
        backward.offsets,
        _SEED_MASKS[method],
        method == GROW_DIAG_FINAL_AND,
        np.zeros((max_length, max_length), np.int8),
        np.zeros((2, max_length), np.bool_),
        links,
        offsets,
    )
    return WordAlignments(links[: offsets[-1]], offsets)


@kernel
def _merge_alignments(
    forward: IntArray,
    target_offsets: IntArray,
    backward: IntArray,
    source_offsets: IntArray,
    seed_mask: int,
    should_grow: bool,
    matrix: Int8Array,
    is_aligned: BoolArray,
    links: IntArray,
    link_offsets: IntArray,
) -> None:
    """Fill in `links` and `link_offsets`.

    The buffer `matrix[j, i]` holds a cell's flags. `is_aligned[0, j]` and `is_aligned[1, i]` are whether a
    word has a selected link.
    """
    link_count = 0
    for pair in range(len(link_offsets) - 1):
        pair_forward = forward[target_offsets[pair] : target_offsets[pair + 1]]
        pair_backward = backward[source_offsets[pair] : source_offsets[pair + 1]]
        target_length, source_length = len(pair_forward), len(pair_backward)
        _select_seed_links(matrix, is_aligned, pair_forward, pair_backward, seed_mask)
        if should_grow:
            _grow_diagonal(matrix, is_aligned, target_length, source_length)
            _add_final_links(matrix, is_aligned, target_length, source_length)
        for i in range(source_length):
            for j in range(target_length):
                if matrix[j, i] & _SELECTED:
                    links[link_count, 0], links[link_count, 1] = i, j
                    link_count += 1
                matrix[j, i] = 0
        link_offsets[pair + 1] = link_count


@inline_kernel
def _select_link(matrix: Int8Array, is_aligned: BoolArray, j: int, i: int) -> None:
    matrix[j, i] |= _SELECTED
    is_aligned[0, j] = is_aligned[1, i] = True


@inline_kernel
def _select_seed_links(
    matrix: Int8Array, is_aligned: BoolArray, forward: IntArray, backward: IntArray, seed_mask: int
) -> None:
    """Flag one pair's directional links in `matrix`, and select those that `seed_mask` specifies."""
    for i, j in enumerate(backward):
        is_aligned[1, i] = False
        if j != UNALIGNED:
            matrix[j, i] |= _BACKWARD
    for j, aligned_position in enumerate(forward):
        is_aligned[0, j] = False
        if aligned_position != UNALIGNED:
            matrix[j, aligned_position] |= _FORWARD
        for i in range(len(backward)):
            if seed_mask >> matrix[j, i] & 1:
                _select_link(matrix, is_aligned, j, i)


@inline_kernel
def _grow_diagonal(matrix: Int8Array, is_aligned: BoolArray, target_length: int, source_length: int) -> None:
    """Repeatedly select links of the union that neighbor a selected link and have an unaligned word."""
    has_grown = True
    while has_grown:
        has_grown = False
        for j in range(target_length):
            for i in range(source_length):
                if not matrix[j, i] & _SELECTED:
                    continue
                for row_offset, column_offset in _NEIGHBOR_OFFSETS:
                    row, column = j + row_offset, i + column_offset
                    if not (0 <= row < target_length and 0 <= column < source_length):
                        continue
                    if matrix[row, column] and not (is_aligned[0, row] and is_aligned[1, column]):
                        _select_link(matrix, is_aligned, row, column)
                        has_grown = True


@inline_kernel
def _add_final_links(
    matrix: Int8Array, is_aligned: BoolArray, target_length: int, source_length: int
) -> None:
    """Select links of the union whose words are both unaligned: the "final-and" step."""
    for direction_flag in (_FORWARD, _BACKWARD):
        for j in range(target_length):
            for i in range(source_length):
                if matrix[j, i] & direction_flag and not (is_aligned[0, j] or is_aligned[1, i]):
                    _select_link(matrix, is_aligned, j, i)
