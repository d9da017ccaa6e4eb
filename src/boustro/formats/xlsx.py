"""Workbooks. Pairs are read from xlsx, xls and ods files, and xlsx files can be translated.

calamine reads pairs, because it supports all three formats and converts numbers and dates to text.
Translations are inserted into one sheet's XML, because saving through a library would drop charts and the
cached results of formulas.
"""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import chain, product
from pathlib import Path
from string import ascii_uppercase
from typing import NamedTuple

from lxml import etree
from python_calamine import CalamineError, CalamineWorkbook, CellError, SheetTypeEnum, SheetVisibleEnum

from boustro.errors import BoustroError, format_parameter
from boustro.formats.extraction import DocumentSource, UnitTranslations
from boustro.formats.headers import match_names
from boustro.formats.io.ooxml import OoxmlPackage
from boustro.formats.io.sheet_extents import check_cell_count, check_sheet_extents
from boustro.formats.io.text_files import check_decompressed_size, open_binary
from boustro.formats.io.xml_files import XML_SPACE, Element, get_namespace
from boustro.formats.io.zip_files import validate_zip
from boustro.formats.registry import DocumentOptions
from boustro.formats.table import NON_TEXT_CELL, Cell, InvalidCell, Row, Table
from boustro.formats.table_layout import (
    TableExtraction,
    TableLayout,
    detect_layout,
    extract_cells,
    find_header_index,
)

MAX_SHEET_COLUMNS = 1000  # when translating
_MAX_CELL_LENGTH = 32_767  # Excel's limit, in characters
_COLUMN_LETTERS = [
    "".join(letters) for length in (1, 2, 3) for letters in product(ascii_uppercase, repeat=length)
]
_COLUMN_INDICES = {letters: index for index, letters in enumerate(_COLUMN_LETTERS)}
_ESCAPE_SEQUENCE = re.compile(r"_x([0-9A-Fa-f]{4})_")
_UNSAFE_CHARACTER = re.compile(r"_(?=x[0-9A-Fa-f]{4}_)|[\x00-\x08\x0b-\x1f\ud800-\udfff\ufffe\uffff]")


class _Worksheet(NamedTuple):
    name: str
    part_name: str
    root: Element
    row_elements: dict[int, Element]  # by row number
    rows: list[Row]  # without empty rows


@dataclass(frozen=True)
class _XlsxExtraction(TableExtraction):
    path: Path
    package: OoxmlPackage
    sheet: _Worksheet

    def adapt_options_to_output(self, options: DocumentOptions) -> DocumentOptions:
        return replace(super().adapt_options_to_output(options), sheet=self.sheet.name)


def read_pairs(path: Path, encoding: str) -> list[Table]:
    """Return a table for each sheet that is visible and not empty."""
    if path.suffix.lower() != ".xls":  # the only one that is not a zip archive
        validate_zip(path)
        check_sheet_extents(path)
    tables = []
    character_count = 0
    try:
        with open_binary(path) as stream, CalamineWorkbook.from_filelike(stream) as workbook:
            for sheet in workbook.sheets_metadata:
                if sheet.typ != SheetTypeEnum.WorkSheet or sheet.visible != SheetVisibleEnum.Visible:
                    continue
                rows = _read_calamine_rows(path, workbook, sheet.name)
                character_count += _count_characters(rows)
                check_decompressed_size(path, character_count)
                if rows:
                    tables.append(Table(path, rows, sheet=sheet.name))
    except CalamineError as error:
        raise BoustroError(f"{path}: cannot read this workbook ({error}). Save it again as xlsx.") from error
    if not tables:
        raise BoustroError(f"{path} is empty. It needs a pair on each row.")
    return tables if len(tables) > 1 else [replace(tables[0], sheet="")]


def extract_segments(source: DocumentSource) -> _XlsxExtraction:
    package = OoxmlPackage(source.path, source.content)
    sheet = _select_sheet(source, package)
    if source.content is None:
        check_decompressed_size(source.path, _count_characters(sheet.rows))
    layout = detect_layout(source, sheet.rows, source.options.column)
    units, row_numbers = extract_cells(source, layout)
    return _XlsxExtraction(units, layout, row_numbers, source.path, package, sheet)


