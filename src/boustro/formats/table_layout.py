"""Translating a tabular document: selecting the source column, the target column and the cells to fill."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

from boustro.errors import BoustroError, format_parameter
from boustro.formats.columns import find_column, format_column_list
from boustro.formats.extraction import DocumentSource, Extraction, UnitTranslations, render_fragments
from boustro.formats.headers import MAX_HEADER_ROW, SOURCE_WORDS, has_role, match_names, split_header
from boustro.formats.registry import DocumentOptions
from boustro.formats.table import Row
from boustro.formats.text_unit import TextUnit

_DEFAULT_TARGET_NAME = "translation"


@dataclass(frozen=True)
class TableLayout:
    source_index: int  # from 0
    target_index: int
    new_column_name: str | None  # of the target column, if the table does not have it yet
    header: Row | None
    data_rows: Sequence[Row]


@dataclass(frozen=True)
class TableExtraction(Extraction):
    layout: TableLayout
    line_numbers: Sequence[int]  # of the row of each unit

    def adapt_options_to_output(self, options: DocumentOptions) -> DocumentOptions:
        """Name both columns, because the translations can make the source column ambiguous."""
        layout = self.layout
        return replace(
            options, column=options.column or layout.source_index + 1, into=layout.target_index + 1
        )

    def build_target_cells(self, translations: UnitTranslations) -> dict[int, str]:
        """Return the new cells of the target column by line number, including a new column's header."""
        cells = dict(zip(self.line_numbers, map(render_fragments, translations), strict=True))
        if self.layout.header and self.layout.new_column_name:
            cells[self.layout.header.line_number] = self.layout.new_column_name
        return cells


def detect_layout(
    source: DocumentSource, rows: Sequence[Row], column: str | int | None, keys: list[str] | None = None
) -> TableLayout:
    """Find the header, the source `column` and the target column.

    `keys` are the column names of a format that has no header row.
    """
    if not rows:
        raise BoustroError(f"{source.path} has no rows to translate.")
    options = source.options
    query = None if column is None else str(column)
    header, data_rows = (None, rows) if keys else _split_header_row(rows, query, options.source_lang)
    column_count = max(len(row.cells) for row in rows)
    names = keys or [str(cell) for cell in (header.cells if header else ())]

    def make_error(hint: str, problem: str) -> BoustroError:
        sample_row = next((row for row in rows if row.filled_count > 1), rows[0])
        labels = names or [""] * len(sample_row.cells)
        columns = format_column_list(labels, sample_row, range(len(labels)))
        return BoustroError(f"{source.path}: {problem}. Select {hint} from: {columns}.")

    make_source_error = partial(make_error, format_parameter("column"))
    if query is None:
        source_index = _infer_source_column(names, data_rows, options.source_lang)
    else:
        source_index = find_column(names, query, column_count, make_source_error)
    if source_index is None:
        raise make_source_error(
            f"there is no column {query!r}" if query else "the source column is ambiguous"
        )

    into = None if options.into is None else str(options.into)
    target_name = into or options.target_lang or _DEFAULT_TARGET_NAME
    max_number = column_count if keys else column_count + 1  # a number can add a column, but not a key
    target_index = find_column(names, target_name, max_number, partial(make_error, format_parameter("into")))
    if target_index == source_index:
        raise make_error(
            f"{format_parameter('into')} a new name, or one", "the translations would replace their sources"
        )
    if target_index is None:
        return TableLayout(source_index, column_count, target_name, header, data_rows)
    return TableLayout(source_index, target_index, None, header, data_rows)


def find_header_index(rows: Sequence[Row], name: str | int | None) -> int | None:
    """Return the index of the first row, among those that can be a header, that has a cell `name`."""
    if name is None or str(name).isdecimal():
        return None
    for index, row in enumerate(rows[:MAX_HEADER_ROW]):
        if match_names([*map(str, row.cells)], str(name)):
            return index
    return None


def extract_cells(source: DocumentSource, layout: TableLayout) -> tuple[list[TextUnit], list[int]]:
    """Return a unit and a line number for each row that has source text and an empty target cell."""
    texts_by_line = {}
    filled_count = 0
    for row in layout.data_rows:
        source_cell = row.get_cell(layout.source_index)
        target_cell = row.get_cell(layout.target_index)
        if not isinstance(source_cell, str) or not source_cell.strip():
            continue
        if isinstance(target_cell, str) and not target_cell.strip():
            texts_by_line[row.line_number] = source_cell
        else:
            filled_count += 1
    if filled_count:
        source.notes.append(
            f"{source.path}: skipped {filled_count:,} row(s) that already have a value "
            f"in column {layout.target_index + 1}."
        )
    units = [TextUnit([text], f"{source.path}:{line_number}") for line_number, text in texts_by_line.items()]
    return units, list(texts_by_line)


def _split_header_row(
    rows: Sequence[Row], column: str | None, source_lang: str | None
) -> tuple[Row | None, Sequence[Row]]:
    name = column or source_lang or "source"
    names, data_rows = split_header(rows, [] if name.isdecimal() else [name], [])
    # `split_header` mistakes the name of an only column for a title, and a second row of names for data.
    index = find_header_index(rows, column) if column else find_header_index(rows[:1], name)
    if index is not None and (names is None or (column and not match_names(names, name))):
        return rows[index], rows[index + 1 :]
    return next((row for row in rows if names and [*map(str, row.cells)] == names), None), data_rows


def _infer_source_column(names: list[str], data_rows: Sequence[Row], source_lang: str | None) -> int | None:
    """Return the only filled column, or else the only one named for `source_lang`, or else for its role."""
    filled_indices = sorted({index for row in data_rows for index, cell in enumerate(row.cells) if cell})
    language_indices = match_names(names, source_lang or "")
    role_indices = [index for index, name in enumerate(names) if has_role(name, SOURCE_WORDS)]
    for indices in (filled_indices, language_indices, role_indices):
        if len(indices) == 1:
            return indices[0]
    return None
