"""The content controls of a Word document.

Word displays the value that a control is bound to, or its selected list item, instead of its text. So a
translation must reach both, and a control whose value is not prose must stay as it is.
"""

import re
from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

from lxml import etree

from boustro.formats.docx.paragraphs import get_attribute
from boustro.formats.io.ooxml import OoxmlPackage
from boustro.formats.io.xml_files import XML_SPACE, Element, get_local_name, get_namespace

_STORE_IDS_BY_RELATIONSHIP = {
    "core-properties": "{6C3C8BC8-F283-45AE-878A-BAB7291924A1}",
    "extended-properties": "{6668398D-A668-4E3E-A5EB-62B293D839F1}",
}
_NON_TEXT_TYPES = {"date", "checkbox", "citation"}
_NAME_PROPERTIES = {"creator", "lastModifiedBy", "Company", "Manager"}  # people and companies
# The absolute paths that Word writes. Any other expression could take very long to evaluate.
_SIMPLE_XPATH = re.compile(r"""(?:/@?[\w.:-]++(?:\[(?:\d++|@[\w.:-]++=(?:'[^']*+'|"[^"]*+"))\])*+)++""")
_PREFIX_MAPPING = re.compile(r"""xmlns:([\w.-]++)=["']([^"']++)""")
_CHARACTERS_BY_ELEMENT = {"br": "\n", "cr": "\n", "tab": "\t", "noBreakHyphen": "\u2011"}
_ELEMENTS_BY_CHARACTER = {"\n": "br", "\t": "tab"}


class _BoundValue(NamedTuple):
    part_name: str
    element: Element
    attribute: str | None = None  # has the value, instead of the text of `element`

    @property
    def text(self) -> str:
        return (self.element.get(self.attribute) if self.attribute else self.element.text) or ""

    @property
    def is_prose(self) -> bool:
        is_rich_text = "<pkg:package" in self.text  # a serialized document
        has_children = not self.attribute and len(self.element) > 0
        return not (is_rich_text or has_children or get_local_name(self.element) in _NAME_PROPERTIES)

    def set_text(self, text: str) -> None:
        if self.attribute:
            self.element.set(self.attribute, text)
        else:
            self.element.text = text


