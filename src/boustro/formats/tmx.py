"""TMX translation memories."""

from contextlib import suppress
from datetime import UTC, datetime

from boustro.formats import translation_units
from boustro.formats.inline_codes import extract_plain_text
from boustro.formats.io.xml_files import Element, find_child
from boustro.formats.translation_units import ParsedUnits, TranslationUnit, get_element_language
from boustro.text.languages import normalize_language_tag

read_pairs = translation_units.read_pairs


def parse_unit(unit: Element) -> ParsedUnits:
    header = find_child(unit.getroottree().getroot(), "header")
    source_lang = unit.get("srclang") or ("" if header is None else header.get("srclang", ""))
    variants = [
        (get_element_language(variant), extract_plain_text(find_child(variant, "seg")))
        for variant in unit.iterchildren("{*}tuv")
    ]
    timestamp = max(map(_parse_timestamp, [unit, *unit.iterchildren("{*}tuv")]))
    yield TranslationUnit(
        unit.sourceline or 1, variants, normalize_language_tag(source_lang) or "", timestamp=timestamp
    )


def _parse_timestamp(element: Element) -> int:
    """Return the Unix time of the last change to `element`, or 0 if it has no valid date."""
    for name in ("changedate", "creationdate"):
        if value := element.get(name):
            with suppress(ValueError):
                date = datetime.fromisoformat(value.strip())
                return int(date.replace(tzinfo=date.tzinfo or UTC).timestamp())
    return 0
