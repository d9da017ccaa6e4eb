"""The bilingual dictionary: entries, their lookup keys, and reading them from a table."""

import re
from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import zip_longest
from pathlib import Path
from typing import NamedTuple

import regex

from boustro.data.sheets import select_sheets
from boustro.errors import BoustroError
from boustro.formats.columns import ColumnSelector, select_columns
from boustro.formats.headers import split_header
from boustro.formats.readers import read_tables
from boustro.formats.table import Row, Table
from boustro.text.languages import parse_language_code
from boustro.text.scripts import is_unspaced
from boustro.text.words import Word, normalize_word, split_words

type LookupKey = tuple[str, ...]  # normalized lookup tokens
type Tags = dict[str, str]  # maps a feature to its value, and a word class to ""

DELETION_MARKER = "(nothing)"  # as a target, it deletes the word; an empty target copies the source
MAX_ENTRY_LENGTH = 1000  # characters of a source

_TSV_HEADER = "source\ttarget\ttags\n"
_COLUMN_DETECTION_ROWS = 100
_TAG_PATTERN = regex.compile(r"""(\w[\w-]*)(?:=["“]?([^\s=,;\[\]"“”]+)["”]?)?""")
_TAG_COLUMN = re.compile(r"tags?|(word )?class(es)?|pos|part of speech|category|features?", re.IGNORECASE)
_FEATURE_COLUMN = re.compile("gender|number|person|case|tense|mood|aspect|animacy", re.IGNORECASE)
_NOTE_COLUMN = re.compile("(note|comment|remark|definition|example|context)s?", re.IGNORECASE)
_PLAIN_WORDS = re.compile(r"[A-Za-zÀ-ÖØ-öø-žЀ-ѿ][A-Za-zÀ-ÖØ-öø-žЀ-ѿ ]*")
_GRAPHEME = regex.compile(r"\X")


class DictionaryEntry(NamedTuple):
    source: str
    target: str
    tags: Tags
    line: int = 0  # in the dictionary's file, if it was read from one


class Dictionary:
    """The rows of a dictionary in file order, and an index of its entries. A string row is a comment."""

    def __init__(self, rows: Sequence[DictionaryEntry | str], file_name: str = "") -> None:
        self.rows = rows
        self.file_name = file_name
        self.entries: dict[LookupKey, list[DictionaryEntry]] = {}
        for row in rows:
            if isinstance(row, DictionaryEntry):
                for key in compute_lookup_keys(row.source):
                    self.entries.setdefault(key, []).append(row)

    @cached_property
    def key_prefixes(self) -> set[LookupKey]:
        """The proper prefixes of all multiword keys."""
        return {key[:length] for key in self.entries for length in range(1, len(key))}

    @cached_property
    def first_words(self) -> set[str]:
        return {key[0] for key in self.entries}

    @property
    def tags(self) -> set[tuple[str, str]]:
        return {tag for row in self.rows if isinstance(row, DictionaryEntry) for tag in row.tags.items()}

    def to_tsv(self) -> str:
        lines = (row if isinstance(row, str) else _format_entry(row) for row in self.rows)
        return _TSV_HEADER + "".join(line + "\n" for line in lines)


def _format_entry(entry: DictionaryEntry) -> str:
    tags = " ".join(format_tag(name, value) for name, value in entry.tags.items())
    return "\t".join(" ".join(cell.split()) for cell in (entry.source, entry.target, tags))


def format_tag(name: str, value: str) -> str:
    return f"{name}={value}" if value else name


def parse_tags(text: str, location: str) -> Tags:
    """Parse text such as `noun, gender=f`. An error message starts with `location`."""
    tags = {}
    for word in re.sub(" ?= ?", "=", text.lower()).replace(",", " ").replace(";", " ").split():
        if not (match := _TAG_PATTERN.fullmatch(word.removesuffix("."))):
            raise BoustroError(
                f"{location}: {word!r} is not a tag. Write classes and features as in: noun gender=f"
            )
        tags[match[1]] = match[2] or ""
    return tags


def split_lookup_tokens(text: str) -> list[Word]:
    """Split `text` into words, and into graphemes in unspaced scripts, where word boundaries are unclear."""
    return [
        token
        for word in split_words(text)
        for token in (map(Word, _GRAPHEME.findall(word.text)) if is_unspaced(word.text) else (word,))
    ]


def compute_lookup_keys(source: str) -> set[LookupKey]:
    """Return the keys that `source` is indexed under.

    In isolation, the apostrophe of l' or 's is a separate token. Next to another word, it is not.
    """
    if _PLAIN_WORDS.fullmatch(source):  # a fast path
        return {tuple(map(normalize_word, source.split()))}
    key = tuple(normalize_word(token.text) for token in split_lookup_tokens(source))
    keys = {key}
    if key[0] == "'" and len(key) > 1:
        keys.add((key[0] + key[1], *key[2:]))
    if key[-1] == "'" and len(key) > 1:
        keys.add((*key[:-2], key[-2] + key[-1]))
    return keys


