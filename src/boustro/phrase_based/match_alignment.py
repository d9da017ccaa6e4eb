"""Word alignment of a fuzzy match by the phrase table. The match may be newer than the table."""

from typing import NamedTuple

import numpy as np

from boustro.alignment.pair_alignment import align_by_link_scores
from boustro.arrays import Float64Array, FloatArray, Int8Array, IntArray
from boustro.phrase_based.features import DIRECT_PHRASE_PROB, INVERSE_PHRASE_PROB
from boustro.phrase_based.language_model import NgramLanguageModel, find_unseen_ngrams, score_sentence
from boustro.phrase_based.phrase_options import (
    COPY_ENTRY,
    FIRST_TARGET_WORD,
    SOURCE_END,
    SOURCE_START,
    TABLE_ENTRY,
    TARGET_LENGTH,
    look_up_phrases,
)
from boustro.phrase_based.phrase_table import PhraseTable
from boustro.phrase_based.preprocessing import get_structure_code
from boustro.system.simd import kernel

_IDENTICAL_WORD_SCORE = 4.0
_UNSEEN_NGRAM_ORDER = 3
_UNLIKELY_WORD_REWARD = 3.0  # per nat by which a word's best link score is below the end of the range
_REWARDED_SCORE_RANGE = (0.03, 0.3)


class FuzzyMatch(NamedTuple):
    """A pair of a translation memory, masked like the input."""

    source: str
    target: str
    is_new: bool = False  # whether the model was trained without it, as for a correction


class EncodedMatch(NamedTuple):
    """A tokenized fuzzy match. Neither side is empty."""

    source_tokens: list[str]  # as in the source vocabulary, so all placeholders are equal
    source_ids: IntArray
    target_ids: IntArray  # beyond the vocabulary for an unknown word
    source_texts: list[str]  # normalized, with distinct placeholders
    target_texts: list[str]
    is_new: bool


class AlignedMatch(NamedTuple):
    source_tokens: list[str]
    source_codes: Int8Array  # see `get_structure_code`
    target_ids: IntArray
    target_codes: Int8Array
    lm_corrections: Float64Array  # by target word: added to the language model's log probability
    links: IntArray  # (link count, 2): source and target position


def align_match(match: EncodedMatch, table: PhraseTable, language_model: NgramLanguageModel) -> AlignedMatch:
    link_scores = np.zeros((len(match.source_ids), len(match.target_ids)))
    phrases = look_up_phrases(table, match.source_ids, match.source_ids)  # its copy options are ignored
    _score_links(phrases, table.scores, match.target_ids, link_scores)
    is_identical = np.equal.outer(np.array(match.source_texts, object), np.array(match.target_texts, object))
    link_scores += _IDENTICAL_WORD_SCORE * is_identical
    links = align_by_link_scores(link_scores).links
    lm_corrections = np.zeros(len(match.target_ids))
    if match.is_new:
        lm_corrections = _compute_lm_corrections(match.target_ids, links, link_scores, language_model)
    return AlignedMatch(
        source_tokens=match.source_tokens,
        source_codes=np.array([*map(get_structure_code, match.source_texts)], np.int8),
        target_ids=match.target_ids,
        target_codes=np.array([*map(get_structure_code, match.target_texts)], np.int8),
        lm_corrections=lm_corrections,
        links=links,
    )


def _compute_lm_corrections(
    target_ids: IntArray, links: IntArray, link_scores: Float64Array, language_model: NgramLanguageModel
) -> Float64Array:
    """Return what to add to each word's log probability, so that a new pair's wording beats the model's.

    An n-gram that the language model lacks costs nothing, and a translation that the table finds unlikely,
    such as a corrected term, is rewarded.
    """
    is_unseen = find_unseen_ngrams(language_model, target_ids, _UNSEEN_NGRAM_ORDER)
    corrections: Float64Array = -score_sentence(language_model, target_ids)[:-1] * is_unseen
    aligned_words = np.unique(links[:, 1])
    best_scores = np.clip(link_scores.max(axis=0)[aligned_words], *_REWARDED_SCORE_RANGE)
    corrections[aligned_words] += _UNLIKELY_WORD_REWARD * np.log(_REWARDED_SCORE_RANGE[1] / best_scores)
    return corrections


@kernel
def _score_links(
    phrases: IntArray, table_scores: FloatArray, target_ids: IntArray, link_scores: Float64Array
) -> None:
    """Divide the probability of each of `phrases` that occurs in `target_ids` among its pairs of words."""
    for row in range(len(phrases)):
        start, end = phrases[row, SOURCE_START], phrases[row, SOURCE_END]
        entry, length = phrases[row, TABLE_ENTRY], phrases[row, TARGET_LENGTH]
        for target_start in range(0 if entry == COPY_ENTRY else len(target_ids) - length + 1):
            equal_count = 0
            while (
                equal_count < length
                and target_ids[target_start + equal_count] == phrases[row, FIRST_TARGET_WORD + equal_count]
            ):
                equal_count += 1
            if equal_count < length:
                continue
            log_prob = (
                table_scores[entry, DIRECT_PHRASE_PROB] + table_scores[entry, INVERSE_PHRASE_PROB]
            ) / 2
            score = np.exp(log_prob) / ((end - start) * length)
            for i in range(start, end):
                for j in range(target_start, target_start + length):
                    link_scores[i, j] = max(link_scores[i, j], score)
