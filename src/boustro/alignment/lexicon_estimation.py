"""Estimating the translation statistics of a lexicon from word-aligned pairs."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from boustro.alignment.aligned_words import AlignedWords
from boustro.alignment.lexicon import (
    OTHER_WORDS,
    SENTENCE_BOUNDARY,
    Lexicon,
    SourceEntry,
    TargetEntry,
    get_suffix_class,
)
from boustro.alignment.omission_scoring import OmissionScorer
from boustro.alignment.word_ids import assign_word_ids
from boustro.arrays import BoolArray, IntArray, PackedSequences
from boustro.text.words import has_alphanumeric

# A link is strong if it accounts for the first fraction of its target word's occurrences, or for the second
# fraction of its source word's and the third of its target word's.
_STRONG_TARGET_FRACTION = 0.25
_STRONG_SOURCE_FRACTION = 0.08
_MIN_TARGET_FRACTION = 0.01

_WORD_CLASS_COUNT = 300
_SUFFIX_CLASS_COUNT = 60
_BIGRAM_PSEUDOCOUNT = 0.5
_MIN_ABSOLUTE_PMI = 0.5

_MIN_CALIBRATION_PAIR_COUNT = 50
_MAX_CALIBRATION_PAIR_COUNT = 2500
_MIN_CALIBRATION_STRIDE = 5  # at most one in this many pairs is held out
_FLAGGED_REFERENCE_FRACTION = 0.12  # human translations are free, and some do omit words
_MIN_OMISSION_THRESHOLD = 0.0  # even odds; it applies if few references omit a word


def estimate_lexicon(aligned: AlignedWords) -> Lexicon:
    """Return a lexicon with the statistics of `aligned`, and an omission threshold from held-out pairs."""
    corpus = _IndexedPairs(aligned)
    pair_indices = np.arange(len(aligned.sources))
    lexicon = corpus.count_statistics(pair_indices >= 0)
    stride = max(_MIN_CALIBRATION_STRIDE, -(-len(pair_indices) // _MAX_CALIBRATION_PAIR_COUNT))
    if len(pair_indices) < _MIN_CALIBRATION_PAIR_COUNT * stride:
        return lexicon
    scorer = OmissionScorer(corpus.count_statistics(pair_indices % stride > 0))
    scores = [
        scorer.score_translation(_select_words(source), _select_words(target)).score
        for source, target in zip(aligned.sources[::stride], aligned.targets[::stride], strict=True)
    ]
    quantile = np.quantile(scores, 1 - _FLAGGED_REFERENCE_FRACTION, method="higher")
    return replace(lexicon, omission_threshold=round(max(_MIN_OMISSION_THRESHOLD, float(quantile)), 3))


def _select_words(tokens: Sequence[str]) -> list[str]:
    return [token for token in tokens if has_alphanumeric(token)]


class _IndexedSide:
    """One side of the pairs, as word IDs."""

    def __init__(self, sentences: Sequence[Sequence[str]]) -> None:
        self.sentences: PackedSequences
        self.sentences, self.vocabulary = assign_word_ids(sentences)
        self.word_ids = self.sentences.tokens
        self.pair_indices = np.repeat(np.arange(len(sentences)), self.sentences.lengths)
        self._is_word = np.array([*map(has_alphanumeric, self.vocabulary)], np.bool_)[self.word_ids]

    def select_tokens(self, pair_mask: BoolArray) -> BoolArray:
        """Return a mask of the tokens in the selected pairs, without punctuation."""
        return self._is_word & pair_mask[self.pair_indices]

    def count_words(self, tokens: IntArray | BoolArray) -> IntArray:
        """Count by word the `tokens`, which are a mask or indices. A repeated index counts once."""
        mask = np.zeros(len(self.word_ids), np.bool_)
        mask[tokens] = True
        return np.bincount(self.word_ids[mask], minlength=len(self.vocabulary))

    def count_characters(self, word_counts: IntArray) -> int:
        return int(word_counts @ np.array([*map(len, self.vocabulary)], np.int64))


class _IndexedPairs:
    """The aligned pairs as arrays, from any subset of which the statistics can be counted."""

    def __init__(self, aligned: AlignedWords) -> None:
        self._source = _IndexedSide(aligned.sources)
        self._target = _IndexedSide(aligned.targets)
        self._links = aligned.alignments.to_token_indices(self._source.sentences, self._target.sentences)
        self._is_unchanged = np.array([*map(list.__eq__, aligned.sources, aligned.targets)], np.bool_)
        target_ids = {word: word_id for word_id, word in enumerate(self._target.vocabulary)}
        self._identical_ids = np.array([target_ids.get(word, -1) for word in self._source.vocabulary])

    def count_statistics(self, pair_mask: BoolArray) -> Lexicon:
        source, target = self._source, self._target
        source_mask, target_mask = source.select_tokens(pair_mask), target.select_tokens(pair_mask)
        source_counts, target_counts = source.count_words(source_mask), target.count_words(target_mask)
        is_selected = source_mask[self._links[0]] & target_mask[self._links[1]]
        source_tokens, target_tokens = (tokens[is_selected] for tokens in self._links)

        keys = source.word_ids[source_tokens] * len(target_counts) + target.word_ids[target_tokens]
        keys, link_types, link_counts = np.unique(keys, return_inverse=True, return_counts=True)
        source_ids, target_ids = np.divmod(keys, max(1, len(target_counts)))
        counts = link_counts, source_counts[source_ids], target_counts[target_ids]
        # Leaving one occurrence out estimates how often a word of new text has a strong link.
        is_predicted = _is_strong(*(count - 1 for count in counts))
        is_predicted |= self._identical_ids[source_ids] == target_ids

        # A target word belongs to the source word with which it has its most frequent link.
        order = np.lexsort((-link_counts[link_types], target_tokens))
        owned_links = order[np.diff(target_tokens[order], prepend=-1) > 0]
        predicted_links = owned_links[is_predicted[link_types[owned_links]]]

        source_links: list[dict[str, int]] = [{} for _ in source.vocabulary]
        target_links: list[dict[str, int]] = [{} for _ in target.vocabulary]
        link_table = np.stack([source_ids, target_ids, link_counts, _is_strong(*counts)], axis=1)
        for source_id, target_id, count, is_strong in link_table[
            np.argsort(-link_counts, stable=True)
        ].tolist():
            source_links[source_id][target.vocabulary[target_id]] = count
            if is_strong:
                target_links[target_id][source.vocabulary[source_id]] = count

        source_entries = map(
            SourceEntry,
            source_counts.tolist(),
            source.count_words(source_tokens[owned_links]).tolist(),
            source.count_words(source_tokens[predicted_links]).tolist(),
            source_links,
        )
        target_entries = map(
            TargetEntry, target_counts.tolist(), target.count_words(target_tokens).tolist(), target_links
        )
        return Lexicon(
            aligned_pair_count=int(pair_mask.sum()),
            unchanged_pair_count=int(self._is_unchanged[pair_mask].sum()),
            source_entries=_index_entries(source.vocabulary, [*source_entries]),
            target_entries=_index_entries(target.vocabulary, [*target_entries]),
            length_ratio=(target.count_characters(target_counts) + 1)
            / (source.count_characters(source_counts) + 1),
            word_count_ratio=float((target_counts.sum() + 1) / (source_counts.sum() + 1)),
            bigram_pmi=_compute_bigram_pmi(target, target_mask, target_counts),
        )


def _is_strong(link_counts: IntArray, source_counts: IntArray, target_counts: IntArray) -> BoolArray:
    target_fractions = link_counts / (target_counts + 1)
    is_usual_translation = link_counts >= _STRONG_SOURCE_FRACTION * (source_counts + 1)
    is_strong: BoolArray = (target_fractions >= _STRONG_TARGET_FRACTION) | (
        is_usual_translation & (target_fractions >= _MIN_TARGET_FRACTION)
    )
    return is_strong


def _index_entries[T: (SourceEntry, TargetEntry)](vocabulary: list[str], entries: list[T]) -> dict[str, T]:
    return {word: entry for word, entry in zip(vocabulary, entries, strict=True) if entry.occurrence_count}


def _assign_word_classes(vocabulary: list[str], word_counts: IntArray) -> tuple[list[str], IntArray]:
    """Return the classes, of which the first is `SENTENCE_BOUNDARY`, and the class index of each word."""
    counts = Counter(dict(zip(vocabulary, word_counts.tolist(), strict=True)))
    ranked = (+counts).most_common()
    suffix_counts: Counter[str] = Counter()
    for word, count in ranked[_WORD_CLASS_COUNT:]:
        suffix_counts[get_suffix_class(word)] += count
    frequent = ranked[:_WORD_CLASS_COUNT] + suffix_counts.most_common(_SUFFIX_CLASS_COUNT)
    classes = [SENTENCE_BOUNDARY, OTHER_WORDS, *(name for name, _ in frequent)]
    indices = {name: index for index, name in enumerate(classes)}
    word_classes = [indices.get(word) or indices.get(get_suffix_class(word), 1) for word in vocabulary]
    return classes, np.array(word_classes, np.int64)


def _compute_bigram_pmi(
    side: _IndexedSide, token_mask: BoolArray, word_counts: IntArray
) -> dict[str, dict[str, float]]:
    classes, word_classes = _assign_word_classes(side.vocabulary, word_counts)
    sentence_starts = np.flatnonzero(np.diff(side.pair_indices[token_mask], prepend=-1))
    sequence = np.insert(word_classes[side.word_ids[token_mask]], sentence_starts, 0)
    bigram_ids = sequence * len(classes) + np.roll(sequence, -1)
    counts = np.bincount(bigram_ids, minlength=len(classes) ** 2).reshape(len(classes), -1)
    expected_counts = np.outer(counts.sum(axis=1), counts.sum(axis=0)) / max(1, len(sequence))
    pmi = np.log((counts + _BIGRAM_PSEUDOCOUNT) / (expected_counts + _BIGRAM_PSEUDOCOUNT)).round(1)
    return {
        name: {classes[index]: float(row[index]) for index in np.flatnonzero(abs(row) >= _MIN_ABSOLUTE_PMI)}
        for name, row in zip(classes, pmi, strict=True)
    }
