"""Markdown. Each paragraph, heading and table cell is located in the source text and replaced in place."""

import re
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import pairwise

from markdown_it.token import Token

from boustro.errors import BoustroError
from boustro.formats.extraction import DocumentSource, FragmentRenderer, UnitTranslations
from boustro.formats.html.nested_regions import MarkupExtraction, MarkupRegion, iterate_units
from boustro.formats.io.line_offsets import Line, split_lines
from boustro.formats.io.text_files import get_suffix
from boustro.formats.markdown.rendering import render_escaped
from boustro.formats.markdown.rules import MODULE_STATEMENT
from boustro.formats.markdown.syntax import MarkdownSyntax
from boustro.formats.text_unit import MAX_DEPTH, Fragment

_TEXT_BLOCKS = {"paragraph_open", "heading_open", "th_open", "td_open", "dt_open"}
_CHECKBOX = re.compile(r"\[[ xX]\][ \t]+")
_HEADING_ATTRIBUTES = re.compile(r" \\?\{[#:.][^{}]*\}$")
_BLOCK_ID = re.compile(r" \^[A-Za-z0-9-]+$")  # Obsidian
# The parser's plugin reads YAML front matter.
_OTHER_FRONT_MATTER = re.compile(
    r"""(?:(\+\+\+|;;;)|(---)[ ]?[a-z]+) [ \t\r]*\n .*? ^(?:\1|\2)[ \t\r]*$
      | \{[ \t\r]*\n\s*" .*? ^\}[ \t\r]*$ | \{[ ]?"[^\n]*\}[ \t\r]*$""",
    re.VERBOSE | re.DOTALL | re.MULTILINE,
)
_TITLE = re.compile(
    r"""\[!\w[^\[\]]*\][+-]?[ \t]+(?P<plain>\S.*)  # a callout
      | (?:!!!|\?\?\?)[^"]*"(?P<quoted>.*)"[ \t]*$  # an admonition or a content tab
      | :::[ ]?[\w-]+\[(?P<bracketed>.*)\]
      | (?: :::[ ]?(?:note|tip|info|warning|caution|danger|important|details|success) | ///[ ][\w-]+[ ]\| )
        [ \t]+(?P<bare>[^\s{].*)""",
    re.VERBOSE,
)
# A generator expands template code before it parses Markdown. So these characters of the code, which would
# end a link destination or a table cell, are replaced by noncharacters during parsing.
_MASKED_CHARACTERS = """| "'()<>"""
_MASKS = "".join(chr(0xFDD0 + index) for index in range(len(_MASKED_CHARACTERS)))
_MASK_TABLE = str.maketrans(_MASKED_CHARACTERS, _MASKS)
_UNMASK_TABLE = str.maketrans(_MASKS, _MASKED_CHARACTERS)
# A content tab of MkDocs is parsed as an admonition. The masked space distinguishes the two.
_CONTENT_TAB = re.compile(r'^([ \t>]*)===([+!]?) (?=")', re.MULTILINE)
_MASKED_CONTENT_TAB = re.compile(f"!!!(?=[+!]?{_MASKS[1]})")
_INLINE_TEMPLATE = r"\{[{%][^{}`\n]*+\}\}?"
_TEMPLATE_IN_MARKUP = re.compile(
    rf"(\]\(|\]: )((?:[^\s(){{]{{0,200}}+{_INLINE_TEMPLATE})++)|{_INLINE_TEMPLATE}"
)


def extract_segments(source: DocumentSource) -> MarkupExtraction:
    file = source.read_text_file()
    text = _mask_foreign_syntax(file.text)
    name = str(source.path)
    syntax = MarkdownSyntax(name, source.options, is_mdx=get_suffix(source.named_path) == ".mdx")
    tokens = syntax.parse_blocks(text)
    # The parser replaces NUL with U+FFFD, and its output is searched for in these lines.
    lines = split_lines(text.replace("\0", "\ufffd"), r"\r\n?|\n")
    if any(
        MODULE_STATEMENT.match(text, lines[token.map[0]].start)
        for token in tokens
        if token.map and token.type == "directive"
    ):
        syntax = MarkdownSyntax(name, source.options, is_mdx=True)
        tokens = syntax.parse_blocks(text)
    regions = [] if source.is_output else list(_find_regions(syntax, tokens, lines, name))
    structure = [token.type for token in tokens if token.type != "directive"]
    return MarkupExtraction(list(iterate_units(regions)), file, regions, structure=structure)


def merge_translations(extraction: MarkupExtraction, translations: UnitTranslations) -> bytes:
    return extraction.file.encode_with_edits(extraction.build_edits(translations))


def _mask_foreign_syntax(text: str) -> str:
    """Blank out front matter that is not YAML, and mask template code. All offsets are unchanged."""
    if front_matter := _OTHER_FRONT_MATTER.match(text):
        text = re.sub(r"[^\r\n]", " ", front_matter[0]) + text[front_matter.end() :]
    text = _CONTENT_TAB.sub(rf"\1!!!\2{_MASKS[1]}", text)
    return _TEMPLATE_IN_MARKUP.sub(
        lambda match: (
            match[1] + match[2].translate(_MASK_TABLE) if match[1] else match[0].replace("|", _MASKS[0])
        ),
        text,
    )


def _unmask_syntax(text: str) -> str:
    return _MASKED_CONTENT_TAB.sub("===", text).translate(_UNMASK_TABLE)