class ContentControls:
    """The controls in `roots`, which has the root of each text part by name."""

    def __init__(self, package: OoxmlPackage, main_part: str, roots: dict[str, Element]) -> None:
        self._package = package
        self._main_part = main_part
        self._store_roots: dict[str, Element] = {}  # by part name
        self._controls_by_value = defaultdict[_BoundValue, list[tuple[str, Element]]](list)
        self._selected_items: list[tuple[Element, Element]] = []  # each with its control
        self.fixed_controls: set[Element] = set()  # whose text is not translated as part of a paragraph
        for part_name, root in roots.items():
            for control in list(root.iter(get_namespace(root) + "sdt")):
                self._add_control(part_name, control)

    def synchronize_values(self) -> dict[str, Element]:
        """Make the controls agree with their values after translation, and return the changed parts."""
        for control, item in self._selected_items:
            _set_text(control, get_attribute(item, "displayText") or "")
        changed_parts = {}
        for value, controls in self._controls_by_value.items():
            text = _get_text(controls[0][1])
            if text.split() != value.text.split():
                value.set_text(text)
                changed_parts[value.part_name] = self._store_roots[value.part_name]
            for part_name, control in controls[1:]:
                if _set_text(control, text):
                    changed_parts[part_name] = control.getroottree().getroot()
        return changed_parts

    def _add_control(self, part_name: str, control: Element) -> None:
        properties = {get_local_name(child): child for child in control.iterfind("{*}sdtPr/*")}
        if "showingPlcHdr" in properties or "repeatingSection" in properties:  # its text is not its value
            return
        if items := control.findall("{*}sdtPr/*/{*}listItem"):
            text = _get_text(control)
            for item in items:
                if get_attribute(item, "displayText") == text:
                    self._selected_items.append((control, item))
                    self.fixed_controls.add(control)
                    return
        if "dropDownList" in properties or not _NON_TEXT_TYPES.isdisjoint(properties):
            self.fixed_controls.add(control)
        elif (binding := properties.get("dataBinding")) is not None:
            self._add_binding(part_name, control, binding)

    def _add_binding(self, part_name: str, control: Element, binding: Element) -> None:
        namespace = get_namespace(control)  # also of the attributes of Word 2013's <w15:dataBinding>
        store_part = self._store_parts.get(binding.get(namespace + "storeItemID", "").upper())
        if not store_part or control.find(".//{*}t") is None:
            return
        xpath = binding.get(namespace + "xpath", "").strip()
        if not _SIMPLE_XPATH.fullmatch(xpath):
            self.fixed_controls.add(control)
            return
        prefixes = dict(_PREFIX_MAPPING.findall(binding.get(namespace + "prefixMappings", "")))
        if not (value := self._find_value(store_part, xpath, prefixes)):
            return  # Word displays the text of a control whose binding is broken
        if not value.is_prose:
            self.fixed_controls.add(control)
            return
        if value.text.strip():
            _set_text(control, value.text)  # a program may have updated only the value
        self._controls_by_value[value].append((part_name, control))

    def _find_value(self, part_name: str, xpath: str, prefixes: dict[str, str]) -> _BoundValue | None:
        if part_name not in self._store_roots:
            self._store_roots[part_name] = self._package.parse_part(part_name)
        try:
            nodes = self._store_roots[part_name].xpath(xpath, namespaces=prefixes)
        except etree.XPathError:
            return None
        if not nodes:
            return None
        node = nodes[0]
        return (
            _BoundValue(part_name, node.getparent(), node.attrname)
            if hasattr(node, "attrname")
            else _BoundValue(part_name, node)
        )

    @cached_property
    def _store_parts(self) -> dict[str, str]:
        """The name of each part that controls can be bound to, by its uppercase id."""
        return {store_id: part for store_id, part in self._iterate_stores() if part in self._package}

    def _iterate_stores(self) -> Iterator[tuple[str, str]]:
        package = self._package
        for relationship_type, store_id in _STORE_IDS_BY_RELATIONSHIP.items():
            for part_name in package.find_related_parts("", relationship_type).values():
                yield store_id, part_name
        for part_name in package.find_related_parts(self._main_part, "customXml").values():
            for properties_part in package.find_related_parts(part_name, "customXmlProps").values():
                if properties_part in package:
                    store_id = get_attribute(package.parse_part(properties_part), "itemID") or ""
                    yield store_id.upper(), part_name


def _find_text_elements(container: Element) -> list[Element]:
    names = ("t", *_CHARACTERS_BY_ELEMENT)
    return [child for child in container.iterfind(".//{*}r/*") if get_local_name(child) in names]


def _get_text(control: Element) -> str:
    paragraphs = control.findall("{*}sdtContent//{*}p") or [control]
    return "\n".join(
        "".join(
            _CHARACTERS_BY_ELEMENT.get(get_local_name(element), element.text or "")
            for element in _find_text_elements(paragraph)
        )
        for paragraph in paragraphs
    )


def _set_text(control: Element, text: str) -> bool:
    """Put `text` in the first run of `control`, and return whether that changes its words."""
    old_elements = _find_text_elements(control)
    if not old_elements or text.split() == _get_text(control).split():
        return False
    namespace = get_namespace(control)
    for part in re.split(r"([\n\t])", text.replace("\r", "")):
        if part in _ELEMENTS_BY_CHARACTER:
            element = control.makeelement(namespace + _ELEMENTS_BY_CHARACTER[part])
        else:
            element = control.makeelement(namespace + "t", {XML_SPACE: "preserve"})
            element.text = part
        old_elements[0].addprevious(element)
    for element in old_elements:
        next(element.iterancestors()).remove(element)
    return True
