"""The translation options of each span of one sentence, and the future cost table.

As in Moses, a future cost is a score: higher is better.
"""

from typing import NamedTuple

import numpy as np

from boustro.arrays import Float64Array, IntArray
from boustro.phrase_based.features import (
    FEATURE_COUNT,
    LANGUAGE_MODEL,
    PHRASE_PENALTY,
    PREVIOUS_ORIENTATION,
    UNKNOWN_WORD_PENALTY,
    WORD_PENALTY,
)
from boustro.phrase_based.language_model import NgramLanguageModel, score_word
from boustro.phrase_based.ngram_trie import ABSENT, ROOT, find_child
from boustro.phrase_based.phrase_extraction import MAX_PHRASE_LENGTH, ORIENTATION_COUNT
from boustro.phrase_based.phrase_table import PhraseTable
from boustro.system.simd import inline_kernel, kernel

# The entry of a source word that has no translation, and is copied to the target. Lower values are forced
# phrases, which are scored alike.
COPY_ENTRY = -1
MATCH_ENTRY = 1 << 40  # the entry of a fuzzy match's phrase pair that is not in the table
COPY_ORIENTATION_LOG_PROBS = np.log([0.8, 0.05, 0.15] * 2)
# Columns of `PhraseOptions.phrases`. The target words start at column FIRST_TARGET_WORD.
SOURCE_START, SOURCE_END, TABLE_ENTRY, TARGET_LENGTH, FIRST_TARGET_WORD = range(5)


class PhraseOptions(NamedTuple):
    """The translation options of a sentence. The last option is empty, for the initial hypothesis."""

    phrases: IntArray  # by option: the columns above
    scores: Float64Array  # by option: the weighted sum of the context-independent features
    estimated_scores: Float64Array  # the same, plus the language model's score without context
    reordering_scores: Float64Array  # (option count, 6): weighted, by previous and then next orientation
    extra_features: Float64Array  # by option, or empty: values that are added to its features
    ranked_options: IntArray  # grouped by span, in descending order of estimated score
    span_ranges: IntArray  # [start, length]: the start and end of the span's group in `ranked_options`
    span_future_costs: Float64Array  # [start, length]: the best estimated score over all segmentations
    suffix_future_costs: Float64Array  # [start]: the same, for the span to the end of the sentence


@kernel
def look_up_phrases(table: PhraseTable, source_ids: IntArray, copy_ids: IntArray) -> IntArray:
    """Return the rows of `PhraseOptions.phrases` for all spans, sorted by start and then by end.

    `source_ids` is ABSENT for an unknown word. `copy_ids` holds the same words as target vocabulary IDs.
    """
    entry_ranges = np.zeros((len(source_ids), MAX_PHRASE_LENGTH + 1, 2), np.int64)
    option_count = _look_up_spans(table, source_ids, entry_ranges)
    phrases = np.zeros((option_count, FIRST_TARGET_WORD + MAX_PHRASE_LENGTH), np.int64)
    option = 0
    for start in range(len(source_ids)):
        for length in range(1, MAX_PHRASE_LENGTH + 1):
            for entry in range(entry_ranges[start, length, 0], entry_ranges[start, length, 1]):
                _fill_phrase(phrases[option], table, entry, start, length, copy_ids[start])
                option += 1
    return phrases


def sort_by_span(phrases: IntArray) -> IntArray:
    return phrases[np.lexsort((phrases[:, SOURCE_END], phrases[:, SOURCE_START]))]


@inline_kernel
def is_table_entry(entry: int) -> bool:
    return COPY_ENTRY < entry < MATCH_ENTRY


@kernel
def score_options(
    phrases: IntArray,
    extra_features: Float64Array,
    source_length: int,
    table: PhraseTable,
    language_model: NgramLanguageModel,
    weights: Float64Array,
    distortion_limit: int,
) -> PhraseOptions:
    """Score and rank `phrases`, which are sorted by span, and compute the future costs.

    Neither side of a phrase may be longer than the number of columns for target words.
    """
    max_length = phrases.shape[1] - FIRST_TARGET_WORD
    option_count = len(phrases) + 1
    options = PhraseOptions(
        np.zeros((option_count, phrases.shape[1]), np.int64),
        np.zeros(option_count),
        np.zeros(option_count),
        np.zeros((option_count, 2 * ORIENTATION_COUNT)),
        extra_features,
        np.zeros(option_count, np.int64),
        np.zeros((source_length, max_length + 1, 2), np.int64),
        np.zeros((source_length + 1, distortion_limit + 1)),
        np.zeros(source_length + 1),
    )
    for option in range(len(phrases)):
        for column in range(phrases.shape[1]):
            options.phrases[option, column] = phrases[option, column]
        start = phrases[option, SOURCE_START]
        span_range = options.span_ranges[start, phrases[option, SOURCE_END] - start]
        if span_range[0] == span_range[1]:
            span_range[0] = option
        span_range[1] = option + 1
        _score_option(options, option, table, language_model, weights)
        _insert_by_rank(options, option, span_range[0])
    options.ranked_options[-1] = len(phrases)
    _compute_future_costs(options, source_length, distortion_limit)
    return options


