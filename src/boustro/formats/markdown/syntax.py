"""Parsing Markdown into fragments, and rendering fragments as Markdown that parses to the same result."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from markdown_it import MarkdownIt
from markdown_it.common.utils import unescapeAll
from markdown_it.parser_inline import RuleFuncInlineType
from markdown_it.rules_inline import StateInline
from markdown_it.token import Token
from mdit_py_plugins.admon import admon_plugin
from mdit_py_plugins.deflist import deflist_plugin
from mdit_py_plugins.dollarmath import dollarmath_plugin
from mdit_py_plugins.footnote import footnote_plugin
from mdit_py_plugins.front_matter import front_matter_plugin

from boustro.formats.extraction import render_fragments
from boustro.formats.html.elements import ElementStack
from boustro.formats.html.inline_runs import split_run
from boustro.formats.html.nested_regions import CompositeCode, MarkupRegion
from boustro.formats.html.regions import SOFT_HYPHEN, HtmlRegionFinder
from boustro.formats.html.templates import TemplateCode, find_template_code
from boustro.formats.html.tokens import HtmlText
from boustro.formats.markdown.rendering import (
    BACKSLASH_BREAK,
    EMPHASIS_TAGS,
    SPACES_BREAK,
    escape_ambiguous_syntax,
    generate_renderings,
    normalize_whitespace,
    protect_line_starts,
    render_escaped,
)
from boustro.formats.markdown.rules import JSX_EXPRESSION, parse_directive, parse_inline_code
from boustro.formats.registry import DocumentOptions
from boustro.formats.text_unit import MAX_DEPTH, Fragment, InlineCode, TextUnit, merge_adjacent_text

_LETTER = re.compile(r"[^\W\d_]")
_SYNTAX = re.compile(r"[\\`*_\[\]$#~&<{\n]|^(?:import|export) ")
_LINK_TITLE = re.compile(
    r"""(?<=\s)(?:"((?:[^"\\]|\\.)*+)"|'((?:[^'\\]|\\.)*+)'|\(((?:[^()\\]|\\.)*+)\))\s*+\Z""", re.DOTALL
)


