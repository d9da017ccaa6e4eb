"""Extraction of the phrase pairs that are consistent with a word alignment (Koehn et al. 2003)."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from boustro.alignment.symmetrization import WordAlignments
from boustro.arrays import BoolArray, Int8Array, Int32Array, IntArray, PackedSequences
from boustro.phrase_based.ngram_trie import build_ngram_trie
from boustro.system.simd import inline_kernel, kernel

MAX_PHRASE_LENGTH = 7
# Orientations: where a phrase's source is, relative to the source of its neighbor in the target.
MONOTONE, SWAP, DISCONTINUOUS, ORIENTATION_COUNT = range(4)


class PhraseOccurrences(NamedTuple):
    """Occurrences of phrase pairs in a corpus. A start is an index into all tokens of its side."""

    source_starts: Int32Array
    target_starts: Int32Array
    source_lengths: Int8Array
    target_lengths: Int8Array
    previous_orientations: Int8Array
    next_orientations: Int8Array

    def select_rows(self, selection: IntArray | BoolArray) -> PhraseOccurrences:
        return PhraseOccurrences._make(column[selection] for column in self)


class PhrasePairCounts(NamedTuple):
    """The distinct phrase pairs of one source length, sorted by source node."""

    occurrences: PhraseOccurrences
    pair_indices: IntArray  # by occurrence; the fields below are by pair
    examples: PhraseOccurrences
    source_nodes: IntArray
    counts: IntArray
    target_counts: Int32Array  # of the target phrase, with any source


class _LinkRanges(NamedTuple):
    """For each token of one side, the first and last linked token of the other. The last is -1 if none is."""

    sentence_offsets: IntArray
    first_links: IntArray
    last_links: IntArray


def extract_phrases(
    sources: PackedSequences,
    targets: PackedSequences,
    alignments: WordAlignments,
    max_length: int = MAX_PHRASE_LENGTH,
) -> PhraseOccurrences:
    """Return every occurrence of a phrase pair with at most `max_length` words on each side."""
    source_indices, target_indices = alignments.to_token_indices(sources, targets)
    source_ranges = _compute_link_ranges(sources, source_indices, target_indices)
    target_ranges = _compute_link_ranges(targets, target_indices, source_indices)
    link_keys = np.sort(target_indices.astype(np.int64) << 32 | source_indices)
    count = _enumerate_phrases(source_ranges, target_ranges, link_keys, max_length, _allocate_occurrences(0))
    occurrences = _allocate_occurrences(count)
    _enumerate_phrases(source_ranges, target_ranges, link_keys, max_length, occurrences)
    return occurrences


def _compute_link_ranges(
    sentences: PackedSequences, indices: IntArray, linked_indices: IntArray
) -> _LinkRanges:
    first_links = np.full(len(sentences.tokens), np.iinfo(np.int64).max)
    last_links = np.full(len(sentences.tokens), -1)
    np.minimum.at(first_links, indices, linked_indices)
    np.maximum.at(last_links, indices, linked_indices)
    return _LinkRanges(sentences.offsets, first_links, last_links)


def _allocate_occurrences(count: int) -> PhraseOccurrences:
    return PhraseOccurrences._make([*np.empty((2, count), np.int32), *np.empty((4, count), np.int8)])


@kernel
def find_equal_structures(
    occurrences: PhraseOccurrences, source_codes: Int8Array, target_codes: Int8Array
) -> BoolArray:
    """Return whether both sides change the bracket depth equally, and have the same sequence of placeholders.

    The codes are those of `get_structure_code`, by token.
    """
    is_equal = np.empty(len(occurrences.source_starts), np.bool_)
    for row in range(len(is_equal)):
        is_equal[row] = _summarize_structure(
            source_codes, occurrences.source_starts[row], occurrences.source_lengths[row]
        ) == _summarize_structure(
            target_codes, occurrences.target_starts[row], occurrences.target_lengths[row]
        )
    return is_equal


@inline_kernel
def _summarize_structure(codes: Int8Array, start: int, length: int) -> tuple[int, int]:
    """Return a phrase's change in bracket depth, and a hash of its placeholders."""
    depth = placeholder_hash = 0
    for index in range(start, start + length):
        if codes[index] > 1:
            placeholder_hash = 31 * placeholder_hash + codes[index]
        else:
            depth += codes[index]
    return depth, placeholder_hash


def count_target_phrases(
    occurrences: PhraseOccurrences, targets: PackedSequences
) -> tuple[Int32Array, Int32Array]:
    """Return an ID for the target phrase of each occurrence, and the count of each ID."""
    max_length = int(occurrences.target_lengths.max(initial=1))
    trie = build_ngram_trie(targets, int(targets.tokens.max(initial=0)) + 1, max_length)
    target_nodes = trie.nodes_at[occurrences.target_lengths - 1, occurrences.target_starts]
    return target_nodes, np.bincount(target_nodes).astype(np.int32)


