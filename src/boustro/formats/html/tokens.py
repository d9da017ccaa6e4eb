"""Tokenizing HTML that may contain template code. Each token and attribute has its source offsets."""

import re
from bisect import bisect_left
from collections.abc import Iterator, Mapping, Sequence
from html.parser import HTMLParser
from itertools import pairwise
from typing import Literal, NamedTuple

from boustro.formats.html.templates import TemplateCode
from boustro.formats.io.line_offsets import split_lines
from boustro.text.edits import TextEdit, apply_edits

type TokenKind = Literal["start", "end", "void", "text", "other"]  # "other": comments and declarations


def split_names(names: str) -> frozenset[str]:
    return frozenset(names.split())


_VOID_ELEMENTS = split_names("area base br col embed hr img input link meta param source track wbr")
_FILLER = "\ufffc"  # hides template code from the tokenizer
_TAG_NAME = re.compile(f"</?([^\\t\\n\\r\\f />{_FILLER}]*)")
_COMPONENT_INITIAL = re.compile(r"(</?)[A-Z]")
_ATTRIBUTE = re.compile(
    rf"""([^\s/>{_FILLER}][^\s/=>{_FILLER}]*)(?:\s*=\s*(?:"([^"]*)"|'([^']*)'|([^\s>]*)))?""", re.ASCII
)


class HtmlAttribute(NamedTuple):
    start: int  # of the value, without quotes
    end: int
    value: str  # as in the source
    quote: str


class HtmlToken(NamedTuple):
    start: int
    end: int
    kind: TokenKind
    name: str = ""
    attributes: Mapping[str, HtmlAttribute] = {}
    attributes_end: int = 0  # where another attribute can be inserted

    def get_value(self, attribute_name: str) -> str:
        """Return the stripped, lowercase value of an attribute, or "" if it is missing."""
        attribute = self.attributes.get(attribute_name)
        return attribute.value.strip().lower() if attribute else ""


class HtmlText:
    """The `tokens` of a `text`. Template code is part of the token that contains it."""

    def __init__(self, text: str, template_codes: Sequence[TemplateCode], is_jsx: bool = False) -> None:
        self.text = text
        self.template_codes = template_codes
        self._masked_text = apply_edits(text, (_mask_code(text, code) for code in template_codes))
        if is_jsx:  # a component such as <Link> or <Title> is unrelated to the element of that name
            self._masked_text = _COMPONENT_INITIAL.sub(r"\1x", self._masked_text)
        starts = [*_TokenLocator(self._masked_text).starts, (len(text), "other")]
        self.tokens = [self._create_token(start, end, kind) for (start, kind), (end, _) in pairwise(starts)]

    def find_template_codes(self, start: int, end: int) -> Sequence[TemplateCode]:
        if not self.template_codes:
            return ()
        start_index, end_index = (
            bisect_left(self.template_codes, offset, key=lambda code: code.start) for offset in (start, end)
        )
        return self.template_codes[start_index:end_index]

    def split_at_template_codes(self, start: int, end: int) -> Iterator[tuple[int, int, TemplateCode | None]]:
        """Yield the ranges of text and code that make up `start:end`."""
        for code in self.find_template_codes(start, end):
            if start < code.start:
                yield start, code.start, None
            yield code.start, code.end, code
            start = code.end
        if start < end:
            yield start, end, None

    def _create_token(self, start: int, end: int, kind: TokenKind) -> HtmlToken:
        if kind in ("text", "other") or not (tag := _TAG_NAME.match(self._masked_text, start, end)):
            return HtmlToken(start, end, kind)
        name = tag[1].lower()
        if kind == "end":
            return HtmlToken(start, end, kind, name)
        attributes: dict[str, HtmlAttribute] = {}
        attributes_end = tag.end()
        for match in _ATTRIBUTE.finditer(self._masked_text, tag.end(), end):
            value_start, value_end = match.span(match.lastindex or 0) if match.lastindex != 1 else (end, end)
            quote = {2: '"', 3: "'"}.get(match.lastindex or 0, "")
            attribute = HtmlAttribute(value_start, value_end, self.text[value_start:value_end], quote)
            attributes.setdefault(match[1].lower(), attribute)
            attributes_end = match.end()
        if _FILLER in self._masked_text[start:end]:  # the last attribute may be conditional
            attributes_end = end - 1 - (kind == "void")
        kind = "void" if kind == "start" and name in _VOID_ELEMENTS else kind
        return HtmlToken(start, end, kind, name, attributes, attributes_end)


def _mask_code(text: str, code: TemplateCode) -> TextEdit:
    is_tag_name = code.code.role == "placeholder" and text.endswith(("<", "</"), 0, code.start)
    return TextEdit(code.start, code.end, ("p" if is_tag_name else "").ljust(code.end - code.start, _FILLER))


class _TokenLocator(HTMLParser):
    """Collects the offset and the kind of each token in `starts`."""

    def __init__(self, text: str) -> None:
        super().__init__()
        self._lines = split_lines(text, "\n")
        self.starts: list[tuple[int, TokenKind]] = []
        self.feed(text)
        self.close()

    def _add_token(self, kind: TokenKind) -> None:
        line_number, column = self.getpos()
        self.starts.append((self._lines[line_number - 1].start + column, kind))

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        self._add_token("start")

    def handle_startendtag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        self._add_token("void")

    def handle_endtag(self, tag: str) -> None:
        self._add_token("end")

    def handle_data(self, data: str) -> None:
        self._add_token("text")

    def handle_comment(self, data: str) -> None:
        self._add_token("other")

    def handle_decl(self, decl: str) -> None:
        self._add_token("other")

    def handle_pi(self, data: str) -> None:
        self._add_token("other")

    def unknown_decl(self, data: str) -> None:
        self._add_token("other")
