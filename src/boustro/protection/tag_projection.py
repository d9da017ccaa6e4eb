"""Tag projection: inserting inline tags into an output that was generated without them.

A tag pair goes around the output words that are more probable given only the source text inside the pair than
given only the text outside it.
"""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from itertools import accumulate, groupby, pairwise
from typing import Any, NamedTuple

import numpy as np
import regex
from numpy.typing import NDArray

from boustro.arrays import Float64Array, FloatArray
from boustro.protection.placeholder_masking import MaskedSentence, PlaceholderMatch, TagPair
from boustro.protection.span_resolution import contains_codes
from boustro.text.edits import CharRange, TextEdit
from boustro.text.scripts import UNSPACED_CHARS, is_inside_spaced_word
from boustro.text.words import has_alphanumeric

# All scores are in log probability.
_MAX_WORD_SCORE = 4.0
_INCLUSION_THRESHOLD = 0.5  # so that a word without evidence stays outside
_PLACEHOLDER_SCORE = 30.0  # decisive, because the source shows whether a placeholder is inside
_NESTED_PAIR_SCORE = 1e6  # for a placeholder that contains a pair, whose parent must not change
_DISTANCE_PENALTY = 0.02  # per word between a pair's relative source position and its new one; breaks ties
_EMPTINESS_PENALTY = 1e3  # for each word that a pair lacks, or for words in a pair that enclosed none
_LENGTH_PENALTY = 1.0  # per word of difference from the expected length of the content
_EMPTY_RANGE_PENALTY = 1.0  # for a pair that enclosed punctuation and would enclose nothing
_GRAPHEME = regex.compile(r"\X")
_WORD = regex.compile(rf"[^\W{UNSPACED_CHARS}]+(?:[-'’][^\W{UNSPACED_CHARS}]+)*|(?=\S)\X")


class _TagPosition(NamedTuple):
    word_index: int  # of the word that the tag precedes
    tag: str
    is_closing: bool  # a closing tag attaches to the previous word
    replaces_space: bool = False


def build_contrastive_sources(masked: MaskedSentence) -> list[str]:
    """Return two sources for each tag pair: the words inside it, and the words outside it."""
    text = masked.text
    return [
        " ".join(source.split())
        for start, end in (_widen_to_words(text, pair) for pair in masked.tag_pairs)
        for source in (text[start:end], f"{text[:start]} {text[end:]}")
    ]


def _widen_to_words(text: str, pair: TagPair) -> CharRange:
    start, end = pair.start, pair.end
    while start < end and is_inside_spaced_word(text, start):
        start -= 1
    while start < end and is_inside_spaced_word(text, end):
        end += 1
    return start, end


def project_tags(
    masked: MaskedSentence, output: str, matches: Sequence[PlaceholderMatch], log_probs: Sequence[FloatArray]
) -> list[TextEdit]:
    """Return the edits that insert the tags of `masked` into `output`, in output order.

    For each source from `build_contrastive_sources`, `log_probs` has one value per non-space character of
    `output`.
    """
    projector = _TagProjector(masked, output, matches, log_probs)
    words = projector.word_ranges
    edits = []
    end = 0
    for word_index, tag, is_closing, replaces_space in projector.position_tags(
        0, len(masked.tag_pairs), 0, len(words)
    ):
        gap_start = words[word_index - 1][1] if word_index else 0
        gap_end = words[word_index][0] if word_index < len(words) else len(output)
        start = max(end, gap_start if is_closing else gap_end)
        end = gap_end if replaces_space else start
        edits.append(TextEdit(start, end, tag))
    return edits