class MarkdownSyntax:
    """CommonMark or MDX, with tables, strikethrough, footnotes, math, definitions, admonitions and so on.

    An instance holds the link reference definitions and the open HTML `elements` of the document `name`.
    """

    def __init__(self, name: str, options: DocumentOptions, is_mdx: bool) -> None:
        parser = MarkdownIt("commonmark", {"maxNesting": MAX_DEPTH, "inline_definitions": True})
        parser.enable(["table", "strikethrough"])
        parser.use(front_matter_plugin).use(deflist_plugin).use(admon_plugin)
        parser.use(footnote_plugin, inline=False, move_to_end=False, always_match_refs=True)
        parser.use(dollarmath_plugin, allow_space=False, allow_digits=False, double_inline=True)
        parser.block.ruler.before("lheading", "directive", parse_directive, {"alt": ["paragraph"]})
        parser.inline.ruler.before("escape", "embedded_code", parse_inline_code)
        parser.disable("inline")  # `parse_inline` runs this step for one block at a time
        if is_mdx:
            parser.disable(["code", "html_block"])
        parser.validateLink = lambda url: True  # type: ignore[method-assign]
        ruler = parser.inline.ruler
        for rule_name, rule in list(zip(ruler.get_active_rules(), ruler.getRules(""), strict=True)):
            if rule_name not in ("text", "emphasis", "strikethrough", "entity"):
                ruler.at(rule_name, _record_source_text(rule))
        self.elements = ElementStack(options.source_lang)
        self._name = name
        self._options = options
        self._is_mdx = is_mdx
        self._parser = parser
        self._references: dict[str, Any] = {}

    def parse_blocks(self, text: str) -> list[Token]:
        return self._parser.parse(text, self._create_environment(self._references))

    def parse_units(self, content: str, line_number: int) -> list[TextUnit]:
        location = f"{self._name}:{line_number}"
        return [TextUnit(part, location) for part in split_run(self._parse_inline(content, line_number))]

    def find_html_regions(self, text: str, line_number: int) -> list[MarkupRegion]:
        """Return the regions of an HTML block, or of lines of JSX tags."""
        regions = list(self._create_finder(text, line_number).find_regions(is_markdown_block=True))
        self.elements.close_unfinished_elements()
        return regions

    def find_title_region(self, markup: str, line_number: int) -> Iterator[MarkupRegion]:
        """Yield the region of the link title that `markup` ends with."""
        match = _LINK_TITLE.search(markup)
        if match and "{" not in match[0]:
            start, end = match.span(match.lastindex or 0)
            unit = TextUnit([unescapeAll(markup[start:end])], f"{self._name}:{line_number}", is_wrapped=True)
            syntax = re.compile(rf"[\\{markup[start - 1]}{markup[end]}]|&(?=#?\w+;)")

            def escape(text: str) -> str:
                return escape_ambiguous_syntax(syntax.sub(r"\\\g<0>", text))

            yield MarkupRegion([unit], start, end, partial(render_fragments, escape=escape))

    def render_inline(self, fragments: Sequence[Fragment], is_paragraph: bool) -> str:
        """Render `fragments`, with escapes only if they are necessary."""
        fragments = normalize_whitespace(fragments)
        for text in generate_renderings(fragments, self._is_mdx):
            if self._is_round_trip(text, fragments, is_paragraph):
                return text
        return text if self._is_one_block(text, is_paragraph) else protect_line_starts(text)

    def _create_environment(self, references: dict[str, Any]) -> dict[str, Any]:
        return {"is_mdx": self._is_mdx, "unclosed_names": set(), "references": references}

    def _parse_inline(self, content: str, line_number: int) -> list[Fragment]:
        fragments: list[Fragment] = []
        environment = self._create_environment(self._references)
        tokens = self._parser.inline.parse(content, self._parser, environment, [])
        indexed_tokens = enumerate(tokens)
        for index, token in indexed_tokens:
            source = token.meta.get("source", "")
            if token.type in ("text", "text_special"):
                fragments.append(token.content.replace(SOFT_HYPHEN, ""))
            elif token.type == "softbreak":
                fragments.append(" ")
            elif token.type == "hardbreak":
                fragments.append(
                    InlineCode("ordered", BACKSLASH_BREAK if source[0] == "\\" else SPACES_BREAK)
                )
            elif token.type == "html_inline":
                text = _peek_text(tokens[index + 1 : index + 3])
                fragments.append(self._create_finder(source, line_number).parse_tag(text))
            elif token.type == "attributes" and (previous := _get_attribute_target(fragments)):
                fragments[-1] = replace(previous, markup=previous.markup + source)
            elif token.type == "note":
                units = self.parse_units(source[2:-1], line_number)
                regions = [MarkupRegion(units, 2, len(source) - 1, render_escaped)]
                fragments.append(CompositeCode("standalone", source, regions=regions))
            elif "code" in token.meta:
                fragments.append(token.meta["code"])
            elif token.markup == "autolink":
                next(indexed_tokens)  # the link text, which is the URL
                fragments.append(InlineCode("standalone", next(indexed_tokens)[1].meta["source"]))
            elif token.type == "image":
                regions = list(self._find_image_regions(source, token.content, line_number))
                fragments.append(CompositeCode("standalone", source, regions=regions))
            elif token.type == "link_open":
                fragments.append(InlineCode("open", "[", "a", is_sealed=True))
            elif token.type == "link_close":
                regions = list(self._find_inline_title_region(source, 0, line_number))
                fragments.append(CompositeCode("close", source, "a", regions=regions))
            elif token.nesting:
                fragments.append(
                    InlineCode("open" if token.nesting > 0 else "close", token.markup, (token.tag,))
                )
            else:
                fragments.append(InlineCode("standalone", source))
        return merge_adjacent_text(fragments)

    def _find_image_regions(self, markup: str, label: str, line_number: int) -> Iterator[MarkupRegion]:
        start = len("![")
        end = start + len(label)
        target = _add_reference_label(markup[end:], label)
        units = self.parse_units(label, line_number)
        if target != markup[end:]:
            yield MarkupRegion(
                units, start, len(markup), lambda fragments: render_escaped(fragments) + target
            )
        elif units:
            yield MarkupRegion(units, start, end, render_escaped)
        yield from self._find_inline_title_region(markup, end, line_number)

    def _find_inline_title_region(self, markup: str, start: int, line_number: int) -> Iterator[MarkupRegion]:
        if markup.startswith("](", start):
            destination = markup[start + 2 : -1].lstrip()
            for region in self.find_title_region(destination, line_number):
                yield region.shift(len(markup) - 1 - len(destination))

    def _create_finder(self, text: str, line_number: int) -> HtmlRegionFinder:
        if self._is_mdx:
            codes = [
                TemplateCode(*match.span(), InlineCode("placeholder", match[0]))
                for match in JSX_EXPRESSION.finditer(text)
            ]
        else:
            codes = list(find_template_code(text))
        page = HtmlText(text, codes, is_jsx=self._is_mdx)
        return HtmlRegionFinder(page, self.elements, self._options, self._name, line_number)

    def _is_one_block(self, text: str, is_paragraph: bool) -> bool:
        tokens = self._parser.parse(text if is_paragraph else f"# {text}", self._create_environment({}))
        is_definition = is_paragraph and text.startswith((": ", "~ "))  # of the preceding paragraph
        return len(tokens) == 3 and tokens[1].content == text.strip() and not is_definition

    def _is_round_trip(self, text: str, fragments: Sequence[Fragment], is_paragraph: bool) -> bool:
        """Return whether `text` parses as one block that consists of `fragments`."""
        if _LETTER.match(text) and not _SYNTAX.search(text):
            return True
        return self._is_one_block(text, is_paragraph) and _build_comparison_key(
            self._parse_inline(text, 0)
        ) == _build_comparison_key(fragments)


