"""Finding the files of pairs in a directory."""

from collections.abc import Iterator
from pathlib import Path

from boustro.errors import BoustroError
from boustro.formats.columns import ColumnSelector, select_columns
from boustro.formats.readers import is_pair_file, read_tables
from boustro.formats.registry import PLAIN_TEXT, find_format

_LOCALIZATION_FORMATS = ("po", "xliff", "tmx")
_CONFIGURATION_FORMATS = ("json", "xml")  # in a software project, most of these files hold no pairs


def expand_directories(
    paths: list[Path], selector: ColumnSelector, encoding: str
) -> tuple[list[Path], list[Path]]:
    """Return the files to read, and the files in the directories that are not tables of pairs."""
    files: list[Path] = []
    skipped_files: list[Path] = []
    for path in paths:
        if not path.is_dir():
            files.append(path)
            continue
        previous_count = len(files)
        format_names = {file: (find_format(file) or PLAIN_TEXT).name for file in _list_visible_files(path)}
        is_project = any(name in _LOCALIZATION_FORMATS for name in format_names.values())
        for file, name in format_names.items():
            if is_project and name in _CONFIGURATION_FORMATS:
                has_pairs = _can_read_pairs(file, selector, encoding)
            else:
                has_pairs = is_pair_file(file, encoding)
            (files if has_pairs else skipped_files).append(file)
        if len(files) == previous_count:
            raise BoustroError(f"{path} contains no tables of pairs. Pass line-aligned files individually.")
    return files, skipped_files


def _can_read_pairs(path: Path, selector: ColumnSelector, encoding: str) -> bool:
    try:
        for table in read_tables(path, encoding):
            select_columns(table, selector)
    except BoustroError:
        return False
    return True


def _list_visible_files(directory: Path) -> Iterator[Path]:
    """List files recursively, except hidden files and the ~$ lock file of a workbook open in Excel."""
    for path in sorted(directory.rglob("*")):
        names = path.relative_to(directory).parts
        if path.is_file() and not any(name.startswith((".", "~$")) for name in names):
            yield path
