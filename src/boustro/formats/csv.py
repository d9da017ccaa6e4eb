"""Delimited text: CSV, TSV, `source ||| target`, and the space-separated columns of pronouncing dictionaries.

Translations are inserted into the original text, so all other cells keep their quotes and spaces.
"""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import chain, dropwhile, islice
from pathlib import Path

from boustro.errors import BoustroError
from boustro.formats.columns import infer_column_count, require_column_count
from boustro.formats.extraction import DocumentSource, TextFile, UnitTranslations
from boustro.formats.headers import split_header
from boustro.formats.io.line_offsets import Line, split_lines
from boustro.formats.io.text_files import BOM, MAX_LINE_LENGTH, read_lines
from boustro.formats.registry import PLAIN_TEXT, find_format
from boustro.formats.table import SAMPLE_ROW_COUNT, Cell, Row, Table
from boustro.formats.table_layout import TableExtraction, TableLayout, detect_layout, extract_cells
from boustro.system.spooled_list import spool_items
from boustro.text.edits import CharRange, TextEdit

_SEPARATOR_NAMES = {"\t": "tab", ",": "comma", ";": "semicolon", "|": "bar"}
_SEPARATORS_BY_NAME = {name: separator for separator, name in _SEPARATOR_NAMES.items()}
_SEPARATOR_HINT = re.compile(r'"?sep=([\t,;|])"?')  # a first line that some programs write for Excel
_TRIPLE_BAR = re.compile(r"(?<!\|)\|\|\|(?!\|)")
_QUOTED_CELL = re.compile(r' *"(?:[^"]|"")*+"')
_FORMULA = re.compile(r'(?![+-]?[\d.,]*%?$)[\s"]*[=+@-]')
_PHONE = r"(?:(?:A[AEHOWY]|E[HRY]|I[HY]|O[WY]|U[HW])[012]?|[CDJSTZ]H|HH|NG|[BDFGKLMNPRSTVWYZ])"  # ARPAbet
# A single space separates columns only before phones. Otherwise every sentence would match.
_DICTIONARY_ENTRY = re.compile(rf"[^\s,;|]++ {{2,}}+[^\t]+|(?!{_PHONE} )\S++(?: {_PHONE}(?!\S))++(?: #.*)?")
_DICTIONARY_COMMENT = ";;;"


@dataclass(frozen=True)
class _CsvExtraction(TableExtraction):
    file: TextFile
    lines: list[Line]
    separator: str


def read_pairs(path: Path, encoding: str) -> list[Table]:
    return [parse_lines(path, read_lines(path, encoding))]


def parse_lines(path: Path, lines: Sequence[str]) -> Table:
    """Split the `lines` of `path` into cells, inferring the separator from the suffix and the content."""
    if len(lines) == 1:  # older Mac spreadsheets end rows with a carriage return only
        lines = lines[0].split("\r")
    return _parse_table(path, lines, (find_format(path) or PLAIN_TEXT).name)


def has_two_columns(lines: Sequence[str]) -> bool:
    """Return whether most `lines` have a separator. Commas do not count, because sentences contain them."""
    sample = _sample_lines(lines)
    tabbed_count = sum("\t" in line.strip() for line in sample)
    return tabbed_count > 0.7 * len(sample) or _has_triple_bars(sample) or _is_pronouncing_dictionary(lines)


def extract_segments(source: DocumentSource) -> _CsvExtraction:
    file = source.read_text_file()
    lines = split_lines(file.text)
    if file.text.strip():
        table = _parse_table(source.path, [line.text for line in lines], source.file_format.name)
    else:
        table = Table(source.path, [])
    if table.separator not in _SEPARATORS_BY_NAME:
        raise BoustroError(f"{source.path} has {table.separator} between its columns. Use tabs or commas.")
    layout = detect_layout(source, table.rows, source.options.column)
    _require_rectangular_rows(table, layout)
    if not file.is_utf8:
        file = replace(file, bom=BOM)  # otherwise a spreadsheet reads the output in the legacy encoding
    units, line_numbers = extract_cells(source, layout)
    return _CsvExtraction(units, layout, line_numbers, file, lines, _SEPARATORS_BY_NAME[table.separator])


def merge_translations(extraction: _CsvExtraction, translations: UnitTranslations) -> bytes:
    layout, separator, text = extraction.layout, extraction.separator, extraction.file.text
    target_cells = extraction.build_target_cells(translations)
    cell_end = re.compile(rf"[{separator}]|\r*\n|\r*\Z" if "\n" in text else rf"[{separator}\r]|\Z")
    edits = []
    for row in [layout.header, *layout.data_rows] if layout.header else layout.data_rows:
        row_start = extraction.lines[row.line_number - 1].start
        ranges, uses_quoting = _locate_cells(text, row_start, cell_end, separator, row.cells)
        cell = _format_cell(target_cells.get(row.line_number, ""), separator, uses_quoting)
        if (missing_count := layout.target_index + 1 - len(ranges)) > 0:
            row_end = ranges[-1][1]
            edits.append(TextEdit(row_end, row_end, separator * missing_count + cell))
        elif cell:
            edits.append(TextEdit(*ranges[layout.target_index], cell))
    return extraction.file.encode_with_edits(edits)


