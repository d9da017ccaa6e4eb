"""The segments of an XLIFF unit that need a translation, and writing their targets, states and notes."""

from collections.abc import Iterator, Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass
from typing import NamedTuple

from boustro.formats.extraction import UnitMatch
from boustro.formats.io.xml_files import (
    XML_SPACE,
    Element,
    find_child,
    get_inherited_attribute,
    get_local_name,
    get_namespace,
    insert_after,
    remove_element,
)
from boustro.formats.text_unit import Fragment, has_letters
from boustro.formats.xliff.content import (
    ContentParser,
    clear_content,
    get_translatable_text,
    rename_repeated_codes,
    replace_content,
)
from boustro.formats.xliff.matches import replace_v1_match, replace_v2_match
from boustro.formats.xliff.states import (
    FINISHED_STATES,
    TOOL_NAME,
    UNTRANSLATED_STATES,
    mark_trados_segment,
    mark_v1_target,
    mark_v2_segment,
)

_LOCKED_VALUES = ("true", "locked", "yes", "1")


class XliffSegment(NamedTuple):
    number: int  # in its unit, from 1
    source: Element  # a <source>, or the <mrk> of a sentence in <seg-source>
    fragments: list[Fragment]
    target: Element | None  # the existing counterpart of `source`
    status: Element | None  # a <segment> in version 2.0, or a <seg> of Trados
    state: str = ""


@dataclass(frozen=True)
class XliffUnit:
    """A <trans-unit> (version 1.2) or a <unit> (version 2.0)."""

    element: Element
    segments: list[XliffSegment]

    @property
    def is_version_2(self) -> bool:
        return get_local_name(self.element) == "unit"

    def find_pending_segments(self) -> list[XliffSegment]:
        """Return the segments to fill. Those without text are copied only along with one that has text."""
        if not is_translatable(self.element) or _is_locked(self.element):
            return []
        parser = ContentParser(self.element)
        pending = []
        for segment in self.segments:
            source_text = get_translatable_text(segment.fragments)
            if (target := segment.target) is not None:
                # Some tools initialize an untranslated target with its source.
                target_text = get_translatable_text(parser.parse_content(target))
                is_copy = segment.state in UNTRANSLATED_STATES and target_text == source_text
                if not is_copy and (target_text or (len(target) and not source_text)):
                    continue
            elements = [segment.source, segment.target, segment.status]
            if segment.state not in FINISHED_STATES and not any(map(_is_locked, elements)):
                pending.append(segment)
        return pending if any(get_translatable_text(segment.fragments) for segment in pending) else []

    def write_targets(
        self, translations: Sequence[tuple[XliffSegment, Sequence[Fragment], UnitMatch | None]]
    ) -> None:
        """Write the target, the state and the match of each segment."""
        if self.is_version_2:
            for segment, fragments, match in translations:
                replace_content(target := _ensure_target(segment.source), fragments)
                rename_repeated_codes(target)
                status = next(target.iterancestors())
                mark_v2_segment(status, match)
                replace_v2_match(self.element, status, match)
            return
        *_, source = self.element.iterchildren("{*}source", "{*}seg-source")
        target = _ensure_target(source)
        targets = self._ensure_v1_targets(source, target)
        matches = [match for segment, _, match in translations if match or has_letters(segment.fragments)]
        mark_v1_target(target, matches, is_complete=len(translations) == len(self.segments))
        for segment, fragments, match in translations:
            replace_content(targets[segment.number], fragments)
            if segment.status is None:
                replace_v1_match(self.element, segment.source.get("mid"), match)
            else:
                mark_trados_segment(segment.status, match)

    def replace_notes(self, notes_by_number: Mapping[int, Sequence[str]]) -> None:
        """Write the notes of each segment number, instead of those of an earlier run."""
        unit = self.element
        namespace = get_namespace(unit)
        author_attribute = "category" if self.is_version_2 else "from"
        has_prefixes = len(self.segments) > 1
        prefixes = {f"Segment {number}" for number in notes_by_number}
        for note in unit.findall("{*}notes/{*}note" if self.is_version_2 else "{*}note"):
            is_replaced = not has_prefixes or (note.text or "").partition(":")[0] in prefixes
            if note.get(author_attribute) == TOOL_NAME and is_replaced:
                remove_element(note)
        new_notes = []
        for number, texts in notes_by_number.items():
            for text in texts:
                new_notes.append(note := unit.makeelement(namespace + "note", {author_attribute: TOOL_NAME}))
                note.text = f"Segment {number}: {text}" if has_prefixes else text
        if not self.is_version_2:
            *_, anchor = unit.iterchildren("{*}source", "{*}seg-source", "{*}target", namespace + "note")
            for note in reversed(new_notes):
                insert_after(anchor, note)
            return
        if (container := unit.find(namespace + "notes")) is None:
            container = unit.makeelement(namespace + "notes")
            container.tail = unit.text
            next(unit.iterchildren("{*}originalData", "{*}segment", "{*}ignorable")).addprevious(container)
        container.extend(new_notes)
        if container.find(namespace + "note") is None:  # the schema requires at least one
            remove_element(container)

    def _ensure_v1_targets(self, source: Element, target: Element) -> dict[int, Element]:
        """Return the target of each segment by number. A missing sentence marker is added, and is empty."""
        first_source = self.segments[0].source
        if get_local_name(first_source) != "mrk":
            return {1: target}
        if not find_sentence_markers(target):
            target.text = source.text
            target[:] = [deepcopy(child) for child in source]
            for marker in (markers := find_sentence_markers(target)):
                clear_content(marker)
            return dict(enumerate(markers, 1))
        targets: dict[int, Element] = {}
        for number, source_marker, _, target_marker, *_ in self.segments:
            if target_marker is None:
                target_marker = target.makeelement(source_marker.tag, source_marker.attrib)
                if (previous := targets.get(number - 1)) is None:
                    target_marker.tail = source_marker.tail
                    target.insert(0, target_marker)
                else:
                    target_marker.tail, previous.tail = previous.tail, self.segments[number - 2].source.tail
                    previous.addnext(target_marker)
            targets[number] = target_marker
        return targets


