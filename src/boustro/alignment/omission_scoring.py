"""Scoring how likely a translation is to lack a source word, from the statistics of a lexicon.

Each target word first claims one source word with which it has a strong link. A source word that stays
unclaimed is omitted, or it has one of three explanations: translators often drop it, an unclaimed target word
paraphrases it, or it is part of a claimed target word such as a compound. The omission and each explanation
have a log-linear weight, and the odds of the omission are its weight over the sum of the others.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from itertools import islice, repeat
from math import exp, log, sqrt, sumprod
from operator import itemgetter
from typing import NamedTuple

from rapidfuzz import fuzz

from boustro.alignment.lexicon import (
    OTHER_WORDS,
    SENTENCE_BOUNDARY,
    Lexicon,
    SourceEntry,
    TargetEntry,
    get_suffix_class,
)
from boustro.alignment.word_keys import measure_word_length

type Features = tuple[float, ...]

# These weights are the same for all languages. `benchmarks/omission_check.py --fit` estimates them.
# fmt: off
WEIGHTS: dict[str, Features] = {
    "omitted": (
        -0.86, -0.33, -0.11, -0.46, 0.43, 0.04, -0.27, 0.66, -0.75, 2.31, -0.32, 0.12, 0.64, -0.2, 0.12,
        -0.29, -0.5,
    ),
    "dropped": (
        1.93, 0.14, 0.08, 0.75, -1.1, 1.53, -0.96, -0.47, 0.68, 4.8, 0.4, 0.65, -0.1, -0.04, 0.04, 0.14,
        -0.07,
    ),
    "paraphrase": (
        0.88, -0.07, -0.25, 2.8, 0.13, 2.84, -0.35, -0.3, -0.9, 0.91, 0.12, -0.46, -0.68, 0.94, 1.37, 6.38,
    ),
    "compound": (-1.95, 0.26, 0.19, 5.71, 0.59, 2.66, -0.65, -0.52, 1.85, 0.14, 0.54, 0.39),
    "sentence": (0.94, 0.23, -0.04, -0.88, 0.4, -0.16),
}
# fmt: on
BASE_ODDS = 0.1  # of an omission that no unclaimed word accounts for

_MAX_WORD_COUNT = 250  # per side, because time grows with the product of the two lengths
# A word that is translated less often is never an omission. The minimum rises with the word's frequency,
# which excludes most function words.
_MIN_TRANSLATED_FRACTION = 0.45
_MIN_FREQUENT_TRANSLATED_FRACTION = 0.85
_MAX_FREQUENCY = 0.1  # occurrences per pair, above which words count as equally frequent
_PRIOR_COUNT = 2  # the weight of the three prior fractions, in occurrences
_PRIOR_TRANSLATED_FRACTION = 0.7
_PRIOR_PREDICTED_FRACTION = 0.3
_PRIOR_LINKED_FRACTION = 0.8
_MAX_USUAL_TRANSLATIONS = 6
_MIN_USUAL_LINK_FRACTION = 0.02  # of the occurrences of either word
_MIN_SIMILARITY = 45  # percent
_SHORT_WORD_LENGTH = 3
_MIN_COMPOUND_LENGTH = 6
_MIN_STEM_LENGTH = 4
_MAX_SUFFIX_LENGTH = 2
# A word is reported if it has these odds, or this fraction of the highest odds in the sentence.
_MIN_REPORTED_ODDS = 0.5
_MIN_REPORTED_ODDS_FRACTION = 0.3
_CACHE_SIZE = 1 << 15  # words


class OmissionScore(NamedTuple):
    score: float  # the log odds that the translation has an omission
    source_indices: tuple[int, ...] = ()  # of the words that are most likely to be omitted


_NO_UNMATCHED_WORDS = OmissionScore(log(BASE_ODDS))


class _SourceWord(NamedTuple):
    """What the lexicon says of a source word that is usually translated."""

    occurrence_count: int
    link_counts: Mapping[str, int]
    translation_length: float  # the mean, in characters
    translations: list[str]  # the usual ones
    stems: set[str]  # of the word itself and of its usual translations
    features: Features
    explanation_features: Features


class WordMatching(NamedTuple):
    """A one-to-one matching of the words of a pair. An unmatched word has the index -1."""

    source: Sequence[str]
    target: Sequence[str]
    target_indices: list[int]  # by source word
    source_indices: list[int]  # by target word


class UnmatchedWord(NamedTuple):
    """A source word that is usually translated, and that no target word claims."""

    source_index: int
    statistics: _SourceWord
    # The target indices of the nearest matched source words on each side, or of the sentence boundaries.
    left_index: int
    right_index: int
    features: Features


class OmissionScorer:
    """Scores translations with one lexicon. Sentences are lists of normalized words, without punctuation."""

    def __init__(self, lexicon: Lexicon) -> None:
        self._lexicon = lexicon
        self._frequent_count = _MAX_FREQUENCY * lexicon.aligned_pair_count + 1
        self._get_source_word = lru_cache(_CACHE_SIZE)(self._describe_source_word)
        self._get_target_entry = lru_cache(_CACHE_SIZE)(self._read_target_entry)
        self._get_target_features = lru_cache(_CACHE_SIZE)(self._compute_target_features)
        self._get_bigram_pmi = lru_cache(_CACHE_SIZE)(lexicon.bigram_pmi.get)
        self._get_word_class = lru_cache(_CACHE_SIZE)(self._find_word_class)

    def score_translation(
        self, source: Sequence[str], target: Sequence[str], threshold: float | None = None
    ) -> OmissionScore:
        """Score `target`. With `threshold`, the score may only be a bound on the correct side of it."""
        if max(len(source), len(target)) > _MAX_WORD_COUNT:
            return _NO_UNMATCHED_WORDS
        matching = self.match_words(source, target)
        if not (words := self.find_unmatched_words(matching)):
            return _NO_UNMATCHED_WORDS
        scale = exp(sumprod(WEIGHTS["sentence"], self.compute_sentence_features(matching, len(words))))
        max_odds = 0.0 if threshold is None else exp(threshold)
        # Until the explanations of a word are searched, its odds are an upper bound.
        bounds = []
        for word in words:
            dropped = exp(sumprod(WEIGHTS["dropped"], word.features))
            bounds.append((scale * exp(sumprod(WEIGHTS["omitted"], word.features)) / dropped, dropped, word))
        bounds.sort(key=itemgetter(0), reverse=True)
        total_odds = scale * BASE_ODDS
        pending_odds = sum(map(itemgetter(0), bounds))
        odds_by_index: dict[int, float] = {}
        min_reported_odds = 0.0
        for bound, dropped, word in bounds:
            if total_odds + pending_odds <= max_odds:
                return OmissionScore(log(total_odds + pending_odds))
            if total_odds > max_odds > 0 and bound < min_reported_odds:
                break
            explained = 0.0
            for kind, features in self.find_explanations(matching, word):
                explained += exp(sumprod(WEIGHTS[kind], features))
            odds = odds_by_index[word.source_index] = bound * dropped / (dropped + explained)
            total_odds += odds
            pending_odds -= bound
            min_reported_odds = min(
                max(min_reported_odds, _MIN_REPORTED_ODDS_FRACTION * odds), _MIN_REPORTED_ODDS
            )
        indices = [index for index, odds in odds_by_index.items() if odds >= min_reported_odds]
        return OmissionScore(log(total_odds), tuple(sorted(indices)))

    def has_counterpart(self, source_word: str, target_words: Iterable[str]) -> bool:
        """Return whether one of `target_words` has a strong link to `source_word`, or one of its stems."""
        statistics = self._get_source_word(source_word)
        stems = statistics.stems if statistics else ()
        return any(
            source_word in self._get_target_entry(word).link_counts or any(map(word.__contains__, stems))
            for word in target_words
        )

    def match_words(self, source: Sequence[str], target: Sequence[str]) -> WordMatching:
        """Let each target word claim a source word, preferring a frequent link and the next position."""
        free_indices: dict[str, list[int]] = {}
        for index, word in enumerate(source):
            free_indices.setdefault(word, []).append(index)
        target_indices = [-1] * len(source)
        source_indices = [-1] * len(target)
        next_index = 0
        for target_index, (_, _, link_counts) in enumerate(map(self._get_target_entry, target)):
            best_weight, best_index = 0.0, -1
            for word in link_counts:
                if word in free_indices:
                    for index in free_indices[word]:
                        if (weight := link_counts[word] / (1 + abs(index - next_index))) > best_weight:
                            best_weight, best_index = weight, index
            if best_weight:
                free_indices[source[best_index]].remove(best_index)
                target_indices[best_index] = target_index
                source_indices[target_index] = best_index
                next_index = best_index + 1
        return WordMatching(source, target, target_indices, source_indices)

    def find_unmatched_words(self, matching: WordMatching) -> list[UnmatchedWord]:
        source, target, target_indices, _ = matching
        words = []
        pmi_values: list[float] = []  # item i + 1 is that of the bigram that starts at target word i
        left_index = -1
        for index, target_index in enumerate(target_indices):
            if target_index >= 0:
                left_index = target_index
                continue
            if not (statistics := self._get_source_word(source[index])):
                continue
            right_index = len(target)
            for other_index in target_indices[index + 1 :]:
                if other_index >= 0:
                    right_index = other_index
                    break
            pmi_values = pmi_values or self._look_up_bigrams(target)
            start, end = (left_index, right_index) if left_index < right_index else (right_index, left_index)
            features = (
                *statistics.features,
                source.count(source[index]) > 1,
                index > 0 and target_indices[index - 1] < 0,
                index + 1 < len(source) and target_indices[index + 1] < 0,
                right_index - left_index == 1,
                right_index < left_index,
                max(0, min(right_index - left_index - 1, 3)),
                # An unusual bigram, such as an article before a preposition, shows a gap in the target.
                min(pmi_values[left_index + 1], pmi_values[right_index]),
                min(0.0, *pmi_values[max(0, start) : end + 2]),
            )
            words.append(UnmatchedWord(index, statistics, left_index, right_index, features))
        return words

    def find_explanations(
        self, matching: WordMatching, word: UnmatchedWord
    ) -> Iterator[tuple[str, Features]]:
        """Yield the kind and the features of each target word that may translate `word`."""
        source, target, _, source_indices = matching
        index, statistics, left_index, right_index, _ = word
        count, link_counts, translation_length, translations, stems, _, source_features = statistics
        present_stems = [*filter(" ".join(target).__contains__, stems)]
        for target_index, owner_index in enumerate(source_indices):
            target_word = target[target_index]
            is_linked = target_word in link_counts
            has_stem = bool(present_stems) and any(map(target_word.__contains__, present_stems))
            if owner_index >= 0:
                is_neighbor = -1 <= owner_index - index <= 1
                is_possible = (
                    is_linked
                    or has_stem
                    or (is_neighbor and measure_word_length(target_word) >= _MIN_COMPOUND_LENGTH)
                )
                if not is_possible or source[owner_index] == source[index]:
                    continue
            log_count, rarity, frequency, log_unlinked_fraction = self._get_target_features(target_word)
            if frequency == 1 and not is_linked:
                continue
            link_count = link_counts[target_word] if is_linked else 0
            # A usual translation that is claimed or weak is no inflected form.
            is_inflected = has_stem and 5 * link_count <= count
            link_features = (True, log(link_count / (count + 1))) if is_linked else (False, 0.0)
            shared_features = (*source_features, *link_features, is_inflected, log_count, rarity)
            if owner_index >= 0:
                extra_length = len(target_word) - len(source[owner_index]) * self._lexicon.length_ratio
                features: Features = (
                    *shared_features,
                    is_neighbor,
                    max(0, min(extra_length, 6)),
                    log(measure_word_length(target_word)),
                    log(link_count) - log_count if is_linked else 0.0,
                )
                yield "compound", features
                continue
            similarity = max(map(fuzz.ratio, repeat(target_word), translations), default=0)
            features = (
                *shared_features,
                log(min(abs(target_index - left_index), abs(target_index - right_index))),
                left_index < target_index < right_index,
                frequency,
                log_unlinked_fraction,
                abs(log(measure_word_length(target_word) / translation_length)),
                1 / (count + 1),
                max(0.0, fuzz.ratio(target_word, source[index]) - _MIN_SIMILARITY) / 100,
                max(0.0, similarity - _MIN_SIMILARITY) / 100,
            )
            yield "paraphrase", features

    def compute_sentence_features(self, matching: WordMatching, unmatched_count: int) -> Features:
        source, target, _, source_indices = matching
        expected_length = len("".join(source)) * self._lexicon.length_ratio
        return (
            1.0,
            (expected_length - len("".join(target))) / sqrt(expected_length),
            (len(source) * self._lexicon.word_count_ratio - len(target)) / sqrt(len(source)),
            log(len(source)),
            log(1 + unmatched_count),
            log(1 + source_indices.count(-1)),
        )

    def _look_up_bigrams(self, target: Sequence[str]) -> list[float]:
        classes = [SENTENCE_BOUNDARY, *map(self._get_word_class, target), SENTENCE_BOUNDARY]
        rows = map(self._get_bigram_pmi, classes)
        return [row.get(name, 0.0) if row else 0.0 for row, name in zip(rows, classes[1:], strict=False)]

    def _find_word_class(self, word: str) -> str:
        classes = self._lexicon.bigram_pmi
        if word in classes:
            return word
        return get_suffix_class(word) if get_suffix_class(word) in classes else OTHER_WORDS

    def _read_target_entry(self, word: str) -> TargetEntry:
        """Return the entry of `word`, with a link to the same word in the source."""
        entries = self._lexicon.target_entries
        count, linked_count, link_counts = entries[word] if word in entries else (0, 0, {})
        return TargetEntry(count, linked_count, {word: 1, **link_counts})

    def _compute_target_features(self, word: str) -> Features:
        count, linked_count, _ = self._get_target_entry(word)
        return (
            log(count + 1),
            1 / (count + 1),
            min(1.0, count / self._frequent_count),
            log(1 - _smooth_fraction(linked_count, count, _PRIOR_LINKED_FRACTION)),
        )

    def _describe_source_word(self, word: str) -> _SourceWord | None:
        """Return `None` for a word that translators drop too often for that to be an omission."""
        count, translated_count, predicted_count, link_counts = (
            self._lexicon.source_entries.get(word) or SourceEntry()
        )
        translated_fraction = _smooth_fraction(translated_count, count, _PRIOR_TRANSLATED_FRACTION)
        frequency = min(1.0, count / self._frequent_count)
        extra_fraction = frequency * (_MIN_FREQUENT_TRANSLATED_FRACTION - _MIN_TRANSLATED_FRACTION)
        if translated_fraction < _MIN_TRANSLATED_FRACTION + extra_fraction:
            return None
        counts, lengths = link_counts.values(), [*map(measure_word_length, link_counts)]
        link_total = sum(counts) + 1
        translation_length = (sumprod(lengths, counts) + measure_word_length(word)) / link_total
        translations = [
            other
            for other, link_count in islice(link_counts.items(), _MAX_USUAL_TRANSLATIONS)
            if link_count >= _MIN_USUAL_LINK_FRACTION * max(count, self._get_target_entry(other)[0])
        ]
        stems = {
            other[: max(_MIN_STEM_LENGTH, len(other) - _MAX_SUFFIX_LENGTH)]
            for other in (word, *translations)
            if measure_word_length(other) >= _SHORT_WORD_LENGTH
        }
        explanation_features = 1.0, log(1 - translated_fraction), log(count + 1)
        features = (
            *explanation_features,
            log(1 - _smooth_fraction(predicted_count, count, _PRIOR_PREDICTED_FRACTION)),
            1 / (count + 1),
            frequency,
            log(measure_word_length(word)),
            log(translation_length),
            sumprod(map(_SHORT_WORD_LENGTH.__ge__, lengths), counts) / link_total,
        )
        return _SourceWord(
            count, link_counts, translation_length, translations, stems, features, explanation_features
        )


def _smooth_fraction(count: int, total: int, prior_fraction: float) -> float:
    return (count + prior_fraction * _PRIOR_COUNT) / (total + _PRIOR_COUNT)
