"""Finding the text of HTML, in a page or inside Markdown, and rendering its translation."""

import html
import re
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import groupby, islice
from typing import NamedTuple

from boustro.formats.extraction import render_fragments
from boustro.formats.html.attributes import find_language_regions, find_text_attributes
from boustro.formats.html.elements import Element, ElementStack, is_inline
from boustro.formats.html.inline_runs import split_run
from boustro.formats.html.nested_regions import CompositeCode, MarkupRegion
from boustro.formats.html.templates import CodeName
from boustro.formats.html.tokens import HtmlAttribute, HtmlText, HtmlToken
from boustro.formats.registry import DocumentOptions
from boustro.formats.text_unit import CodeRole, Fragment, InlineCode, TextUnit, has_letters

SOFT_HYPHEN = "\xad"  # like <wbr>, it is dropped, because it belongs to a word of the source

_ASCII_WHITESPACE = " \t\r\n\f"
_TEMPLATE_CHARACTERS = "{}@"
_VALUE_ATTRIBUTE = re.compile(r"(?:.*[:\[-])?(?:ng)?value\]?")  # also bound, as in `:value` and `[ngValue]`
_ENCODED_LINE_BREAK = re.compile(r"&#(?:0*10|x0*a);", re.IGNORECASE)
# In an attribute, a named reference without a semicolon is literal before "=" or a letter.
_LITERAL_AMPERSAND = re.compile(r"&(?=[A-Za-z0-9]++=)")


class _LocatedFragment(NamedTuple):
    start: int
    end: int
    fragment: Fragment
    is_block: bool = False  # separates runs of inline content
    token: HtmlToken | None = None
    is_menu: bool = False

    @property
    def regions(self) -> list[MarkupRegion]:
        """The regions inside a tag, with offsets that refer to the page."""
        regions = self.fragment.regions if isinstance(self.fragment, CompositeCode) else ()
        return [region.shift(self.start) for region in regions]