def parse_xliff_unit(element: Element) -> XliffUnit:
    iterate_segments = _iterate_v2_segments if get_local_name(element) == "unit" else _iterate_v1_segments
    return XliffUnit(element, list(iterate_segments(element, ContentParser(element))))


def is_translatable(unit: Element) -> bool:
    return get_inherited_attribute(unit, "translate") != "no"


def find_sentence_markers(side: Element | None) -> list[Element]:
    """Return the <mrk> elements with which tools split the source and the target into sentences."""
    if side is None:
        return []
    return [marker for marker in side.iter("{*}mrk") if marker.get("mtype") == "seg"]


def find_trados_statuses(unit: Element) -> dict[str | None, Element]:
    """Return each <seg> of Trados by the `mid` of its sentence marker, in which a space is escaped."""
    statuses = unit.iterfind("{*}seg-defs/{*}seg")
    return {status.get("id", "").replace(" ", "_x0020_"): status for status in statuses}


def _iterate_v1_segments(unit: Element, parser: ContentParser) -> Iterator[XliffSegment]:
    sources = [*unit.iterchildren("{*}source"), *unit.iterchildren("{*}seg-source")]
    target = find_child(unit, "target")
    if not sources or _is_locked(target):
        return
    state = "" if target is None else target.get("state", "")
    source_markers = find_sentence_markers(sources[-1])
    target_markers = find_sentence_markers(target)
    if not source_markers or (
        target is not None and not target_markers and _has_translation(target, state, sources[0])
    ):
        yield XliffSegment(1, sources[0], parser.parse_content(sources[0]), target, None, state)
        return
    targets = {marker.get("mid", number): marker for number, marker in enumerate(target_markers, 1)}
    statuses = find_trados_statuses(unit)
    for number, marker in enumerate(source_markers, 1):
        status = statuses.get(marker.get("mid"))
        fragments = parser.parse_content(marker)
        yield XliffSegment(number, marker, fragments, targets.get(marker.get("mid", number)), status, state)


def _iterate_v2_segments(unit: Element, parser: ContentParser) -> Iterator[XliffSegment]:
    number = 0
    for part in unit.iterchildren("{*}segment", "{*}ignorable"):
        if (source := find_child(part, "source")) is None:
            continue
        fragments = parser.parse_content(source)  # a protected range can start or end in an <ignorable>
        if get_local_name(part) == "segment":
            number += 1
            yield XliffSegment(
                number, source, fragments, find_child(part, "target"), part, part.get("state", "")
            )


def _has_translation(target: Element, state: str, source: Element) -> bool:
    target_text, source_text = ("".join(map(str, side.itertext())).strip() for side in (target, source))
    return bool(target_text) and (state not in UNTRANSLATED_STATES or target_text != source_text)


def _is_locked(element: Element | None) -> bool:
    """Return whether `element` is approved or locked. memoQ, Phrase and Trados each have a `locked`."""
    if element is None:
        return False
    return (
        element.get("approved") == "yes"
        or element.get("translate") == "no"
        or element.get("conf", "").startswith("Approved")
        or any(
            name.rpartition("}")[2] == "locked" and value in _LOCKED_VALUES for name, value in element.items()
        )
    )


def _ensure_target(source: Element) -> Element:
    """Return the <target> beside `source`, which is created if there is none."""
    if (target := next(source.itersiblings("{*}target"), None)) is None:
        target = next(source.itersiblings("{*}target", preceding=True), None)
    if target is None:
        target = source.makeelement(get_namespace(source) + "target")
        if space := source.get(XML_SPACE):
            target.set(XML_SPACE, space)
        insert_after(source, target)
    return target