def _parse_table(path: Path, lines: Sequence[str], format_name: str) -> Table:
    if not (sample := _sample_lines(lines)):
        raise BoustroError(f"{path} is empty. It needs a pair on each line.")
    if _has_triple_bars(sample):
        return Table(path, _split_triple_bars(lines), separator="|||")
    if format_name not in ("csv", "tsv") and _is_pronouncing_dictionary(lines):
        return Table(path, spool_items(_split_dictionary_entries(lines)), separator="run of spaces")
    if hint := _SEPARATOR_HINT.fullmatch(lines[0]):
        separator = hint[1]
        lines = spool_items(chain([""], islice(lines, 1, None)))
    else:
        separator = _detect_separator(path, sample, format_name)
    if separator == "\t" and format_name != "csv":
        rows = _split_tsv(path, lines)
    else:
        rows = _split_csv(path, lines, separator)
    filled_rows = spool_items(row for row in rows if any(row.cells))
    return Table(path, filled_rows, separator=_SEPARATOR_NAMES[separator])


def _sample_lines(lines: Iterable[str]) -> list[str]:
    return list(islice(filter(str.strip, lines), SAMPLE_ROW_COUNT))


def _has_triple_bars(sample: list[str]) -> bool:
    """Return whether most lines have the separator `|||`. Among single bars, it needs spaces around it."""
    match_count = sum(
        " ||| " in line or "|" not in _TRIPLE_BAR.sub("", line) for line in sample if _TRIPLE_BAR.search(line)
    )
    return 2 * match_count > len(sample)


def _split_triple_bars(lines: Sequence[str]) -> Sequence[Row]:
    """Split at `|||`. An empty line gives a blank pair, because tools for this format match files by line."""
    last_index = next(index for index in reversed(range(len(lines))) if lines[index].strip())
    blank_line = "|||".join(" " for _ in _TRIPLE_BAR.split(lines[last_index]))
    return spool_items(
        Row(line_number, [cell.strip() for cell in _TRIPLE_BAR.split(line.strip() or blank_line)])
        for line_number, line in enumerate(islice(lines, last_index + 1), 1)
    )


def _is_pronouncing_dictionary(lines: Sequence[str]) -> bool:
    sample = _sample_lines(line.strip() for line in lines if not line.startswith(_DICTIONARY_COMMENT))
    return sum(bool(_DICTIONARY_ENTRY.fullmatch(line)) for line in sample) > 0.7 * len(sample)


def _split_dictionary_entries(lines: Sequence[str]) -> Iterator[Row]:
    for line_number, line in enumerate(map(str.strip, lines), 1):
        if not line or line.startswith(_DICTIONARY_COMMENT):
            continue
        if not _DICTIONARY_ENTRY.fullmatch(line):
            yield Row(line_number, [*re.split(r" {2,}", line)])
            continue
        word, phones = line.split(maxsplit=1)
        word = re.sub(r"(?<=.)\(\d+\)$", "", word)  # READ(2) is the second pronunciation of READ
        yield Row(line_number, [word, *re.split(r" {2,}", phones.partition(" # ")[0].strip())])


def _detect_separator(path: Path, sample: list[str], format_name: str) -> str:
    """Return the separator that gives a header of known names, or else the most rows of equal length."""
    is_csv = format_name == "csv"
    tabbed_count = sum("\t" in line for line in sample)
    if not is_csv and tabbed_count and (format_name == "tsv" or 2 * tabbed_count >= len(sample)):
        return "\t"
    scores = {}
    for separator in _SEPARATOR_NAMES:
        rows: list[Row] = []
        # The rows before a syntax error count. If this separator is selected, parsing raises the error again.
        with suppress(BoustroError):
            rows.extend(_split_csv(path, sample, separator))
        length_counts = Counter(len(row.cells) for row in rows)
        if len(rows) > 1 and len(length_counts) == 1 and split_header(rows[:1], (), ())[0] is not None:
            return separator  # any other separator is then part of the text, however regular
        unsplit_count = length_counts.pop(1, 0)
        regular_count = max(length_counts.values(), default=0)
        # In a table with one column, an occasional semicolon is text.
        is_incidental = unsplit_count > 2 * regular_count and separator not in sample[0]
        scores[separator] = 0 if is_incidental else regular_count
    best_score = max(scores.values())
    if not best_score or (not is_csv and best_score < 0.8 * len(sample) - 1):
        return "," if is_csv else "\t"  # prose has commas too, but not on every line
    candidates = [separator for separator, score in scores.items() if score == best_score]
    if len(candidates) > 1 and candidates[0] != "\t":
        names = " or ".join(_SEPARATOR_NAMES[separator] for separator in candidates)
        raise BoustroError(f"{path}: the separator could be {names}. Add a header row, or use tabs.")
    return candidates[0]


