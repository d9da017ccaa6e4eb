"""Splitting a message into the segments to translate, and assembling their translations."""

import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import NamedTuple

from boustro.formats.segment import Segment, SegmentCode, append_code, find_markers, format_marker
from boustro.formats.text_unit import merge_adjacent_text
from boustro.messages.accelerators import extract_accelerator
from boustro.messages.branches import BranchCollector, CountSample
from boustro.messages.detection import (
    SyntaxTree,
    can_copy_codes,
    expand_whitespace_codes,
    find_selection_start,
    parse_syntax_tree,
)
from boustro.messages.expansion import MessageExpander
from boustro.messages.icu import replace_quoting_apostrophes
from boustro.messages.plural_rules import LanguagePair
from boustro.messages.syntax_tree import MessageSyntax, Pattern, Selection, walk_nodes
from boustro.protection.span_patterns import find_spans
from boustro.text.edits import apply_edits

_SIMPLE_ARGUMENT = re.compile(r"(?<![{$#%])\{\w++\}")
# The start of the text or a pipe, with any interval that selects the next form, such as `{0}` or `[2,*]`.
_PIPE_SEPARATOR = re.compile(
    r"(?:\A|(?<=[^\s|])(?: \| |\|)(?=[^\s|]))(?:(?:\{\d[\d,]*+\}|[\[\]][\d*]++, ?[\w*+]++[\[\]]) )?"
)
_WORD_STEM = re.compile(r"\b[^\W\d]{3}")
_LINE_BREAK = re.compile(r"[\r\n]\s*+")


class ParsedMessage(NamedTuple):
    """A message as whole sentences whose syntax is inline codes."""

    branches: list[Segment]
    # Maps a translation of each branch, in its coded text, to the coded text of the translated message.
    # That has each code of the message once, but the branches of a "ui" message can repeat or drop one.
    assemble: Callable[[list[str]], str]
    # Whether the result needs review: invalid syntax is copied, or a plural lacks a category of the target.
    is_incomplete: bool = False


def parse_message(
    segment: Segment, target_lang: str | None, source_lang: str | None = None
) -> ParsedMessage | None:
    """Parse the message syntax of `segment`, or return `None` if it has none."""
    if not segment.syntaxes and "{" not in segment.text and segment.plural_count is None:
        return _split_pipe_variants(segment)
    languages = LanguagePair(source_lang, target_lang)
    if tree := parse_syntax_tree(segment):
        return _split_message(segment, tree, languages)
    if find_selection_start(expand_whitespace_codes(segment, segment.text)) is not None:
        return _protect_invalid_message(segment)
    message = _split_pipe_variants(segment)
    if not message and "ui" in segment.syntaxes and extract_accelerator(segment.text, source_lang)[1]:
        message = _split_message(segment, SyntaxTree(MessageSyntax(), [segment.text]), languages)
    if _SIMPLE_ARGUMENT.search(segment.text) and "'{" not in segment.text:  # this may be an ICU message
        branches, assemble, _ = message or ParsedMessage([segment], "".join)
        return ParsedMessage(
            branches, lambda translations: replace_quoting_apostrophes(assemble(translations))
        )
    return message


def _split_message(segment: Segment, tree: SyntaxTree, languages: LanguagePair) -> ParsedMessage:
    expander = MessageExpander(languages, can_copy_codes(segment))
    collector = BranchCollector(segment, tree.syntax, languages)
    has_selection = any(isinstance(node, Selection) for node in tree.pattern)
    patterns = list(
        map(expander.expand_pattern, _split_lines(tree.pattern) if has_selection else [tree.pattern])
    )
    samples = {}
    if segment.plural_count is not None and not tree.has_expanded_whitespace:
        samples[""] = CountSample(str(segment.plural_count))
    renderers = [collector.add_pattern(pattern, samples) for pattern in patterns]
    selections = (node for pattern in patterns for node in walk_nodes(pattern) if isinstance(node, Selection))
    first_head = next((selection.head for selection in selections), "")

    def assemble(translations: list[str]) -> str:
        text = "".join(render(translations) for render in renderers)
        return _restore_whitespace_codes(segment, text, first_head) if tree.has_expanded_whitespace else text

    return ParsedMessage(collector.build_segments() or [Segment("")], assemble, expander.lacks_categories)