def merge_translations(extraction: _XlsxExtraction, translations: UnitTranslations) -> bytes:
    sheet, layout = extraction.sheet, extraction.layout
    for row_number, text in extraction.build_target_cells(translations).items():
        if len(text) > _MAX_CELL_LENGTH:
            raise BoustroError(
                f"{extraction.path}:{row_number}: the translation is too long for a cell. Split the text."
            )
        _write_target_cell(sheet.row_elements[row_number], row_number, layout, text)
    for dimension in sheet.root.iterfind("{*}dimension"):  # some readers ignore cells outside this range
        column_count = max(layout.target_index + 1, *(len(row.cells) for row in sheet.rows))
        dimension.set("ref", f"A1:{_COLUMN_LETTERS[column_count - 1]}{max(sheet.row_elements)}")
    return extraction.package.to_bytes({sheet.part_name: sheet.root})


def _count_characters(rows: Iterable[Row]) -> int:
    """Return the total text length, which can far exceed the file's size because cells share strings."""
    return sum(len(cell) for row in rows for cell in row.cells)


def _read_calamine_rows(path: Path, workbook: CalamineWorkbook, sheet_name: str) -> list[Row]:
    sheet = workbook.get_sheet_by_name(sheet_name, load_merged_cells=False)
    if sheet.start is None or sheet.end is None:
        return []
    check_cell_count(path, sheet.end[0] + 1, sheet.end[1] + 1)
    grid: Iterable[Iterable[object]] = sheet.to_python(skip_empty_area=False, preserve_errors=True)
    rows = (Row(number, list(map(_convert_calamine_value, values))) for number, values in enumerate(grid, 1))
    return [row for row in rows if any(row.cells)]


def _convert_calamine_value(value: object) -> Cell:
    """Convert `value` to text. Number formats are not available, so a number has the General format."""
    match value:
        case CellError():
            return InvalidCell(f"is the error {value.value}")
        case bool():
            return str(value).upper()
        case float():
            return f"{value:.15g}"
        case _:
            return str(value).strip()


def _select_sheet(source: DocumentSource, package: OoxmlPackage) -> _Worksheet:
    """Return the first candidate sheet that has the source column, or else the first that is not empty."""
    workbook_part = package.find_main_part()
    shared_strings = [
        _read_string_item(item)
        for part_name in package.find_related_parts(workbook_part, "sharedStrings").values()
        for item in package.parse_part(part_name).iterfind("{*}si")
    ]
    candidates = _list_candidate_sheets(source, package, workbook_part)
    sheets = (_parse_sheet(source, package, *candidate, shared_strings) for candidate in candidates)
    filled_sheets = (sheet for sheet in sheets if sheet.rows)
    if (selected := next(filled_sheets, None)) is None:
        raise BoustroError(f"{source.path} has no sheet with anything to translate.")
    if column := source.options.column:
        for sheet in chain([selected], filled_sheets):
            if find_header_index(sheet.rows, column) is not None:
                selected = sheet
                break
    if len(candidates) > 1:
        source.notes.append(
            f"{source.path}: only the sheet {selected.name!r} was translated. "
            f"{format_parameter('sheet')} chooses another."
        )
    return selected


def _list_candidate_sheets(
    source: DocumentSource, package: OoxmlPackage, workbook_part: str
) -> list[tuple[str, str]]:
    """Return the name and the part name of the requested sheet, or else of each visible sheet."""
    requested_name = source.options.sheet
    part_names = package.find_related_parts(workbook_part, "worksheet")
    sheets = [
        (sheet.get("name", ""), part_names[value])
        for sheet in package.parse_part(workbook_part).iterfind("{*}sheets/{*}sheet")
        if requested_name or sheet.get("state", "visible") == "visible"
        for attribute, value in sheet.items()
        if attribute.endswith("}id") and value in part_names
    ]
    if not requested_name:
        return sheets
    names = [name for name, _ in sheets]
    if not (matches := match_names(names, str(requested_name))):
        raise BoustroError(
            f"{source.path} has no sheet {requested_name!r}. "
            f"Select {format_parameter('sheet')} from: {', '.join(names)}."
        )
    return [sheets[matches[0]]]


