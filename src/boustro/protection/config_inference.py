"""Inferring from the training pairs which spans a model should protect."""

import re
from collections.abc import Sequence
from statistics import fmean

from boustro.data.corpus import Pair
from boustro.data.task_detection import is_sentence_aligned, is_single_word_data
from boustro.protection.numbers.localization import find_number, get_number_pattern
from boustro.protection.span_patterns import find_spans
from boustro.protection.spans import LITERAL, NUMBER, SPAN_KINDS, ProtectedSpan
from boustro.special_tokens import PLACEHOLDER_TOKENS
from boustro.system.spooled_list import sample_evenly
from boustro.text.words import has_alphanumeric, split_words

_KIND_SAMPLE_SIZE = 1000  # pairs
_NUMBER_PATTERN_SAMPLE_SIZE = 10_000
_MAX_SPANS_PER_SOURCE = 10  # of each kind, that are looked up in the target
_MAX_SPANS_PER_WORD = 0.4

# Protection is disabled for a kind or pattern that occurs often enough, and that the targets rarely preserve.
_MIN_OCCURRENCE_COUNT = 10
_MIN_SOURCE_FRACTION = 0.1
_MIN_PRESERVED_FRACTION = 0.25


def infer_protection(pairs: Sequence[Pair], language: str | None) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """Return the span kinds to protect, and the number patterns to leave unprotected."""
    kinds = infer_protected_kinds(pairs, language)
    return kinds, infer_unprotected_number_patterns(pairs, language) if NUMBER in kinds else ()


def infer_protected_kinds(pairs: Sequence[Pair], language: str | None) -> tuple[str, ...]:
    """Return the span kinds that the task preserves. A title may omit numbers, and a spoken form digits."""
    sample = sample_evenly(pairs, _KIND_SAMPLE_SIZE)
    if not is_sentence_aligned(pairs, language) or is_single_word_data([source for source, _ in sample]):
        return ()
    # For each kind, the fraction of its spans that the target preserves, per source that has any.
    preserved_fractions: dict[str, list[float]] = {kind: [] for kind in SPAN_KINDS}
    span_count = word_count = 0
    for source, target in sample:
        spans = find_spans(source)
        for kind in {span.kind for span in spans}:
            spans_of_kind = [span for span in spans if span.kind == kind][:_MAX_SPANS_PER_SOURCE]
            preserved_fractions[kind].append(
                fmean(_is_preserved(span, target, language) for span in spans_of_kind)
            )
        span_count += sum(span.kind in (LITERAL, NUMBER) for span in spans)
        word_count += sum(has_alphanumeric(word.text) for word in split_words(source))
    if span_count > _MAX_SPANS_PER_WORD * word_count:  # the task is about the spans, as in sorting digits
        return ()
    # A rare kind stays protected: a few omissions by a translator say nothing about the task.
    min_source_count = max(_MIN_OCCURRENCE_COUNT, _MIN_SOURCE_FRACTION * len(sample))
    return tuple(
        kind
        for kind, fractions in preserved_fractions.items()
        if len(fractions) < min_source_count or sum(fractions) > _MIN_PRESERVED_FRACTION * len(fractions)
    )


def infer_unprotected_number_patterns(pairs: Sequence[Pair], language: str | None = None) -> tuple[str, ...]:
    """Return the number patterns whose digits the targets rarely preserve, as when `5月` becomes `May`."""
    outcomes_by_pattern: dict[str, list[bool]] = {}  # whether each occurrence was preserved
    for source, target in sample_evenly(pairs, _NUMBER_PATTERN_SAMPLE_SIZE):
        if not re.search(r"\d", source):
            continue
        for span in find_spans(source):
            if pattern := get_number_pattern(span, source):
                outcomes_by_pattern.setdefault(pattern, []).append(_is_preserved(span, target, language))
    return tuple(
        pattern
        for pattern, outcomes in sorted(outcomes_by_pattern.items())
        if len(outcomes) >= _MIN_OCCURRENCE_COUNT and sum(outcomes) <= _MIN_PRESERVED_FRACTION * len(outcomes)
    )


def _is_preserved(span: ProtectedSpan, target: str, language: str | None) -> bool:
    return bool(find_number(span.text, target, language)) if span.kind == NUMBER else span.text in target


def has_sentinels_in_targets(pairs: Sequence[Pair]) -> bool:
    """Return whether a target has a placeholder token that its source lacks.

    The tokens are then unusable as placeholders, which a model must only ever copy.
    """
    return any(
        token in target and token not in source
        for source, target in sample_evenly(pairs, _KIND_SAMPLE_SIZE)
        for token in PLACEHOLDER_TOKENS
    )
