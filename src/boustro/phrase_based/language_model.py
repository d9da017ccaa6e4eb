"""An n-gram language model with modified Kneser-Ney smoothing (Chen and Goodman 1998)."""

from collections.abc import Iterator
from math import log
from typing import NamedTuple

import numpy as np

from boustro.arrays import BoolArray, Float64Array, FloatArray, Int32Array, IntArray, PackedSequences
from boustro.phrase_based.ngram_trie import (
    ABSENT,
    ROOT,
    NgramTrie,
    build_ngram_trie,
    compute_group_offsets,
    find_child,
    format_ngrams,
)
from boustro.system.simd import inline_kernel, kernel

RESERVED_WORDS = ("<unk>", "<s>", "</s>")
UNKNOWN_WORD, SENTENCE_START, SENTENCE_END = range(3)
INITIAL_STATE = 1 + SENTENCE_START  # the unigram node of <s>

_DEFAULT_ORDER = 5
_FALLBACK_DISCOUNTS = (0.5, 1.0, 1.5)  # for a corpus that is too small to estimate discounts from


class NgramLanguageModel(NamedTuple):
    """Arrays indexed by trie node, with natural logarithms.

    A state is the node of the longest suffix of the history that has a continuation in the model.
    """

    child_offsets: Int32Array
    last_words: Int32Array
    log_probs: FloatArray  # of the last word, conditioned on the others
    backoffs: FloatArray
    suffix_links: Int32Array  # the n-gram without its first word


def estimate_language_model(
    sentences: PackedSequences, vocabulary_size: int, order: int = _DEFAULT_ORDER
) -> NgramLanguageModel:
    """Estimate an interpolated model. The vocabulary must start with `RESERVED_WORDS`."""
    padded = _add_sentence_boundaries(sentences)
    trie = build_ngram_trie(padded, vocabulary_size, order)
    suffix_links = _compute_suffix_links(trie)
    counts = _compute_adjusted_counts(trie, suffix_links, padded.offsets[:-1])

    node_count = len(trie.last_words)
    probs = np.full(node_count, 1 / (vocabulary_size - 1))  # uniform at the root, over all words but <s>
    backoff_weights = np.ones(node_count)
    for length in range(1, order + 1):
        ngrams, contexts = trie.get_level(length), trie.get_level(length - 1)
        context_indices = trie.parents[ngrams] - contexts.start
        context_count = contexts.stop - contexts.start
        ngram_counts = counts[ngrams]
        discounts = _estimate_discounts(ngram_counts)[np.minimum(ngram_counts, 3)]
        totals = np.bincount(context_indices, ngram_counts, context_count)
        discounted_mass = np.bincount(context_indices, discounts, context_count)
        np.divide(discounted_mass, totals, out=backoff_weights[contexts], where=totals > 0)
        lower_order_probs = backoff_weights[contexts][context_indices] * probs[suffix_links[ngrams]]
        probs[ngrams] = (ngram_counts - discounts) / totals[context_indices] + lower_order_probs

    log_probs = np.log(np.minimum(probs, 1)).astype(np.float32)
    log_probs[1 + SENTENCE_START] = -99 * log(10)  # the ARPA convention for a probability of 0
    backoffs = np.log(np.minimum(backoff_weights, 1)).astype(np.float32)
    child_offsets = compute_group_offsets(trie.parents, node_count)
    return NgramLanguageModel(child_offsets, trie.last_words, log_probs, backoffs, suffix_links)


def _add_sentence_boundaries(sentences: PackedSequences) -> PackedSequences:
    tokens = np.full(len(sentences.tokens) + 2 * len(sentences), SENTENCE_END)
    offsets = sentences.offsets + 2 * np.arange(len(sentences) + 1)
    tokens[offsets[:-1]] = SENTENCE_START
    tokens[np.repeat(offsets[:-1] + 1, sentences.lengths) + sentences.positions] = sentences.tokens
    return PackedSequences(tokens, offsets)


def _compute_suffix_links(trie: NgramTrie) -> Int32Array:
    suffix_links = np.zeros(len(trie.last_words), np.int32)
    for level in range(1, len(trie.nodes_at)):
        starts = np.flatnonzero(trie.nodes_at[level] != ABSENT)
        suffix_links[trie.nodes_at[level, starts]] = trie.nodes_at[level - 1, starts + 1]
    return suffix_links