def _parse_sheet(
    source: DocumentSource, package: OoxmlPackage, name: str, part_name: str, shared_strings: list[str]
) -> _Worksheet:
    path, root = source.path, package.parse_part(part_name)
    try:
        row_elements = {number: element for number, element in _enumerate_rows(root) if len(element)}
        rows = []
        cell_count = 0
        for number, element in row_elements.items():
            if (row := _read_row(path, number, element, shared_strings)).cells:
                rows.append(row)
                cell_count += len(row.cells)
                if source.content is None:
                    check_cell_count(path, len(rows), cell_count // len(rows))
    except BoustroError:
        raise
    except (ValueError, LookupError) as error:
        raise BoustroError(f"{path}: the sheet {name!r} is corrupt. Save the file again.") from error
    return _Worksheet(name, part_name, root, row_elements, rows)


def _enumerate_rows(sheet: Element) -> Iterator[tuple[int, Element]]:
    """Yield each row with its number from 1. A row without a number follows the previous one."""
    row_number = 0
    for row in sheet.iterfind("{*}sheetData/{*}row"):
        row_number = int(row.get("r", row_number + 1))
        yield row_number, row


def _enumerate_cells(row: Element) -> Iterator[tuple[int, Element]]:
    """Yield each cell with its column index from 0. A cell without a reference follows the previous one."""
    index = -1
    for cell in row.iterchildren("{*}c"):
        reference = cell.get("r")
        index = _COLUMN_INDICES[reference.rstrip("0123456789")] if reference else index + 1
        yield index, cell


def _read_row(path: Path, row_number: int, row: Element, shared_strings: list[str]) -> Row:
    cells: list[Cell] = []
    for index, cell in _enumerate_cells(row):
        if value := _read_cell(cell, shared_strings):
            if index >= MAX_SHEET_COLUMNS:
                raise BoustroError(
                    f"{path}:{row_number}: there are over {MAX_SHEET_COLUMNS:,} columns. Remove some."
                )
            cells += [""] * (index - len(cells))
            cells.append(value)
    return Row(row_number, cells)


def _read_cell(cell: Element, shared_strings: list[str]) -> Cell:
    if not len(cell):
        return ""
    cell_type = cell.get("t")
    value = cell.findtext("{*}v")
    if cell_type == "s" and value:
        return shared_strings[int(value)]
    if cell_type == "inlineStr":
        return "".join(map(_read_string_item, cell.iterchildren("{*}is")))
    if cell_type == "str" and value:  # the result of a formula
        return _unescape_text(value)
    return NON_TEXT_CELL if value or cell.find("{*}f") is not None else ""


def _read_string_item(item: Element) -> str:
    """Return the text of a shared or inline string, without the phonetic runs of Japanese text."""
    text_elements = [*item.iterfind("{*}t"), *item.iterfind("{*}r/{*}t")]
    return _unescape_text("".join(element.text or "" for element in text_elements))


def _write_target_cell(row: Element, row_number: int, layout: TableLayout, text: str) -> None:
    """Write an inline string, which is never a formula. A new cell has the style of the source cell."""
    cells = dict(_enumerate_cells(row))
    namespace = get_namespace(row)
    if (cell := cells.get(layout.target_index)) is None:
        cell = row.makeelement(namespace + "c", {"r": f"{_COLUMN_LETTERS[layout.target_index]}{row_number}"})
        row.insert(sum(index < layout.target_index for index in cells), cell)
        if layout.source_index in cells and (style := cells[layout.source_index].get("s")):
            cell.set("s", style)
    cell[:] = []
    cell.set("t", "inlineStr")
    string_item = etree.SubElement(cell, namespace + "is")
    etree.SubElement(string_item, namespace + "t", {XML_SPACE: "preserve"}).text = _escape_text(text)
    row.attrib.pop("spans", "")


def _escape_text(text: str) -> str:
    return _UNSAFE_CHARACTER.sub(lambda match: f"_x{ord(match[0]):04X}_", text)


def _unescape_text(text: str) -> str:
    return _ESCAPE_SEQUENCE.sub(lambda match: chr(int(match[1], 16)), text)
