"""Selecting the sheets of a workbook that hold its pairs."""

from collections import Counter

from boustro.formats.columns import ColumnSelector
from boustro.formats.headers import infer_column_language, split_header
from boustro.formats.table import Table


def select_sheets(tables: list[Table], selector: ColumnSelector) -> tuple[list[Table], list[str]]:
    """Return the sheets laid out like the main sheet, and descriptions of the other sheets.

    The main sheet is the longest, preferring one with a header, and then one with at least two columns.
    """
    if len(tables) == 1:
        return tables, []
    layouts = [_detect_layout(table, selector) for table in tables]

    def rank_sheet(index: int) -> tuple[bool, bool, int]:
        return isinstance(layouts[index], frozenset), layouts[index] not in (0, 1), len(tables[index].rows)

    main_layout = layouts[max(range(len(tables)), key=rank_sheet)]
    selected: list[Table] = []
    skipped: list[str] = []
    for table, layout in zip(tables, layouts, strict=True):
        if layout == main_layout:
            selected.append(table)
        else:
            skipped.append(f"the sheet {table.name}, which has other columns")
    return selected, skipped


def _detect_layout(table: Table, selector: ColumnSelector) -> frozenset[str] | int:
    """Return the normalized column names or, without a header, the most frequent count of filled cells."""
    header, rows = split_header(table.rows, selector.requested_names, ())
    if not rows:
        return 0
    if header:
        return frozenset(
            infer_column_language(header, index) or name.casefold()
            for index, name in enumerate(header)
            if name
        )
    return Counter(row.filled_count for row in rows).most_common(1)[0][0]
