"""Validating the translation of a segment before it is merged into a document."""

import re
from dataclasses import replace

from boustro.formats.segment import MARKER, Segment, format_marker, parse_marker
from boustro.formats.segment_mapping import CONTROL_CHARACTER
from boustro.messages.validation import has_same_syntax
from boustro.protection.span_patterns import find_spans
from boustro.protection.spans import LITERAL

_SPACE_BETWEEN_WORDS = re.compile(r"(?<=\S) (?=\S)")
_INVALID_CHARACTERS = re.compile(rf"(?:(?![\t\r\n]){CONTROL_CHARACTER})+")
_CONTROL_CHARACTERS_WITH_SPACES = re.compile(f" ?(?:{CONTROL_CHARACTER} ?)+")


def replace_invalid_characters(text: str) -> str:
    """Replace the control characters other than tabs and line breaks by spaces."""
    return _INVALID_CHARACTERS.sub(" ", text)


def normalize_translation(segment: Segment, translation: str, is_exact_match: bool = False) -> str:
    """Remove outer whitespace, and the control characters that are not codes of `segment`.

    In a bilingual format, an exact match keeps its tabs and line breaks.
    """
    if translation == segment.text:
        return translation
    if is_exact_match and segment.key:
        return replace_invalid_characters(translation).strip()
    line_breaks = "".join(
        format_marker(index) for index, code in enumerate(segment.codes) if code.text.isspace()
    )
    # A multi-line message that gains plural forms has more line breaks than its source has codes.
    pattern = _INVALID_CHARACTERS if line_breaks and "{" in segment.text else _CONTROL_CHARACTERS_WITH_SPACES
    translation = pattern.sub(" ", translation).strip()
    if not line_breaks:
        return translation
    translation = _move_behind_first_word(translation, line_breaks)
    return _move_behind_first_word(translation[::-1], line_breaks)[::-1]


def find_translation_problem(segment: Segment, translation: str, is_exact_match: bool = False) -> str | None:
    """Return why the coded text `translation` is invalid, as the predicate of a sentence, or `None`.

    An exact match may have other line breaks than `segment`.
    """
    if translation == segment.text:
        return None
    if is_exact_match:
        translation = _replace_line_breaks(segment, translation)
        segment = replace(segment, text=_replace_line_breaks(segment, segment.text))
    if not MARKER.sub("", translation).strip():
        return "was empty"
    if not has_same_syntax(segment, translation):
        return "changed the markup or the message syntax"
    return None


def has_invalid_directives(segment: Segment, translation: str) -> bool:
    """Return whether a stored `translation` would break a format string. A plural form may omit its count."""
    if segment.plural_count is not None or not set(segment.syntaxes) - {"ui"}:
        return False
    if _list_directives(segment.text) == _list_directives(translation):  # a named one may be repeated
        return False
    return find_translation_problem(segment, translation, is_exact_match=True) is not None


def _list_directives(text: str) -> tuple[set[str], list[str]]:
    """Return the distinct placeholders of `text`, and the positional ones in order."""
    spans = find_spans(text, [LITERAL])
    return {span.text for span in spans}, [span.text for span in spans if span.is_positional]


def _replace_line_breaks(segment: Segment, coded_text: str) -> str:
    return MARKER.sub(
        lambda match: " " if segment.codes[parse_marker(match[0])].text.isspace() else match[0], coded_text
    )


def _move_behind_first_word(text: str, markers: str) -> str:
    """Replace the first space of `text` by the `markers` that it starts with.

    No source starts or ends with a line break, but reordering can move one there.
    """
    remainder = text.lstrip(markers + " ")
    if remainder == text:
        return text
    moved, count = _SPACE_BETWEEN_WORDS.subn(
        text.removesuffix(remainder).replace(" ", ""), remainder, count=1
    )
    return moved if count else text
