"""A Word paragraph as fragments, and rebuilding its runs around a translation, with their formatting."""

import re
from collections import Counter
from collections.abc import Container, Hashable, Iterator, Sequence
from copy import deepcopy
from dataclasses import dataclass
from itertools import groupby
from typing import NamedTuple

from lxml import etree

from boustro.formats.io.xml_files import XML_SPACE, Element, find_child, get_local_name, get_namespace
from boustro.formats.text_unit import Fragment, InlineCode

_CONTAINERS = {"hyperlink", "ins", "moveTo", "smartTag", "customXml", "sdt", "sdtContent", "dir", "bdo"}
# These can split a word, and Word regenerates them.
_DISCARDED_ELEMENTS = {"proofErr", "lastRenderedPageBreak", "softHyphen"}
_PROOFING_PROPERTIES = {"lang", "noProof"}
_MOVABLE_ELEMENTS = {"drawing", "pict", "object", "sym", "oMath", "fldSimple", "AlternateContent", "ruby"}
_MOVABLE_ELEMENTS |= {"footnoteReference", "endnoteReference"}
_CODE_STYLE = re.compile(r"Verbatim|Source(Code|Text)|Preformatted|Code(?![a-z])|Teletype")
_HYPERLINK_INSTRUCTION = re.compile(r"\s*HYPERLINK\b", re.IGNORECASE)
_PROPERTIES_AFTER_LANG = {"eastAsianLayout", "specVanish", "oMath", "rPrChange"}  # in the order of the schema
_NO_BREAK_HYPHEN = "\u2011"


class _ContentItem(NamedTuple):
    """A child of `run`, or a direct child of a paragraph or a container if `run` is `None`."""

    element: Element
    run: Element | None = None


@dataclass(frozen=True)
class _RunFormat:
    """The markup of a pair of codes whose text has the formatting of `run`."""

    run: Element


@dataclass(frozen=True)
class _RunContainer:
    """The markup of a pair of codes whose content belongs inside `content`."""

    item: _ContentItem
    content: Element  # the element of `item`, or for ruby text its base


class ProofingLanguage(NamedTuple):
    attribute: str  # of <w:lang>, which has one for each group of scripts
    tag: str


def get_attribute(element: Element, local_name: str) -> str | None:
    return element.get(get_namespace(element) + local_name)


def is_code_style(style: Element | None) -> bool:
    return style is not None and bool(_CODE_STYLE.search(get_attribute(style, "val") or ""))


def _is_properties_element(element: Element) -> bool:
    return get_local_name(element).endswith("Pr")


def _iterate_items(container: Element) -> Iterator[_ContentItem]:
    # Word puts the _GoBack bookmark at the last edit, which can be inside a word.
    go_back_ids = [
        get_attribute(bookmark, "id")
        for bookmark in container.iterchildren("{*}bookmarkStart")
        if get_attribute(bookmark, "name") == "_GoBack"
    ]
    for child in container:
        if get_local_name(child).startswith("bookmark") and get_attribute(child, "id") in go_back_ids[:1]:
            continue
        run = child if child.tag == get_namespace(container) + "r" else None
        for element in [child] if run is None else run:
            item = _ContentItem(element, run)
            is_discarded = _is_properties_element(element) or get_local_name(element) in _DISCARDED_ELEMENTS
            if not is_discarded and _get_text(item) != "":
                yield item


def _get_text(item: _ContentItem) -> str | None:
    """Return the text of `item`, or `None` if it is not a text element."""
    if item.run is None:
        return None
    match get_local_name(item.element):
        case "t":
            return item.element.text or ""
        case "noBreakHyphen":
            return _NO_BREAK_HYPHEN
        case _:
            return None


def _join_text(items: list[_ContentItem]) -> str:
    return "".join(_get_text(item) or "" for item in items)


def _compute_format_key(item: _ContentItem) -> Hashable:
    """Return a key that is equal for text with the same visible formatting, or `None` for other content."""
    if item.run is None or _get_text(item) is None:
        return None
    key = []
    for run_property in item.run.iterfind("{*}rPr//*"):
        name = get_local_name(run_property)
        attributes = [attribute for attribute in run_property.items() if not attribute[0].endswith("}hint")]
        if name not in _PROOFING_PROPERTIES and (attributes or not run_property.attrib):
            key.append((name, *sorted(attributes)))
    return tuple(key)


def iterate_fragments(container: Element, fixed_controls: Container[Element]) -> Iterator[Fragment]:
    """Yield the content of `container`. The text of `fixed_controls` is not translated.

    The format of most characters encloses all of it, so only the other formats appear as tags in a segment.
    """
    groups = [(key, list(items)) for key, items in groupby(_iterate_items(container), _compute_format_key)]
    character_counts: Counter[Hashable] = Counter()
    run_formats = {}
    for key, items in groups:
        run = items[0].run
        if run is not None and key is not None and not is_code_style(run.find("{*}rPr/{*}rStyle")):
            character_counts[key] += len(_join_text(items))
            run_formats[key] = _RunFormat(run)
    base_key = max(character_counts, key=character_counts.__getitem__, default=None)
    if run_formats:
        yield InlineCode("open", run_formats[base_key], container)
    parser = _NonTextParser(fixed_controls)
    for key, items in groups:
        if key is None or parser.field_depth:
            for item in items:
                yield from parser.parse_item(item)
        elif key not in run_formats:  # text in a code style
            yield InlineCode("standalone", items)
        elif key == base_key:
            yield _join_text(items)
        else:
            yield InlineCode("open", run_formats[key], key)
            yield _join_text(items)
            yield InlineCode("close", run_formats[key], key)
    if parser.field_items:  # the field instruction continues in the next paragraph
        yield InlineCode("ordered", parser.field_items)
    if run_formats:
        yield InlineCode("close", run_formats[base_key], container)


