"""Resolving the final spans of a text: footnotes, spans that tags interrupt, and adjacent spans."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterable, Iterator
from itertools import accumulate, pairwise
from typing import NamedTuple

import regex

from boustro.formats.segment import MARKER
from boustro.protection.spans import (
    LITERAL,
    MARK,
    NUMBER,
    TAG,
    TERM,
    ProtectedSpan,
    overlay_spans,
    split_around_spans,
)
from boustro.text.edits import TextEdit, apply_edits

type SpanDetector = Callable[[str], list[ProtectedSpan]]

# A footnote number or an exponent.
_SUPERSCRIPT_CONTENT = re.compile(r"[\d\[\]*†‡,]{1,8}|\[[a-z]\]|\(\d{1,3}\)")
_TRADEMARK = re.compile(r"[®™©℠]\ufe0f?|TM|SM|M[CD]|\((?:R|C|TM)\)")
_ORDINAL_SUFFIX = re.compile(r"st|nd|rd|th|[eè]m?e|e|er|[eè]?re|[ºª]")
_ORDINAL_END = re.compile(rf"\d(?:{_ORDINAL_SUFFIX.pattern})\Z")
_SYMBOLS = regex.compile(r"[\p{S}*†‡§¶#&@%\ufe0f]{1,8}")
_LENGTH_UNIT = re.compile(r"\b[ckm]?m$")
_WORD_CHARACTER = re.compile(r"\w")
_SHORT_CONNECTOR = re.compile(r"[!-~]{0,2}")


class SuperscriptSpan(ProtectedSpan):
    """A footnote or a symbol that stays attached to the translation of the preceding word."""

    __slots__ = ()


class TrademarkSpan(SuperscriptSpan):
    """Unlike a footnote, it follows its word even from the end of a sentence."""

    __slots__ = ()


class _InterruptedSpan(NamedTuple):
    """A span that is only detected once the paired tags inside it are removed."""

    span: ProtectedSpan  # a literal that includes those tags
    tags_to_move: list[ProtectedSpan]  # empty if the tags can stay inside, as in H<sub>2</sub>O


def find_protected_spans(text: str, detect_spans: SpanDetector) -> tuple[str, list[ProtectedSpan]]:
    """Return `text` with each tag that would split a span moved to its edge, and the spans of that text."""
    spans = detect_spans(text)
    if any(span.is_paired_tag for span in spans):
        if edits := list(_empty_ordinal_pairs(text, spans)):
            text = apply_edits(text, edits)
            spans = detect_spans(text)
        spans = _overlay_superscripts(text, spans)
        interrupted = list(_find_interrupted_spans(text, spans, detect_spans))
        if (edited_text := _move_tags_to_edges(text, interrupted)) != text:
            text = edited_text
            spans = _overlay_superscripts(text, detect_spans(text))
            interrupted = list(_find_interrupted_spans(text, spans, detect_spans))
        spans = overlay_spans(spans, (span for span, tags_to_move in interrupted if not tags_to_move))
    spans = _merge_adjacent_spans(text, [_convert_trademark(text, span) for span in spans])
    if sum(map(contains_codes, spans)) > 1 and any(span.is_paired_tag for span in spans):
        # Only in source order can each of them always stay inside the same pairs.
        spans = [span._replace(is_positional=True) if contains_codes(span) else span for span in spans]
    return text, spans


def contains_codes(span: ProtectedSpan) -> bool:
    """Return whether `span` covers several codes, which may be a pair that must keep its parent."""
    has_closing_tag = "</" in span.text[1:] or "[/" in span.text[1:]  # in plain text, tags are not markers
    return len(span.text) > 2 and (has_closing_tag or len(MARKER.findall(span.text)) > 1)


def _convert_trademark(text: str, span: ProtectedSpan) -> ProtectedSpan:
    if span.kind == MARK and text[span.start - 1 : span.start].isalpha() and _TRADEMARK.fullmatch(span.text):
        return TrademarkSpan(span.start, span.end, TAG, span.text)
    return span


def _empty_ordinal_pairs(text: str, spans: list[ProtectedSpan]) -> Iterator[TextEdit]:
    """Yield edits that turn `2<sup>nd</sup>` into `2nd<sup></sup>`, since no output word is the suffix."""
    for opening, closing in pairwise(span for span in spans if span.is_paired_tag):
        if (
            opening.partner_start == closing.start
            and text[opening.start - 1 : opening.start].isdigit()
            and (suffix := _ORDINAL_SUFFIX.fullmatch(text, opening.end, closing.start))
        ):
            yield TextEdit(opening.start, closing.start, suffix[0] + opening.text)


def _overlay_superscripts(text: str, spans: list[ProtectedSpan]) -> list[ProtectedSpan]:
    """Make each superscript, and each pair of tags around a symbol, one span that includes the tags."""
    tags = [span for span in spans if span.is_paired_tag]
    tag_ends = {tag.end for tag in tags}
    opening_ends = {tag.end for tag in tags if not tag.is_closing_tag}
    superscripts: list[ProtectedSpan] = []
    for opening, closing in pairwise(tags):
        if opening.partner_start != closing.start or _WORD_CHARACTER.match(text, closing.end):
            continue
        start, end = opening.start, closing.end
        content = text[opening.end : closing.start]
        is_attached = start > 0 and not text[start - 1].isspace() and start not in opening_ends
        # After another pair, digits may continue a number.
        is_footnote = _SUPERSCRIPT_CONTENT.fullmatch(content) and not (
            start in tag_ends and content[0].isdigit()
        )
        is_ordinal = not content and _ORDINAL_END.search(text, max(0, start - 4), start)
        if is_attached and _TRADEMARK.fullmatch(content):
            superscripts.append(TrademarkSpan(start, end, TAG, text[start:end]))
        elif is_attached and is_footnote and (unit := _LENGTH_UNIT.search(text, max(0, start - 2), start)):
            superscripts.append(ProtectedSpan(unit.start(), end, LITERAL, text[unit.start() : end]))
        elif (is_attached and is_footnote) or is_ordinal or _SYMBOLS.fullmatch(content):
            span_type = SuperscriptSpan if is_attached else ProtectedSpan
            superscripts.append(span_type(start, end, TAG, text[start:end]))
    return overlay_spans(spans, superscripts)


def _find_interrupted_spans(
    text: str, spans: list[ProtectedSpan], detect_spans: SpanDetector
) -> Iterator[_InterruptedSpan]:
    tags = [span for span in spans if span.is_paired_tag]
    removed_lengths = list(accumulate((len(tag.text) for tag in tags), initial=0))  # before each tag
    untagged_offsets = [tag.start - removed for tag, removed in zip(tags, removed_lengths, strict=False)]
    for span in detect_spans(_remove_spans(text, tags, 0, len(text))):
        start_index = bisect_right(untagged_offsets, span.start)
        end_index = bisect_left(untagged_offsets, span.end)
        if start_index >= end_index or span.kind not in (LITERAL, NUMBER, TERM):
            continue
        start = span.start + removed_lengths[start_index]
        end = span.end + removed_lengths[end_index]
        if _is_inside_span(start, spans) or _is_inside_span(end, spans):
            continue
        if span.kind == LITERAL:  # as in #<span>topic</span> and <b>@</b>name
            while (
                end_index < len(tags)
                and tags[end_index].start == end
                and _has_partner(tags[end_index], start, end)
            ):
                end = tags[end_index].end
                end_index += 1
            previous = tags[start_index - 1]
            if previous.end == start and _has_partner(previous, start, start + 2) and text[start] in "#@$":
                start = previous.start
                start_index -= 1
        inner_tags = tags[start_index:end_index]
        literal = ProtectedSpan(start, end, LITERAL, text[start:end])
        if span.kind != TERM and all(_has_partner(tag, start, end) for tag in inner_tags):
            yield _InterruptedSpan(literal, [])
        # Tags move only for terms and plain numbers. A URL or an identifier ends where its link does.
        elif span.kind == TERM or (span.kind == NUMBER and not span.text[0].isalpha()):
            yield _InterruptedSpan(literal, inner_tags)


def _has_partner(tag: ProtectedSpan, start: int, end: int) -> bool:
    return start <= (tag.partner_start or 0) < end


def _is_inside_span(offset: int, spans: list[ProtectedSpan]) -> bool:
    index = bisect_left(spans, offset, key=lambda span: span.start)
    return index > 0 and offset < spans[index - 1].end


def _move_tags_to_edges(text: str, interrupted: list[_InterruptedSpan]) -> str:
    """Move tags before their span, or after it from the first closing tag on, which preserves the nesting."""
    edits = []
    for span, tags in interrupted:
        tag_texts = [tag.text for tag in tags]
        split_index = next((i for i, tag in enumerate(tags) if tag.is_closing_tag), len(tags))
        untagged = _remove_spans(text, tags, span.start, span.end)
        replacement = "".join([*tag_texts[:split_index], untagged, *tag_texts[split_index:]])
        edits.append(TextEdit(span.start, span.end, replacement))
    return apply_edits(text, edits)


def _remove_spans(text: str, spans: Iterable[ProtectedSpan], start: int, end: int) -> str:
    return "".join(split_around_spans(text, spans, start, end))


def _merge_adjacent_spans(text: str, spans: list[ProtectedSpan]) -> list[ProtectedSpan]:
    """Merge literals and numbers at most two non-space characters apart, as in `%H:%M` and `{0}x{1}`."""
    groups: list[list[ProtectedSpan]] = []
    for span in spans:
        if groups and _can_merge_spans(text, groups[-1][-1], span):
            groups[-1].append(span)
        else:
            groups.append([span])
    merged = []
    for group in groups:
        start, end = group[0].start, group[-1].end
        is_positional = any(span.is_positional for span in group)
        literal = ProtectedSpan(start, end, LITERAL, text[start:end], is_positional=is_positional)
        merged.append(group[0] if len(group) == 1 else literal)
    return merged


def _can_merge_spans(text: str, left: ProtectedSpan, right: ProtectedSpan) -> bool:
    has_mergeable_kinds = {left.kind, right.kind}.isdisjoint((TAG, TERM, MARK))
    return has_mergeable_kinds and bool(_SHORT_CONNECTOR.fullmatch(text, left.end, right.start))
