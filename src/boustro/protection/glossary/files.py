"""Reading the terms of a glossary file, in any format that holds pairs."""

import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from boustro.data.sheets import select_sheets
from boustro.errors import BoustroError
from boustro.formats.columns import ColumnSelector, require_column_count
from boustro.formats.headers import infer_column_language
from boustro.formats.io.encodings import advise_utf8
from boustro.formats.readers import read_tables
from boustro.formats.table import Table
from boustro.formats.term_status import TermStatus, is_status_field, parse_term_status
from boustro.rule_based.dictionary import (
    DictionaryEntry,
    require_source_length,
    select_text_columns,
    split_entry_rows,
)
from boustro.text.languages import are_conflicting_languages, parse_language_code

_COLUMN_HINT = "Name two of its columns source and target. Its columns are"
_LANGUAGE_CODE = re.compile(r"[A-Za-z]{2}(?:-\w+)?")
_PUNCTUATION_SEPARATORS = ("comma", "semicolon", "bar")


def read_glossary_entries(
    path: Path, source_lang: str | None, target_lang: str | None
) -> list[DictionaryEntry]:
    """Return the terms that have a translation and may be used, with the preferred ones first."""
    selector = ColumnSelector(source_lang=source_lang, target_lang=target_lang, error_hint=_COLUMN_HINT)
    with advise_utf8("glossary"):
        tables, _ = select_sheets(read_tables(path), selector)
    items = [item for table in tables for item in _read_entries(table, selector)]
    if not items:
        raise BoustroError(f"{path} has no terms. Each line needs a term, a tab and its translation.")
    return [
        entry for status, entry in sorted(items, key=lambda item: item[0]) if status != TermStatus.REJECTED
    ]


def _read_entries(table: Table, selector: ColumnSelector) -> Iterator[tuple[TermStatus, DictionaryEntry]]:
    table = split_entry_rows(_apply_row_languages(table, selector), selector)
    if not table.rows:
        return
    names = table.keys or []
    status_columns = {index: field for index, name in enumerate(names) if (field := _parse_status_name(name))}
    text_columns = select_text_columns(table, selector, status_columns)
    _require_complete_rows(table, max(text_columns) + 1)
    status_fields = _select_status_fields(names, status_columns, text_columns)
    for row in table.rows:
        source, target = (row.cells[index] for index in text_columns)
        if source and target and isinstance(source, str) and isinstance(target, str):
            require_source_length(source, f"{table.name}:{row.line_number}")
            status = parse_term_status((name, str(row.get_cell(index))) for index, name in status_fields)
            yield status, DictionaryEntry(source, target, {}, row.line_number)


def _apply_row_languages(table: Table, selector: ColumnSelector) -> Table:
    """Drop the two language codes that end each long row of a DeepL glossary, and rows in other languages."""
    long_rows = [row for row in table.rows if len(row.cells) > 2]
    if table.keys or not all(
        len(row.cells) == 4 and all(_LANGUAGE_CODE.fullmatch(str(cell)) for cell in row.cells[2:])
        for row in long_rows
    ):
        return table
    languages = selector.source_lang or "", selector.target_lang or ""
    rows = [
        row._replace(cells=row.cells[:2])
        for row in table.rows
        if not any(map(are_conflicting_languages, map(str, row.cells[2:]), languages))
    ]
    return replace(table, rows=rows)


def _parse_status_name(name: str) -> tuple[str, str | None] | None:
    """Return the field and the language of a column such as `Status`, `status [de]` or `de_forbidden`."""
    if is_status_field(name):
        return name, None
    for match in re.finditer(r"[ _:.(\[]+", name[:100]):
        parts = name[: match.start()], name[match.end() :].rstrip(")]")
        for field, qualifier in (parts, parts[::-1]):
            language = parse_language_code(qualifier) if is_status_field(field) else None
            if language or (is_status_field(field) and qualifier.lower() in ("source", "target")):
                return field, language
    return None


def _select_status_fields(
    names: list[str], status_columns: dict[int, tuple[str, str | None]], text_columns: tuple[int, int]
) -> list[tuple[int, str]]:
    """Return the index and the field of each status column that applies to one of `text_columns`.

    A field that is repeated describes the language column before it. An unnamed column may hold a status too.
    """
    languages = [infer_column_language(names, index) for index in text_columns]
    status_names = [names[index] for index in status_columns]
    fields = []
    owner_index = None
    for index, name in enumerate(names):
        if index in status_columns:
            field, language = status_columns[index]
            if language:
                applies = language in languages
            else:
                applies = status_names.count(name) == 1 or owner_index in (None, *text_columns)
            if applies:
                fields.append((index, field))
        elif index in text_columns or infer_column_language(names, index):
            owner_index = index
        elif not name:
            fields.append((index, "status"))
    return fields


def _require_complete_rows(table: Table, min_count: int) -> None:
    """Raise for a row without a cell for each side, or with a cell that an unquoted separator has split.

    A row may omit its notes. After a tab it may also add some, as OmegaT allows.
    """
    names = table.keys or []
    if any(names):
        max_count = max(min_count, *(index + 1 for index, name in enumerate(names) if name))
    else:
        max_count = max(min_count, min(len(row.cells) for row in table.rows))
    for row in table.rows:
        is_split = any(row.cells[max_count:]) and table.separator in _PUNCTUATION_SEPARATORS
        if is_split or len(row.cells) < min_count:
            require_column_count(table, [row], max_count)