def _find_regions(
    syntax: MarkdownSyntax, tokens: list[Token], lines: list[Line], name: str
) -> Iterator[MarkupRegion]:
    previous_end = 0  # of the previous region, which precedes the next cell in a table row
    for block, token in pairwise([Token("", "", 0), *tokens]):
        if not token.map:
            continue
        line = lines[token.map[0]]
        if token.level >= MAX_DEPTH - 1:  # the parser skips text from this level on
            raise BoustroError(f"{name}:{line.number}: lists or quotes are nested too deeply. Flatten them.")
        if token.type == "html_block" or (
            token.type == "directive" and token.content.lstrip().startswith("<")
        ):
            yield from _find_html_regions(syntax, lines[slice(*token.map)], token.content)
        elif not syntax.elements.current.is_translatable:
            continue
        elif token.type in ("directive", "admonition_open"):
            yield from _find_title_region(syntax, line)
        elif token.type == "definition" and token.meta["title"]:
            line = lines[token.map[1] - 1]
            yield from (
                region.shift(line.start) for region in syntax.find_title_region(line.text, line.number)
            )
        elif token.type == "inline" and block.type in _TEXT_BLOCKS and token.content:
            content = _strip_block_syntax(token.content, block)
            block_lines = lines[slice(*token.map)] or [line]  # the range of a definition's term is empty
            start, end, line_break = _locate_content(block_lines, content, block, previous_end)
            previous_end = end
            if units := syntax.parse_units(content, line.number):
                yield MarkupRegion(units, start, end, partial(_render_content, syntax, block, line_break))


def _find_title_region(syntax: MarkdownSyntax, line: Line) -> Iterator[MarkupRegion]:
    """Yield the region of the title in the first line of a callout, an admonition or a container."""
    match = _TITLE.match(line.text, len(line.text) - len(line.text.lstrip(" \t>-*")))
    if not match or not (kind := match.lastgroup) or not (title := match[kind].rstrip()):
        return

    def render_title(fragments: Sequence[Fragment]) -> str:
        text = render_escaped(fragments) if kind == "bracketed" else syntax.render_inline(fragments, False)
        return _unmask_syntax(text.replace('"', "&quot;") if kind == "quoted" else text)

    start = line.start + match.start(kind)
    if units := syntax.parse_units(title, line.number):
        yield MarkupRegion(units, start, start + len(title), render_title)


def _find_html_regions(syntax: MarkdownSyntax, lines: list[Line], content: str) -> Iterator[MarkupRegion]:
    """Yield the regions of a block, whose `content` lacks the markers of enclosing quotes and lists."""
    content_lines = split_lines(content.removesuffix("\n"), "\n")
    starts = [line.start for line in content_lines]
    marker = lines[-1].text[: max(len(lines[-1].text) - len(content_lines[-1].text), 0)]

    def map_offset(offset: int) -> int:
        index = bisect_right(starts, offset) - 1
        return max(lines[index].end - (content_lines[index].end - offset), lines[index].start)

    def render_lines(render: FragmentRenderer, fragments: Sequence[Fragment]) -> str:
        return _unmask_syntax(render(fragments).replace("\n", lines[0].terminator + marker))

    for region in syntax.find_html_regions(content.removesuffix("\n"), lines[0].number):
        yield MarkupRegion(
            region.units,
            map_offset(region.start),
            map_offset(region.end),
            partial(render_lines, region.render),
        )


def _is_table_cell(block: Token) -> bool:
    return block.tag in ("th", "td")


def _strip_block_syntax(content: str, block: Token) -> str:
    """Remove a task list checkbox, a heading's attributes and a block ID, which the parser treats as text."""
    if checkbox := _CHECKBOX.match(content):
        content = content[checkbox.end() :]
    return (_HEADING_ATTRIBUTES if block.type == "heading_open" else _BLOCK_ID).sub("", content)


def _locate_content(lines: list[Line], content: str, block: Token, previous_end: int) -> tuple[int, int, str]:
    """Return the start and end offsets of `content` in `lines`, and the text that separates its lines.

    The separator includes the markers that continue a block quote or a list item.
    """
    first_line = lines[0]
    if _is_table_cell(block):
        content_lines = content.replace("|", r"\|").split("\n")
        column = first_line.text.index(content_lines[0], max(previous_end - first_line.start, 0))
    else:
        content_lines = content.split("\n")
        column = first_line.text.rindex(content_lines[0].strip())
    start = first_line.start + column
    if len(content_lines) == 1:
        return start, start + len(content_lines[0].strip()), ""
    last_line = lines[len(content_lines) - 1]
    last_text = content_lines[-1].strip()
    end = last_line.start + last_line.text.rindex(last_text) + len(last_text)
    continuation = lines[1].text[: lines[1].text.rindex(content_lines[1].strip())]
    return start, end, first_line.terminator + continuation


def _render_content(
    syntax: MarkdownSyntax, block: Token, line_break: str, fragments: Sequence[Fragment]
) -> str:
    # The text of a setext heading starts its line, so it is subject to the same block syntax as a paragraph.
    is_paragraph = block.type in ("paragraph_open", "dt_open") or block.markup in ("=", "-")
    text = syntax.render_inline(fragments, is_paragraph)
    text = text.replace("\n", line_break or " ")
    return _unmask_syntax(text.replace("|", r"\|") if _is_table_cell(block) else text)
