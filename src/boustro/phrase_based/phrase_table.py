"""The phrase table: scoring and pruning of phrase pairs, and export in Moses's text format."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numpy as np

from boustro.alignment.symmetrization import WordAlignments
from boustro.arrays import (
    Float64Array,
    FloatArray,
    Int8Array,
    Int32Array,
    IntArray,
    PackedSequences,
    compute_offsets,
)
from boustro.phrase_based.features import (
    DIRECT_LEXICAL_WEIGHT,
    DIRECT_PHRASE_PROB,
    INVERSE_LEXICAL_WEIGHT,
    INVERSE_PHRASE_PROB,
    LANGUAGE_MODEL,
    NEXT_ORIENTATION,
    PREVIOUS_ORIENTATION,
    RARITY,
)
from boustro.phrase_based.ngram_trie import (
    ABSENT,
    NgramTrie,
    build_ngram_trie,
    compute_group_offsets,
    format_ngrams,
)
from boustro.phrase_based.phrase_extraction import (
    MAX_PHRASE_LENGTH,
    ORIENTATION_COUNT,
    PhraseOccurrences,
    PhrasePairCounts,
    count_phrase_pairs,
    count_target_phrases,
    extract_phrases,
    find_equal_structures,
)

_TABLE_LIMIT = 20  # translations per source phrase
_MAX_SINGLETON_LENGTH = 4  # source words; longer singletons would be most of the table, and rarely match
_MAX_THREADS = 2  # each sorts the occurrences of one source length, which raises the peak memory
_ORIENTATION_PRIOR_WEIGHT = 1.5  # the corpus-wide orientation distribution counts as this many occurrences


class PhraseTable(NamedTuple):
    """A trie of source phrases (see `ngram_trie`), each with a range of entries: its translations."""

    child_offsets: Int32Array  # by node
    last_words: Int32Array  # by node
    entry_offsets: Int32Array  # by node
    target_offsets: Int32Array  # by entry, into `target_words`
    target_words: Int32Array
    scores: FloatArray  # (entry count, the features before LANGUAGE_MODEL)


def build_phrase_table(
    sources: PackedSequences,
    targets: PackedSequences,
    alignments: WordAlignments,
    source_vocabulary_size: int,
    structure_codes: Sequence[Int8Array] = (),
    prune: bool = True,
    thread_count: int = 1,
) -> PhraseTable:
    """Extract and score the phrase pairs.

    If `structure_codes` is provided, for the source and the target tokens, only the occurrences that pass
    `find_equal_structures` become entries.
    """
    with ThreadPoolExecutor(min(thread_count, _MAX_THREADS)) as executor:
        extraction_future = executor.submit(
            _extract_and_count_targets, sources, targets, alignments, structure_codes
        )
        trie_future = executor.submit(build_ngram_trie, sources, source_vocabulary_size, MAX_PHRASE_LENGTH)
        sums_future = executor.submit(_compute_both_lexical_prefix_sums, sources, targets, alignments)
        occurrences, rejected, (target_nodes, target_counts) = extraction_future.result()
        trie, lexical_prefix_sums = trie_future.result(), sums_future.result()
        orientation_priors = [
            (np.bincount(orientations, minlength=ORIENTATION_COUNT) + 1)
            / (len(orientations) + ORIENTATION_COUNT)
            for orientations in (occurrences.previous_orientations, occurrences.next_orientations)
        ]

        # One sort of the occurrences of all source lengths would multiply the peak memory.
        def build_entries(length: int) -> tuple[IntArray, Int32Array, Int8Array, FloatArray]:
            nodes_at = trie.nodes_at[length - 1]
            rows = np.flatnonzero(occurrences.source_lengths == length)
            if prune and length > _MAX_SINGLETON_LENGTH:  # a source that occurs once has only singletons
                source_counts = np.bincount(nodes_at - ABSENT)
                rows = rows[source_counts[nodes_at[occurrences.source_starts[rows]] - ABSENT] > 1]
            pairs = count_phrase_pairs(occurrences, rows, nodes_at, target_nodes, target_counts)
            rejected_nodes = nodes_at[rejected.source_starts[rejected.source_lengths == length]]
            scores = _score_phrase_pairs(pairs, rejected_nodes, lexical_prefix_sums, orientation_priors)
            rows = _prune_phrase_pairs(pairs, scores) if prune else np.arange(len(scores))
            examples = pairs.examples.select_rows(rows)
            return pairs.source_nodes[rows], examples.target_starts, examples.target_lengths, scores[rows]

        chunks = list(executor.map(build_entries, range(1, MAX_PHRASE_LENGTH + 1)))
    source_nodes, target_starts, target_lengths, scores = map(np.concatenate, zip(*chunks, strict=True))
    return PhraseTable(
        *_compact_trie(trie, source_nodes),
        *_gather_target_phrases(targets, target_starts, target_lengths),
        scores,
    )


def _extract_and_count_targets(
    sources: PackedSequences,
    targets: PackedSequences,
    alignments: WordAlignments,
    structure_codes: Sequence[Int8Array],
) -> tuple[PhraseOccurrences, PhraseOccurrences, tuple[Int32Array, Int32Array]]:
    """Return the usable occurrences, the rejected ones, and `count_target_phrases` of the former."""
    occurrences = extract_phrases(sources, targets, alignments)
    is_usable = np.ones(len(occurrences.source_starts), np.bool_)
    if structure_codes:
        is_usable = find_equal_structures(occurrences, *structure_codes)
    occurrences, rejected = occurrences.select_rows(is_usable), occurrences.select_rows(~is_usable)
    return occurrences, rejected, count_target_phrases(occurrences, targets)


def _compute_both_lexical_prefix_sums(
    sources: PackedSequences, targets: PackedSequences, alignments: WordAlignments
) -> tuple[Float64Array, Float64Array]:
    source_indices, target_indices = alignments.to_token_indices(sources, targets)
    return (
        _compute_lexical_prefix_sums(sources, source_indices, targets, target_indices),
        _compute_lexical_prefix_sums(targets, target_indices, sources, source_indices),
    )


def _compute_lexical_prefix_sums(
    generated: PackedSequences,
    generated_indices: IntArray,
    conditioning: PackedSequences,
    conditioning_indices: IntArray,
) -> Float64Array:
    """Return prefix sums over the `generated` tokens of log(mean of w(token | linked word)).

    No link crosses a phrase pair's boundary, so its log lexical weight is the difference of two sums.
    """
    link_counts = np.bincount(generated_indices, minlength=len(generated.tokens))
    unaligned_indices = np.flatnonzero(link_counts == 0)
    null_word = conditioning.tokens.max(initial=0) + 1
    token_indices = np.append(generated_indices, unaligned_indices)
    linked_words = np.append(
        conditioning.tokens[conditioning_indices], np.full(len(unaligned_indices), null_word)
    )
    _, word_pair_indices, word_pair_counts = np.unique(
        linked_words << 32 | generated.tokens[token_indices], return_inverse=True, return_counts=True
    )
    unaligned_words = np.delete(conditioning.tokens, conditioning_indices)
    totals = np.bincount(linked_words, minlength=null_word + 1)
    totals += np.bincount(unaligned_words, minlength=null_word + 1)
    link_probs = word_pair_counts[word_pair_indices] / totals[linked_words]
    mean_probs = np.bincount(token_indices, link_probs, len(link_counts)) / np.maximum(link_counts, 1)
    return np.cumulative_sum(np.log(mean_probs), include_initial=True)


def _score_phrase_pairs(
    pairs: PhrasePairCounts,
    rejected_nodes: Int32Array,
    lexical_prefix_sums: tuple[Float64Array, Float64Array],
    orientation_priors: list[Float64Array],
) -> FloatArray:
    """Return a row of `PhraseTable.scores` for each pair.

    `rejected_nodes` has the source of each rejected occurrence. It counts toward p(target | source), or a
    source that mostly swaps its placeholders would seem sure to keep their order.
    """
    occurrences, counts = pairs.occurrences, pairs.counts
    scores = np.empty((len(counts), LANGUAGE_MODEL), np.float32)
    scores[:, INVERSE_PHRASE_PROB] = np.log(counts / pairs.target_counts)
    source_counts = np.bincount(
        np.append(pairs.source_nodes, rejected_nodes), np.append(counts, np.ones(len(rejected_nodes)))
    )
    scores[:, DIRECT_PHRASE_PROB] = np.log(counts / source_counts[pairs.source_nodes])
    scores[:, RARITY] = 1 / counts
    source_sums, target_sums = lexical_prefix_sums
    for column, prefix_sums, starts, lengths in (
        (INVERSE_LEXICAL_WEIGHT, source_sums, occurrences.source_starts, occurrences.source_lengths),
        (DIRECT_LEXICAL_WEIGHT, target_sums, occurrences.target_starts, occurrences.target_lengths),
    ):
        # A pair with several internal alignments takes the highest weight (Koehn et al. 2003).
        max_weights = np.full(len(counts), -np.inf)
        np.maximum.at(max_weights, pairs.pair_indices, prefix_sums[starts + lengths] - prefix_sums[starts])
        scores[:, column] = max_weights
    for column, orientations, prior in (
        (PREVIOUS_ORIENTATION, occurrences.previous_orientations, orientation_priors[0]),
        (NEXT_ORIENTATION, occurrences.next_orientations, orientation_priors[1]),
    ):
        orientation_counts = np.bincount(
            ORIENTATION_COUNT * pairs.pair_indices + orientations, minlength=ORIENTATION_COUNT * len(counts)
        ).reshape(-1, ORIENTATION_COUNT)
        probs = orientation_counts + _ORIENTATION_PRIOR_WEIGHT * prior
        probs /= counts[:, None] + _ORIENTATION_PRIOR_WEIGHT
        scores[:, column : column + ORIENTATION_COUNT] = np.log(probs, dtype=np.float32)
    return scores


def _prune_phrase_pairs(pairs: PhrasePairCounts, scores: FloatArray) -> IntArray:
    """Return the indices of each source's best `_TABLE_LIMIT` pairs, excluding long singletons."""
    rows = np.flatnonzero((pairs.counts > 1) | (pairs.examples.source_lengths <= _MAX_SINGLETON_LENGTH))
    estimated_scores = scores[rows, DIRECT_PHRASE_PROB] + 0.25 * scores[rows, :RARITY].sum(axis=1)
    source_nodes = pairs.source_nodes[rows]
    rows = rows[np.lexsort((-estimated_scores, source_nodes))]
    ranks = np.arange(len(rows)) - source_nodes.searchsorted(source_nodes)
    return rows[ranks < _TABLE_LIMIT]


