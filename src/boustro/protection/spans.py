"""Protected spans: the parts of a text that translation must preserve."""

from bisect import bisect_right
from collections.abc import Iterable
from typing import NamedTuple

# These values are saved in boustro.json. A literal is code, an address, a format placeholder or an
# identifier. A mark is an emoji or a list bullet.
SPAN_KINDS = LITERAL, NUMBER, TAG, MARK = "literal", "number", "tag", "mark"
TERM = "term"  # a glossary term


class TermTarget(NamedTuple):
    """What is needed to inflect the translation of a glossary term."""

    base_form: str  # as the glossary has it
    language: str | None
    is_plural: bool  # whether the source term is


class ProtectedSpan(NamedTuple):
    """A character range of a source, what the model sees for it, and what the output must contain for it.

    By default the model sees a placeholder token, which is replaced by `text` in the output. With
    `model_text` it sees that instead, and its copy is replaced likewise. With `accepted_forms` it sees
    `model_text` or else the source text, and generates one of those forms, which stays in the output.
    """

    start: int
    end: int
    kind: str
    text: str  # for a glossary term, its translation
    partner_start: int | None = None  # for a paired tag, the start of the other tag
    is_positional: bool = False  # a program fills it by position, so these keep their order
    model_text: str = ""
    accepted_forms: tuple[str, ...] = ()
    term_target: TermTarget | None = None
    spelled_form: str = ""  # of a visible digit, in the target language; an output with both repeats it

    @property
    def is_paired_tag(self) -> bool:
        return self.partner_start is not None

    @property
    def is_closing_tag(self) -> bool:
        return self.partner_start is not None and self.partner_start < self.start


def split_around_spans(text: str, spans: Iterable[ProtectedSpan], start: int, end: int) -> list[str]:
    """Return the parts of `text[start:end]` before, between and after `spans`, including empty parts."""
    offsets = [start, *(offset for span in spans for offset in (span.start, span.end)), end]
    return [text[left:right] for left, right in zip(offsets[::2], offsets[1::2], strict=True)]


def overlay_spans(spans: list[ProtectedSpan], overlays: Iterable[ProtectedSpan]) -> list[ProtectedSpan]:
    """Merge two sorted sequences of spans. Each of `overlays` replaces the `spans` that it covers.

    An overlay is skipped if it would split a span or a tag pair, or if it is a term that covers a tag.
    """
    merged = []
    stack = spans[::-1]  # the next span is on top
    for overlay in overlays:
        while stack and stack[-1].end <= overlay.start:
            merged.append(stack.pop())
        overlap_index = bisect_right(stack, -overlay.end, key=lambda span: -span.start)
        if all(_can_replace_span(overlay, span) for span in stack[overlap_index:]):
            del stack[overlap_index:]
            merged.append(overlay)
    return merged + stack[::-1]


def _can_replace_span(overlay: ProtectedSpan, span: ProtectedSpan) -> bool:
    if overlay.kind == TERM and span.kind == TAG:
        return False
    covers_partner = span.partner_start is None or overlay.start <= span.partner_start < overlay.end
    return covers_partner and overlay.start <= span.start and span.end <= overlay.end