class _TagProjector:
    """Chooses a range of output words for each tag pair. Matrices are indexed by [start word, end word]."""

    def __init__(
        self,
        masked: MaskedSentence,
        output: str,
        matches: Sequence[PlaceholderMatch],
        log_probs: Sequence[FloatArray],
    ) -> None:
        self._masked = masked
        self._output = output
        self._matches = matches
        self._log_probs = log_probs
        self._non_space_counts = list(
            accumulate((not character.isspace() for character in output), initial=0)
        )
        self._min_word_counts = _count_required_words(masked)
        self._fixed_ranges: dict[int, CharRange] = {}  # by the index of a pair around part of a word
        self._set_words(_find_output_words(output, matches))
        self._split_words_like_source()
        self._split_longest_words()
        self._range_word_counts = _compute_range_sums(self._is_alphanumeric)
        is_placeholder = [
            any(item.start <= start < item.end for item in matches) for start, _ in self.word_ranges
        ]
        self._range_has_text = (
            _compute_range_sums(self._is_alphanumeric & ~np.array(is_placeholder, np.bool_)) > 0
        )
        self._ends = np.arange(len(self.word_ranges) + 1)
        self._starts = self._ends[:, None]

    def position_tags(
        self, start_pair: int, end_pair: int, start_word: int, end_word: int
    ) -> Iterator[_TagPosition]:
        """Yield, in output order, the tags of the pairs `start_pair:end_pair` among the given words.

        The outermost pairs greedily take disjoint ranges, and nested pairs are positioned inside those.
        """
        if start_pair == end_pair:
            return
        pairs = self._masked.tag_pairs
        min_counts = self._min_word_counts
        indices = _find_outermost_indices(pairs, start_pair, end_pair)
        scores_by_index = {index: self._score_words(index) for index in indices}
        # The most constrained pairs choose first. One that continues in another sentence has a fixed end.
        indices.sort(
            key=lambda index: (
                _get_open_side(pairs[index]) == 0,
                _NESTED_PAIR_SCORE not in scores_by_index[index],
                -min_counts[index],
                index,
            )
        )
        word_scores = np.array([scores_by_index[index] for index in indices])
        # A word counts against a pair if it is better evidence for a sibling.
        best_scores = word_scores.max(axis=0)
        word_scores -= np.where((word_scores < best_scores) & (word_scores > 0), best_scores, 0.0)
        spare_count = self._range_word_counts[start_word, end_word] - sum(min_counts[i] for i in indices)
        is_available = (start_word <= self._starts) & (self._ends <= end_word)
        choices = []
        for index, pair_word_scores in zip(indices, word_scores, strict=True):
            extra_counts = self._range_word_counts - min_counts[index]
            missing_counts = (-extra_counts).clip(0) + (extra_counts - max(spare_count, 0)).clip(0)
            scores = self._score_ranges(pairs[index], pair_word_scores) - _EMPTINESS_PENALTY * missing_counts
            start, end = divmod(int(np.where(is_available, scores, -np.inf).argmax()), len(self._ends))
            spare_count -= extra_counts[start, end]
            side = _get_open_side(pairs[index])  # not even an empty range fits on an open side
            is_available &= ((self._ends <= start) & (side >= 0)) | ((end <= self._starts) & (side <= 0))
            choices.append((side, start, end, index))
        for _, start, end, index in sorted(choices):
            pair = pairs[index]
            yield _TagPosition(start, pair.opening or "", is_closing=False)
            yield from self.position_tags(pair.first_nested_index, index, start, end)
            yield _TagPosition(end, pair.closing or "", is_closing=True, replaces_space=pair.replaces_space)

    def _set_words(self, word_ranges: list[CharRange]) -> None:
        self.word_ranges = word_ranges
        self._is_alphanumeric = np.array(
            [has_alphanumeric(self._output[start:end]) for start, end in word_ranges], np.bool_
        )

    def _split_word(self, word_index: int, offsets: list[int]) -> None:
        words = self.word_ranges
        parts = pairwise(sorted({*words[word_index], *offsets}))
        self._set_words([*words[:word_index], *parts, *words[word_index + 1 :]])

    def _find_grapheme_offsets(self, word_index: int) -> list[int]:
        """Return the offsets at which a word can be split, and its ends. A placeholder cannot be split."""
        start, end = self.word_ranges[word_index]
        if any(match.start < end and start < match.end for match in self._matches):
            return [start, end]
        return [start, *(match.end() for match in _GRAPHEME.finditer(self._output, start, end))]

    def _split_words_like_source(self) -> None:
        """Split the translation of a word that has a drop capital, or that several pairs share."""
        source, pairs = self._masked.text, self._masked.tag_pairs
        leaf_indices = (
            index
            for index, pair in enumerate(pairs)
            if self._min_word_counts[index]
            and pair.first_nested_index == index
            and pair.opening
            and pair.closing
        )
        for (start, end), group in groupby(leaf_indices, lambda index: _widen_to_words(source, pairs[index])):
            indices = list(group)
            is_initial = pairs[indices[0]].end == start + 1 < end
            if (len(indices) == 1 and not is_initial) or not self._is_alphanumeric.any():
                continue
            scores = (
                -np.arange(len(self.word_ranges))
                if is_initial and not start
                else self._score_words(indices[0])
            )
            word_index = int(np.where(self._is_alphanumeric, scores, -np.inf).argmax())
            offsets = self._find_grapheme_offsets(word_index)
            scale = (len(offsets) - 1) / (end - start)
            ranges = [
                (
                    offsets[1 if is_initial and offset == start + 1 else round((offset - start) * scale)]
                    for offset in (pairs[index].start, pairs[index].end)
                )
                for index in indices
            ]
            fixed_ranges = {
                index: (left, right)
                for index, (left, right) in zip(indices, ranges, strict=True)
                if left < right
            }
            if len(fixed_ranges) == len(indices):
                self._fixed_ranges |= fixed_ranges
                self._split_word(word_index, [offset for item in fixed_ranges.values() for offset in item])

    def _split_longest_words(self) -> None:
        """Halve words until each pair can have one, as when two words are translated by a compound."""
        indices = _find_outermost_indices(self._masked.tag_pairs, 0, len(self._masked.tag_pairs))
        for _ in range(sum(self._min_word_counts[index] for index in indices) - self._is_alphanumeric.sum()):
            candidates = [(self._find_grapheme_offsets(i), i) for i in range(len(self.word_ranges))]
            offsets, word_index = max(candidates, key=lambda item: len(item[0]), default=([], 0))
            if len(offsets) > 2:
                self._split_word(word_index, [offsets[len(offsets) // 2]])

    def _score_ranges(self, pair: TagPair, word_scores: Float64Array) -> Float64Array:
        """Score each range of words as the content of a pair. An impossible range scores -inf."""
        source = self._masked.text
        word_count = len(self.word_ranges)
        scores = _compute_range_sums(word_scores)
        scores -= _DISTANCE_PENALTY * abs(self._ends - pair.end / len(source) * word_count)
        content = source[pair.start : pair.end]
        # This is less than a missing word costs, so that a pair with tags takes precedence over one without.
        scores[(self._range_word_counts > 0) != has_alphanumeric(content)] -= _EMPTINESS_PENALTY / 2
        placeholders = (item for item in self._masked.placeholders if pair.start <= item.start < pair.end)
        if sum(map(str.isalnum, content)) > sum(
            sum(map(str.isalnum, item.model_text)) for item in placeholders
        ):
            scores[~self._range_has_text] -= _EMPTINESS_PENALTY / 4
        if source_word_count := _count_words(source):
            expected_count = _count_words(content) / source_word_count * self._range_word_counts[0, -1]
            scores -= _LENGTH_PENALTY * abs(self._range_word_counts - expected_count)
        if content.strip():
            scores[self._starts == self._ends] -= _EMPTY_RANGE_PENALTY
        is_possible = self._starts <= self._ends
        if pair.opening is None:
            is_possible &= self._starts == 0
        if pair.closing is None:
            is_possible &= self._ends == word_count
        return np.where(is_possible, scores, -np.inf)

    def _score_words(self, pair_index: int) -> Float64Array:
        """Score each word. A positive score is evidence that the word belongs inside the pair."""
        pair = self._masked.tag_pairs[pair_index]
        words, counts = self.word_ranges, self._non_space_counts
        inside_log_probs, outside_log_probs = self._log_probs[2 * pair_index : 2 * pair_index + 2]
        sums = _compute_prefix_sums(inside_log_probs - outside_log_probs).tolist()
        log_ratios = np.array([sums[counts[end]] - sums[counts[start]] for start, end in words])
        # The model predicts punctuation poorly. A mark is included if the source had it inside the pair, or
        # if it lies between two included words.
        enclosed_text = self._masked.text[pair.start : pair.end]
        punctuation_scores = [
            _INCLUSION_THRESHOLD if self._output[start:end] in enclosed_text else -2 * _DISTANCE_PENALTY
            for start, end in words
        ]
        word_scores = log_ratios.clip(-_MAX_WORD_SCORE, _MAX_WORD_SCORE) - _INCLUSION_THRESHOLD
        scores = np.where(self._is_alphanumeric, word_scores, punctuation_scores)
        if pair_index in self._fixed_ranges:
            scores[:] = -_PLACEHOLDER_SCORE
        anchors = [
            (start, item.start, _NESTED_PAIR_SCORE if contains_codes(item.span) else _PLACEHOLDER_SCORE)
            for start, _, item in self._matches
        ]
        anchors += [
            (start, self._masked.tag_pairs[index].start, _PLACEHOLDER_SCORE)
            for index, (start, _) in self._fixed_ranges.items()
        ]
        for output_offset, source_offset, score in anchors:
            word_index = bisect_right(words, output_offset, key=lambda word: word[0]) - 1
            scores[word_index] = score if pair.start <= source_offset < pair.end else -score
        return scores


def _count_words(text: str) -> int:
    return sum(map(has_alphanumeric, _WORD.findall(text)))


def _find_outermost_indices(pairs: Sequence[TagPair], start: int, end: int) -> list[int]:
    indices = []
    while end > start:
        indices.append(end - 1)
        end = pairs[end - 1].first_nested_index
    return indices


def _count_required_words(masked: MaskedSentence) -> list[int]:
    """Return for each pair the number of output words that it needs so that no pair of tags is empty."""
    counts: list[int] = []
    for index, pair in enumerate(masked.tag_pairs):
        nested_indices = _find_outermost_indices(masked.tag_pairs, pair.first_nested_index, index)
        # A pair can also record the word before a footnote, or capitals. Neither is worth splitting a word.
        has_tags = pair.opening is None or pair.opening[:1] not in ("", "\0")
        has_words = has_tags and has_alphanumeric(masked.text[pair.start : pair.end])
        counts.append(max(has_words, sum(counts[nested] for nested in nested_indices)))
    return counts


def _compute_prefix_sums(values: NDArray[Any]) -> Float64Array:
    sums = np.zeros(len(values) + 1)
    np.add.accumulate(values, dtype=np.float64, out=sums[1:])
    return sums


def _compute_range_sums(values: NDArray[Any]) -> Float64Array:
    """Return the matrix whose entry [start, end] is the sum of `values[start:end]`."""
    sums = _compute_prefix_sums(values)
    return sums - sums[:, None]


def _get_open_side(pair: TagPair) -> int:
    """Return -1 if `pair` opens in an earlier sentence, 1 if it closes in a later one, and otherwise 0."""
    if pair.opening is None:
        return -1
    return 1 if pair.closing is None else 0


def _find_output_words(output: str, matches: Sequence[PlaceholderMatch]) -> list[CharRange]:
    """Return the ranges between which a tag can be inserted. A placeholder counts as one word."""
    inner_offsets = {offset for start, end, _ in matches for offset in range(start + 1, end)}
    words: list[CharRange] = []
    for match in _WORD.finditer(output):
        start = words.pop()[0] if match.start() in inner_offsets else match.start()
        words.append((start, match.end()))
    return words
