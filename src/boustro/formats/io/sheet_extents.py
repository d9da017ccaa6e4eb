"""Refusing a sparse workbook before calamine allocates every cell between its first and last value."""

import re
import zipfile
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path

from boustro.errors import BoustroError
from boustro.formats.io.text_files import check_decompressed_size, exceeds_size_ratio

MAX_SHEET_CELLS = 20_000_000
_CELL_BYTES = 8  # of an empty cell in a row's list
# The reference of a cell that has content. A cell with only a style is an empty-element tag.
_XLSX_CELL = re.compile(rb"""c\s(?:[^<>]{0,200}?\s)??r=["']([A-Z]{1,3})(\d{1,9})["'][^<>]{0,200}+(?<!/)>""")
_XLSX_SHEET = re.compile(rb"[<:]sheet\s")
_ODS_TAG = re.compile(rb"<table:(?:covered-)?(table(?:-row|-cell)?)(?=[\s/>])([^<>]*+)>|\Z")
_ODS_REPEAT_COUNT = re.compile(rb"""-repeated=["'](\d{1,12})""")


def check_cell_count(path: Path, row_count: int, column_count: int) -> None:
    """Raise if a table of that size is over the limit, or out of proportion to the size of its file."""
    cell_count = row_count * column_count
    if cell_count > MAX_SHEET_CELLS or exceeds_size_ratio(path, _CELL_BYTES * cell_count):
        raise BoustroError(
            f"{path} spans too many cells: {row_count:,} rows of {column_count:,} columns. "
            "Delete stray cells far from the text, or split the file."
        )


def check_sheet_extents(path: Path) -> None:
    """Check the cell count of each sheet in the valid xlsx or ods archive `path`."""
    with zipfile.ZipFile(path) as archive:
        for member in archive.infolist():
            if member.filename == "content.xml":
                for extent in _measure_ods_sheets(path, archive.read(member)):
                    check_cell_count(path, *extent)
            elif member.filename.lower().endswith("workbook.xml"):
                if len(_XLSX_SHEET.findall(archive.read(member))) > len(archive.infolist()):
                    raise BoustroError(f"{path} is corrupt: it has more sheets than parts. Save it again.")
            elif "sheets/" in member.filename.lower():
                check_cell_count(path, *_measure_xlsx_sheet(archive.read(member)))


def _measure_xlsx_sheet(data: bytes) -> tuple[int, int]:
    row_count = 0
    column_names = set()
    for match in _XLSX_CELL.finditer(data):
        column_names.add(match[1])
        row_count = max(row_count, int(match[2]))
    column_numbers = (
        sum((letter - ord("A") + 1) * 26**power for power, letter in enumerate(reversed(name)))
        for name in column_names
    )
    return row_count, max(column_numbers, default=0)


def _measure_ods_sheets(path: Path, data: bytes) -> Iterator[tuple[int, int]]:
    """Yield the extent of the filled cells of each sheet, with repeated rows and cells expanded."""
    row_number = column_number = row_count = column_count = expanded_size = 0
    row_repeat_count = 1
    for tag, next_tag in pairwise(_ODS_TAG.finditer(data)):
        repeat_count = int(match[1]) if (match := _ODS_REPEAT_COUNT.search(tag[2])) else 1
        if tag[1] == b"table":
            yield row_count, column_count
            row_number = row_count = column_count = 0
        elif tag[1] == b"table-row":
            row_number += repeat_count
            row_repeat_count, column_number = repeat_count, 0
        else:
            column_number += repeat_count
            if b"value-type" in tag[2]:
                row_count, column_count = row_number, max(column_count, column_number)
                expanded_size += row_repeat_count * repeat_count * (next_tag.start() - tag.end())
    yield row_count, column_count
    check_decompressed_size(path, expanded_size)
