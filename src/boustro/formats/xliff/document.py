"""XLIFF 1.2 and 2.0."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count, islice
from typing import Literal

from boustro.errors import BoustroError, format_parameter
from boustro.formats import translation_units
from boustro.formats.extraction import DeclaredLanguage, DocumentSource, Extraction, UnitTranslations
from boustro.formats.io.xml_files import (
    XML_LANG,
    Element,
    get_local_name,
    get_namespace,
    parse_xml,
    serialize_xml,
)
from boustro.formats.text_unit import TextUnit
from boustro.formats.xliff import pairs
from boustro.formats.xliff.content import get_translatable_text
from boustro.formats.xliff.text_units import build_text_unit, find_file
from boustro.formats.xliff.units import (
    XliffSegment,
    XliffUnit,
    parse_xliff_unit,
)

_LANGUAGE_ATTRIBUTES: dict[str, Literal["source", "target"]] = {
    "target-language": "target",
    "trgLang": "target",
    "source-language": "source",
    "srcLang": "source",
}


@dataclass(frozen=True)
class _XliffExtraction(Extraction):
    root: Element
    pending_units: list[tuple[XliffUnit, list[XliffSegment]]]  # each segment has a text unit, in this order
    target_lang: str | None


read_pairs = translation_units.read_pairs
parse_unit = pairs.parse_unit


def extract_segments(source: DocumentSource) -> _XliffExtraction:
    """Extract a text unit for each segment that is neither translated nor locked."""
    root = parse_xml(source.read_bytes(), str(source.path)).getroot()
    if get_local_name(root) != "xliff":
        raise BoustroError(
            f"{source.path}:{root.sourceline}: XLIFF starts with <xliff>. Name the right format."
        )
    namespace = get_namespace(root)
    pending_units = []
    units = []
    for element in root.iter(namespace + "trans-unit", namespace + "unit"):
        unit = parse_xliff_unit(element)
        if segments := unit.find_pending_segments():
            pending_units.append((unit, segments))
            units += [_build_text_unit(source, unit, segment) for segment in segments]
    target_lang = source.options.target_lang
    if pending_units and pending_units[0][0].is_version_2 and not root.get("trgLang") and not target_lang:
        source.notes.append(
            f"{source.path}: trgLang is set to 'und', for unknown. "
            f"Specify it with {format_parameter('target_lang')}."
        )
    languages = list(_iterate_declared_languages(source, root))
    return _XliffExtraction(units, root, pending_units, target_lang, declared_languages=languages)


def merge_translations(extraction: _XliffExtraction, translations: UnitTranslations) -> bytes:
    """Write a target for each segment that was not rejected, and each segment's notes."""
    all_indices = count()
    for unit, segments in extraction.pending_units:
        indexed_segments = list(zip(islice(all_indices, len(segments)), segments, strict=True))
        accepted = [
            (segment, translations.fragments[index], translations.matches.get(index))
            for index, segment in indexed_segments
            if index not in translations.rejected_indices
        ]
        if any(get_translatable_text(segment.fragments) for segment, *_ in accepted):
            unit.write_targets(accepted)
            _declare_target_language(extraction, unit)
        unit.replace_notes(
            {segment.number: translations.notes.get(index, ()) for index, segment in indexed_segments}
        )
    return serialize_xml(extraction.root) + b"\n"


def _iterate_declared_languages(source: DocumentSource, root: Element) -> Iterator[DeclaredLanguage]:
    namespace = get_namespace(root)
    for element in [root, *root.iterchildren(namespace + "file")]:
        for attribute, side in _LANGUAGE_ATTRIBUTES.items():
            if tag := element.get(attribute):
                yield DeclaredLanguage(side, tag, f"{source.path}:{element.sourceline}")
    for target in root.iterfind(f".//{namespace}trans-unit/{namespace}target"):  # not those of <alt-trans>
        if tag := target.get(XML_LANG):
            yield DeclaredLanguage("target", tag, f"{source.path}:{target.sourceline}")


def _declare_target_language(extraction: _XliffExtraction, unit: XliffUnit) -> None:
    if unit.is_version_2:  # requires the attribute in a document that has targets
        element, attribute, tag = extraction.root, "trgLang", extraction.target_lang or "und"
    else:
        element, attribute, tag = find_file(unit.element), "target-language", extraction.target_lang or ""
    if tag and not element.get(attribute):
        element.set(attribute, tag.replace("_", "-"))


def _build_text_unit(source: DocumentSource, unit: XliffUnit, segment: XliffSegment) -> TextUnit:
    container = segment.status if unit.is_version_2 and segment.status is not None else unit.element
    location = f"{source.path}:{container.sourceline}"
    return build_text_unit(unit.element, segment.source, segment.fragments, location)