def read_dictionary(
    path: Path, selector: ColumnSelector | None = None, encoding: str = "utf-8"
) -> Dictionary:
    """Read a dictionary from a table in any format."""
    selector = selector or ColumnSelector()
    tables, _ = select_sheets(read_tables(path, encoding), selector)
    return Dictionary([row for table in tables for row in _read_rows(table, selector)], path.name)


def _read_rows(table: Table, selector: ColumnSelector) -> list[DictionaryEntry | str]:
    rows_by_line: dict[int, DictionaryEntry | str] = {
        row.line_number: _format_comment(row) for row in table.rows if _is_comment(row)
    }
    table = split_entry_rows(table, selector)
    text_columns = select_text_columns(table, selector) if table.rows else (0, 1)
    for line, cells in table.rows:
        location = f"{table.name}:{line}"
        texts = [cell if isinstance(cell, str) else "" for cell in cells]
        if len(texts) <= max(text_columns) or not texts[text_columns[0]]:
            raise BoustroError(f"{location}: an entry needs a source, a {table.separator} and a target.")
        source, target = (texts[column] for column in text_columns)
        require_source_length(source, location)
        tags = _parse_tag_columns(table.keys or [], texts, text_columns, location)
        rows_by_line[line] = DictionaryEntry(source, target, tags, line)
    return [rows_by_line[line] for line in sorted(rows_by_line)]


def split_entry_rows(table: Table, selector: ColumnSelector) -> Table:
    """Return `table` without its header and comments, and with a key, possibly empty, for each column."""
    header = table.keys
    rows: Sequence[Row] = [row for row in table.rows if not _is_comment(row)]
    if header is None:
        header, rows = split_header(rows, selector.requested_names, ())
    column_count = max(2, len(header or ()), *(len(row.cells) for row in rows))
    return replace(table, keys=[*(header or ()), *[""] * column_count][:column_count], rows=rows)


def require_source_length(source: str, location: str) -> None:
    if len(source) > MAX_ENTRY_LENGTH:
        raise BoustroError(
            f"{location}: a source can have at most {MAX_ENTRY_LENGTH:,} characters, got {len(source):,}."
        )


def _is_comment(row: Row) -> bool:
    """Distinguish a comment from an entry whose source is a hashtag or # itself."""
    first_cell = str(row.cells[0])
    return first_cell.startswith("# ") or (first_cell.startswith("#") and row.filled_count == 1)


def _format_comment(row: Row) -> str:
    return " ".join(" ".join(map(str, row.cells)).split())


def select_text_columns(
    table: Table, selector: ColumnSelector, ignored_indices: Collection[int] = ()
) -> tuple[int, int]:
    """Return the source and target columns, detected as for a corpus but ignoring tag and note columns."""
    names = table.keys or []
    if not any(names) and selector.source is None and selector.target is None:
        return 0, 1
    if table.path.match("*.json*") and len(table.rows) == 1 and not any(map(parse_language_code, names)):
        raise BoustroError(f"{table.path}: each entry must be a separate object, with a source and a target.")
    is_metadata = [
        index in ignored_indices
        or any(pattern.fullmatch(name) for pattern in (_TAG_COLUMN, _FEATURE_COLUMN, _NOTE_COLUMN))
        for index, name in enumerate(names)
    ]
    rows = [
        Row(
            line,
            [
                "" if is_ignored else cell
                for cell, is_ignored in zip_longest(cells, is_metadata, fillvalue="")
            ],
        )
        for line, cells in table.rows[:_COLUMN_DETECTION_ROWS]
    ]
    keys = ["" if is_ignored else name for name, is_ignored in zip(names, is_metadata, strict=True)]
    columns, _ = select_columns(replace(table, keys=keys, rows=rows), selector)
    return columns.source_index, columns.target_index


def _parse_tag_columns(
    column_names: list[str], texts: list[str], text_columns: tuple[int, int], location: str
) -> Tags:
    """Collect a row's tags from its unnamed columns, tag columns and feature columns."""
    tags: Tags = {}
    for column, (name, text) in enumerate(zip(column_names, texts, strict=False)):
        if column in text_columns or text.startswith("#"):
            continue
        if not name or _TAG_COLUMN.fullmatch(name):
            tags |= parse_tags(text, location)
        elif _FEATURE_COLUMN.fullmatch(name) and text:
            tags |= parse_tags(f"{name}={'-'.join(text.split())}", location)
    return tags
