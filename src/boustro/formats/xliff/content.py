"""The content of an XLIFF <source> or <target> as fragments, and back."""

import re
from collections import Counter
from collections.abc import Hashable, Iterable, Iterator
from copy import deepcopy
from dataclasses import replace
from typing import NamedTuple

from lxml import etree

from boustro.formats.inline_codes import CODE_ROLES, VARIABLE
from boustro.formats.io.xml_files import Element, get_local_name
from boustro.formats.text_unit import CodeRole, Fragment, InlineCode, join_visible_text, pair_codes

_CONTAINERS = {"g", "pc", "mrk"}
_ROLES: dict[str, CodeRole] = {**CODE_ROLES, "sm": "open", "em": "close"}  # with annotation markers
# Angular numbers the opening tags that differ in attributes, but not their closing tags.
_ANGULAR_TAG = re.compile(r"(START|CLOSE)_(.+?)(?:_\d+)?")
_ANGULAR_VARIABLE = re.compile(r"(?:INTERPOLATION|PH|ICU)(?:_\d+)?")
_HTML_TAG = re.compile(r"<(/?)(?!(?:img|input)\b)([A-Za-z][\w:.-]*+)[^<>]*(?<!/)>")
_POSITIONAL_VARIABLE = re.compile(r"%[\d.]*[a-z@]")
_LINE_BREAK_TYPES = {"lb", "pb", "xlf:lb", "xlf:pb", "LINE_BREAK"}
_PHRASE_NAMESPACE = "http://www.memsource.com/mxlf/2.0"
_PHRASE_TAG = re.compile(r"(\{[\w^]{1,4}>|<[\w^]{1,4}\}|\{(?:\d+|j)\})")  # Phrase writes its codes as text


class _ContainerStart(NamedTuple):
    """The markup of the start tag of `element`, whose content is text."""

    element: Element


class _ContainerEnd(NamedTuple):
    """The markup of the end tag of `element`."""

    element: Element


class ContentParser:
    """Parses the segments of one side of a unit, in document order: a protected range can span several."""

    def __init__(self, unit: Element) -> None:
        self._has_phrase_tags = _PHRASE_NAMESPACE in unit.nsmap.values()
        self._original_data = {data.get("id"): data.text for data in unit.iterfind("{*}originalData/{*}data")}
        self._open_range_ids: set[str | None] = set()  # of <sm translate="no"/>
        self._is_range_local = True  # the open ranges start and end in the current segment
        self._end_ids: set[str | None] = set()

    def parse_content(self, element: Element) -> list[Fragment]:
        self._is_range_local = not self._open_range_ids
        self._end_ids = {marker.get("startRef") for marker in element.iter("{*}em")}
        fragments = list(self._iterate_fragments(element))
        if any(child.get("canReorder") in ("no", "firstNo") for child in element.iter(etree.Element)):
            return [item if isinstance(item, str) else replace(item, role="ordered") for item in fragments]
        return fragments

    def _iterate_fragments(self, element: Element) -> Iterator[Fragment]:
        yield from self._parse_text(element.text)
        for child in element:
            name = get_local_name(child)
            if name not in _CONTAINERS:
                self._track_protected_range(child, name)
                yield self._parse_code(child, name)
            elif _is_protected(child):
                yield InlineCode("placeholder", child)
            else:
                yield InlineCode("open", _ContainerStart(child), child)
                yield from self._iterate_fragments(child)
                yield InlineCode("close", _ContainerEnd(child), child)
            yield from self._parse_text(child.tail)

    def _track_protected_range(self, element: Element, name: str) -> None:
        if name == "sm" and _is_protected(element):
            self._is_range_local = element.get("id") in self._end_ids and (
                self._is_range_local or not self._open_range_ids
            )
            self._open_range_ids.add(element.get("id"))
        elif name == "em":
            self._open_range_ids.discard(element.get("startRef"))

    def _parse_text(self, text: str | None) -> Iterator[Fragment]:
        if not text:
            return
        if self._open_range_ids:
            yield InlineCode("placeholder" if self._is_range_local else "ordered", text)
            return
        for index, part in enumerate(_PHRASE_TAG.split(text) if self._has_phrase_tags else [text]):
            if index % 2 == 0:
                yield part
            else:
                role: CodeRole = "open" if part[-1] == ">" else "close" if part[0] == "<" else "standalone"
                yield InlineCode(role, part, part[1:-1])

    def _parse_code(self, element: Element, name: str) -> InlineCode:
        """Return the code for an element that has no translatable content."""
        if name not in ("x", "ph"):
            pair_id = name and (element.get("rid") or element.get("startRef") or element.get("id"))
            return InlineCode(_ROLES.get(name, "ordered"), element, pair_id)
        labels = [element.get(attribute, "") for attribute in ("id", "equiv", "ctype", "subType")]
        native_code = (
            element.text
            or element.get("equiv-text")
            or self._original_data.get(element.get("dataRef"))
            or element.get("disp")
            or element.get("equiv", "")
        ).strip()
        if tag := next(filter(None, map(_ANGULAR_TAG.fullmatch, labels[:2])), None):
            return InlineCode("open" if tag[1] == "START" else "close", element, ("angular", tag[2]))
        if tag := _HTML_TAG.fullmatch(native_code):
            return InlineCode("close" if tag[1] else "open", element, ("html", tag[2].lower()))
        if not _LINE_BREAK_TYPES.isdisjoint(labels):
            return InlineCode("ordered", element)
        is_angular_variable = any(map(_ANGULAR_VARIABLE.fullmatch, labels[:2]))
        if is_angular_variable or "xlf:var" in labels or VARIABLE.fullmatch(native_code):
            return InlineCode(
                "placeholder", element, is_positional=bool(_POSITIONAL_VARIABLE.fullmatch(native_code))
            )
        return InlineCode("standalone", element)


