"""Reading the translation units of TMX, XLIFF and TBX files into a table with a column for each language.

Element names identify the format, not the suffix: all three are also distributed as .xml files. The
module of each has `parse_unit(element)`, for the `unit_elements` that the registry lists.
"""

from array import array
from collections import Counter
from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import NamedTuple

from boustro.errors import BoustroError
from boustro.formats.errors import NoTranslationsError
from boustro.formats.io.text_files import read_file_blocks
from boustro.formats.io.xml_characters import remove_control_characters
from boustro.formats.io.xml_files import XML_LANG, Element, get_local_name, stream_elements
from boustro.formats.registry import FORMATS
from boustro.formats.segment import KeyedPair
from boustro.formats.table import MAX_COLUMNS, Row, Table
from boustro.system.spooled_list import spool_items
from boustro.text.languages import normalize_language_tag, parse_language_code


class TranslationUnit(NamedTuple):
    line_number: int
    variants: list[tuple[str, str]]  # (language, text); the preferred text of a language comes first
    source_lang: str  # empty if the file declares none
    is_preferred: bool = False  # to other units with the same source, so it is read before them
    timestamp: int = 0  # of its last change, in Unix time; 0 if the file has none
    keyed_pair: KeyedPair | None = None


class SkippedUnit(NamedTuple):
    reason: str  # a plural noun phrase, to follow a count


type ParsedUnits = Iterator[TranslationUnit | SkippedUnit]


def read_pairs(path: Path, encoding: str) -> list[Table]:
    """Read the units of `path`. An XML file declares its encoding, so `encoding` is ignored."""
    column_indices: dict[str, int] = {}
    skipped_counts = Counter[str]()
    source_lang_counts = Counter[str]()
    preferred_rows: list[Row] = []
    preferred_timestamps, timestamps = array("q"), array("q")
    keyed_pairs: list[KeyedPair] = []

    def generate_rows() -> Iterator[Row]:
        for unit in _stream_units(path, skipped_counts):
            if isinstance(unit, SkippedUnit):
                skipped_counts[unit.reason] += 1
                continue
            source_lang_counts[unit.source_lang] += 1
            if unit.keyed_pair:
                keyed_pairs.append(unit.keyed_pair)
            if unit_rows := _build_rows(unit, column_indices):
                # The offsets of one second rank a preferred text first, and an alternative text last.
                if unit.is_preferred:
                    preferred_rows.append(unit_rows[0])
                    preferred_timestamps.append(unit.timestamp + 1)
                else:
                    timestamps.append(unit.timestamp)
                    yield unit_rows[0]
                timestamps.extend(unit.timestamp - 1 for _ in unit_rows[1:])
                yield from unit_rows[1:]
            if len(column_indices) > MAX_COLUMNS:
                raise BoustroError(
                    f"{path}:{unit.line_number}: more than {MAX_COLUMNS} languages. Export two."
                )

    rows = spool_items(generate_rows())
    keys = list(column_indices)
    if len(keys) < 2:
        skipped = "".join(f"; {count:,} {reason} do not count" for reason, count in skipped_counts.items())
        raise NoTranslationsError(
            f"{path} contains no translations in TMX, XLIFF or TBX{skipped}. "
            "Pass a file with completed translation units in two languages."
        )
    rows = spool_items(
        Row(number, cells + [""] * (len(keys) - len(cells))) for number, cells in chain(preferred_rows, rows)
    )
    aliases = _assign_roles(keys, source_lang_counts.most_common(1)[0][0])
    return [
        Table(
            path,
            rows,
            keys,
            is_keyed_by_language=True,
            aliases=aliases,
            skipped_counts=skipped_counts,
            timestamps=preferred_timestamps + timestamps,
            keyed_pairs=keyed_pairs,
        )
    ]


def get_element_language(element: Element) -> str:
    """Return the language attribute of `element`, normalized if it is a valid language tag."""
    value = element.get(XML_LANG) or element.get("lang") or "unnamed"
    return normalize_language_tag(value) or value


def _stream_units(path: Path, skipped_counts: Counter[str]) -> ParsedUnits:
    parsers = {
        element_name: file_format.load_module().parse_unit
        for file_format in FORMATS
        for element_name in file_format.unit_elements
    }
    blocks = remove_control_characters(read_file_blocks(path), skipped_counts)
    for element in stream_elements(blocks, str(path), *parsers):
        yield from parsers[get_local_name(element)](element)


def _build_rows(unit: TranslationUnit, column_indices: dict[str, int]) -> list[Row]:
    """Return a row of the preferred texts, and one for each alternative. Add new languages as columns."""
    preferred: dict[str, str] = {}
    alternatives = []
    for language, text in dict.fromkeys(unit.variants):
        if text and preferred.setdefault(language, text) != text:
            alternatives.append({language: text})
    if not preferred:
        return []
    for language in list(preferred)[: MAX_COLUMNS + 1]:
        column_indices.setdefault(language, len(column_indices))
    return [
        Row(unit.line_number, [override.get(key) or preferred.get(key, "") for key in column_indices])
        for override in [{}, *alternatives]
    ]


def _assign_roles(keys: list[str], source_lang: str) -> dict[str, int]:
    """Return the column indices of "source" and "target", as far as `source_lang` determines them."""
    matches = [index for index, key in enumerate(keys) if key == source_lang]
    if not matches and source_lang:
        source_code = parse_language_code(source_lang)
        matches = [index for index, key in enumerate(keys) if parse_language_code(key) == source_code]
    if len(matches) != 1:
        return {}
    roles = {"source": matches[0]}
    if len(keys) == 2:
        roles["target"] = 1 - matches[0]
    return roles
