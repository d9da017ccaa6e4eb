"""Sentence splitting for a text with protected spans."""

import re
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from boustro.protection.span_resolution import SuperscriptSpan, TrademarkSpan
from boustro.protection.spans import LITERAL, MARK, TAG, ProtectedSpan
from boustro.special_tokens import PLACEHOLDER_TOKENS
from boustro.text.edits import CharRange, TextEdit, apply_edits
from boustro.text.sentences import split_sentences
from boustro.text.tags import parse_tag_name

_BLOCK_ELEMENT = re.compile("p|div|li|ul|ol|dt|dd|td|th|tr|table|title|option|blockquote|hr|h[1-6]")
_LAST_COMMA = re.compile(r"[,;，、；]\s*(?=[^,;，、；]*$)")
_DOTTED_NAME = re.compile(r"(?<=\.)|.\.\S")  # at a one-character span that is joined by a period
_MAX_LABEL_LENGTH = 60
MAX_PAIRED_TAGS = 24  # per sentence
_MAX_SENTENCE_LENGTH = 1500  # characters before a sentence's last span
_COMMA_WINDOW = 60  # characters before a forced cut that are searched for a comma
_LOOKAHEAD = 9  # characters after a span that are searched for a capital


class SourceSentence(NamedTuple):
    """The range and the spans of a sentence. All offsets refer to the whole text."""

    start: int
    end: int
    spans: list[ProtectedSpan]


class _SpanIndex:
    """Looks up sorted, non-overlapping spans by offset."""

    def __init__(self, spans: list[ProtectedSpan]) -> None:
        self._spans = spans
        self._starts = [span.start for span in spans]
        self.by_start = {span.start: span for span in spans}
        self.by_end = {span.end: span for span in spans}

    def find_in_range(self, start: int, end: int) -> list[ProtectedSpan]:
        """Return the spans that start in `start:end`."""
        return self._spans[bisect_left(self._starts, start) : bisect_left(self._starts, end)]


def segment_text(
    text: str, spans: list[ProtectedSpan], language: str | None, at_sentences: bool
) -> list[SourceSentence]:
    """Return the ranges of `text` to translate. Only whitespace, tags and marks lie between them.

    Without `at_sentences`, the text is only cut where it exceeds the limits of one sentence.
    """
    if not spans:
        ranges = _find_sentence_ranges(text, language) if at_sentences else _find_stripped_range(text)
        return [SourceSentence(start, end, spans) for start, end in ranges]
    index = _SpanIndex(spans)
    boundaries = {0, len(text)}
    if at_sentences:
        boundaries.update(
            _find_span_boundaries(text, spans),
            _find_sentence_boundaries(text, spans, language),
            _find_label_end(text, index),
        )
    cuts = []
    for start, end in pairwise(sorted(boundaries)):
        cuts += [start, *_find_forced_cuts(text, start, index.find_in_range(start, end))]
    trimmed_ranges = (_trim_range(text, start, end, index) for start, end in pairwise([*cuts, len(text)]))
    ranges = [(start, end) for start, end in trimmed_ranges if start < end]
    sentences: list[SourceSentence] = []
    for (start, end), (next_start, _) in pairwise([*ranges, (len(text), len(text))]):
        previous_end = sentences[-1].end if sentences else 0
        start, end = _include_partner_tags(start, end, previous_end, next_start, index)
        sentences.append(SourceSentence(start, end, index.find_in_range(start, end)))
    return sentences


def _is_markup(text: str, span: ProtectedSpan) -> bool:
    """Return whether `span` takes no word position: a mark, a paired tag or a tag attached to a word."""
    is_attached_tag = span.kind == TAG and not text[max(0, span.start - 1)].isspace()
    return span.kind == MARK or span.is_paired_tag or is_attached_tag


def _find_span_boundaries(text: str, spans: Sequence[ProtectedSpan]) -> Iterator[int]:
    """Yield the boundaries around block-level tags, and before a capital that follows an emoji or a break."""
    for span in spans:
        if span.kind == TAG and _BLOCK_ELEMENT.fullmatch(parse_tag_name(span.text)):
            yield span.start
            yield span.end
        elif not span.is_paired_tag and not isinstance(span, SuperscriptSpan):
            following = text[span.end : span.end + _LOOKAHEAD]
            is_separator = _is_markup(text, span) or (span.kind == TAG and following[:1].isalpha())
            if is_separator and following.lstrip()[:1].isupper():
                yield span.end


def _find_label_end(text: str, index: _SpanIndex) -> Iterator[int]:
    """Yield the end of a leading label such as `<b>Note:</b>`, if a capitalized sentence follows it."""
    opening = index.by_start.get(0)
    if opening and opening.partner_start is not None and opening.partner_start < _MAX_LABEL_LENGTH:
        closing = index.by_start[opening.partner_start]
        end = closing.end + text.startswith(":", closing.end)
        has_colon = end > closing.end or text[: closing.start].rstrip().endswith(":")
        if has_colon and text[end : end + _LOOKAHEAD].lstrip()[:1].isupper():
            yield end


