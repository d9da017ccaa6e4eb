"""Word-level statistics of the training pairs. All keys are words as `normalize_word` returns them."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from boustro.text.words import normalize_word


class SourceEntry(NamedTuple):
    """The statistics of a source word in the aligned pairs."""

    occurrence_count: int = 0
    translated_count: int = 0  # occurrences with a target word of their own
    predicted_count: int = 0  # those of them whose target word the other pairs make a strong link
    link_counts: Mapping[str, int] = {}  # by target word, most frequent first

    def merge_counts(self, other: SourceEntry) -> SourceEntry:
        return SourceEntry(
            self.occurrence_count + other.occurrence_count,
            self.translated_count + other.translated_count,
            self.predicted_count + other.predicted_count,
            _add_counts(self.link_counts, other.link_counts),
        )


class TargetEntry(NamedTuple):
    """The statistics of a target word in the aligned pairs."""

    occurrence_count: int = 0
    linked_count: int = 0  # occurrences with any link
    link_counts: Mapping[str, int] = {}  # of the strong links only, by source word

    def merge_counts(self, other: TargetEntry) -> TargetEntry:
        return TargetEntry(
            self.occurrence_count + other.occurrence_count,
            self.linked_count + other.linked_count,
            _add_counts(self.link_counts, other.link_counts),
        )


@dataclass(frozen=True, kw_only=True, eq=False)
class Lexicon:
    """The source vocabulary of a model, and how the training pairs translate it."""

    source_counts: Mapping[str, int] = field(default_factory=dict)  # in all pairs, aligned or not
    # False if the model has other knowledge of words, as a fine-tuned checkpoint has.
    is_vocabulary_complete: bool = True
    copied_shapes: tuple[str, ...] = ()  # this field and the next are those of `infer_copying`
    copied_words: frozenset[str] = frozenset()

    # As detected in the pairs, for a model that declares no languages.
    source_lang: str | None = None
    target_lang: str | None = None

    aligned_pair_count: int = 0
    unchanged_pair_count: int = 0  # aligned pairs whose target has the same words as its source
    source_entries: Mapping[str, SourceEntry] = field(default_factory=dict)
    target_entries: Mapping[str, TargetEntry] = field(default_factory=dict)
    length_ratio: float = 1.0  # characters in target words, per character in source words
    word_count_ratio: float = 1.0
    # The pointwise mutual information of two consecutive target word classes, unless it is near 0. A class is
    # a frequent word, a frequent result of `get_suffix_class`, `OTHER_WORDS` or `SENTENCE_BOUNDARY`.
    bigram_pmi: Mapping[str, Mapping[str, float]] = field(default_factory=dict)
    # The omission score that few complete translations exceed, or `None` if there are too few pairs to tell.
    omission_threshold: float | None = None

    def get_source_count(self, word: str) -> int:
        """Return how often `word` occurs in the training sources, in any case."""
        return self.source_counts.get(normalize_word(word), 0)

    def is_unknown(self, word: str) -> bool:
        """Return whether the model is known never to have seen the source word `word`."""
        return self.is_vocabulary_complete and not self.get_source_count(word)

    def get_translations(self, word: str) -> dict[str, float]:
        """Map each translation of `word` to the fraction of its occurrences, most frequent first."""
        entry = self.source_entries.get(normalize_word(word), SourceEntry())
        return {target: count / entry.occurrence_count for target, count in entry.link_counts.items()}


SENTENCE_BOUNDARY = ""
OTHER_WORDS = "*"


def get_suffix_class(word: str) -> str:
    return OTHER_WORDS + word[-2:]


def merge_lexicons(base: Lexicon, new: Lexicon) -> Lexicon:
    """Return the lexicon of a fine-tuned model. Counts are added, and the larger sample decides the rest."""
    return replace(
        max(base, new, key=lambda lexicon: lexicon.aligned_pair_count),
        source_counts=_add_counts(base.source_counts, new.source_counts),
        is_vocabulary_complete=base.is_vocabulary_complete and new.is_vocabulary_complete,
        copied_shapes=tuple(dict.fromkeys(base.copied_shapes + new.copied_shapes)),
        copied_words=base.copied_words | new.copied_words,
        aligned_pair_count=base.aligned_pair_count + new.aligned_pair_count,
        unchanged_pair_count=base.unchanged_pair_count + new.unchanged_pair_count,
        source_entries=_add_entries(base.source_entries, new.source_entries),
        target_entries=_add_entries(base.target_entries, new.target_entries),
    )


def _add_counts(first: Mapping[str, int], second: Mapping[str, int]) -> dict[str, int]:
    return dict((Counter(first) + Counter(second)).most_common())


def _add_entries[T: (SourceEntry, TargetEntry)](base: Mapping[str, T], new: Mapping[str, T]) -> dict[str, T]:
    entries = dict(base)
    for word, entry in new.items():
        entries[word] = entries[word].merge_counts(entry) if word in entries else entry
    return entries
