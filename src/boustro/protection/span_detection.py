"""Collecting the protected spans of a segment: its codes, detected patterns, numbers, terms and names."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import partial

from boustro.alignment.lexicon import Lexicon
from boustro.formats.segment import Segment, SegmentCode, find_markers
from boustro.protection.glossary.matching import find_terms
from boustro.protection.names import add_name_spans
from boustro.protection.numbers.localization import get_number_pattern, localize_numbers
from boustro.protection.span_patterns import find_spans
from boustro.protection.span_resolution import find_protected_spans
from boustro.protection.spans import LITERAL, TAG, TERM, ProtectedSpan, overlay_spans
from boustro.protection.unknown_characters import add_unknown_character_spans
from boustro.rule_based.dictionary import Dictionary


@dataclass(frozen=True, kw_only=True)
class ProtectionConfig:
    """How a model's input is protected, for one text."""

    task_prefix: str = ""  # the start of the text, if it names a task; it is repeated before each sentence
    span_kinds: Collection[str] = ()  # to detect; the codes of a segment are always protected
    split_sentences: bool = True
    checks_adequacy: bool = True
    unprotected_number_patterns: Collection[str] = ()
    source_lang: str | None = None
    target_lang: str | None = None
    lexicon: Lexicon | None = None
    dictionary: Dictionary | None = None  # the model's own; its entries take precedence over protection


def find_segment_spans(
    segment: Segment, config: ProtectionConfig, glossary: Dictionary | None, copies_placeholders: bool
) -> tuple[str, list[ProtectedSpan]]:
    """Return the text of `segment` and its spans. A tag that would split a span is moved to its edge."""
    text, spans = find_protected_spans(segment.text, partial(detect_spans, segment.codes, config, glossary))
    lexicon, languages = config.lexicon, (config.source_lang, config.target_lang)
    if spans:
        get_source_count = lexicon.get_source_count if lexicon else None
        spans = localize_numbers(text, spans, *languages, copies_placeholders, get_source_count)
    # A rule-based model copies what its dictionary lacks, and the user may have added entries since training.
    if lexicon and copies_placeholders and LITERAL in config.span_kinds and not config.dictionary:
        spans = add_unknown_character_spans(text, spans, lexicon)
        spans = add_name_spans(text, spans, lexicon, config.source_lang)
    return text, spans


def detect_spans(
    codes: Sequence[SegmentCode], config: ProtectionConfig, glossary: Dictionary | None, text: str
) -> list[ProtectedSpan]:
    """Return the spans of the coded `text` as they are written: neither merged nor localized."""
    spans = find_spans(text, config.span_kinds)
    if patterns := config.unprotected_number_patterns:
        spans = [span for span in spans if get_number_pattern(span, text) not in patterns]
    if spans and config.dictionary:  # drop the spans that the model's own entries cover
        entries = find_terms(text, config.dictionary)
        spans = [span for span in overlay_spans(spans, entries) if span.kind != TERM]
    if codes:
        spans = _merge_code_spans(_build_code_spans(text, codes), spans)
    if glossary:
        spans = overlay_spans(spans, find_terms(text, glossary, config.source_lang, config.target_lang))
    return spans


def _build_code_spans(text: str, codes: Sequence[SegmentCode]) -> list[ProtectedSpan]:
    offsets = {index: offset for offset, index in find_markers(text)}
    spans = []
    for index, offset in offsets.items():
        code = codes[index]
        spans.append(
            ProtectedSpan(
                offset,
                offset + 1,
                LITERAL if code.kind == "placeholder" else TAG,
                text[offset],
                partner_start=None if code.partner_index is None else offsets.get(code.partner_index),
                is_positional=code.is_positional,
                model_text=code.sample_text,
            )
        )
    return spans


def _merge_code_spans(code_spans: list[ProtectedSpan], detected: list[ProtectedSpan]) -> list[ProtectedSpan]:
    """Merge the two lists. Tags in the text stay paired only if they nest with the pairs of codes."""
    spans = overlay_spans(code_spans, detected)
    text_tag_starts = {span.start for span in detected if span.is_paired_tag}
    if not text_tag_starts:
        return spans
    # A tag's context is the innermost pair of codes around it.
    contexts: dict[int, int] = {}
    stack = [-1]
    for span in spans:
        if span.start in text_tag_starts:
            contexts[span.start] = stack[-1]
        elif span.is_closing_tag:
            stack.pop()
        elif span.is_paired_tag:
            stack.append(span.start)
    return [
        span._replace(partner_start=None)
        if span.start in contexts and contexts[span.start] != contexts.get(span.partner_start or 0)
        else span
        for span in spans
    ]