def _find_sentence_boundaries(
    text: str, spans: Sequence[ProtectedSpan], language: str | None
) -> Iterator[int]:
    """Yield the start of each sentence and the end of each line.

    The splitter sees filler for each span, so that a period in a URL or a number does not mislead it.
    """
    filled = apply_edits(text, [TextEdit(span.start, span.end, _make_filler(text, span)) for span in spans])
    yield from (start for start, _ in _find_sentence_ranges(filled, language))
    yield from (line_break.start() for line_break in re.finditer("\n", filled))


def _find_sentence_ranges(text: str, language: str | None) -> list[CharRange]:
    ranges = []
    end = 0
    for line in text.split("\n"):
        for sentence in split_sentences(line, language):
            start = text.index(sentence, end)
            end = start + len(sentence)
            ranges.append((start, end))
    return ranges


def _find_stripped_range(text: str) -> list[CharRange]:
    end = len(text.rstrip())
    return [(len(text) - len(text.lstrip()), end)] if end else []


def _make_filler(text: str, span: ProtectedSpan) -> str:
    """Return spaces or a dummy word with the length of `span`."""
    length = span.end - span.start
    if _is_markup(text, span):
        return " " * length
    # A placeholder after the last sentence is not part of it, and must not move into it.
    is_last = span.kind == LITERAL and span.end == len(text)
    if length == 1 and not (is_last or text[span.start].isalnum() or _DOTTED_NAME.match(text, span.start)):
        return "_"  # the splitter would read a letter and a period as an initial
    initial = "x" if not is_last and (length == 1 or text[span.start].islower()) else "X"
    return initial.ljust(length, "x")


def _find_forced_cuts(text: str, start: int, spans: list[ProtectedSpan]) -> Iterator[int]:
    """Yield cuts in the sentence at `start`, so that placeholder tokens suffice and tag projection is fast.

    A cut goes before the span that would exceed a limit, or after a comma shortly before it, as in a list.
    """
    placeholder_count = tag_count = 0
    previous_end = start
    for span in spans:
        if span.is_paired_tag:
            tag_count += 1
        else:
            placeholder_count += 1
        if (
            placeholder_count > len(PLACEHOLDER_TOKENS)
            or tag_count > MAX_PAIRED_TAGS
            or span.start - start > _MAX_SENTENCE_LENGTH
        ):
            comma = _LAST_COMMA.search(text, max(previous_end, span.start - _COMMA_WINDOW), span.start)
            start = comma.end() if comma else span.start
            placeholder_count, tag_count = (0, 1) if span.is_paired_tag else (1, 0)
            yield start
        previous_end = span.end


def _trim_range(text: str, start: int, end: int, index: _SpanIndex) -> CharRange:
    """Strip whitespace, marks and tags from both ends, except a tag used as a word, as in `run <x1/>`."""
    while start < end:
        span = index.by_start.get(start)
        following = text[span.end : min(end, span.end + _LOOKAHEAD)] if span else ""
        is_word_position = following[:1] in " ,'’" and not following.lstrip()[:1].isupper()
        if not (text[start].isspace() or (span and _can_trim_span(span, is_word_position))):
            break
        start = span.end if span else start + 1
    while start < end:
        span = index.by_end.get(end)
        preceding = text[max(start, span.start - 2) : span.start] if span else ""
        is_word_position = bool(re.search(r"[\w,:] $", preceding))
        if not (text[end - 1].isspace() or (span and _can_trim_span(span, is_word_position))):
            break
        end = span.start if span else end - 1
    return start, end


def _can_trim_span(span: ProtectedSpan, is_word_position: bool) -> bool:
    if span.kind == TAG and not isinstance(span, TrademarkSpan):
        return span.is_paired_tag or span.text.startswith("</") or not is_word_position
    return span.kind == MARK


def _include_partner_tags(start: int, end: int, min_start: int, max_end: int, index: _SpanIndex) -> CharRange:
    """Widen a range over the trimmed tags whose partners are inside it, so that each pair moves together."""
    partners = [
        index.by_start[span.partner_start]
        for span in index.find_in_range(start, end)
        if span.partner_start is not None
    ]
    wider_start = min([start, *(tag.start for tag in partners if tag.start >= min_start)])
    wider_end = max([end, *(tag.end for tag in partners if tag.end <= max_end)])
    if all(span.is_paired_tag for span in index.find_in_range(wider_start, start)):
        start = wider_start
    if all(span.is_paired_tag for span in index.find_in_range(end, wider_end)):
        end = wider_end
    return start, end
