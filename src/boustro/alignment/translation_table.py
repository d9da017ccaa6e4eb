"""The word translation table (t-table), over all source and target words that co-occur in a pair."""

import unicodedata
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from boustro.alignment.word_ids import assign_word_ids
from boustro.arrays import Float64Array, FloatArray, Int32Array, IntArray, PackedSequences, compute_offsets
from boustro.system.simd import kernel

_STEM_LENGTH = 4  # letters
_STEM_PRIOR_WEIGHT = 30.0  # a word's stem counts as this many occurrences of the word
_STEM_PAIR_PSEUDOCOUNT = 1e-5
_IDENTICAL_STEM_PSEUDOCOUNT = 1.0  # favors names, numbers and cognates
_MIN_PROB = 1e-10


class CooccurrenceIndex(NamedTuple):
    """An ID for each (source word, target word) that co-occurs in a sentence pair."""

    ids: Int32Array  # a row-major (source length, target length) matrix for each sentence pair
    offsets: IntArray  # of each pair's matrix
    words: tuple[Int32Array, Int32Array]  # the source word and the target word of each ID


def index_cooccurrences(sources: PackedSequences, targets: PackedSequences) -> CooccurrenceIndex:
    """Index the co-occurrences. Sorting the tokens by source word avoids a hash table."""
    offsets = compute_offsets(sources.lengths * targets.lengths)
    pair_indices = np.repeat(np.arange(len(sources)), sources.lengths)
    row_starts = offsets[pair_indices] + sources.positions * targets.lengths[pair_indices]
    order = np.argsort(sources.tokens)
    ids, source_words, target_words = (np.empty(offsets[-1], np.int32) for _ in range(3))
    id_count = _assign_cooccurrence_ids(
        sources.tokens[order],
        pair_indices[order],
        row_starts[order],
        targets.tokens,
        targets.offsets,
        np.full(targets.tokens.max(initial=0) + 1, -1),
        ids,
        source_words,
        target_words,
    )
    return CooccurrenceIndex(ids, offsets, (source_words[:id_count].copy(), target_words[:id_count].copy()))


@kernel
def _assign_cooccurrence_ids(
    sorted_source_tokens: IntArray,
    pair_indices: IntArray,
    row_starts: IntArray,
    target_tokens: IntArray,
    target_offsets: IntArray,
    latest_ids: IntArray,
    ids: Int32Array,
    source_words: Int32Array,
    target_words: Int32Array,
) -> int:
    """Fill in the last three arrays, and return the number of IDs. `latest_ids` is by target word."""
    id_count = 0
    for index in range(len(sorted_source_tokens)):
        source = sorted_source_tokens[index]
        target_start = target_offsets[pair_indices[index]]
        for j in range(target_offsets[pair_indices[index] + 1] - target_start):
            target = target_tokens[target_start + j]
            if latest_ids[target] < 0 or source_words[latest_ids[target]] != source:
                latest_ids[target] = id_count
                source_words[id_count] = source
                target_words[id_count] = target
                id_count += 1
            ids[row_starts[index] + j] = latest_ids[target]
    return id_count


def _extract_stem(word: str) -> str:
    """Return the first `_STEM_LENGTH` letters without accents. A word with other characters is unchanged."""
    if not word.isalpha():
        return word
    unaccented = "".join(c for c in unicodedata.normalize("NFD", word) if not "\u0300" <= c <= "\u036f")
    return unicodedata.normalize("NFC", unaccented)[:_STEM_LENGTH]


class TranslationTable:
    """Translation probabilities in both directions, smoothed toward those of the words' stems.

    Side 0 is the source and side 1 the target. Direction d conditions on side d.
    """

    def __init__(
        self,
        corpus: tuple[PackedSequences, PackedSequences],
        vocabularies: tuple[Sequence[str], Sequence[str]],
    ) -> None:
        self.cooccurrences = index_cooccurrences(*corpus)
        cooccurrence_count = len(self.cooccurrences.words[0])
        stems, _ = assign_word_ids([[_extract_stem(word) for word in words] for words in vocabularies])
        source_vocabulary_size = len(vocabularies[0])
        self._stem_ids = stems.tokens[:source_vocabulary_size], stems.tokens[source_vocabulary_size:]
        # Each word co-occurrence becomes a pair of one-stem sentences, so `ids` maps words to stems.
        unit_offsets = np.arange(cooccurrence_count + 1)
        source_stems, target_stems = (
            PackedSequences(stem_ids[words], unit_offsets)
            for stem_ids, words in zip(self._stem_ids, self.cooccurrences.words, strict=True)
        )
        self._stem_cooccurrences = index_cooccurrences(source_stems, target_stems)
        self._stem_pseudocounts = np.where(
            np.equal(*self._stem_cooccurrences.words), _IDENTICAL_STEM_PSEUDOCOUNT, _STEM_PAIR_PSEUDOCOUNT
        )
        self._word_counts = [
            np.bincount(sentences.tokens, minlength=len(vocabulary)) + 1e-3
            for sentences, vocabulary in zip(corpus, vocabularies, strict=True)
        ]
        # By co-occurrence ID: t(target word | source word), then t(source word | target word).
        self.probs: FloatArray = np.ones((cooccurrence_count, 2), np.float32)
        # t(target word | null word), then t(source word | null word).
        self.null_probs = tuple(np.ones(len(vocabulary), np.float32) for vocabulary in vocabularies[::-1])

    def update_probs(self, link_counts: Float64Array, null_counts: Sequence[Float64Array]) -> None:
        """Run the M step. Both directions share `link_counts`, which is indexed by co-occurrence ID."""
        words = self.cooccurrences.words
        stem_pair_ids, _, stem_words = self._stem_cooccurrences
        pseudocounts = self._stem_pseudocounts
        stem_counts = np.bincount(stem_pair_ids, link_counts, len(pseudocounts)) + pseudocounts
        for conditioning, generated in ((0, 1), (1, 0)):
            stem_ids, word_counts = self._stem_ids[generated], self._word_counts[generated]
            word_given_stem = word_counts / np.bincount(stem_ids, word_counts)[stem_ids]
            stem_totals = np.bincount(stem_words[conditioning], stem_counts) + 1
            probs = (stem_counts / stem_totals[stem_words[conditioning]])[stem_pair_ids]
            probs *= (_STEM_PRIOR_WEIGHT * word_given_stem)[words[generated]]
            probs += link_counts
            probs /= (np.bincount(words[conditioning], link_counts) + _STEM_PRIOR_WEIGHT)[words[conditioning]]
            self.probs[:, conditioning] = np.maximum(probs, _MIN_PROB, out=probs)
            smoothed_null_counts = null_counts[conditioning] + 0.01 * word_counts
            self.null_probs[conditioning][:] = smoothed_null_counts / smoothed_null_counts.sum()