def _compact_trie(trie: NgramTrie, source_nodes: IntArray) -> tuple[Int32Array, Int32Array, Int32Array]:
    """Keep the unigrams, `source_nodes` and their ancestors. Return the by-node arrays of `PhraseTable`."""
    is_retained = np.arange(len(trie.last_words)) < trie.get_level(1).stop
    is_retained[source_nodes] = True
    for length in range(MAX_PHRASE_LENGTH, 2, -1):
        level = trie.get_level(length)
        is_retained[trie.parents[level][is_retained[level]]] = True
    # The appended item maps the root's parent, ABSENT (-1), to itself.
    new_nodes = np.append(np.cumsum(is_retained) - 1, ABSENT)
    node_count = int(is_retained.sum())
    return (
        compute_group_offsets(new_nodes[trie.parents[is_retained]], node_count),
        trie.last_words[is_retained],
        compute_group_offsets(new_nodes[source_nodes], node_count),
    )


def _gather_target_phrases(
    targets: PackedSequences, starts: Int32Array, lengths: Int8Array
) -> tuple[Int32Array, Int32Array]:
    """Return the offsets and the concatenated words of the phrases at `starts`."""
    offsets = compute_offsets(lengths.astype(np.int64))
    words = targets.tokens[np.repeat(starts - offsets[:-1], lengths) + np.arange(offsets[-1])]
    return offsets.astype(np.int32), words.astype(np.int32)


def format_moses_lines(
    table: PhraseTable, source_vocabulary: list[str], target_vocabulary: list[str], columns: slice
) -> Iterator[str]:
    """Yield `source ||| target ||| probabilities` for each entry, with the scores in `columns`."""
    entry_offsets, target_offsets = table.entry_offsets.tolist(), table.target_offsets.tolist()
    words = [target_vocabulary[word] for word in table.target_words.tolist()]
    probs = np.exp(table.scores[:, columns].astype(np.float64))
    template = "%s ||| %s |||" + " %.6g" * probs.shape[1] + "\n"
    for node, source in enumerate(format_ngrams(table.child_offsets, table.last_words, source_vocabulary)):
        for entry in range(entry_offsets[node], entry_offsets[node + 1]):
            target = " ".join(words[target_offsets[entry] : target_offsets[entry + 1]])
            yield template % (source, target, *probs[entry].tolist())


def get_occurrence_count(table: PhraseTable, entry: int) -> int:
    """Return how often the phrase pair `entry` was extracted from the training data."""
    return round(1 / float(table.scores[entry, RARITY]))