def get_translatable_text(fragments: Iterable[Fragment]) -> str:
    return join_visible_text(fragments).strip()


def identify_code(code: InlineCode) -> Hashable:
    """Return a value that a code of a source shares with its counterpart in the target."""
    match code.markup:
        case str(text):
            return (text,)
        case _ContainerStart(element) | _ContainerEnd(element) | element:
            attributes = (element.get(name) for name in ("copyOf", "id", "startRef", "rid", "mid"))
            return code.role, get_local_name(element), next(filter(None, attributes), None)


def describe_structure(fragments: list[Fragment]) -> list[object]:
    """Return all that determines the segment of `fragments`. It omits ids, which vary between files."""
    closing_indices = pair_codes(fragments)
    return [
        fragment
        if isinstance(fragment, str)
        else (
            fragment.role,
            type(fragment.markup) in (_ContainerStart, _ContainerEnd),
            closing_indices.get(index),
        )
        for index, fragment in enumerate(fragments)
    ]


def replace_content(target: Element, fragments: Iterable[Fragment]) -> None:
    """Make `fragments` the content of `target`. The elements of their codes are copied."""
    clear_content(target)
    stack = [target]
    for fragment in fragments:
        parent = stack[-1]
        match fragment if isinstance(fragment, str) else fragment.markup:
            case str(text):
                if (last_child := next(reversed(parent), None)) is None:
                    parent.text = (parent.text or "") + text
                else:
                    last_child.tail = (last_child.tail or "") + text
            case _ContainerStart(element):
                stack.append(etree.SubElement(parent, element.tag, element.attrib))
            case _ContainerEnd():
                stack.pop()
            case element:
                parent.append(copy := deepcopy(element))
                copy.tail = None


def rename_repeated_codes(target: Element) -> None:
    """Make the ids in a `target` of version 2.0 unique. An added plural form repeats the codes of another."""
    counts = Counter[tuple[str, str]]()
    for code in target.iterdescendants(etree.Element):
        attribute = "startRef" if "startRef" in code.attrib else "id"
        if not (code_id := code.get(attribute)):
            continue
        counts[attribute, code_id] += 1
        if (count := counts[attribute, code_id]) > 1:
            code.set(attribute, f"{code_id}-{count}")
            has_original_data = "dataRef" in code.attrib or "dataRefStart" in code.attrib
            if get_local_name(code) in ("ph", "pc", "sc") and not has_original_data:
                code.set("copyOf", code_id)


def clear_content(element: Element) -> None:
    element.text = None
    element[:] = []


def _is_protected(element: Element) -> bool:
    return element.get("translate") == "no" or element.get("mtype") == "protected"