def _peek_text(tokens: list[Token]) -> str | None:
    """Return the text of an HTML element, given the two tokens after its start tag, if it has no markup."""
    text = tokens.pop(0).content if tokens and tokens[0].type == "text" else ""
    return text if tokens and tokens[0].meta.get("source", "").startswith("</") else None


def _get_attribute_target(fragments: list[Fragment]) -> InlineCode | None:
    """Return the last fragment if an attribute list after it belongs to it."""
    match fragments[-1:]:
        case [InlineCode("close" | "standalone") as code] if code.markup not in EMPHASIS_TAGS:
            return code
    return None


def _add_reference_label(target: str, label: str) -> str:
    """Complete the `target` of a link whose text is also its reference label, which must not change."""
    return f"][{' '.join(label.split())}]" if target in ("]", "][]") else target


def _record_source_text(rule: RuleFuncInlineType) -> RuleFuncInlineType:
    """Wrap `rule` to store the source text of its last token in `meta`. The parser does not keep it."""

    def apply_rule(state: StateInline, silent: bool) -> bool:
        start = state.pos
        token_count = len(state.tokens)
        is_match = rule(state, silent)
        if len(state.tokens) > token_count:
            token = state.tokens[-1]
            source = state.src[start : state.pos]
            if token.type == "link_close" and token.markup != "autolink":
                label = state.src[start + 1 : state.md.helpers.parseLinkLabel(state, start, True)]
                source = _add_reference_label(source[len(label) + 1 :], label)
            token.meta = token.meta | {"source": source}
        return is_match

    return apply_rule


def _build_comparison_key(fragments: Sequence[Fragment]) -> list[object]:
    return [
        fragment.split()
        if isinstance(fragment, str)
        else (fragment.markup, fragment.role if fragment.markup in EMPHASIS_TAGS else None)
        for fragment in fragments
    ]