def _split_tsv(path: Path, lines: Sequence[str]) -> Iterable[Row]:
    """Split at tabs, with CSV quoting only if that is what gives all rows the same length.

    A spreadsheet quotes a cell that contains a tab or a line break.
    """
    unquoted_lengths = {line.count("\t") + 1 for line in lines if line.strip()}
    if len(unquoted_lengths) > 1:
        with suppress(BoustroError):
            rows = spool_items(_split_csv(path, lines, "\t"))
            rows_after_title = spool_items(dropwhile(lambda row: len(row.cells) < 2, rows))
            has_quoted_separator = len(rows) < len(lines) or any(
                "\t" in cell for row in rows_after_title for cell in row.cells
            )
            lengths = {len(row.cells) for row in rows_after_title if any(row.cells)}
            if has_quoted_separator and len(lengths) == 1 and lengths <= unquoted_lengths:
                return rows
    return _split_at_every_tab(lines)


def _split_at_every_tab(lines: Sequence[str]) -> Iterator[Row]:
    uses_quoting = _has_spreadsheet_quoting(lines)
    for line_number, line in enumerate(lines, 1):
        cells = [cell.strip() for cell in line.split("\t")]
        if uses_quoting:
            cells = [_unquote_cell(cell).strip() if '"' in cell else cell for cell in cells]
        yield Row(line_number, [*cells])


def _has_spreadsheet_quoting(lines: Sequence[str]) -> bool:
    """Return whether the quotes in a TSV file are syntax. They are text unless the whole file agrees."""

    def iterate_filled_cells(selected_lines: Iterable[str]) -> Iterator[str]:
        return (cell for line in selected_lines for cell in map(str.strip, line.split("\t")) if cell)

    def iterate_cells_with_quotes() -> Iterator[str]:
        return (cell for cell in iterate_filled_cells(line for line in lines if '"' in line) if '"' in cell)

    return all(map(_QUOTED_CELL.fullmatch, iterate_cells_with_quotes())) and (
        all(cell.startswith('"') for cell in iterate_filled_cells(lines))
        or any('""' in cell[1:-1] for cell in iterate_cells_with_quotes())
    )


def _split_csv(path: Path, lines: Sequence[str], separator: str) -> Iterator[Row]:
    csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE_LENGTH))
    reader = csv.reader(
        (line + "\n" for line in lines), delimiter=separator, skipinitialspace=True, strict=True
    )
    line_number = 1
    try:
        for cells in reader:
            yield Row(line_number, [cell.strip() for cell in cells])
            line_number = reader.line_num + 1
    except csv.Error as error:
        raise BoustroError(
            f"{path}:{line_number}: not valid CSV ({str(error).partition(' - ')[0]}). "
            "End lines with a line feed, put quotes around a cell that contains a quote or a line break, "
            'and write each quote in it as "".'
        ) from error


def _require_rectangular_rows(table: Table, layout: TableLayout) -> None:
    """Raise for a row of the wrong length. A row may omit the last column if that is the target."""
    if not layout.data_rows:
        return
    column_count = len(layout.header.cells) if layout.header else infer_column_count(layout.data_rows)
    rows: Iterable[Row] = layout.data_rows
    if layout.target_index == column_count - 1:
        rows = (row for row in rows if len(row.cells) != column_count - 1)
    require_column_count(table, rows, column_count)


def _locate_cells(
    text: str, start: int, cell_end: re.Pattern[str], separator: str, cells: Sequence[Cell]
) -> tuple[list[CharRange], bool]:
    """Return the range of each cell of the row at `start`, and whether its quotes are syntax.

    With tabs, they are syntax only if the parser removed them from one of the `cells`.
    """
    ranges = []
    uses_quoting = separator != "\t"
    for cell in cells:
        end = start
        quoted = _QUOTED_CELL.match(text, start)
        if quoted and (uses_quoting or _unquote_cell(quoted[0].strip()).split() == str(cell).split()):
            end = quoted.end()
            uses_quoting = True
        end = next(cell_end.finditer(text, end)).start()
        ranges.append((start, end))
        start = end + 1
    return ranges, uses_quoting


def _format_cell(cell: str, separator: str, uses_quoting: bool) -> str:
    if _FORMULA.match(cell):
        cell = f"'{cell}"  # prevents formula injection: a spreadsheet then treats the cell as text
    if cell and uses_quoting and (separator == "\t" or any(character in cell for character in '",;|\r\n')):
        return _quote_cell(cell)
    return cell


def _quote_cell(cell: str) -> str:
    return '"' + cell.replace('"', '""') + '"'


def _unquote_cell(cell: str) -> str:
    return cell[1:-1].replace('""', '"')
