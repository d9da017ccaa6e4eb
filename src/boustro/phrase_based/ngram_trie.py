"""An array-based trie of a corpus's n-grams, for the phrase table and the language model.

Node 0 is the empty n-gram, and node 1 + w is the unigram of word w. The other nodes are sorted by length,
parent and last word, so the children of a node are contiguous and can be found by binary search.
"""

from dataclasses import dataclass

import numpy as np

from boustro.arrays import Int32Array, IntArray, PackedSequences
from boustro.system.simd import inline_kernel

ROOT, ABSENT = 0, -1


@dataclass(frozen=True)
class NgramTrie:
    """The trie during training. A saved model keeps only child offsets and last words."""

    parents: Int32Array  # by node: the n-gram without its last word
    last_words: Int32Array
    level_offsets: IntArray  # the first node of each length from 0, followed by the node count
    # [length - 1, token index]: the n-gram that starts there, or ABSENT if it would cross a sentence end
    nodes_at: Int32Array

    def get_level(self, length: int) -> slice:
        """Return the nodes of all n-grams of `length` words."""
        return slice(self.level_offsets[length], self.level_offsets[length + 1])


def build_ngram_trie(sentences: PackedSequences, vocabulary_size: int, max_length: int) -> NgramTrie:
    tokens = sentences.tokens
    remaining_lengths = np.repeat(sentences.lengths, sentences.lengths) - sentences.positions
    nodes_at = np.full((max_length, len(tokens)), ABSENT, np.int32)
    nodes_at[0] = tokens + 1
    # A node's key is parent * vocabulary_size + last word.
    keys = [np.array([ABSENT * vocabulary_size]), np.arange(vocabulary_size)]
    level_offsets = [0, 1, 1 + vocabulary_size]
    for length in range(2, max_length + 1):
        starts = np.flatnonzero(remaining_lengths >= length)
        token_keys = (
            nodes_at[length - 2, starts].astype(np.int64) * vocabulary_size + tokens[starts + length - 1]
        )
        unique_keys, key_indices = np.unique(token_keys, return_inverse=True)
        nodes_at[length - 1, starts] = level_offsets[-1] + key_indices
        keys.append(unique_keys)
        level_offsets.append(level_offsets[-1] + len(unique_keys))
    parents, last_words = np.divmod(np.concatenate(keys), vocabulary_size)
    return NgramTrie(parents.astype(np.int32), last_words.astype(np.int32), np.array(level_offsets), nodes_at)


def compute_group_offsets(group_ids: Int32Array | IntArray, group_count: int) -> Int32Array:
    """Return where each group starts in the sorted array `group_ids`, followed by the end of the last."""
    return group_ids.searchsorted(np.arange(group_count + 1, dtype=group_ids.dtype)).astype(np.int32)


def format_ngrams(child_offsets: Int32Array, last_words: Int32Array, vocabulary: list[str]) -> list[str]:
    """Return the space-separated words of every node."""
    texts = [""]
    parents = np.repeat(np.arange(len(last_words)), np.diff(child_offsets))
    for parent, word in zip(parents.tolist(), last_words[1:].tolist(), strict=True):
        texts.append(vocabulary[word] if parent == ROOT else f"{texts[parent]} {vocabulary[word]}")
    return texts


@inline_kernel
def find_child(child_offsets: Int32Array, last_words: Int32Array, node: int, word: int) -> int:
    """Return the node that extends `node` by `word`, or ABSENT."""
    if node == ROOT:
        return 1 + word
    low = child_offsets[node]
    size = child_offsets[node + 1] - child_offsets[node]
    while size > 1:
        half = size >> 1
        low += half * (last_words[low + half] <= word)  # branchless: this is the decoder's innermost loop
        size -= half
    return low if size and last_words[low] == word else ABSENT