@inline_kernel
def _look_up_spans(table: PhraseTable, source_ids: IntArray, entry_ranges: IntArray) -> int:
    """Write each span's range of table entries to `entry_ranges`, and return the total number of entries."""
    entry_count = 0
    for start in range(len(source_ids)):
        node = ROOT
        for length in range(1, min(len(source_ids) - start, MAX_PHRASE_LENGTH) + 1):
            word = source_ids[start + length - 1]
            node = ABSENT if word == ABSENT else find_child(table.child_offsets, table.last_words, node, word)
            if node == ABSENT:
                break
            entry_ranges[start, length, 0] = table.entry_offsets[node]
            entry_ranges[start, length, 1] = table.entry_offsets[node + 1]
            entry_count += entry_ranges[start, length, 1] - entry_ranges[start, length, 0]
        if entry_ranges[start, 1, 0] == entry_ranges[start, 1, 1]:
            entry_ranges[start, 1, 0], entry_ranges[start, 1, 1] = COPY_ENTRY, COPY_ENTRY + 1
            entry_count += 1
    return entry_count


@inline_kernel
def _fill_phrase(
    phrase: IntArray, table: PhraseTable, entry: int, start: int, length: int, copy_id: int
) -> None:
    phrase[SOURCE_START], phrase[SOURCE_END] = start, start + length
    phrase[TABLE_ENTRY] = entry
    if entry == COPY_ENTRY:
        phrase[TARGET_LENGTH] = 1
        phrase[FIRST_TARGET_WORD] = copy_id
    else:
        phrase[TARGET_LENGTH] = table.target_offsets[entry + 1] - table.target_offsets[entry]
        for i in range(phrase[TARGET_LENGTH]):
            phrase[FIRST_TARGET_WORD + i] = table.target_words[table.target_offsets[entry] + i]


@inline_kernel
def _score_option(
    options: PhraseOptions,
    option: int,
    table: PhraseTable,
    language_model: NgramLanguageModel,
    weights: Float64Array,
) -> None:
    """Fill in the score, the estimated score and the reordering scores of `option`."""
    phrase = options.phrases[option]
    entry = phrase[TABLE_ENTRY]
    score = weights[PHRASE_PENALTY]
    if entry <= COPY_ENTRY:
        score -= weights[UNKNOWN_WORD_PENALTY]
    elif is_table_entry(entry):
        for feature in range(PREVIOUS_ORIENTATION):
            score += weights[feature] * table.scores[entry, feature]
    if len(options.extra_features):
        for feature in range(FEATURE_COUNT):
            score += weights[feature] * options.extra_features[option, feature]
    score -= weights[WORD_PENALTY] * phrase[TARGET_LENGTH]
    options.scores[option] = score
    for i in range(2 * ORIENTATION_COUNT):
        feature = PREVIOUS_ORIENTATION + i
        log_prob = table.scores[entry, feature] if is_table_entry(entry) else COPY_ORIENTATION_LOG_PROBS[i]
        options.reordering_scores[option, i] = weights[feature] * log_prob
    state = ROOT
    for i in range(phrase[TARGET_LENGTH]):
        log_prob, state = score_word(language_model, state, phrase[FIRST_TARGET_WORD + i])
        score += weights[LANGUAGE_MODEL] * log_prob
    options.estimated_scores[option] = score


@inline_kernel
def _insert_by_rank(options: PhraseOptions, option: int, first_option: int) -> None:
    """Insert `option` into its span's sorted group, which starts at `first_option`."""
    ranked_options, estimated_scores = options.ranked_options, options.estimated_scores
    rank = option
    while rank > first_option and estimated_scores[ranked_options[rank - 1]] < estimated_scores[option]:
        ranked_options[rank] = ranked_options[rank - 1]
        rank -= 1
    ranked_options[rank] = option


@inline_kernel
def _compute_future_costs(options: PhraseOptions, source_length: int, distortion_limit: int) -> None:
    """Fill in the future costs by dynamic programming. No gap is wider than `distortion_limit`."""
    span_costs, suffix_costs = options.span_future_costs, options.suffix_future_costs
    for start in range(source_length - 1, -1, -1):
        suffix_costs[start] = -np.inf
        for width in range(1, distortion_limit + 1):
            span_costs[start, width] = -np.inf
        for length in range(1, min(options.span_ranges.shape[1], source_length - start + 1)):
            first_rank = options.span_ranges[start, length, 0]
            if first_rank == options.span_ranges[start, length, 1]:
                continue
            phrase_score = options.estimated_scores[options.ranked_options[first_rank]]
            suffix_costs[start] = max(suffix_costs[start], phrase_score + suffix_costs[start + length])
            for width in range(length, distortion_limit + 1):
                cost = phrase_score + span_costs[start + length, width - length]
                span_costs[start, width] = max(span_costs[start, width], cost)
