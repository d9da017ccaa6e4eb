"""Translation options from the fuzzy matches of a translation memory.

The phrase pairs of a match and of its repair become options for the spans that they share with the input.
They may be longer than those of the table, which keeps the match's word order.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from rapidfuzz.distance import Levenshtein

from boustro.alignment.symmetrization import WordAlignments
from boustro.arrays import BoolArray, Float64Array, IntArray, PackedSequences, compute_offsets
from boustro.phrase_based.features import (
    FEATURE_COUNT,
    LANGUAGE_MODEL,
    MATCH_PHRASE_COUNT,
    MATCH_SOURCE_WORDS,
    MATCH_TARGET_WORDS,
    NEW_PHRASE_WORDS,
    RARITY,
)
from boustro.phrase_based.match_alignment import AlignedMatch
from boustro.phrase_based.match_repair import MatchRepairer
from boustro.phrase_based.phrase_extraction import (
    MAX_PHRASE_LENGTH,
    PhraseOccurrences,
    extract_phrases,
    find_equal_structures,
)
from boustro.phrase_based.phrase_options import (
    FIRST_TARGET_WORD,
    MATCH_ENTRY,
    SOURCE_END,
    SOURCE_START,
    TABLE_ENTRY,
    TARGET_LENGTH,
    sort_by_span,
)

_MAX_MATCH_PHRASE_LENGTH = 40  # words per side; a coverage mask has 63 bits
_ZERO_STRENGTH_SIMILARITY = 0.3  # a match's strength grows quadratically from here, to 1 for an equal source
# Otherwise the parts of a phrase would keep their corrections in an order that the language model prefers.
_NESTED_CORRECTION_FACTOR = 0.5
_HASH_MULTIPLIERS = np.random.default_rng(0).integers(
    1 << 62, size=FIRST_TARGET_WORD + _MAX_MATCH_PHRASE_LENGTH
)
_HASH_MULTIPLIERS[TABLE_ENTRY] = 0


class MatchPhrases(NamedTuple):
    """The distinct phrase pairs that the matches of one sentence provide, sorted by hash."""

    phrases: IntArray  # rows of `PhraseOptions.phrases`
    hashes: IntArray
    strengths: Float64Array  # by phrase: that of its most similar match
    lm_corrections: Float64Array  # by phrase: added to the language model's log probability
    word_strengths: dict[int, float]  # by the ID of each word of a match's target


def build_match_phrases(repairer: MatchRepairer, matches: Sequence[AlignedMatch]) -> MatchPhrases:
    """Return the phrase pairs of `matches`, which is not empty, whose source occurs in `repairer.tokens`."""
    tokens = repairer.tokens
    ranked = sorted(
        ((_compute_strength(tokens, match), match) for match in matches), key=lambda item: -item[0]
    )
    word_strengths = {
        word: strength for strength, match in ranked[::-1] for word in match.target_ids.tolist()
    }
    best_strength, best_match = ranked[0]
    if (repaired := repairer.repair_match(best_match)) is not best_match and len(repaired.target_ids):
        ranked.insert(1, (best_strength, repaired))
    chunks = []
    for strength, match in ranked:
        starts, occurrences = _find_shared_phrases(tokens, match)
        sums = np.cumulative_sum(match.lm_corrections, include_initial=True)
        target_starts = occurrences.target_starts
        corrections = sums[target_starts + occurrences.target_lengths] - sums[target_starts]
        rows = _build_rows(starts, occurrences, match.target_ids)
        chunks.append((rows, np.full(len(rows), strength), corrections))
    rows, strengths, corrections = map(np.concatenate, zip(*chunks, strict=True))
    corrected = np.flatnonzero(corrections)
    corrections[corrected[_find_nested_spans(rows[corrected], len(tokens))]] *= _NESTED_CORRECTION_FACTOR
    hashes, indices = np.unique(_hash_rows(rows), return_index=True)
    max_length = max(
        rows[:, TARGET_LENGTH].max(initial=MAX_PHRASE_LENGTH),
        (rows[:, SOURCE_END] - rows[:, SOURCE_START]).max(initial=0),
    )
    phrases = rows[indices, : FIRST_TARGET_WORD + max_length]
    return MatchPhrases(phrases, hashes, strengths[indices], corrections[indices], word_strengths)


def add_match_phrases(phrases: IntArray, match_phrases: MatchPhrases) -> IntArray:
    """Return the rows of `look_up_phrases`, and those of `match_phrases` that are not among them."""
    is_new = ~np.isin(match_phrases.hashes, _hash_rows(phrases), assume_unique=True)
    rows = np.zeros((len(phrases) + is_new.sum(), match_phrases.phrases.shape[1]), np.int64)
    rows[: len(phrases), : phrases.shape[1]] = phrases
    rows[len(phrases) :] = match_phrases.phrases[is_new]
    return sort_by_span(rows)


def compute_match_features(phrases: IntArray, match_phrases: MatchPhrases) -> Float64Array:
    """Return `PhraseOptions.extra_features` for the options `phrases`."""
    features = np.zeros((len(phrases), FEATURE_COUNT))
    source_lengths = phrases[:, SOURCE_END] - phrases[:, SOURCE_START]
    hashes = _hash_rows(phrases)
    rows = np.flatnonzero(np.isin(hashes, match_phrases.hashes))
    indices = match_phrases.hashes.searchsorted(hashes[rows])
    features[rows, MATCH_PHRASE_COUNT] = match_phrases.strengths[indices]
    features[:, MATCH_SOURCE_WORDS] = features[:, MATCH_PHRASE_COUNT] * source_lengths
    features[rows, LANGUAGE_MODEL] = match_phrases.lm_corrections[indices]

    word_strengths = np.zeros(max(match_phrases.word_strengths) + 2)  # the last is for all higher IDs
    word_strengths[list(match_phrases.word_strengths)] = list(match_phrases.word_strengths.values())
    features[:, MATCH_TARGET_WORDS] = word_strengths.take(phrases[:, FIRST_TARGET_WORD:], mode="clip").sum(1)

    is_new = phrases[:, TABLE_ENTRY] == MATCH_ENTRY
    features[is_new, RARITY] = 1
    features[is_new, NEW_PHRASE_WORDS] = source_lengths[is_new]
    return features


def _compute_strength(tokens: list[str], match: AlignedMatch) -> float:
    similarity = Levenshtein.normalized_similarity(tokens, match.source_tokens)
    return (max(0, similarity - _ZERO_STRENGTH_SIMILARITY) / (1 - _ZERO_STRENGTH_SIMILARITY)) ** 2


def _find_shared_phrases(tokens: list[str], match: AlignedMatch) -> tuple[IntArray, PhraseOccurrences]:
    """Return each start in `tokens` of a phrase pair of `match`, and that pair."""
    sources, targets = (
        PackedSequences(codes.astype(np.int64), compute_offsets([len(codes)]))  # only the lengths matter
        for codes in (match.source_codes, match.target_codes)
    )
    alignment = WordAlignments(match.links, compute_offsets([len(match.links)]))
    occurrences = extract_phrases(sources, targets, alignment, _MAX_MATCH_PHRASE_LENGTH)
    is_usable = find_equal_structures(occurrences, match.source_codes, match.target_codes)
    is_usable &= _has_aligned_edges(occurrences, match)
    # This is the capacity of an n-best list.
    is_usable &= occurrences.target_lengths <= MAX_PHRASE_LENGTH * occurrences.source_lengths.astype(np.int64)

    # [i, k]: the number of equal tokens from position i of the input and position k of the match
    shared_lengths = np.equal.outer(np.array(tokens, object), np.array(match.source_tokens, object)).astype(
        int
    )
    for index in range(len(tokens) - 2, -1, -1):
        shared_lengths[index, :-1] *= 1 + shared_lengths[index + 1, 1:]
    is_shared = shared_lengths[:, occurrences.source_starts] >= occurrences.source_lengths
    starts, rows = np.nonzero(is_shared & is_usable)
    return starts, occurrences.select_rows(rows)


def _has_aligned_edges(occurrences: PhraseOccurrences, match: AlignedMatch) -> BoolArray:
    """Return whether each edge of a target phrase is an aligned word, or a sentence boundary on both sides.

    An unaligned word may translate a source word that the input lacks.
    """
    source_length, target_length = len(match.source_tokens), len(match.target_ids)
    is_aligned = np.zeros(target_length, np.bool_)
    is_aligned[match.links[:, 1]] = True
    source_starts, target_starts = occurrences.source_starts, occurrences.target_starts
    source_ends, target_ends = (
        source_starts + occurrences.source_lengths,
        target_starts + occurrences.target_lengths,
    )
    is_first = (source_starts == 0) & (target_starts == 0)
    is_last = (source_ends == source_length) & (target_ends == target_length)
    result: BoolArray = (is_aligned[target_starts] | is_first) & (is_aligned[target_ends - 1] | is_last)
    return result


def _find_nested_spans(phrases: IntArray, word_count: int) -> BoolArray:
    """Return whether the source span of each of `phrases` lies within a longer one."""
    starts, ends = phrases[:, SOURCE_START], phrases[:, SOURCE_END]
    max_ends = np.zeros(word_count + 1, np.int64)  # [i]: of the spans that start before word i
    np.maximum.at(max_ends, starts + 1, ends)
    max_ends = np.maximum.accumulate(max_ends)
    is_nested: BoolArray = (ends <= max_ends[starts]) | (ends < max_ends[starts + 1])
    return is_nested


def _build_rows(starts: IntArray, occurrences: PhraseOccurrences, target_ids: IntArray) -> IntArray:
    offsets = np.arange(_MAX_MATCH_PHRASE_LENGTH)
    words = target_ids.take(occurrences.target_starts[:, None] + offsets, mode="clip")
    words *= offsets < occurrences.target_lengths[:, None]
    entries = np.full(len(starts), MATCH_ENTRY)
    return np.column_stack(
        (starts, starts + occurrences.source_lengths, entries, occurrences.target_lengths, words)
    )


def _hash_rows(phrases: IntArray) -> IntArray:
    """Hash the span and the target words of each row. Trailing zeros do not change a hash."""
    return phrases @ _HASH_MULTIPLIERS[: phrases.shape[1]]
