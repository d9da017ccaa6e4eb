"""Extraction of the n best distinct translations from a search graph."""

import heapq
from typing import NamedTuple

import numpy as np

from boustro.arrays import Float64Array, FloatArray, IntArray
from boustro.phrase_based.features import (
    DISTORTION,
    FEATURE_COUNT,
    LANGUAGE_MODEL,
    NEXT_ORIENTATION,
    PHRASE_PENALTY,
    PREVIOUS_ORIENTATION,
    UNKNOWN_WORD_PENALTY,
    WORD_PENALTY,
)
from boustro.phrase_based.phrase_extraction import DISCONTINUOUS, MAX_PHRASE_LENGTH, MONOTONE
from boustro.phrase_based.phrase_options import (
    COPY_ENTRY,
    COPY_ORIENTATION_LOG_PROBS,
    FIRST_TARGET_WORD,
    SOURCE_END,
    SOURCE_START,
    TABLE_ENTRY,
    TARGET_LENGTH,
    PhraseOptions,
    is_table_entry,
)
from boustro.phrase_based.stack_decoder import (
    NO_HYPOTHESIS,
    OPTION,
    PARENT,
    RECOMBINED,
    SearchGraph,
    get_orientation,
)
from boustro.system.simd import inline_kernel, kernel

_HASH_MULTIPLIER = 0x100000001B3  # the 64-bit FNV prime


class PhraseNbestList(NamedTuple):
    """The translations of one sentence, best first. Each has one row in every array."""

    scores: Float64Array
    features: Float64Array
    words: IntArray  # the first -features[WORD_PENALTY] of a row are valid
    # The first features[PHRASE_PENALTY] of a row are valid. Each has its option's first four columns.
    phrases: IntArray


@kernel
def extract_nbest(
    graph: SearchGraph, options: PhraseOptions, table_scores: FloatArray, nbest_size: int, max_paths: int
) -> PhraseNbestList:
    """Return up to `nbest_size` distinct translations among the best `max_paths` paths.

    Many paths yield the same words. Each path is traced from the end: it follows an earlier path, deviates to
    a recombined hypothesis at one depth, and follows parents from there.
    """
    hypotheses, scores = graph.hypotheses, graph.scores
    source_length = len(options.suffix_future_costs) - 1
    nbest = PhraseNbestList(
        np.empty(nbest_size),
        np.zeros((nbest_size, FEATURE_COUNT)),
        np.empty((nbest_size, source_length * MAX_PHRASE_LENGTH), np.int64),
        np.empty((nbest_size, source_length, FIRST_TARGET_WORD), np.int64),
    )
    paths = np.empty((max_paths, source_length), np.int64)  # the hypotheses of each path, last first
    hashes = np.empty(nbest_size, np.int64)
    count = 0
    queue = [(-scores[graph.best_hypothesis], 0, 0, graph.best_hypothesis)]
    for path in range(max_paths):
        if count == nbest_size or not len(queue):
            break
        cost, base_path, depth, hypothesis = heapq.heappop(queue)
        for i in range(depth):
            paths[path, i] = paths[base_path, i]
        while hypotheses[hypothesis, PARENT] != NO_HYPOTHESIS:
            paths[path, depth] = hypothesis
            alternative = hypotheses[hypothesis, RECOMBINED]
            if alternative != NO_HYPOTHESIS:
                alternative_cost = cost + scores[hypothesis] - scores[alternative]
                heapq.heappush(queue, (alternative_cost, path, depth, alternative))
            hypothesis = hypotheses[hypothesis, PARENT]
            depth += 1

        hashes[count] = _write_translation(nbest, count, paths[path, :depth], hypotheses, options.phrases)
        first_match = 0
        while hashes[first_match] != hashes[count]:
            first_match += 1
        if first_match == count:
            nbest.scores[count] = -cost
            for i in range(depth):
                nbest.features[count, LANGUAGE_MODEL] += graph.lm_log_probs[paths[path, i]]
                option = hypotheses[paths[path, i], OPTION]
                for feature in range(FEATURE_COUNT if len(options.extra_features) else 0):
                    nbest.features[count, feature] += options.extra_features[option, feature]
            _add_phrase_features(
                nbest.features[count], nbest.phrases[count, :depth], table_scores, source_length
            )
            count += 1
    return PhraseNbestList(
        nbest.scores[:count], nbest.features[:count], nbest.words[:count], nbest.phrases[:count]
    )


@inline_kernel
def _write_translation(
    nbest: PhraseNbestList, row: int, path: IntArray, hypotheses: IntArray, option_phrases: IntArray
) -> int:
    """Write the phrases and words of `path` to `row` of `nbest`, and return a hash of the words."""
    words_hash = word_count = 0
    for position in range(len(path)):
        option = hypotheses[path[len(path) - 1 - position], OPTION]
        for column in range(FIRST_TARGET_WORD):
            nbest.phrases[row, position, column] = option_phrases[option, column]
        for i in range(option_phrases[option, TARGET_LENGTH]):
            word = option_phrases[option, FIRST_TARGET_WORD + i]
            nbest.words[row, word_count] = word
            word_count += 1
            words_hash = words_hash * _HASH_MULTIPLIER + word + 1
    return words_hash


@inline_kernel
def _add_phrase_features(
    features: Float64Array, phrases: IntArray, table_scores: FloatArray, source_length: int
) -> None:
    """Add a translation's features, except the language model's and the extra ones, to `features`."""
    next_orientation = get_orientation(0, 0, phrases[0, SOURCE_START], phrases[0, SOURCE_END])
    features[DISTORTION] = -phrases[0, SOURCE_START]
    for i in range(len(phrases)):
        start, end = phrases[i, SOURCE_START], phrases[i, SOURCE_END]
        previous_orientation = next_orientation
        if i + 1 < len(phrases):
            next_start, next_end = phrases[i + 1, SOURCE_START], phrases[i + 1, SOURCE_END]
            next_orientation = get_orientation(start, end, next_start, next_end)
            features[DISTORTION] -= abs(next_start - end)
        else:
            next_orientation = MONOTONE if end == source_length else DISCONTINUOUS
        reordering_features = PREVIOUS_ORIENTATION + previous_orientation, NEXT_ORIENTATION + next_orientation
        entry = phrases[i, TABLE_ENTRY]
        if not is_table_entry(entry):
            for feature in reordering_features:
                features[feature] += COPY_ORIENTATION_LOG_PROBS[feature - PREVIOUS_ORIENTATION]
            features[UNKNOWN_WORD_PENALTY] -= entry <= COPY_ENTRY
        else:
            for feature in reordering_features:
                features[feature] += table_scores[entry, feature]
            for feature in range(PREVIOUS_ORIENTATION):
                features[feature] += table_scores[entry, feature]
        features[WORD_PENALTY] -= phrases[i, TARGET_LENGTH]
        features[PHRASE_PENALTY] += 1
