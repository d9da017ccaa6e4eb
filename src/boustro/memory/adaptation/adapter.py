"""Turning the target of a match into the translation of a segment, where that is certainly right."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

from boustro.formats.inline_codes import VARIABLE
from boustro.formats.segment import MARKER, Segment, find_markers
from boustro.memory.adaptation.casing import adapt_case
from boustro.memory.adaptation.codes import collapse_spaces, encode_text_codes, expand_text_codes
from boustro.memory.adaptation.numbers import adapt_number, is_plural_form_certain
from boustro.memory.adaptation.punctuation import adapt_final_mark, split_final_mark
from boustro.memory.index_format import normalize_source
from boustro.messages.detection import find_selection_start
from boustro.protection.pair_masking import mask_text
from boustro.protection.placeholder_masking import MaskedSentence, mask_sentence
from boustro.protection.punctuation import ends_with_abbreviation
from boustro.protection.segmentation import MAX_PAIRED_TAGS, SourceSentence
from boustro.protection.span_detection import ProtectionConfig, detect_spans, find_segment_spans
from boustro.protection.spans import LITERAL, MARK, NUMBER, TAG, ProtectedSpan, split_around_spans
from boustro.text.edits import TextEdit, apply_edits, select_disjoint_ranges

_NO_BREAK_SPACES = str.maketrans("\u00a0\u202f", "  ")


class AdaptedTarget(NamedTuple):
    """The translation of a segment that a match yields."""

    text: str  # coded text
    is_exact: bool
    masked: MaskedSentence | None = None  # the segment, if its tags must still be projected onto `text`


class _Skeleton(NamedTuple):
    """A text without its spans."""

    body: str  # has a null character for each span
    final_mark: str

    @classmethod
    def from_text(cls, text: str, spans: list[ProtectedSpan]) -> "_Skeleton":
        if spans:
            text = "\0".join(split_around_spans(text, spans, 0, len(text)))
        return cls(*split_final_mark(collapse_spaces(text.translate(_NO_BREAK_SPACES))))


class MatchAdapter:
    """Adapts matches to one `segment`, which has no outer whitespace.

    Without `adapts_style`, case and punctuation must be equal, because the task may be to change them.
    """

    def __init__(self, segment: Segment, config: ProtectionConfig, adapts_style: bool) -> None:
        self._segment = segment
        self._config = config
        self._adapts_style = adapts_style
        self._text = expand_text_codes(segment)
        self._spans = detect_spans(segment.codes, config, None, self._text)
        self._skeleton = _Skeleton.from_text(self._text, self._spans)
        has_markup = segment.codes and not all(segment.codes[i].text for _, i in find_markers(segment.text))
        self._exact_source = None if has_markup else normalize_source(segment.expand_codes(segment.text))

    def adapt_pair(self, source: str, target: str) -> AdaptedTarget | None:
        """Return the translation that the pair yields, or `None` if it can only guide a model."""
        stored_spans = detect_spans((), self._config, None, source)
        adapted = self._adapt_target(source, stored_spans, target)
        if not adapted and (self._spans or stored_spans):
            adapted = self._adapt_without_tags(source, stored_spans, target)
        if adapted and all(
            is_plural_form_certain(count, target, self._config.target_lang) for count in self._list_counts()
        ):
            return adapted
        return None

    def _list_counts(self) -> list[int]:
        """Return the counts of which the segment is a plural form. That of a fraction is 0."""
        segment = self._segment
        if segment.plural_count is not None:
            return [segment.plural_count]
        markers = find_markers(segment.text) if segment.codes else ()
        samples = (segment.codes[index].sample_text for _, index in markers)
        return [int(sample) if sample.isdecimal() else 0 for sample in samples if sample]

    def _adapt_target(
        self, source: str, stored_spans: list[ProtectedSpan], target: str
    ) -> AdaptedTarget | None:
        if normalize_source(source) == self._exact_source:
            return AdaptedTarget(encode_text_codes(self._segment, target), True)
        if len(stored_spans) != len(self._spans):
            return None
        skeleton, stored = self._skeleton, _Skeleton.from_text(source, stored_spans)
        if skeleton != stored and not (
            self._adapts_style and skeleton.body.casefold() == stored.body.casefold()
        ):
            return None
        if find_selection_start(self._text) is not None:  # its variants would be copied as one literal
            return None
        text = self._replace_spans(source, stored_spans, target)
        language = self._config.target_lang
        if text and skeleton.body != stored.body:
            text = adapt_case(skeleton.body, stored.body, text, self._detect_spans(text), language)
        if text and skeleton.final_mark != stored.final_mark:
            if any(ends_with_abbreviation(side, self._config.source_lang) for side in (source, self._text)):
                return None
            text = adapt_final_mark(text, stored.final_mark, skeleton.final_mark, language)
        if not text:
            return None
        # A document does not tell the text of its markup, so any tag or variable in that position equals it.
        edits = [
            TextEdit(old.start, old.end, new.text)
            for old, new in zip(stored_spans, self._spans, strict=True)
            if MARKER.fullmatch(new.text) and (old.kind == TAG or VARIABLE.fullmatch(old.text))
        ]
        return AdaptedTarget(encode_text_codes(self._segment, text), apply_edits(source, edits) == self._text)

    def _detect_spans(self, text: str) -> list[ProtectedSpan]:
        return detect_spans(self._segment.codes, self._config, None, text)

    def _replace_spans(self, source: str, stored_spans: list[ProtectedSpan], target: str) -> str | None:
        """Return `target` with the segment's spans in place of the `stored_spans` of `source`."""
        span_pairs_by_text = defaultdict(list)
        positional_count = len(_list_positional(self._spans))
        for old, new in zip(stored_spans, self._spans, strict=True):
            if positional_count > 1 and new.is_positional and not old.is_positional:
                return None  # the target may have reordered the named arguments
            if _classify_span(old) != _classify_span(new):
                return None
            span_pairs_by_text[old.text].append((old, new))
        target_spans_by_text = defaultdict(list)
        for span in detect_spans((), self._config, None, target):
            target_spans_by_text[span.text].append(span)
        edits: list[TextEdit] = []
        for stored_text, span_pairs in span_pairs_by_text.items():
            old, new = span_pairs[0]
            new_texts = [span.text for _, span in span_pairs]
            if set(new_texts) == {stored_text}:
                continue
            if len(set(new_texts)) > 1 and not old.is_positional:  # the target may have swapped them
                return None
            occurrences: Sequence[TextEdit | ProtectedSpan] = target_spans_by_text[stored_text]
            if old.kind == NUMBER:
                occurrences = adapt_number(self._text, new, source, old, target, self._config) or []
                new_texts = [edit.text for edit in occurrences]
            if len(occurrences) != len(span_pairs):
                return None
            edits += (
                TextEdit(item.start, item.end, text)
                for item, text in zip(occurrences, new_texts, strict=True)
            )
        if not edits:
            return target
        ranges = [(edit.start, edit.end) for edit in sorted(edits)]
        if select_disjoint_ranges(ranges) != ranges:
            return None
        text = apply_edits(target, edits)
        return text if _list_positional(self._detect_spans(text)) == _list_positional(self._spans) else None

    def _adapt_without_tags(
        self, source: str, stored_spans: list[ProtectedSpan], target: str
    ) -> AdaptedTarget | None:
        """Adapt the pair to the segment with the tags of both removed, as a TMX reader removes them."""
        if not any(span.kind == TAG for span in (*self._spans, *stored_spans)) or not self._untagged:
            return None
        masked, adapter = self._untagged
        source = mask_text(source, [], stored_spans)
        target = mask_text(target, [], detect_spans((), self._config, None, target))
        adapted = adapter._adapt_target(source, detect_spans((), self._config, None, source), target)
        return adapted and AdaptedTarget(adapted.text, False, masked)

    @cached_property
    def _untagged(self) -> "tuple[MaskedSentence, MatchAdapter] | None":
        """The segment without its tags, unless one takes the position of a word."""
        text, spans = find_segment_spans(self._segment, self._config, None, copies_placeholders=False)
        # The other spans stay visible, and tag projection does not split them.
        spans = [
            span
            if span.kind == TAG and not self._segment.expand_codes(span.text).isspace()
            else ProtectedSpan(
                span.start,
                span.end,
                LITERAL,
                span.text,
                accepted_forms=(text[span.start : span.end], span.text),
            )
            for span in spans
        ]
        if sum(span.kind == TAG for span in spans) > MAX_PAIRED_TAGS:
            return None
        masked = mask_sentence(text, SourceSentence(0, len(text), spans), (), None)
        if any(item.is_substituted for item in masked.placeholders):
            return None
        segment = replace(self._segment, text=masked.text.strip())
        return masked, MatchAdapter(segment, self._config, self._adapts_style)


def _classify_span(span: ProtectedSpan) -> tuple[bool, ...]:
    """Return a value that is equal for spans that can replace each other."""
    return span.kind == NUMBER, span.kind == MARK, span.is_paired_tag, span.is_closing_tag


def _list_positional(spans: list[ProtectedSpan]) -> list[str]:
    return [span.text for span in spans if span.is_positional]
