"""The text unit of an XLIFF segment. Reading a pair and translating a segment give it the same key."""

import re

from boustro.formats.inline_codes import extract_plain_text
from boustro.formats.io.xml_files import XML_SPACE, Element, find_child, get_inherited_attribute
from boustro.formats.segment import SegmentKey
from boustro.formats.text_unit import Fragment, TextUnit
from boustro.formats.xliff.content import describe_structure

_INDENTATION = re.compile(r"\n[ \t]+")
_PLURAL_FORM_ID = re.compile(r"\[\d+\]$")  # as in 7[2], in a file that was converted from PO
# The `datatype` or `original` of a <file> of user interface messages. Angular's is ng2.template.
_SOFTWARE_DATATYPE = re.compile(r"po|resx|winres|java\w+bundle|x-(?:gettext|qt|android).*")
_SOFTWARE_FILE = re.compile(
    r"\.(?:pot?|(?:xc)?strings(?:dict)?|res[xw]|rc|ts|properties|arb|json|ya?ml|template)$"
)


def build_text_unit(unit: Element, source: Element, fragments: list[Fragment], location: str) -> TextUnit:
    """Return the text unit for the `fragments` of `source`, which is a segment of `unit`."""
    is_indented = any(isinstance(item, str) and _INDENTATION.search(item) for item in fragments)
    whole_source = find_child(unit, "source")  # in version 1.2
    space = get_inherited_attribute(source if whole_source is None else whole_source, XML_SPACE)
    is_wrapped = is_indented and space != "preserve"
    file = find_file(unit)
    is_software = (
        "resname" in unit.attrib
        or _SOFTWARE_DATATYPE.fullmatch(file.get("datatype", ""))
        or _SOFTWARE_FILE.search(file.get("original", ""))
    )
    key = SegmentKey.from_details(
        extract_plain_text(source), get_resource_name(unit), describe_structure(fragments), is_wrapped
    )
    return TextUnit(fragments, location, is_wrapped, ("ui",) if is_software else (), key=key)


def get_resource_name(unit: Element) -> str:
    """Return the name of `unit` in its program, followed by any plural form index."""
    plural_form = _PLURAL_FORM_ID.search(unit.get("id", ""))
    return (unit.get("resname") or unit.get("name", "")) + (plural_form[0] if plural_form else "")


def find_file(unit: Element) -> Element:
    return next(unit.iterancestors("{*}file"), unit)
