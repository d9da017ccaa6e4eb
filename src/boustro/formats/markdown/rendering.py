"""Rendering fragments as inline Markdown."""

import re
from collections.abc import Iterator, Sequence

from boustro.formats.extraction import render_fragments
from boustro.formats.text_unit import CodeRole, Fragment, InlineCode, merge_adjacent_text

BACKSLASH_BREAK = "\\\n"
SPACES_BREAK = "  \n"
EMPHASIS_TAGS = {"*": "em", "_": "em", "**": "strong", "__": "strong", "~~": "s"}

_INLINE_SYNTAX = re.compile(r"[\\`*\[\]$#}]|(?<![^\W_])_|_(?![^\W_])|~(?=~)|(?<=~)~|&(?=#?\w+;)|!$")
_BLOCK_MARKER = re.compile(r"^(\d+(?=[.)])|(?=[-+=>:|~!?/]))")
# What is escaped even if this parser reads it as text, because others do not.
_AMBIGUOUS_SYNTAX = re.compile(r"<(?=[^\s\d=])|\{(?=[{%])")
_ENTITY_SYNTAX = re.compile("[<{]")  # a template engine ignores a backslash
_MDX_SYNTAX = re.compile(r"[<{}]|^[ie](?=(?:mport|xport) )")
_CODE_AT_LINE_START = re.compile(r"^(?=[<{$`\[ie]|\\[\[b])", re.MULTILINE)
_WORD_JOINER = "&#8288;"


def generate_renderings(fragments: Sequence[Fragment], is_mdx: bool) -> Iterator[str]:
    """Yield renderings with more and more escapes. Escapes break syntax that the parser here lacks."""
    syntax = _MDX_SYNTAX if is_mdx else _AMBIGUOUS_SYNTAX
    yield render_fragments(fragments, lambda text: escape_ambiguous_syntax(text, syntax))
    yield render_escaped(fragments)
    yield render_escaped(fragments, "&#93;")  # a pair of escaped brackets can be LaTeX
    # Asterisks are not emphasis between punctuation and a letter, nor underscores inside a word.
    yield render_escaped([_convert_emphasis_to_html(fragment) for fragment in fragments], "&#93;")


def protect_line_starts(text: str) -> str:
    """Keep a code that has moved to the start of a line, such as a comment, from starting a block."""
    return _CODE_AT_LINE_START.sub(_WORD_JOINER, text)


def escape_ambiguous_syntax(text: str, syntax: re.Pattern[str] = _AMBIGUOUS_SYNTAX) -> str:
    return syntax.sub(lambda match: "&lt;" if match[0] == "<" else f"&#{ord(match[0])};", text)


def render_escaped(fragments: Sequence[Fragment], closing_bracket: str = r"\]") -> str:
    parts = []
    for index, fragment in enumerate(fragments):
        if isinstance(fragment, str):
            text = escape_ambiguous_syntax(_INLINE_SYNTAX.sub(r"\\\g<0>", fragment), _ENTITY_SYNTAX)
            text = text.replace(r"\]", closing_bracket)
            parts.append(_BLOCK_MARKER.sub(r"\1\\", text) if _is_line_start(fragments, index) else text)
        else:
            parts.append(fragment.markup)
    return "".join(parts)


def _is_emphasis(fragment: Fragment, role: CodeRole) -> bool:
    return isinstance(fragment, InlineCode) and fragment.role == role and fragment.markup in EMPHASIS_TAGS


def normalize_whitespace(fragments: Sequence[Fragment]) -> list[Fragment]:
    """Move spaces out of emphasis, drop empty emphasis, and avoid empty or indented lines."""
    output: list[Fragment] = []
    for fragment in fragments:
        if isinstance(fragment, str):
            _append_text(output, fragment)
        elif _is_emphasis(fragment, "close") and _is_emphasis(output[-1], "open"):
            output.pop()
        elif _is_emphasis(fragment, "close") and isinstance(text := output[-1], str):
            output[-1:] = filter(None, [text.rstrip(), fragment, text.removeprefix(text.rstrip())])
        elif fragment.markup == SPACES_BREAK and _is_line_start(output, len(output)):
            output.append(InlineCode("ordered", BACKSLASH_BREAK))
        else:
            output.append(fragment)
    return merge_adjacent_text(output)


def _append_text(output: list[Fragment], text: str) -> None:
    """Append `text`, with its leading whitespace before any emphasis that has just been opened."""
    index = len(output)
    while index and _is_emphasis(output[index - 1], "open"):
        index -= 1
    stripped = text.lstrip()
    whitespace = text.removesuffix(stripped)
    if _is_line_start(output, index):
        whitespace = whitespace.lstrip(" \t")
    if whitespace:
        output.insert(index, whitespace)
    if stripped:
        output.append(stripped)


def _is_line_start(fragments: Sequence[Fragment], index: int) -> bool:
    return index == 0 or render_fragments([fragments[index - 1]]).endswith("\n")


def _convert_emphasis_to_html(fragment: Fragment) -> Fragment:
    if isinstance(fragment, str) or fragment.markup not in EMPHASIS_TAGS:
        return fragment
    name = EMPHASIS_TAGS[fragment.markup]
    return InlineCode(fragment.role, f"</{name}>" if fragment.role == "close" else f"<{name}>")
