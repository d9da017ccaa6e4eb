"""Selecting the source and target columns of a table."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from typing import Self

from boustro.errors import BoustroError, format_parameter
from boustro.formats.headers import (
    SOURCE_WORDS,
    TARGET_WORDS,
    has_role,
    has_role_word,
    infer_column_language,
    is_row_number_column,
    match_names,
    split_header,
)
from boustro.formats.registry import find_format
from boustro.formats.table import Row, Table
from boustro.system.spooled_list import spool_items
from boustro.text.languages import parse_language_code

_MAX_LISTED_COLUMNS = 20
_ALIGNMENT_LINKS = re.compile(r"(\d+[-p]\d+( +|$))*")
_ROW_NUMBER_NAME = re.compile(r"|id|idx|index|row|n[or]\.?|#|unnamed: 0", re.IGNORECASE)
_ROLES = (("source", SOURCE_WORDS), ("target", TARGET_WORDS))  # indexed by side


@dataclass(frozen=True)
class SelectedColumns:
    """The columns that the pairs of a table were read from."""

    source_index: int  # from 0
    target_index: int
    names: list[str]  # of all columns; empty strings if the table has no header

    def get_label(self, index: int) -> str:
        return self.names[index] or str(index + 1)


@dataclass(frozen=True)
class ColumnSelector:
    """What the caller knows about the columns to read."""

    source: str | int | None = None  # header name, JSON key, language code or number from 1
    target: str | int | None = None
    source_lang: str | None = None
    target_lang: str | None = None
    default_columns: SelectedColumns | None = None  # of the training data, for files with the same layout
    error_hint: str | None = None  # precedes the list of columns in an error message

    @property
    def requested_names(self) -> list[str]:
        """`source` and `target`, unless they are absent or numbers."""
        return [name for name in (self.source, self.target) if isinstance(name, str) and not name.isdecimal()]

    def fill_languages(self, source_lang: str | None, target_lang: str | None) -> Self:
        """Return a copy with these languages in place of those that are unset."""
        return replace(
            self, source_lang=self.source_lang or source_lang, target_lang=self.target_lang or target_lang
        )


def select_columns(table: Table, selector: ColumnSelector) -> tuple[SelectedColumns, Sequence[Row]]:
    """Return the columns to read, and the data rows."""
    if table.is_keyed_by_language:
        for query in (selector.source or selector.source_lang, selector.target or selector.target_lang):
            table = _merge_regional_variants(table, str(query))
    header, rows = _detect_header(table, selector)
    if not rows:
        skipped = "".join(f", only {count:,} {reason}" for reason, count in table.skipped_counts.items())
        raise BoustroError(f"{table.name} has no rows of data{skipped}.")
    column_count = len(header) if header else infer_column_count(rows)
    if column_count < 2 and not _is_ragged_csv(table, rows):
        raise BoustroError(
            f"{table.name}:{rows[0].line_number}: found one column. Put the targets in a second (in plain "
            "text, after a tab), or pass two plain text files, such as .txt, with a line for each pair."
        )
    column_count = max(column_count, 2)
    require_column_count(table, rows, column_count)
    return _ColumnResolver(table, header or [""] * column_count, rows, selector).resolve_columns(), rows


def infer_column_count(rows: Iterable[Row]) -> int:
    """Return the most frequent number of cells in a row."""
    return Counter(len(row.cells) for row in rows).most_common(1)[0][0]


def require_column_count(table: Table, rows: Iterable[Row], column_count: int) -> None:
    """Raise for a row of another length, whose cells cannot be assigned to columns."""
    for row in rows:
        if len(row.cells) != column_count:
            needs_quotes = len(row.cells) > column_count and table.separator in ("comma", "semicolon", "bar")
            quoting_hint = ", and quotes around a cell that contains one" if needs_quotes else ""
            raise BoustroError(
                f"{table.name}:{row.line_number}: found {len(row.cells)} field(s), expected {column_count}. "
                f"Put exactly one {table.separator} between columns{quoting_hint}."
            )


def find_column(
    names: Sequence[str], query: str, column_count: int, make_error: Callable[[str], BoustroError]
) -> int | None:
    """Return the index of the column that `query` gives by name, or else by number from 1.

    Return `None` if no column has that name. An ambiguous name or a number out of range is an error.
    """
    matches = match_names(names, query)
    if len(matches) > 1:
        raise make_error(f"several columns match {query!r}")
    if matches:
        return matches[0]
    if not query.isdecimal():
        return None
    if not 0 < int(query[:9]) <= column_count:
        raise make_error(f"there is no column {query}")
    return int(query) - 1


def format_column_list(names: Sequence[str], sample_row: Row, indices: Iterable[int]) -> str:
    """List columns by number and name for a message. An unnamed column shows its cell in `sample_row`."""
    return ", ".join(
        f"{index + 1} {names[index] or repr(str(sample_row.get_cell(index))[:30])}"
        for index in islice(indices, _MAX_LISTED_COLUMNS)
    )


def _detect_header(table: Table, selector: ColumnSelector) -> tuple[list[str] | None, Sequence[Row]]:
    if table.keys is not None:
        return table.keys, table.rows
    default_names = []
    if defaults := selector.default_columns:
        default_names = [defaults.names[defaults.source_index], defaults.names[defaults.target_index]]
    header, rows = split_header(table.rows, selector.requested_names, default_names)
    if header is None and selector.source_lang and selector.target_lang:
        # Codes that are also words, such as `no` and `it`, form a header only if they are these languages.
        return split_header(rows, (), (selector.source_lang, selector.target_lang))
    return header, rows


def _is_ragged_csv(table: Table, rows: Sequence[Row]) -> bool:
    """Return whether a CSV or TSV file has a second cell in some row, so that its short rows are errors."""
    file_format = find_format(table.path)
    is_csv = file_format is not None and file_format.name in ("csv", "tsv")
    return is_csv and any(len(row.cells) > 1 for row in rows)


def _merge_regional_variants(table: Table, language: str) -> Table:
    """Merge columns such as `en-US` and `en-GB` if `language` is `en`, unless some row fills both.

    A translation memory that was merged from several often has such columns.
    """
    keys = table.keys or []
    variants = [index for index, key in enumerate(keys) if key.partition("-")[0] == language.lower()]
    if len(variants) < 2 or any(sum(bool(row.cells[index]) for index in variants) > 1 for row in table.rows):
        return table

    def replace_variants[T](cells: Sequence[T], value: T) -> list[T | str]:
        merged: list[T | str] = ["" if index in variants else cell for index, cell in enumerate(cells)]
        merged[variants[0]] = value
        return merged

    rows = spool_items(
        Row(line_number, replace_variants(cells, next(filter(None, (cells[i] for i in variants)), "")))
        for line_number, cells in table.rows
    )
    return replace(table, rows=rows, keys=replace_variants(keys, language.lower()))


class _ColumnResolver:
    """Assigns a column to each side of a pair. Side 0 is the source, and side 1 is the target."""

    def __init__(self, table: Table, names: list[str], rows: Sequence[Row], selector: ColumnSelector) -> None:
        self._table = table
        self._names = names
        self._rows = rows
        self._selector = selector
        self._languages = (selector.source_lang, selector.target_lang)
        self._text_columns = _find_text_columns(names, rows)
        self._defaults = selector.default_columns
        self._has_default_layout = (
            self._defaults is not None
            and len(self._defaults.names) == len(names)
            and not table.is_keyed_by_language
        )

    def resolve_columns(self) -> SelectedColumns:
        queries = (self._selector.source, self._selector.target)
        selected = [None if query is None else self._find_requested_column(str(query)) for query in queries]
        if selected[0] is not None and selected[0] == selected[1]:
            raise self._make_error("source and target are the same column")
        # Each heuristic is tried for both sides before a weaker one can take a column.
        for match_columns in (self._match_language, self._match_defaults, self._match_role):
            for side in (0, 1):
                if selected[side] is not None:
                    continue
                matches = match_columns(side)
                if len(matches) == 1 and matches[0] not in selected:
                    if match_columns == self._match_role:
                        self._require_language(side, matches[0])
                    selected[side] = matches[0]
        return SelectedColumns(*self._assign_remaining_columns(selected), self._names)

    def _find_requested_column(self, query: str) -> int:
        names = self._names
        if self._defaults and self._has_default_layout and not any(names):
            names = self._defaults.names  # a table without a header uses that of the training data
        index = find_column(names, query, len(names), self._make_error)
        if index is None:
            index = self._table.aliases.get(query.casefold())
        if index is None:
            raise self._make_error(f"there is no column {query!r}")
        return index

    def _match_language(self, side: int) -> list[int]:
        language = self._languages[side] or ""
        return match_names(self._names, language) or match_names(
            self._names, parse_language_code(language) or ""
        )

    def _match_defaults(self, side: int) -> list[int]:
        if self._defaults is None:
            return []
        index = (self._defaults.source_index, self._defaults.target_index)[side]
        if any(self._names) and (name := self._defaults.names[index]):
            return match_names(self._names, name)
        return [index] if self._has_default_layout else []

    def _match_role(self, side: int) -> list[int]:
        role, role_words = _ROLES[side]
        if role in self._table.aliases:
            return [self._table.aliases[role]]
        return [index for index in self._text_columns if has_role(self._names[index], role_words)]

    def _assign_remaining_columns(self, selected: list[int | None]) -> tuple[int, int]:
        """Give each side that is `None` the next unselected text column, if the counts are equal."""
        names = self._names
        remaining = [index for index in self._text_columns if index not in selected]
        missing_count = selected.count(None)
        if len(remaining) > missing_count and not any(has_role_word(names[index]) for index in remaining):
            # Next to columns that are named for languages, the others are notes.
            remaining = [
                index
                for index in remaining
                if infer_column_language(names, index) and not _ROW_NUMBER_NAME.fullmatch(names[index])
            ]
        if missing_count and len(remaining) != missing_count:
            raise self._make_error("the source and target columns are ambiguous")
        indices = []
        for side, index in enumerate(selected):
            if index is None:
                index = remaining.pop(0)
                self._require_language(side, index)
            indices.append(index)
        return indices[0], indices[1]

    def _require_language(self, side: int, index: int) -> None:
        """Raise if the name of the column at `index` shows a language other than that of `side`."""
        language = self._languages[side]
        if language and infer_column_language(self._names, index) not in (
            None,
            parse_language_code(language),
        ):
            raise self._make_error(f"no column is in the language {language!r}")

    def _make_error(self, problem: str) -> BoustroError:
        default_hint = f"Select {format_parameter('source')} and {format_parameter('target')} from"
        columns = format_column_list(self._names, self._rows[0], self._text_columns)
        return BoustroError(
            f"{self._table.name}: {problem}. {self._selector.error_hint or default_hint}: {columns}."
        )


def _find_text_columns(names: list[str], rows: Sequence[Row]) -> list[int]:
    """Return the indices of the columns that can be a side: not row numbers or word alignment links."""
    indices = [index for index, name in enumerate(names) if name or any(row.cells[index] for row in rows)]
    if len(indices) > 2 and any(names):
        indices = [
            index
            for index in indices
            if not (_ROW_NUMBER_NAME.fullmatch(names[index]) and is_row_number_column(rows, index))
        ]
    if len(indices) > 2:
        with_text = {index for index in indices if _has_text(rows, index)}
        named_sides = {
            index
            for index in indices
            if has_role(names[index], SOURCE_WORDS | TARGET_WORDS) or infer_column_language(names, index)
        }
        # A side that is still blank must not be replaced by a column of notes.
        indices = sorted(with_text if len(named_sides & with_text) > 1 else with_text | named_sides)
    return indices if len(indices) > 1 else [0, 1]


def _has_text(rows: Sequence[Row], column_index: int) -> bool:
    filled_cells = filter(None, (row.cells[column_index] for row in rows))
    return not all(_ALIGNMENT_LINKS.fullmatch(str(cell)) for cell in islice(filled_cells, 100))
