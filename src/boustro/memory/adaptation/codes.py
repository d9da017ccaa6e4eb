"""Converting between the coded text of a segment and the plain text of a translation memory."""

import re
from collections import defaultdict, deque
from collections.abc import Mapping

from boustro.formats.segment import MARKER, Segment, find_markers, format_marker, parse_marker

# How the TMX and XLIFF readers flatten markup, and how a PO message would spell it.
_FLAT_MARKUP = {"opening": "", "closing": "", "placeholder": "{0}", "standalone": " ", "ordered": " "}
_TAGGED_MARKUP = _FLAT_MARKUP | {"opening": "<b>", "closing": "</b>"}
_SPACES = re.compile("  +")


def collapse_spaces(text: str) -> str:
    return _SPACES.sub(" ", text).strip()


def list_plain_texts(segment: Segment) -> list[str]:
    """Return the sources under which a memory may have stored `segment`."""
    text = expand_text_codes(segment).strip()
    if not segment.codes or not MARKER.search(text):
        return [text]
    variants = (expand_text_codes(segment, markup) for markup in (_FLAT_MARKUP, _TAGGED_MARKUP))
    return list(dict.fromkeys(map(collapse_spaces, variants)))


def expand_text_codes(segment: Segment, markup_by_kind: Mapping[str, str] | None = None) -> str:
    """Return the text of `segment` with the text of each code. By default, markup stays a marker."""

    def expand_marker(match: re.Match[str]) -> str:
        code = segment.codes[parse_marker(match[0])]
        if code.text and not MARKER.search(code.text):
            return code.text
        return markup_by_kind[code.kind] if markup_by_kind else match[0]

    return MARKER.sub(expand_marker, segment.text) if segment.codes else segment.text


def list_positional_codes(segment: Segment, coded_text: str) -> list[int]:
    """Return the indices of the codes of `coded_text` that a program fills by position."""
    return [index for _, index in find_markers(coded_text) if segment.codes[index].is_positional]


def encode_text_codes(segment: Segment, target: str) -> str:
    """Replace the text of each code of `segment` by its marker in `target`. Equal codes keep their order."""
    markers_by_text: dict[str, deque[str]] = defaultdict(deque)
    for _, index in find_markers(segment.text) if segment.codes else ():
        if text := segment.codes[index].text:
            markers_by_text[text].append(format_marker(index))
    if not markers_by_text:
        return target

    def encode_match(match: re.Match[str]) -> str:
        markers = markers_by_text[match[0]]
        return markers.popleft() if markers else match[0]

    pattern = "|".join(map(re.escape, sorted(markers_by_text, key=len, reverse=True)))
    return re.sub(pattern, encode_match, target)