def count_phrase_pairs(
    occurrences: PhraseOccurrences,
    rows: IntArray,
    source_nodes_at: Int32Array,
    target_nodes: Int32Array,
    target_counts: Int32Array,
) -> PhrasePairCounts:
    """Count the `rows` of `occurrences`, which have the source length of the trie level `source_nodes_at`."""
    occurrences = occurrences.select_rows(rows)
    keys = source_nodes_at[occurrences.source_starts].astype(np.int64) << 32 | target_nodes[rows]
    keys, pair_indices, counts = np.unique(keys, return_inverse=True, return_counts=True)
    example_rows = np.empty(len(keys), np.int64)
    example_rows[pair_indices] = np.arange(len(pair_indices))
    return PhrasePairCounts(
        occurrences=occurrences,
        pair_indices=pair_indices,
        examples=occurrences.select_rows(example_rows),
        source_nodes=keys >> 32,
        counts=counts,
        target_counts=target_counts[keys & 0xFFFFFFFF],
    )


@inline_kernel
def _is_linked(source: int, target: int, target_ranges: _LinkRanges, link_keys: IntArray) -> bool:
    """Return whether two tokens are linked. The target's link range usually saves the binary search."""
    first_link, last_link = target_ranges.first_links[target], target_ranges.last_links[target]
    if not first_link < source < last_link:
        return last_link >= 0 and source in (first_link, last_link)
    key = target << 32 | source
    return bool(link_keys[np.searchsorted(link_keys, key)] == key)


@inline_kernel
def _classify_orientation(
    target: int, monotone_source: int, swap_source: int, target_ranges: _LinkRanges, link_keys: IntArray
) -> int:
    """Return the orientation implied by the links of `target`, the token next to a target phrase."""
    is_monotone = _is_linked(monotone_source, target, target_ranges, link_keys)
    is_swap = _is_linked(swap_source, target, target_ranges, link_keys)
    if is_monotone == is_swap:
        return DISCONTINUOUS
    return MONOTONE if is_monotone else SWAP


@kernel
def _enumerate_phrases(
    source_ranges: _LinkRanges,
    target_ranges: _LinkRanges,
    link_keys: IntArray,
    max_length: int,
    output: PhraseOccurrences,
) -> int:
    """Return the number of occurrences, and write as many as fit to `output`. All bounds are inclusive."""
    source_offsets, first_targets, last_targets = source_ranges
    target_offsets, first_sources, last_sources = target_ranges
    count = 0
    for pair in range(len(source_offsets) - 1):
        min_source, max_source = source_offsets[pair], source_offsets[pair + 1] - 1
        min_target, max_target = target_offsets[pair], target_offsets[pair + 1] - 1
        for source_first in range(min_source, max_source + 1):
            low, high = max_target + 1, -1  # the smallest target span that covers the source's links
            for source_last in range(source_first, min(source_first + max_length, max_source + 1)):
                low, high = min(low, first_targets[source_last]), max(high, last_targets[source_last])
                if not 0 <= high - low < max_length:
                    continue
                is_consistent = True
                for j in range(low, high + 1):
                    is_consistent &= first_sources[j] >= source_first and last_sources[j] <= source_last
                if not is_consistent:
                    continue
                # Unaligned target words may extend the phrase at either edge.
                for target_first in range(low, max(min_target, high - max_length + 1) - 1, -1):
                    if target_first < low and last_sources[target_first] >= 0:
                        break
                    if target_first == min_target:
                        previous_orientation = MONOTONE if source_first == min_source else DISCONTINUOUS
                    else:
                        previous_orientation = _classify_orientation(
                            target_first - 1, source_first - 1, source_last + 1, target_ranges, link_keys
                        )
                    for target_last in range(high, min(max_target, target_first + max_length - 1) + 1):
                        if target_last > high and last_sources[target_last] >= 0:
                            break
                        if target_last == max_target:
                            next_orientation = MONOTONE if source_last == max_source else DISCONTINUOUS
                        else:
                            next_orientation = _classify_orientation(
                                target_last + 1, source_last + 1, source_first - 1, target_ranges, link_keys
                            )
                        if count < len(output.source_starts):
                            output.source_starts[count] = source_first
                            output.target_starts[count] = target_first
                            output.source_lengths[count] = source_last + 1 - source_first
                            output.target_lengths[count] = target_last + 1 - target_first
                            output.previous_orientations[count] = previous_orientation
                            output.next_orientations[count] = next_orientation
                        count += 1
    return count
