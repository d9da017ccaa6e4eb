"""Reading a file of pairs, in any format, into tables. No cell is converted to a number or a null.

This module is on the start-up path, so it imports the format modules lazily.
"""

from collections.abc import Sequence
from pathlib import Path

from boustro.errors import BoustroError
from boustro.formats.io.text_files import get_suffix, read_lines
from boustro.formats.registry import PAIR_FORMATS_SUMMARY, PLAIN_TEXT, find_format, has_table_suffix
from boustro.formats.table import Table


def read_tables(path: Path, encoding: str = "utf-8") -> list[Table]:
    """Return a table for each sheet of a workbook, or the one table of any other file."""
    file_format = find_format(path) or PLAIN_TEXT
    if file_format.holds_pairs == "never":
        raise BoustroError(
            f"{path}: pairs cannot be read from {get_suffix(path)} files. "
            f"Use {PAIR_FORMATS_SUMMARY}, uncompressed or gzipped."
        )
    if file_format.holds_pairs == "always":
        tables: list[Table] = file_format.load_module().read_pairs(path, encoding)
        return tables
    from boustro.formats import csv, json

    lines = read_lines(path, encoding)
    return [json.parse_lines(path, lines) if json.is_json(lines) else csv.parse_lines(path, lines)]


def has_pairs(lines: Sequence[str]) -> bool:
    """Return whether the `lines` of a plain text file contain both a source and a target."""
    from boustro.formats import csv, json

    return json.is_json(lines) or csv.has_two_columns(lines)


def is_pair_file(path: Path, encoding: str) -> bool:
    """Return whether a file in a data directory holds pairs: by its suffix, or for .txt by its content."""
    if find_format(path) is PLAIN_TEXT:
        return has_pairs(read_lines(path, encoding))
    return has_table_suffix(path)