def _split_pipe_variants(segment: Segment) -> ParsedMessage | None:
    """Split the plural forms of Vue I18n, Laravel and Symfony, as in `one dog | {count} dogs`."""
    text = segment.text
    if "|" not in text or any(code.partner_index is not None for code in segment.codes):
        return None
    # A pipe in code or in a template expression is no separator.
    edits = ((span.start, span.end, "_" * len(span.text)) for span in find_spans(text) if "|" in span.text)
    separators = list(_PIPE_SEPARATOR.finditer(apply_edits(text, edits)))
    offsets = [*(offset for match in separators for offset in match.span()), len(text)]
    variants = [text[start:end] for start, end in zip(offsets[1::2], offsets[2::2], strict=True)]
    # Unlike the cells of a table or the operands of `X | Y`, the last two forms have a word in common.
    stems = [set(_WORD_STEM.findall(variant.lower())) for variant in variants[-2:]]
    if len(variants) < 2 or stems[0].isdisjoint(stems[1]):
        return None
    return ParsedMessage(
        [replace(segment, text=variant) for variant in variants],
        lambda translations: "".join(
            match[0] + translation for match, translation in zip(separators, translations, strict=True)
        ),
    )


def _split_lines(pattern: Pattern) -> Iterator[Pattern]:
    """Split `pattern` before each line that does not continue a sentence, so that lines stay independent."""
    line: Pattern = []
    for node in pattern:
        if isinstance(node, str):
            start = 0
            for line_break in _LINE_BREAK.finditer(node):
                if not node[line_break.end() : line_break.end() + 1].islower():
                    yield merge_adjacent_text([*line, node[start : line_break.start()]])
                    line, start = [], line_break.start()
            node = node[start:]
        line.append(node)
    yield merge_adjacent_text(line)


def _restore_whitespace_codes(segment: Segment, text: str, selection_head: str) -> str:
    """Put the marker of each whitespace code back once. Added variants keep their whitespace as text.

    The codes of dropped variants go after `selection_head`, where whitespace is only layout.
    """
    indices = [index for _, index in find_markers(segment.text) if segment.codes[index].text.isspace()]
    _, unused_indices = _encode_whitespace(segment, text, indices)
    text = text.replace(selection_head, selection_head + "".join(map(format_marker, unused_indices)), 1)
    return _encode_whitespace(segment, text, indices[len(unused_indices) :])[0]


def _encode_whitespace(segment: Segment, text: str, indices: list[int]) -> tuple[str, list[int]]:
    """Replace the texts of the codes `indices` by markers, from the end. Also return the unused ones."""
    indices = list(indices)
    reversed_parts = []
    end = len(text)
    while indices and (start := text.rfind(whitespace := segment.codes[indices[-1]].text, 0, end)) >= 0:
        reversed_parts += [text[start + len(whitespace) : end], format_marker(indices.pop())]
        end = start
    return text[:end] + "".join(reversed(reversed_parts)), indices


def _protect_invalid_message(segment: Segment) -> ParsedMessage:
    """Copy the text from the first brace to the last, or to the end if one is unclosed."""
    text = segment.text
    start = text.index("{")
    end = text.rindex("}") + 1 if text.count("{") <= text.count("}") else len(text)
    if end <= start:
        end = len(text)
    codes = list(segment.codes)
    marker = append_code(codes, SegmentCode("placeholder", segment.expand_codes(text[start:end])))
    branch = replace(segment, text=text[:start] + marker + text[end:], codes=tuple(codes))

    def assemble(translations: list[str]) -> str:
        [translation] = translations
        return translation.replace(marker, text[start:end]) if translation.count(marker) == 1 else text

    return ParsedMessage([branch], assemble, is_incomplete=True)