def _compute_adjusted_counts(
    trie: NgramTrie, suffix_links: Int32Array, sentence_starts: IntArray
) -> IntArray:
    """Return each n-gram's continuation count: the number of distinct words that precede it.

    N-grams of the highest order and those that start with <s> have no left extension, and keep raw counts.
    """
    initial_ngrams = trie.nodes_at[1:-1, sentence_starts].ravel()
    nodes = np.concatenate([suffix_links, trie.nodes_at[-1], initial_ngrams])
    return np.bincount(nodes[nodes > ROOT], minlength=len(suffix_links))


def _estimate_discounts(counts: IntArray) -> Float64Array:
    """Return the discounts for counts of 0, 1, 2, and 3 or more."""
    n = np.bincount(np.minimum(counts, 5), minlength=5)  # n[r] n-grams have a count of r
    if n[1:4].all():
        discounts = [r - (r + 1) * n[1] / (n[1] + 2 * n[2]) * n[r + 1] / n[r] for r in (1, 2, 3)]
        if all(0 < discount <= r for r, discount in enumerate(discounts, 1)):
            return np.array([0, *discounts])
    return np.array([0, *_FALLBACK_DISCOUNTS])


@inline_kernel
def score_word(model: NgramLanguageModel, state: int, word: int) -> tuple[float, int]:
    """Return log p(`word` | `state`) and the next state. An ID beyond the vocabulary is scored as <unk>."""
    child_offsets = model.child_offsets
    known_word = word if word < child_offsets[1] - 1 else UNKNOWN_WORD
    log_prob = 0.0
    node = find_child(child_offsets, model.last_words, state, known_word)
    while node == ABSENT:
        log_prob += model.backoffs[state]
        state = model.suffix_links[state]
        node = find_child(child_offsets, model.last_words, state, known_word)
    log_prob += model.log_probs[node]
    while child_offsets[node] == child_offsets[node + 1]:
        node = model.suffix_links[node]
    return log_prob, node


@kernel
def score_sentence(model: NgramLanguageModel, words: IntArray) -> Float64Array:
    """Return the log probability of each of `words`, followed by that of </s>."""
    log_probs = np.empty(len(words) + 1)
    state = INITIAL_STATE
    for i in range(len(log_probs)):
        log_probs[i], state = score_word(model, state, words[i] if i < len(words) else SENTENCE_END)
    return log_probs


@kernel
def find_unseen_ngrams(model: NgramLanguageModel, words: IntArray, order: int) -> BoolArray:
    """Return whether the model lacks the n-gram of up to `order` words that ends at each of `words`."""
    is_unseen = np.zeros(len(words), np.bool_)
    vocabulary_size = model.child_offsets[1] - 1
    for end in range(len(words)):
        node = INITIAL_STATE if end + 1 < order else ROOT
        for i in range(max(0, end + 1 - order), end + 1):
            is_known = node != ABSENT and words[i] < vocabulary_size
            node = find_child(model.child_offsets, model.last_words, node, words[i]) if is_known else ABSENT
        is_unseen[end] = node == ABSENT
    return is_unseen


def format_arpa_lines(model: NgramLanguageModel, vocabulary: list[str]) -> Iterator[str]:
    """Yield the model in ARPA format, with line terminators."""
    level_offsets = [1]
    while level_offsets[-1] < len(model.last_words):
        level_offsets.append(int(model.child_offsets[level_offsets[-1]]))
    orders = range(1, len(level_offsets))
    texts = format_ngrams(model.child_offsets, model.last_words, vocabulary)
    log10_probs = (model.log_probs / log(10)).tolist()
    log10_backoffs = (model.backoffs / log(10)).tolist()
    yield "\n\\data\\\n"
    yield from (f"ngram {order}={level_offsets[order] - level_offsets[order - 1]}\n" for order in orders)
    for order in orders:
        yield f"\n\\{order}-grams:\n"
        for node in range(level_offsets[order - 1], level_offsets[order]):
            backoff = f"\t{log10_backoffs[node]:.7g}" if log10_backoffs[node] else ""
            yield f"{log10_probs[node]:.7g}\t{texts[node]}{backoff}\n"
    yield "\n\\end\\\n"
