"""DOCX: the paragraphs and alternative texts of the body and of the parts around it."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from boustro.errors import BoustroError
from boustro.formats.docx.controls import ContentControls
from boustro.formats.docx.paragraphs import (
    ProofingLanguage,
    get_attribute,
    is_code_style,
    iterate_fragments,
    rebuild_paragraph,
)
from boustro.formats.extraction import DocumentSource, Extraction, UnitTranslations, render_fragments
from boustro.formats.io.ooxml import OoxmlPackage
from boustro.formats.io.xml_files import Element, get_local_name, get_namespace
from boustro.formats.text_unit import TextUnit
from boustro.text.languages import infer_script_and_region

_TEXT_PART_TYPES = ("header", "footer", "footnotes", "endnotes", "comments")
# Alternative texts, tooltips and list items, by element. "w:" stands for the namespace of the part.
_TEXT_ATTRIBUTES = {
    "docPr": ("title", "descr"),
    "cNvPr": ("title", "descr"),
    "shape": ("alt",),
    "hyperlink": ("w:tooltip",),
    "tblCaption": ("w:val",),
    "tblDescription": ("w:val",),
    "listItem": ("w:displayText",),
}
_LANGUAGE_ATTRIBUTES_BY_SCRIPT = {
    **dict.fromkeys(["Hans", "Hant", "Jpan", "Kore"], "eastAsia"),
    **dict.fromkeys(["Arab", "Hebr", "Thai", "Deva", "Beng", "Taml", "Telu", "Gujr", "Knda", "Mlym"], "bidi"),
}


class _UnitTarget(NamedTuple):
    part_name: str
    element: Element
    attribute: str | None = None  # has the text; otherwise `element` is a paragraph


@dataclass(frozen=True)
class _DocxExtraction(Extraction):
    package: OoxmlPackage
    roots: dict[str, Element]  # by part name
    targets: list[_UnitTarget]  # one for each unit
    controls: ContentControls
    target_lang: str | None


def extract_segments(source: DocumentSource) -> _DocxExtraction:
    package = OoxmlPackage(source.path, source.content)
    main_part = package.find_main_part()
    part_names = [main_part, *package.find_related_parts(main_part, *_TEXT_PART_TYPES).values()]
    roots = {part_name: package.parse_part(part_name) for part_name in dict.fromkeys(part_names)}
    if get_local_name(roots[main_part]) != "document":
        raise BoustroError(
            f"{source.path} is not a Word document. Save it as .docx, or name the right format."
        )
    controls = ContentControls(package, main_part, roots)
    units = []
    targets = []
    for part_name, root in roots.items():
        for number, paragraph in _iterate_text_paragraphs(root, controls.fixed_controls):
            fragments = list(iterate_fragments(paragraph, controls.fixed_controls))
            units.append(TextUnit(fragments, f"{source.path}: {part_name}, paragraph {number}"))
            targets.append(_UnitTarget(part_name, paragraph))
        for number, (element, attribute) in enumerate(_iterate_text_attributes(root), 1):
            units.append(
                TextUnit([element.get(attribute, "")], f"{source.path}: {part_name}, label {number}")
            )
            targets.append(_UnitTarget(part_name, element, attribute))
    return _DocxExtraction(units, package, roots, targets, controls, source.options.target_lang)


def merge_translations(extraction: _DocxExtraction, translations: UnitTranslations) -> bytes:
    language = _select_proofing_language(extraction.target_lang)
    changed_parts = {}
    for (part_name, element, attribute), fragments in extraction.select_changed(
        extraction.targets, translations
    ):
        if attribute:
            element.set(attribute, render_fragments(fragments))
        else:
            rebuild_paragraph(element, fragments, language)
        changed_parts[part_name] = extraction.roots[part_name]
    return extraction.package.to_bytes(changed_parts | extraction.controls.synchronize_values())


def _iterate_text_paragraphs(root: Element, fixed_controls: set[Element]) -> Iterator[tuple[int, Element]]:
    """Yield each paragraph that may have text to translate, and its number among all paragraphs."""
    namespace = get_namespace(root)
    for number, paragraph in enumerate(root.iter(namespace + "p"), 1):
        if (
            len(paragraph)
            and next(paragraph.iter("{*}t"), None) is not None
            and not is_code_style(paragraph.find("{*}pPr/{*}pStyle"))
            and fixed_controls.isdisjoint(paragraph.iterancestors(namespace + "sdt"))
        ):
            yield number, paragraph


def _iterate_text_attributes(root: Element) -> Iterator[tuple[Element, str]]:
    for element in root.iter(*(f"{{*}}{name}" for name in _TEXT_ATTRIBUTES)):
        name = get_local_name(element)
        if name == "listItem" and get_attribute(element, "value") is None:  # its text is its value
            continue
        for attribute in _TEXT_ATTRIBUTES[name]:
            if element.get(qualified_name := attribute.replace("w:", get_namespace(root))):
                yield element, qualified_name


def _select_proofing_language(target_lang: str | None) -> ProofingLanguage | None:
    """Return the language in the form that Word uses, which always has a region."""
    if not (locale := infer_script_and_region(target_lang or "")):
        return None
    language, script, region = locale
    subtags = (language, script, region) if language in ("sr", "az", "bs", "uz") else (language, region)
    return ProofingLanguage(_LANGUAGE_ATTRIBUTES_BY_SCRIPT.get(script, "val"), "-".join(subtags))
