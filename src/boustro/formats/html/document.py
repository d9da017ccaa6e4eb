"""HTML. The page is tokenized and edited in place, so its markup is preserved exactly, even if invalid."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from boustro.errors import BoustroError, format_parameter
from boustro.formats.extraction import DocumentSource, UnitTranslations
from boustro.formats.html.elements import BLOCK_ELEMENTS, ElementStack
from boustro.formats.html.nested_regions import MarkupExtraction, iterate_units
from boustro.formats.html.regions import HtmlRegionFinder
from boustro.formats.html.templates import TemplateCode, find_template_code
from boustro.formats.html.tokens import HtmlText, split_names
from boustro.formats.io.text_files import get_suffix
from boustro.formats.registry import find_format
from boustro.formats.text_unit import InlineCode
from boustro.text.edits import TextEdit

_PAGE_SUFFIXES = ("", ".html", ".htm", ".xhtml", ".shtml")
_COMMON_ELEMENTS = (BLOCK_ELEMENTS - {"title", "link", "address", "param"}) | {
    "a",
    "b",
    "br",
    "img",
    "input",
    "span",
}
_LAYOUT_ELEMENTS = split_names("body div form h1 h2 h3 h4 h5 h6 li ol option p section table td th tr ul")
_CHARSET_DECLARATION = re.compile(r"<\?xml\s|<%@|<meta\s+(?:charset|[^<>]*http-equiv)", re.IGNORECASE)
_NON_UTF8_CHARSET = re.compile(r"""((?:charset|encoding)\s*=\s*["']?)(?!utf-?8)[\w.:-]+""", re.IGNORECASE)
# In a Vue component, the blocks that are not HTML.
_FOREIGN_BLOCK = re.compile(r"""^<(?:(i18n|docs)\b|(template)\s+lang=["']?(?!html)\w)""", re.MULTILINE)


@dataclass(frozen=True)
class _HtmlExtraction(MarkupExtraction):
    charset_edits: list[TextEdit]


def extract_segments(source: DocumentSource) -> _HtmlExtraction:
    file = source.read_text_file()
    page = HtmlText(file.text, _find_code(file.text, str(source.path)))
    structure = _describe_structure(page)
    if source.is_output:
        return _HtmlExtraction([], file, [], [], structure=structure)
    stack = ElementStack(source.options.source_lang)
    regions = list(HtmlRegionFinder(page, stack, source.options, str(source.path)).find_regions())
    units = list(iterate_units(regions))
    if units and not source.options.input_format:
        _require_html_template(source, page)
    charset_edits = list(_build_charset_edits(page))
    return _HtmlExtraction(units, file, regions if units else [], charset_edits, structure=structure)


def merge_translations(extraction: _HtmlExtraction, translations: UnitTranslations) -> bytes:
    edits = extraction.build_edits(translations)
    if edits or not extraction.file.is_utf8:  # otherwise the output is identical to the input
        edits += extraction.charset_edits
    return extraction.file.encode_with_edits(edits)


def _find_code(text: str, name: str) -> list[TemplateCode]:
    """Return the template code of `text`. A Vue component's custom block counts as one piece of code."""
    codes = []
    position = 0
    while True:
        block = _FOREIGN_BLOCK.search(text, position)
        if block and block[2]:
            line_number = text.count("\n", 0, block.start()) + 1
            raise BoustroError(f"{name}:{line_number}: the template is not HTML. Convert it to HTML.")
        start = block.start() if block else len(text)
        codes += [
            TemplateCode(position + found.start, position + found.end, found.code)
            for found in find_template_code(text[position:start])
        ]
        if not block:
            return codes
        closing_tag = f"</{block[1]}>"
        position = index + len(closing_tag) if (index := text.find(closing_tag, start)) >= 0 else len(text)
        codes.append(TemplateCode(start, position, InlineCode("ordered", text[start:position])))


def _require_html_template(source: DocumentSource, page: HtmlText) -> None:
    """Raise if a template, which can generate any format, shows no sign of generating HTML."""
    path = Path(source.named_path.name.lower().removesuffix(".gz"))
    inner_path = path.with_suffix("")  # as in page.html.j2 and config.yaml.j2
    if get_suffix(path) in _PAGE_SUFFIXES or inner_path.suffix in _PAGE_SUFFIXES[1:]:
        return
    inner_format = find_format(inner_path) or source.file_format
    if inner_format.name != "html" or not any(token.name in _COMMON_ELEMENTS for token in page.tokens):
        raise BoustroError(
            f"{source.path} is a template that does not seem to generate HTML, and only HTML templates "
            f"can be translated. If it is one, pass {format_parameter('input_format', 'html')}."
        )


def _describe_structure(page: HtmlText) -> object:
    """Return what translation preserves: the sequence of layout tags, and the sets of tags and code.

    Inline markup can change its order, and a new plural form of a message repeats it.
    """
    tags = [(token.kind, token.name) for token in page.tokens if token.name not in ("", "wbr")]
    # A text that ends in $ or # becomes part of the expression after it.
    codes = {
        code.markup.lstrip("$#")
        for *_, code in page.template_codes
        if not _CHARSET_DECLARATION.match(code.markup)
    }
    return [tag for tag in tags if tag[1] in _LAYOUT_ELEMENTS], set(tags), codes


def _build_charset_edits(page: HtmlText) -> Iterator[TextEdit]:
    """Yield the edits that change the page's encoding declarations to UTF-8."""
    tags = [(token.start, token.end) for token in page.tokens if token.name == "meta"]
    for start, end in [*tags, *((template.start, template.end) for template in page.template_codes)]:
        if _CHARSET_DECLARATION.match(page.text, start):
            for charset in _NON_UTF8_CHARSET.finditer(page.text, start, end):
                yield TextEdit(charset.end(1), charset.end(), "utf-8")
