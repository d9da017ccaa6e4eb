"""Preparing fuzzy matches to guide a model: selecting the relevant part, and masking it like the input."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import cycle

from boustro.formats.segment import Segment
from boustro.memory.adaptation.codes import collapse_spaces
from boustro.memory.match import MemoryMatch
from boustro.messages.accelerators import extract_accelerator
from boustro.protection.numbers.localization import find_number
from boustro.protection.pair_masking import mask_text, pair_by_key
from boustro.protection.placeholder_masking import MaskedSentence, Placeholder
from boustro.protection.segmentation import segment_text
from boustro.protection.span_detection import ProtectionConfig, find_segment_spans
from boustro.protection.span_patterns import find_spans
from boustro.protection.spans import LITERAL, NUMBER, TAG, TERM, ProtectedSpan
from boustro.rule_based.dictionary import Dictionary
from boustro.text.edits import CharRange, TextEdit, select_disjoint_ranges
from boustro.text.lexical_constraints import LexicalConstraint

_MIN_PART_SIMILARITY = 30  # below it, a sentence has no counterpart in the match of its text
_MAX_SENTENCE_SHIFT = 5  # between a sentence's relative position in its text and in the match
_MIN_TARGET_OVERLAP = 0.3  # of the shorter of a source sentence and a target sentence, by relative offsets


def remove_accelerator(match: MemoryMatch, text: str, config: ProtectionConfig) -> MemoryMatch:
    """Return `match` without its keyboard accelerator, unless the label `text` may have one too."""
    source, accelerator = extract_accelerator(match.source, config.source_lang)
    if not accelerator or accelerator.marker in text:
        return match
    target = extract_accelerator(match.target, config.target_lang)[0]
    return replace(match, source=source, target=target.replace(accelerator.marker, ""))


def split_match(
    match: MemoryMatch, sentences: Sequence[str], config: ProtectionConfig
) -> list[MemoryMatch | None]:
    """Return the part of `match`, which is that of a whole text, that resembles each of its `sentences`."""
    from boustro.memory.tokens import compute_similarity  # imports Numba

    sources = segment_text(match.source, [], config.source_lang, at_sentences=True)
    targets = segment_text(match.target, [], config.target_lang, at_sentences=True)
    scale = len(match.target) / len(match.source)

    def find_target(index: int) -> str:
        overlapping = targets[index : index + 1]
        if len(sources) != len(targets):
            start, end = sources[index].start * scale, sources[index].end * scale
            overlapping = [
                item
                for item in targets
                if min(end, item.end) - max(start, item.start)
                >= _MIN_TARGET_OVERLAP * min(end - start, item.end - item.start)
            ]
        return match.target[overlapping[0].start : overlapping[-1].end] if overlapping else ""

    source_texts = [match.source[item.start : item.end] for item in sources]
    parts: list[MemoryMatch | None] = []
    for position, sentence in enumerate(sentences):
        center = position * len(sources) // len(sentences)
        indices = range(len(sources))[max(0, center - _MAX_SENTENCE_SHIFT) : center + _MAX_SENTENCE_SHIFT + 1]
        similarity, index = max((compute_similarity(sentence, source_texts[i]), i) for i in indices)
        target = find_target(index) if similarity >= _MIN_PART_SIMILARITY else ""
        parts.append(
            MemoryMatch(source_texts[index], target, similarity, layer=match.layer) if target else None
        )
    return parts


def mask_match(
    match: MemoryMatch,
    segment: Segment,
    masked: MaskedSentence,
    config: ProtectionConfig,
    glossary: Dictionary | None,
    copies_placeholders: bool,
) -> MemoryMatch:
    """Return `match` with the placeholders of `masked`, a sentence of `segment`, in place of its own spans.

    A span without a counterpart is removed, so that the model is not led to copy it.
    """
    if not masked.placeholders and not find_spans(match.source, config.span_kinds):
        return match
    source, spans = find_segment_spans(Segment(match.source), config, glossary, copies_placeholders)
    target = match.target
    counterparts = _find_counterparts(source, spans, segment, masked)
    source_edits = []
    spans_by_text = defaultdict(list)
    for span in spans:
        text = source[span.start : span.end]
        if placeholder := counterparts.get(span):
            source_edits.append(TextEdit(span.start, span.end, placeholder.model_text))
        elif span.is_paired_tag or span.kind == TERM or text in masked.text:
            continue
        else:
            source_edits.append(TextEdit(span.start, span.end, ""))
        spans_by_text[text].append(span)
    target_spans = find_spans(target) if any(span.is_paired_tag for span in spans) else []
    replacement_by_range = {(span.start, span.end): "" for span in target_spans if span.is_paired_tag}
    for text, equal_spans in spans_by_text.items():
        first = equal_spans[0]
        ranges = list(_find_occurrences(first.text, target)) or list(_find_occurrences(text, target))
        if not ranges and first.kind == NUMBER:
            ranges = find_number(text, target, config.source_lang)
        for char_range, span in zip(ranges, cycle(equal_spans), strict=False):
            replacement_by_range.setdefault(char_range, _get_target_text(counterparts.get(span)))
    ranges = select_disjoint_ranges(sorted(replacement_by_range, key=lambda item: (item[0], -item[1])))
    target_edits = [TextEdit(*char_range, replacement_by_range[char_range]) for char_range in ranges]
    return replace(
        match,
        source=collapse_spaces(mask_text(source, source_edits, spans)),
        target=collapse_spaces(mask_text(target, target_edits, ())),
    )


def _find_occurrences(form: str, text: str) -> Iterator[CharRange]:
    """Yield the ranges of `form` that split no word or number. A regex for each form would be much slower."""
    constraint = LexicalConstraint(form, (form,), is_term=True)
    end = 0
    while (start := text.find(form, end)) >= 0:
        end = start + len(form)
        if constraint.has_valid_boundaries(text, start, end):
            yield start, end


def _find_counterparts(
    source: str, spans: list[ProtectedSpan], segment: Segment, masked: MaskedSentence
) -> dict[ProtectedSpan, Placeholder]:
    """Pair the `spans` of `source` with the equal placeholders, and then the others by kind, in order."""
    spans = [span for span in spans if not span.is_paired_tag]
    counterparts = dict(
        pair_by_key(
            ((source[span.start : span.end], span) for span in spans),
            ((segment.expand_codes(item.source_text), item) for item in masked.placeholders),
        )
    )
    paired = set(counterparts.values())
    return counterparts | dict(
        pair_by_key(
            ((_get_kind(span), span) for span in spans if span not in counterparts),
            ((_get_kind(item.span), item) for item in masked.placeholders if item not in paired),
        )
    )


def _get_kind(span: ProtectedSpan) -> str:
    return LITERAL if span.kind == TAG else span.kind  # a document's standalone code may be a variable


def _get_target_text(placeholder: Placeholder | None) -> str:
    if not placeholder:
        return ""
    return placeholder.model_text if placeholder.is_substituted else placeholder.span.text
