"""Writing translation memory matches: as <alt-trans> in XLIFF 1.2, and as translation candidates in 2.x."""

from itertools import count

from lxml import etree

from boustro.formats.extraction import UnitMatch
from boustro.formats.io.xml_files import Element, get_namespace, insert_after, remove_element
from boustro.formats.xliff.states import QUALIFIER_BY_ORIGIN, TOOL_NAME

_CANDIDATES_NAMESPACE = "urn:oasis:names:tc:xliff:matches:2.0"  # in every version 2.x


def replace_v1_match(unit: Element, marker_id: str | None, match: UnitMatch | None) -> None:
    """Write the `match` of `unit`, or of its sentence `marker_id`, instead of that of an earlier run."""
    namespace = get_namespace(unit)
    for element in unit.findall(namespace + "alt-trans"):
        if element.get("origin") == TOOL_NAME and element.get("mid") == marker_id:
            remove_element(element)
    if not match:
        return
    attributes = {"match-quality": str(match.percent), "origin": TOOL_NAME}
    element = unit.makeelement(
        namespace + "alt-trans", attributes | ({"mid": marker_id} if marker_id else {})
    )
    *_, anchor = unit.iterchildren((namespace or "{}") + "*")  # the elements of extensions come last
    insert_after(anchor, element)
    qualifier = QUALIFIER_BY_ORIGIN["exact" if match.percent == 100 else "adapted"]
    _append_pair(element, namespace, match).set("state-qualifier", qualifier)


def replace_v2_match(unit: Element, segment: Element, match: UnitMatch | None) -> None:
    """Write the `match` of `segment`, instead of that of an earlier run. A segment without an id gets one."""
    module = f"{{{_CANDIDATES_NAMESPACE}}}"
    if (container := unit.find(module + "matches")) is None:
        if not match:
            return
        container = unit.makeelement(module + "matches", nsmap={"mtc": _CANDIDATES_NAMESPACE})
        container.tail = unit.text
        unit.insert(0, container)
    for element in list(container):
        if element.get("origin") == TOOL_NAME and element.get("ref") == f"#{segment.get('id')}":
            container.remove(element)
    if match:
        if not segment.get("id"):
            used_ids = {element.get("id") for element in unit.iter(etree.Element)}
            segment.set("id", next(f"s{number}" for number in count(1) if f"s{number}" not in used_ids))
        attributes = {"ref": f"#{segment.get('id')}", "type": "tm", "similarity": str(match.percent)}
        element = etree.SubElement(container, module + "match", attributes, origin=TOOL_NAME)
        _append_pair(element, get_namespace(unit), match)
    elif not len(container):  # the schema requires at least one match
        remove_element(container)


def _append_pair(parent: Element, namespace: str, match: UnitMatch) -> Element:
    """Append the source and the target of `match`, and return the target."""
    etree.SubElement(parent, namespace + "source").text = match.source
    target = etree.SubElement(parent, namespace + "target")
    target.text = match.target
    return target