class _NonTextParser:
    """Converts fields, containers and other non-text items to fragments.

    A complex field has an instruction and an optional result. Only a hyperlink's result is translated.
    """

    def __init__(self, fixed_controls: Container[Element]) -> None:
        self._fixed_controls = fixed_controls
        self.field_items: list[_ContentItem] = []  # of the instruction that is being read
        self.field_depth = 0  # instructions can contain fields

    def parse_item(self, item: _ContentItem) -> Iterator[Fragment]:
        element = item.element
        name = get_local_name(element)
        field_marker = get_attribute(element, "fldCharType") if name == "fldChar" else None
        if self.field_depth or field_marker == "begin":
            yield from self._parse_instruction_item(item, field_marker)
        elif field_marker == "end":
            yield InlineCode("close", [item], "field")
        elif element in self._fixed_controls:
            yield InlineCode("placeholder", [item])
        elif (content := _find_translatable_content(element)) is not None:
            yield InlineCode("open", _RunContainer(item, content), (element,), is_sealed=True)
            yield from iterate_fragments(content, self._fixed_controls)
            yield InlineCode("close", _RunContainer(item, content), (element,))
        else:
            yield InlineCode("standalone" if name in _MOVABLE_ELEMENTS else "ordered", [item])

    def _parse_instruction_item(self, item: _ContentItem, field_marker: str | None) -> Iterator[InlineCode]:
        self.field_items.append(item)
        if field_marker == "begin":
            self.field_depth += 1
        elif field_marker == "end" or (field_marker == "separate" and self.field_depth == 1):
            self.field_depth -= 1
        if self.field_depth:
            return
        items = self.field_items
        self.field_items = []
        is_hyperlink = _HYPERLINK_INSTRUCTION.match("".join(element.text or "" for element, _ in items))
        has_result = field_marker == "separate"
        yield InlineCode(
            "open" if has_result else "standalone",
            items,
            "field",
            is_verbatim=not is_hyperlink,
            is_sealed=True,
        )


def _find_translatable_content(element: Element) -> Element | None:
    """Return the element that has the runs of `element`, or `None` if they are not translated."""
    name = get_local_name(element)
    if name == "ruby":
        return find_child(element, "rubyBase")
    is_link = name == "fldSimple" and _HYPERLINK_INSTRUCTION.match(get_attribute(element, "instr") or "")
    return element if is_link or name in _CONTAINERS else None


def rebuild_paragraph(
    paragraph: Element, fragments: Sequence[Fragment], language: ProofingLanguage | None
) -> None:
    namespace = get_namespace(paragraph)
    _clear_content(paragraph)
    parents = [paragraph]
    format_runs: list[Element | None] = [None]

    def append_run(template: Element | None) -> Element:
        run = etree.SubElement(parents[-1], namespace + "r")
        if template is not None:
            run.extend(map(deepcopy, template.iterfind(namespace + "rPr")))
        return run

    def append_item(item: _ContentItem) -> None:
        (parents[-1] if item.run is None else append_run(item.run)).append(item.element)

    for fragment in fragments:
        match fragment:
            case str():
                run = append_run(format_runs[-1])
                if language:
                    _set_proofing_language(run, language)
                for index, text in enumerate(fragment.split(_NO_BREAK_HYPHEN)):
                    if index:
                        etree.SubElement(run, namespace + "noBreakHyphen")
                    etree.SubElement(run, namespace + "t", {XML_SPACE: "preserve"}).text = text
            case InlineCode("open", _RunFormat(run)):
                format_runs.append(run)
            case InlineCode("close", _RunFormat()):
                format_runs.pop()
            case InlineCode("open", _RunContainer(item, content)):
                append_item(item)
                _clear_content(content)
                parents.append(content)
            case InlineCode("close", _RunContainer()):
                parents.pop()
            case InlineCode(_, items):
                for item in items:
                    append_item(item)


def _set_proofing_language(run: Element, language: ProofingLanguage) -> None:
    """Set the language of `run`, which has no content yet."""
    namespace = get_namespace(run)
    properties = run[0] if len(run) else etree.SubElement(run, namespace + "rPr")
    if (lang := properties.find(namespace + "lang")) is None:
        later_indices = (
            index
            for index, child in enumerate(properties)
            if get_local_name(child) in _PROPERTIES_AFTER_LANG or get_namespace(child) != namespace
        )
        properties.insert(next(later_indices, len(properties)), lang := run.makeelement(namespace + "lang"))
    lang.set(namespace + language.attribute, language.tag)


def _clear_content(container: Element) -> None:
    """Remove all children of `container` except its properties."""
    container[:] = [child for child in container if _is_properties_element(child)]