class HtmlRegionFinder:
    """Finds the regions of `page`, which starts at line `first_line_number` of the file `name`.

    The HTML blocks of one Markdown file share their `stack`.
    """

    def __init__(
        self,
        page: HtmlText,
        stack: ElementStack,
        options: DocumentOptions,
        name: str,
        first_line_number: int = 1,
    ) -> None:
        self._page = page
        self._stack = stack
        self._target_lang = options.target_lang
        self._name = name
        self._first_line_number = first_line_number
        self._line_ends = [match.start() for match in re.finditer("\n", page.text)]
        # The entity is written only if the page already uses it, because XHTML may not define it.
        self._no_break_space = "&nbsp;" if "&nbsp;" in page.text else "\xa0"

    def find_regions(self, is_markdown_block: bool = False) -> Iterator[MarkupRegion]:
        items = list(self._locate_fragments())
        indent = len(self._page.text) - len(self._page.text.lstrip())
        # An inline tag starts an HTML block only if it is alone on its line, so no text unit may include it.
        if is_markdown_block:
            items[:2] = [item._replace(is_block=True) if item.start <= indent else item for item in items[:2]]
        previous_token = None
        for is_block, group in groupby(items, lambda item: item.is_block):
            run = list(group)
            if is_block:
                yield from (region for item in run for region in item.regions)
                previous_token = run[-1].token
            elif not has_letters(item.fragment for item in run):
                yield from (region for item in run for region in item.regions)
            elif previous_token and _submits_its_text(previous_token):
                yield from self._find_option_region(previous_token, run)
            else:
                remaining_items = iter(run)
                for fragments in split_run([item.fragment for item in run], run[0].is_menu):
                    yield from self._find_part_regions(
                        list(islice(remaining_items, len(fragments))), fragments
                    )

    def parse_tag(self, following_text: str | None) -> Fragment:
        """Return the fragment for a page that is one tag. `following_text` is its content, if known."""
        if len(self._page.tokens) != 1 or self._page.tokens[0].kind == "text":  # as for JSX's <> and </>
            return InlineCode("ordered", self._page.text, CodeName.BOUNDARY)
        token = self._page.tokens[0]
        if token.kind not in ("start", "void"):
            return self._convert_tag(token, self._stack.current)
        return self._convert_tag(token, self._stack.create_element(token, following_text))

    def _locate_fragments(self) -> Iterator[_LocatedFragment]:
        """Yield an item for each tag, text and template code, and one for each untranslated element."""
        page = self._page
        tokens = [(token, self._stack.process_token(page, index)) for index, token in enumerate(page.tokens)]
        for root, group in groupby(tokens, lambda pair: pair[1].verbatim_root):
            if root:
                yield self._locate_verbatim_element(root, list(group))
                continue
            for token, element in group:
                if token.kind == "text":
                    for start, end, fragment in self._parse_text(token.start, token.end):
                        yield _LocatedFragment(start, end, fragment, is_menu=element.is_menu)
                else:
                    fragment = self._convert_tag(token, element)
                    is_block = isinstance(fragment, InlineCode) and fragment.name == CodeName.BOUNDARY
                    yield _LocatedFragment(token.start, token.end, fragment, is_block, token, element.is_menu)

    def _locate_verbatim_element(
        self, root: Element, tokens: list[tuple[HtmlToken, Element]]
    ) -> _LocatedFragment:
        token, element = tokens[0]
        start, end = token.start, tokens[-1][0].end
        role: CodeRole = "ordered" if root.is_icon else "placeholder" if root.is_handle else "standalone"
        regions = self._find_attribute_regions(token, element)
        code = CompositeCode(role, self._page.text[start:end], regions=regions)
        is_block = root.is_interrupted or element is not root or not root.is_inline
        return _LocatedFragment(start, end, code, is_block, is_menu=root.is_menu)

    def _convert_tag(self, token: HtmlToken, element: Element) -> Fragment:
        markup = self._page.text[token.start : token.end]
        if token.name == "wbr":
            return ""
        if not token.name:  # comments keep their order, because two of them can delimit a range
            return InlineCode("ordered", markup)
        regions = self._find_attribute_regions(token, element)
        if not (element.is_inline if element.name == token.name else is_inline(token)):
            return CompositeCode("ordered", markup, CodeName.BOUNDARY, regions=regions)
        if token.kind == "void":
            role: CodeRole = "ordered" if token.name in ("br", "input") else "standalone"
            return CompositeCode(role, markup, regions=regions)
        if token.kind == "end":
            return InlineCode("close", markup, token.name)
        is_verbatim = not element.is_translatable
        return CompositeCode(
            "open", markup, token.name, is_verbatim, is_sealed=token.name == "a", regions=regions
        )

    def _parse_text(
        self, start: int, end: int, is_attribute: bool = False
    ) -> Iterator[tuple[int, int, Fragment]]:
        for part_start, part_end, template in self._page.split_at_template_codes(start, end):
            if template:
                yield part_start, part_end, template.code
            else:
                text = self._page.text[part_start:part_end]
                text = _LITERAL_AMPERSAND.sub("&amp;", text) if is_attribute else text
                yield part_start, part_end, html.unescape(text).replace(SOFT_HYPHEN, "")

    def _find_attribute_regions(self, token: HtmlToken, element: Element) -> list[MarkupRegion]:
        """Return the regions of a tag, with offsets that refer to the tag."""
        if not (token.attributes or token.name == "html") or token.kind == "end":
            return []
        if not element.has_translatable_attributes:
            return []
        regions = [region for item in find_text_attributes(token) for region in self._find_value_region(item)]
        if element.is_translatable:
            regions += find_language_regions(token, self._stack.source_lang, self._target_lang)
        return [region.shift(-token.start) for region in regions]

    def _find_value_region(self, attribute: HtmlAttribute) -> Iterator[MarkupRegion]:
        start, end, value, quote = attribute
        fragments = [fragment for _, _, fragment in self._parse_text(start, end, is_attribute=True)]
        if not has_letters(fragments):
            return
        is_wrapped = not _ENCODED_LINE_BREAK.search(value)
        units = [TextUnit(part, self._get_location(start), is_wrapped) for part in split_run(fragments)]
        entities = self._select_entities(start, end) | {"\n": "&#10;", '"': "&quot;"}
        if quote == "'":
            entities["'"] = "&#39;"
        added_quote = "" if quote else '"'
        yield MarkupRegion(units, start, end, partial(_render_html, entities, added_quote, added_quote))

    def _find_part_regions(
        self, items: list[_LocatedFragment], fragments: list[Fragment]
    ) -> Iterator[MarkupRegion]:
        first_text = next((item for item in items if has_letters([item.fragment])), None)
        if first_text is None:
            yield from (region for item in items for region in item.regions)
            return
        text = self._page.text
        location = self._get_location(first_text.end - len(text[first_text.start : first_text.end].lstrip()))
        start, end = items[0].start, items[-1].end
        render = partial(_render_html, self._select_entities(start, end), "", "")
        yield MarkupRegion([TextUnit(fragments, location, is_wrapped=True)], start, end, render)

    def _find_option_region(self, tag: HtmlToken, run: list[_LocatedFragment]) -> Iterator[MarkupRegion]:
        """Yield a region that adds the source text as the `value`, so that the form submits the same data."""
        fragments = [item.fragment for item in run]
        if not all(isinstance(fragment, str) for fragment in fragments):
            return  # the value is not known
        for region in self._find_part_regions(run, fragments):
            text = html.unescape(self._page.text[region.start : region.end])
            value = re.sub(f"[{_ASCII_WHITESPACE}]+", " ", text).strip(" ")
            entities = self._select_entities(region.start, region.end)
            prefix = _render_html(entities | {'"': "&quot;"}, ' value="', '">', [value])
            yield region._replace(start=tag.end - 1, render=partial(_render_html, entities, prefix, ""))

    def _select_entities(self, start: int, end: int) -> dict[str, str]:
        """Return the entities for a range. Template syntax needs one, unless the text has it unescaped."""
        text = "".join(
            self._page.text[part_start:part_end]
            for part_start, part_end, template in self._page.split_at_template_codes(start, end)
            if not template
        )
        entities = {"&": "&amp;", "<": "&lt;", ">": "&gt;", "\xa0": self._no_break_space}
        return entities | {char: f"&#{ord(char)};" for char in _TEMPLATE_CHARACTERS if char not in text}

    def _get_location(self, offset: int) -> str:
        return f"{self._name}:{self._first_line_number + bisect_left(self._line_ends, offset)}"


def _submits_its_text(token: HtmlToken) -> bool:
    is_option = token.kind == "start" and token.name == "option"
    return is_option and not any(map(_VALUE_ATTRIBUTE.fullmatch, token.attributes))


def _render_html(entities: dict[str, str], prefix: str, suffix: str, fragments: Sequence[Fragment]) -> str:
    table = str.maketrans(entities)
    return prefix + render_fragments(fragments, lambda text: text.translate(table)) + suffix
