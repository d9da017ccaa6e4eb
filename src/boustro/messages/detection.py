"""Choosing the syntax of a message, from its declaration or else from its text."""

import re
from typing import NamedTuple

from boustro.formats.segment import MARKER, Segment, parse_marker
from boustro.messages import fluent, icu, printf
from boustro.messages.syntax_tree import MessageSyntax, MessageSyntaxError, Pattern

_NUMBERED_ARGUMENT = re.compile(r"\{\d")


class SyntaxTree(NamedTuple):
    """A parsed message."""

    syntax: MessageSyntax
    pattern: Pattern

    @property
    def has_expanded_whitespace(self) -> bool:
        """Whether `pattern` has the text of the segment's whitespace codes instead of their markers."""
        return isinstance(self.syntax, icu.IcuSyntax | fluent.FluentSyntax)


def parse_syntax_tree(segment: Segment) -> SyntaxTree | None:
    """Parse `segment` in the first candidate syntax that accepts it, or return `None` if there is none."""
    if "{" in segment.text or not {"icu", "java", "fluent"}.isdisjoint(segment.syntaxes):
        text = expand_whitespace_codes(segment, segment.text)
        for syntax in _find_branching_syntaxes(segment.syntaxes, text):
            try:
                return SyntaxTree(syntax, syntax.parse_pattern(text))
            except MessageSyntaxError:
                continue
        if find_selection_start(text) is not None:
            return None
    has_count = segment.plural_count is not None
    if dialects := printf.find_dialects(segment.syntaxes, segment.text):
        printf_syntax = printf.PrintfSyntax(dialects, has_count)
    elif has_count:
        printf_syntax = printf.PrintfSyntax((printf.UNDECLARED_COUNT_DIALECT,), has_count, escapes_text=False)
    else:
        return None
    try:
        return SyntaxTree(printf_syntax, printf_syntax.parse_pattern(segment.text))
    except MessageSyntaxError:  # the directives of two dialects overlap
        return None


def can_copy_codes(segment: Segment) -> bool:
    """Return whether added branches may repeat a code. In a document, it could be a footnote or an anchor."""
    return "ui" in segment.syntaxes


def find_selection_start(text: str) -> int | None:
    """Return the offset of the first ICU or Fluent selection, whether or not it is valid."""
    matches = (pattern.search(text) for pattern in (icu.SELECTION_START, fluent.SELECTION_START))
    return min((match.start() for match in matches if match), default=None)


def expand_whitespace_codes(segment: Segment, coded_text: str) -> str:
    """Replace the markers of line breaks and tabs, which can be part of the syntax, by their text."""

    def expand_marker(match: re.Match[str]) -> str:
        text = segment.codes[parse_marker(match[0])].text
        return text if text.isspace() else match[0]

    return MARKER.sub(expand_marker, coded_text) if segment.codes else coded_text


def _find_branching_syntaxes(declared: tuple[str, ...], text: str) -> list[MessageSyntax]:
    """A selection identifies its syntax in any text. Weaker evidence counts only if no syntax is declared."""
    if "fluent" in declared:
        return [fluent.FluentSyntax()]
    if "java" in declared:
        return [icu.IcuSyntax(is_java=True, doubles_all_apostrophes=True)]
    is_undeclared = printf.DIALECTS.keys().isdisjoint(declared)
    syntaxes: list[MessageSyntax] = []
    if (
        "icu" in declared
        or icu.SELECTION_START.search(text)
        or (is_undeclared and icu.ICU_EVIDENCE.search(text))
    ):
        may_be_java = "''" in text or bool(_NUMBERED_ARGUMENT.search(text))
        syntaxes.append(icu.IcuSyntax(doubles_all_apostrophes=may_be_java))
    if fluent.SELECTION_START.search(text) or (is_undeclared and fluent.FLUENT_EVIDENCE.search(text)):
        syntaxes.append(fluent.FluentSyntax())
    return syntaxes
