"""Reading the finished translations of an XLIFF unit as pairs."""

from boustro.errors import BoustroError
from boustro.formats.inline_codes import extract_plain_text
from boustro.formats.io.xml_files import XML_LANG, Element, find_child, get_local_name
from boustro.formats.segment import KeyedPair
from boustro.formats.segment_mapping import SegmentMapping
from boustro.formats.translation_units import ParsedUnits, SkippedUnit, TranslationUnit
from boustro.formats.xliff.content import ContentParser, identify_code
from boustro.formats.xliff.states import is_unfinished
from boustro.formats.xliff.text_units import build_text_unit, get_resource_name
from boustro.formats.xliff.units import find_sentence_markers, find_trados_statuses, is_translatable
from boustro.text.languages import normalize_language_tag


def parse_unit(unit: Element) -> ParsedUnits:
    """Yield each segment of a <trans-unit> (version 1.2) or a <unit> (version 2.0)."""
    return _parse_v1_unit(unit) if get_local_name(unit) == "trans-unit" else _parse_v2_unit(unit)


def _parse_v1_unit(unit: Element) -> ParsedUnits:
    target = find_child(unit, "target")
    state = "" if target is None else target.get("state", "")
    file = next(unit.iterancestors("{*}file"), unit)
    languages = _resolve_languages(file.get("source-language"), file.get("target-language"), target)
    source_markers, target_markers = (
        {marker.get("mid"): marker for marker in find_sentence_markers(side)}
        for side in (find_child(unit, "seg-source"), target)
    )
    if source_markers and target_markers:
        statuses = find_trados_statuses(unit)
        for marker_id, marker in source_markers.items():
            needs_review = is_unfinished(unit, state, statuses.get(marker_id))
            yield _parse_pair(unit, unit, needs_review, languages, marker, target_markers.get(marker_id))
    else:
        needs_review = is_unfinished(unit, state, None)
        yield _parse_pair(unit, unit, needs_review, languages, find_child(unit, "source"), target)


def _parse_v2_unit(unit: Element) -> ParsedUnits:
    root = unit.getroottree().getroot()
    for segment in unit.iterchildren("{*}segment"):
        source, target = find_child(segment, "source"), find_child(segment, "target")
        languages = _resolve_languages(root.get("srcLang"), root.get("trgLang"), target)
        needs_review = is_unfinished(unit, segment.get("state", ""), segment)
        yield _parse_pair(unit, segment, needs_review, languages, source, target)


def _parse_pair(
    unit: Element,
    segment: Element,
    needs_review: bool,
    languages: tuple[str, str],
    source: Element | None,
    target: Element | None,
) -> TranslationUnit | SkippedUnit:
    if not is_translatable(unit):
        return SkippedUnit("unit(s) marked as not for translation")
    source_text, target_text = extract_plain_text(source), extract_plain_text(target)
    if target_text and needs_review:
        return SkippedUnit("translation(s) marked as unfinished")
    keyed_pair = None
    if source is not None and target is not None and source_text and target_text:
        has_details = len(source) or (source.text, target.text) != (source_text, target_text)
        if has_details or get_resource_name(unit):
            keyed_pair = _build_keyed_pair(unit, source, target, target_text)
    variants = list(zip(languages, (source_text, target_text), strict=True))
    return TranslationUnit(segment.sourceline or 1, variants, languages[0], keyed_pair=keyed_pair)


def _build_keyed_pair(unit: Element, source: Element, target: Element, target_text: str) -> KeyedPair | None:
    """Return `None` if the codes of `target` cannot be expressed by those of `source`."""
    source_fragments, target_fragments = (
        ContentParser(unit).parse_content(side) for side in (source, target)
    )
    text_unit = build_text_unit(unit, source, source_fragments, location="")
    try:
        coded_target = SegmentMapping(text_unit).encode_stored_translation(target_fragments, identify_code)
    except BoustroError:  # its markup exceeds the limits of translation, but its plain text is still a pair
        return None
    return KeyedPair(text_unit.key, target_text, coded_target) if text_unit.key and coded_target else None


def _resolve_languages(
    source_lang: str | None, target_lang: str | None, target: Element | None
) -> tuple[str, str]:
    """Return distinct column keys for the two sides: their language tags, or else their roles."""
    if target_lang is None and target is not None:
        target_lang = target.get(XML_LANG)
    source_tag, target_tag = (
        normalize_language_tag(source_lang or ""),
        normalize_language_tag(target_lang or ""),
    )
    return source_tag or "source", target_tag if target_tag and target_tag != source_tag else "target"
