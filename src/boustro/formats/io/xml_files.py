"""Parsing XML with size limits, and without entity expansion or access to other files."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

from lxml import etree

from boustro.errors import BoustroError

type Element = etree._Element

XML_LANG = "{http://www.w3.org/XML/1998/namespace}lang"
XML_SPACE = "{http://www.w3.org/XML/1998/namespace}space"
_UNDECLARED_ENTITY_ERRORS = [etree.ErrorTypes.WAR_UNDECLARED_ENTITY, etree.ErrorTypes.ERR_UNDECLARED_ENTITY]
_SAFE_PARSER_OPTIONS: dict[str, Any] = {
    "resolve_entities": False,
    "load_dtd": False,
    "no_network": True,
    "huge_tree": False,  # libxml2 then limits the depth to 256 and a text node to 10 MB
}


def parse_xml(data: bytes, name: str) -> etree._ElementTree:
    """Parse a document in the encoding that it declares, preserving comments and CDATA sections."""
    parser = etree.XMLParser(strip_cdata=False, **_SAFE_PARSER_OPTIONS)
    with _convert_syntax_errors(name):
        tree: etree._ElementTree = etree.fromstring(data, parser).getroottree()
    _reject_declared_entities(tree, name)
    _reject_undeclared_entities(parser.error_log, name)
    return tree


def serialize_xml(root: Element) -> bytes:
    tree = root.getroottree()
    return etree.tostring(
        tree, encoding="UTF-8", xml_declaration=True, standalone=tree.docinfo.standalone or None
    )


def stream_elements(blocks: Iterable[bytes], name: str, *local_names: str) -> Iterator[Element]:
    """Yield each element that has one of `local_names`, in any namespace, at its end tag.

    An element is deleted when the next one is requested, so memory use does not grow with the file.
    """
    parser = etree.XMLPullParser(
        tag=[f"{{*}}{local_name}" for local_name in local_names],
        remove_comments=True,
        remove_pis=True,
        **_SAFE_PARSER_OPTIONS,
    )
    is_dtd_checked = False
    with _convert_syntax_errors(name):
        for block in blocks:
            parser.feed(block)
            _reject_undeclared_entities(parser.feed_error_log, name)
            for _, element in parser.read_events():
                if not is_dtd_checked:
                    _reject_declared_entities(element.getroottree(), name)
                    is_dtd_checked = True
                yield element
                element.clear()
                if (parent := element.getparent()) is not None:
                    del parent[: parent.index(element)]
        parser.close()


def get_local_name(element: Element) -> str:
    """Return the tag without its namespace, or "" for a comment or a processing instruction."""
    return element.tag.rpartition("}")[2] if isinstance(element.tag, str) else ""


def get_namespace(element: Element) -> str:
    """Return the namespace in braces, which is the prefix of a qualified name in lxml."""
    return str(element.tag).removesuffix(get_local_name(element))


def get_inherited_attribute(element: Element | None, attribute: str) -> str | None:
    """Return the value of `attribute` on `element`, or else on its nearest ancestor that has one."""
    while element is not None and not element.get(attribute):
        element = element.getparent()
    return None if element is None else element.get(attribute)


def find_child(element: Element, local_name: str) -> Element | None:
    return next(element.iterchildren(f"{{*}}{local_name}"), None)


def insert_after(anchor: Element, element: Element) -> None:
    """Insert `element` after `anchor`, with the same indentation."""
    element.tail = anchor.tail
    anchor.tail = next(anchor.iterancestors()).text
    anchor.addnext(element)


def remove_element(element: Element) -> None:
    """Remove `element` and its indentation."""
    if (previous := element.getprevious()) is not None:
        previous.tail = element.tail
    next(element.iterancestors()).remove(element)


@contextmanager
def _convert_syntax_errors(name: str) -> Iterator[None]:
    try:
        yield
    except etree.XMLSyntaxError as error:
        reason = error.msg.partition(", line ")[0].partition(", use XML_")[0].partition(", see xml")[0]
        raise BoustroError(
            f"{name}:{error.lineno or 1}: not valid XML ({reason.strip()}). Correct it, or export it again."
        ) from error


def _reject_declared_entities(tree: etree._ElementTree, name: str) -> None:
    dtd = tree.docinfo.internalDTD
    if dtd is not None and (entity := next(dtd.iterentities(), None)) is not None:
        raise BoustroError(
            f"{name} declares the XML entity {entity.name!r}, and entities are not expanded. "
            "Replace each reference with its text, and remove the declaration."
        )


def _reject_undeclared_entities(error_log: etree._ListErrorLog, name: str) -> None:
    """Raise for an undeclared entity, which the parser may skip with only a warning."""
    for entry in error_log.filter_types(_UNDECLARED_ENTITY_ERRORS):
        raise BoustroError(f"{name}:{entry.line}: {entry.message}. Replace it with its character.")
