"""TBX term bases."""

from collections.abc import Iterator

from boustro.formats import translation_units
from boustro.formats.inline_codes import extract_plain_text
from boustro.formats.io.xml_files import Element, get_local_name
from boustro.formats.term_status import TermStatus, parse_term_status
from boustro.formats.translation_units import ParsedUnits, SkippedUnit, TranslationUnit, get_element_language

_LANGUAGE_SECTIONS = ("langSet", "langSec")
_TERM_GROUPS = ("tig", "ntig", "termSec")

read_pairs = translation_units.read_pairs


def parse_unit(entry: Element) -> ParsedUnits:
    """Yield the terms of a concept, with preferred terms first and without deprecated or forbidden terms."""
    source_lang = get_element_language(entry.getroottree().getroot())
    variants = []
    is_preferred = False
    entry_fields = list(_iterate_fields(entry))
    for section in _find_children(entry, _LANGUAGE_SECTIONS):
        language = get_element_language(section)
        inherited_status = parse_term_status([*entry_fields, *_iterate_fields(section)])
        terms = [
            (parse_term_status(_iterate_fields(group)), group)
            for group in _find_children(section, _TERM_GROUPS)
        ]
        for status, group in sorted(terms, key=lambda term: term[0]):
            if TermStatus.REJECTED in (status, inherited_status):
                yield SkippedUnit("deprecated term(s)")
                continue
            variants.append((language, extract_plain_text(next(group.iter("{*}term"), None))))
            is_preferred |= TermStatus.PREFERRED in (status, inherited_status) and language != source_lang
    yield TranslationUnit(entry.sourceline or 1, variants, source_lang, is_preferred)


def _find_children(element: Element, local_names: tuple[str, ...]) -> Iterator[Element]:
    return (child for child in element if get_local_name(child) in local_names)


def _iterate_fields(element: Element) -> Iterator[tuple[str, str]]:
    """Yield the name and value of each data category of `element`, without those of its sections and terms.

    The name is a `type` attribute or, in the DCT style and in TBX-Min, that of the element.
    """
    for flag in element.get("weblate-flags", "").split(","):
        yield "status", flag
    for child in element:
        name = get_local_name(child)
        if name not in (*_LANGUAGE_SECTIONS, *_TERM_GROUPS, "term"):
            yield child.get("type", name), child.text or ""
            yield from _iterate_fields(child)
