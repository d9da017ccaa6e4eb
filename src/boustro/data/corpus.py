"""Reading a parallel corpus from tables, a directory of tables, two line-aligned files or a list."""

import os
from array import array
from bisect import bisect_right
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence, Set
from dataclasses import dataclass, field, replace
from itertools import accumulate, chain, repeat
from os import PathLike
from pathlib import Path
from typing import cast

from boustro.data.directories import expand_directories
from boustro.data.sheets import select_sheets
from boustro.data.table_languages import PO_SOURCE_KEY, add_path_language, has_requested_languages
from boustro.errors import BoustroError, format_parameter, require_text
from boustro.formats.columns import ColumnSelector, SelectedColumns, select_columns
from boustro.formats.errors import NoTranslationsError
from boustro.formats.headers import infer_column_language
from boustro.formats.io.text_files import get_suffix, read_lines
from boustro.formats.readers import has_pairs, read_tables
from boustro.formats.registry import has_table_suffix
from boustro.formats.segment import KeyedPair
from boustro.formats.table import InvalidCell, Row, Table
from boustro.system.spooled_list import spool_items
from boustro.text.languages import normalize_language_tag, parse_language_code

type Pair = tuple[str, str]
type FilePath = str | PathLike[str]
type CorpusInput = FilePath | Iterable[FilePath] | Iterable[Sequence[str]]
type LanguagePair = tuple[str | None, str | None]

_MAX_LISTED_PARTS = 20
_MAX_LISTED_FILES = 5
_MAX_INSPECTED_ITEMS = 100  # leading list items or table rows


@dataclass(frozen=True)
class CorpusPart:
    """A file or worksheet that supplied consecutive pairs of a corpus."""

    name: str
    pair_count: int
    description: str
    is_headerless: bool = False  # true for a table whose first row was read as a pair
    columns: SelectedColumns | None = None
    languages: LanguagePair = (None, None)  # source and target, if it declares them


@dataclass(frozen=True)
class Corpus:
    """Source-target pairs, with the location of each."""

    name: str
    pairs: Sequence[Pair]  # stripped of surrounding whitespace; a side may be blank
    line_numbers: Sequence[int]  # of each pair, within its part
    parts: list[CorpusPart]
    columns: SelectedColumns | None = None  # of the first table
    languages: LanguagePair = (None, None)  # source and target, if a file declares them
    skipped: list[str] = field(default_factory=list)  # descriptions of input that was not read as pairs
    keyed_pairs: Sequence[KeyedPair] = ()  # for a translation memory, in addition to `pairs`
    timestamps: Sequence[int] = ()  # of each pair, in Unix time or 0; empty if no format has dates

    def __str__(self) -> str:
        if len(self.parts) == 1:
            return self.parts[0].description
        descriptions = [part.description for part in self.parts[:_MAX_LISTED_PARTS]]
        if len(self.parts) > _MAX_LISTED_PARTS:
            descriptions.append(f"and {len(self.parts) - _MAX_LISTED_PARTS:,} more")
        return "\n  ".join([f"{len(self.pairs):,} pairs:", *descriptions])

    def compute_part_offsets(self) -> list[int]:
        """Return the index of each part's first pair."""
        return list(accumulate((part.pair_count for part in self.parts[:-1]), initial=0))

    def format_location(self, index: int) -> str:
        """Return `file:line` for the pair at `index`."""
        part = self.parts[bisect_right(self.compute_part_offsets(), index) - 1]
        return f"{part.name}:{self.line_numbers[index]}"

    def get_usable_pairs(self) -> list[Pair]:
        """Return the pairs with text on both sides, and raise if there are none."""
        self.require_usable()
        return [pair for pair in self.pairs if all(pair)]

    def require_usable(self) -> None:
        if not any(map(all, self.pairs)):
            raise BoustroError(
                f"There are no usable pairs in {self.name}: each needs both a source and a target."
            )

    def format_skip_messages(self) -> list[str]:
        return [f"Skipped {description}." for description in self.skipped]

    def format_blank_report(self) -> str:
        """Return a message about the pairs with a blank side, or "" if there are none."""
        indices = [index for index, pair in enumerate(self.pairs) if not all(pair)]
        if not indices:
            return ""
        if len(self.parts) > 1:
            location = self.format_location(indices[0])
        else:
            location = f"line {self.line_numbers[indices[0]]}"
        return f"Dropped {len(indices):,} pair(s) with a blank side, the first at {location}."


def read_corpus(
    data: CorpusInput,
    target_file: FilePath | None = None,
    selector: ColumnSelector | None = None,
    encoding: str = "utf-8",
) -> Corpus:
    """Read `data`: a path, a list of paths, or a list of pairs.

    Exactly two plain-text files are line-aligned sources and targets. Any other file holds whole pairs.
    """
    items = [data] if isinstance(data, str | PathLike) else list(data)
    if not isinstance(data, str | PathLike) and not is_path_list(items):
        if target_file is not None:
            raise BoustroError("A list of pairs takes no second argument. Pass list(zip(sources, targets)).")
        return _read_pair_list(items)
    paths = list(map(Path, cast(list[FilePath], items)))
    if target_file is not None:
        if len(paths) > 1:
            raise BoustroError(f"The target file {target_file} needs one source file, got {len(paths)}.")
        paths.append(Path(target_file))
    selector = selector or ColumnSelector()
    if len(paths) == 2 and not any(path.is_dir() or has_table_suffix(path) for path in paths):
        lines_by_file = [read_lines(path, encoding) for path in paths]
        if not all(map(has_pairs, lines_by_file)):
            return _read_aligned_files(paths, lines_by_file, selector)
    return _read_table_files(paths, selector, encoding)


def read_source_only_corpus(data: CorpusInput, encoding: str) -> Corpus | None:
    """Pair each line with itself if `data` is one plain-text file without pairs. Otherwise return `None`."""
    items = [data] if isinstance(data, str | PathLike) else data
    if not isinstance(items, list) or len(items) != 1 or not isinstance(items[0], str | PathLike):
        return None
    path = Path(items[0])
    if not path.is_file() or has_table_suffix(path):
        return None
    lines = read_lines(path, encoding)
    if has_pairs(lines):
        return None
    pairs = spool_items((line, line) for line in map(str.strip, lines))
    part = CorpusPart(str(path), len(lines), f"{len(lines):,} sources from {path}")
    return Corpus(str(path), pairs, range(1, len(lines) + 1), [part])


def read_dev_corpus(
    data: CorpusInput | None,
    target_file: FilePath | None,
    training_corpus: Corpus | None,
    selector: ColumnSelector,
    encoding: str,
) -> Corpus | None:
    """Read the dev set, if there is one, in the same translation direction as `training_corpus`."""
    if data is None:
        if target_file is not None:
            raise BoustroError(
                f"{format_parameter('dev_target')} needs {format_parameter('dev')}, the file of its sources."
            )
        return None
    if training_corpus:
        selector = selector.fill_languages(*training_corpus.languages)
        selector = replace(selector, default_columns=training_corpus.columns)
    return read_corpus(data, target_file, selector, encoding)


def is_path_list(items: Sequence[object]) -> bool:
    """Distinguish a list of paths from a list of pairs, and from a list of sentences passed by mistake."""
    if not all(isinstance(item, str | PathLike) for item in items):
        return False
    return any(
        not isinstance(item, str) or has_table_suffix(Path(item)) or os.path.exists(item)  # noqa: PTH110
        for item in items[:_MAX_INSPECTED_ITEMS]
    )


def _read_table_files(paths: list[Path], selector: ColumnSelector, encoding: str) -> Corpus:
    files, non_table_files = expand_directories(paths, selector, encoding)
    # Prefer the files in a requested variety, such as pt-BR, to those that only have its language.
    corpus = _read_matching_files(paths, files, selector, encoding, needs_exact_region=True)
    corpus = corpus or _read_matching_files(paths, files, selector, encoding, needs_exact_region=False)
    if corpus is None:
        requested = " to ".join(filter(None, (selector.source_lang, selector.target_lang)))
        raise BoustroError(
            f"{', '.join(map(str, paths))} contains no translations{requested and f' for {requested}'}. "
            f"Check {format_parameter('source_lang')} and {format_parameter('target_lang')}, "
            "or pass one file to see its languages."
        )
    return replace(
        corpus, skipped=corpus.skipped + _describe_files(non_table_files, "that are not tables of pairs")
    )


def _read_matching_files(
    paths: list[Path], files: list[Path], selector: ColumnSelector, encoding: str, needs_exact_region: bool
) -> Corpus | None:
    """Read `files`, except those found in a directory that have no pairs in the languages of `selector`."""
    corpora: list[Corpus] = []  # the metadata of each table, without its pairs
    skipped: list[str] = []
    empty_files: list[Path] = []
    other_language_files: list[Path] = []
    explicit_paths = set(paths)

    def read_matching_tables(path: Path) -> list[Table]:
        try:
            tables = list(map(add_path_language, read_tables(path, encoding)))
        except NoTranslationsError:
            if path in explicit_paths:
                raise
            tables = []
        if path in explicit_paths:
            return tables
        if not any(table.rows for table in tables):
            empty_files.append(path)
        elif not any(has_requested_languages(table, selector, needs_exact_region) for table in tables):
            other_language_files.append(path)
        else:
            return tables
        return []

    def stream_pairs(selector: ColumnSelector) -> Iterator[Pair]:
        """Yield the pairs of all files, with one file open at a time."""
        for tables in filter(None, map(read_matching_tables, files)):
            selected_tables, skipped_sheets = select_sheets(tables, selector)
            skipped.extend(skipped_sheets)
            for table in selected_tables:
                if corpora and table.path not in explicit_paths:
                    _require_same_languages(table, selector, corpora[0])
                corpus, selector = _read_table(table, selector)
                corpora.append(replace(corpus, pairs=()))
                yield from corpus.pairs

    pairs = spool_items(stream_pairs(selector))
    if not corpora:
        return None
    return Corpus(
        name=", ".join(map(str, paths)),
        pairs=pairs,
        line_numbers=array("q", chain.from_iterable(corpus.line_numbers for corpus in corpora)),
        parts=[part for corpus in corpora for part in corpus.parts],
        columns=corpora[0].columns,
        languages=_resolve_languages(corpora, selector),
        timestamps=_concatenate_timestamps(corpora),
        keyed_pairs=spool_items(pair for corpus in corpora for pair in corpus.keyed_pairs),
        skipped=[
            *(description for corpus in corpora for description in corpus.skipped),
            *skipped,
            *_describe_files(other_language_files, "in other languages"),
            *_describe_files(empty_files, "without translations"),
        ],
    )


def _concatenate_timestamps(corpora: list[Corpus]) -> Sequence[int]:
    if not any(corpus.timestamps for corpus in corpora):
        return ()
    parts = (corpus.timestamps or repeat(0, len(corpus.line_numbers)) for corpus in corpora)
    return array("q", chain.from_iterable(parts))


def _require_same_languages(table: Table, selector: ColumnSelector, first_corpus: Corpus) -> None:
    """Raise if a directory has several language pairs, and the user has not selected one."""
    if not has_requested_languages(table, selector, needs_exact_region=False):
        raise BoustroError(
            f"{table.name} is in other languages than {first_corpus.name}. Select a pair with "
            f"{format_parameter('source_lang')} and {format_parameter('target_lang')}."
        )


def _resolve_languages(corpora: list[Corpus], selector: ColumnSelector) -> LanguagePair:
    """Return the first declared language of each side. A PO file's msgid is English by convention."""
    languages = [next(filter(None, (corpus.languages[side] for corpus in corpora)), None) for side in (0, 1)]
    requested = selector.source_lang, selector.target_lang
    for side in (0, 1):
        is_msgid = any(corpus.columns and corpus.columns.names[side] == PO_SOURCE_KEY for corpus in corpora)
        other_lang = parse_language_code(languages[1 - side] or requested[1 - side] or "")
        if is_msgid and not languages[side]:
            languages[side] = requested[side] or (None if other_lang == "en" else "en")
    return languages[0], languages[1]


def _describe_files(files: list[Path], reason: str) -> list[str]:
    names = [*map(str, files[:_MAX_LISTED_FILES]), *(["..."] if len(files) > _MAX_LISTED_FILES else [])]
    return [f"{len(files):,} file(s) {reason}: {', '.join(names)}"] if files else []


def _read_table(table: Table, selector: ColumnSelector) -> tuple[Corpus, ColumnSelector]:
    """Return the pairs of `table`, and a selector that reads later tables in the same direction."""
    columns, rows = select_columns(table, selector)
    pairs, line_numbers = _extract_pairs(table.name, rows, columns)
    column_indices = columns.source_index, columns.target_index
    source_label, target_label = map(columns.get_label, column_indices)
    first_line_number = rows[0].line_number
    description = (
        f"{len(pairs):,} pairs from {table.name} "
        f"(column {source_label} to column {target_label}, from line {first_line_number})"
    )

    source_lang, target_lang = (infer_column_language(columns.names, index) for index in column_indices)
    languages: LanguagePair = (None, None)
    if table.is_keyed_by_language:
        languages = normalize_language_tag(source_label), normalize_language_tag(target_label)
        # The indices of language keys would mislead as defaults for a table without a header.
        columns = SelectedColumns(0, 1, [source_label, target_label])
    elif source_lang and target_lang and source_lang != target_lang:
        # Both are required, because one name alone, such as `id` or `in`, may not mean a language.
        languages = source_lang, target_lang

    part = CorpusPart(table.name, len(pairs), description, not any(columns.names), columns, languages)
    skipped = _describe_skipped_rows(table, first_line_number)
    selector = selector.fill_languages(*languages).fill_languages(source_lang, target_lang)
    if not selector.default_columns and not part.is_headerless:
        selector = replace(selector, default_columns=columns)
    has_declared_direction = column_indices == (table.aliases.get("source"), table.aliases.get("target"))
    keyed_pairs = table.keyed_pairs if has_declared_direction else ()
    corpus = Corpus(
        table.name, pairs, line_numbers, [part], columns, languages, skipped, keyed_pairs, table.timestamps
    )
    return corpus, selector


def _extract_pairs(
    table_name: str, rows: Sequence[Row], columns: SelectedColumns
) -> tuple[Sequence[Pair], Sequence[int]]:
    """Return the pairs in the selected columns of `rows`, and their line numbers."""
    line_numbers = array("q")

    def get_cell_text(row: Row, column_index: int) -> str:
        if isinstance(cell := row.cells[column_index], InvalidCell):
            raise BoustroError(
                f"{table_name}:{row.line_number}: {columns.get_label(column_index)!r} {cell.reason}. "
                "Replace it with text, or remove the line."
            )
        return cell

    def read_row(row: Row) -> Pair:
        line_numbers.append(row.line_number)
        return get_cell_text(row, columns.source_index), get_cell_text(row, columns.target_index)

    return spool_items(map(read_row, rows)), line_numbers


def _describe_skipped_rows(table: Table, first_line_number: int) -> list[str]:
    descriptions = [f"{count:,} {kind} in {table.name}" for kind, count in table.skipped_counts.items()]
    leading_row_count = sum(
        row.filled_count > 1 and row.line_number < first_line_number
        for row in table.rows[:_MAX_INSPECTED_ITEMS]
    )
    if leading_row_count > 1:  # one is the header
        descriptions.append(f"{leading_row_count - 1} row(s) above the header of {table.name}")
    return descriptions


def _read_aligned_files(
    paths: list[Path], lines_by_file: list[Sequence[str]], selector: ColumnSelector
) -> Corpus:
    """Pair the lines of two files. If their suffixes are language codes, `selector` can swap the sides."""
    suffixes = get_suffix(paths[0])[1:], get_suffix(paths[1])[1:]  # as in train.en and train.de
    has_languages = suffixes[0] != suffixes[1] and all(parse_language_code(code) == code for code in suffixes)
    source_lang = parse_language_code(selector.source_lang or "")
    target_lang = parse_language_code(selector.target_lang or "")
    matches_as_ordered = source_lang == suffixes[0] or target_lang == suffixes[1]
    matches_reversed = source_lang == suffixes[1] or target_lang == suffixes[0]
    if has_languages and matches_reversed and not matches_as_ordered:
        return _read_aligned_files(paths[::-1], lines_by_file[::-1], selector)
    sources, targets = lines_by_file
    pair_count = min(len(sources), len(targets))
    # Trailing blank lines in one file do not affect the alignment.
    if any(line.strip() for lines in lines_by_file for line in lines[pair_count:]):
        raise BoustroError(
            f"{paths[0]} has {len(sources)} lines but {paths[1]} has {len(targets)}. "
            "Each line of one must match the same line of the other."
        )
    pairs = spool_items(zip(map(str.strip, sources), map(str.strip, targets), strict=False))
    languages = suffixes if has_languages else (None, None)
    return _build_single_part_corpus(f"{paths[0]} and {paths[1]}", str(paths[0]), pairs, languages)


def _read_pair_list(items: Sequence[object]) -> Corpus:
    pairs = []
    for number, item in enumerate(items, 1):
        if isinstance(item, str | Mapping | Set) or not isinstance(item, Collection) or len(item) != 2:
            raise BoustroError(f"Pair {number}: expected (source, target), got {item!r:.60}.")
        source, target = (require_text(side, f"Pair {number}").strip() for side in item)
        pairs.append((source, target))
    return _build_single_part_corpus("the list", "list", pairs)


def _build_single_part_corpus(
    name: str, part_name: str, pairs: Sequence[Pair], languages: LanguagePair = (None, None)
) -> Corpus:
    part = CorpusPart(part_name, len(pairs), f"{len(pairs):,} pairs from {name}", languages=languages)
    return Corpus(name, pairs, range(1, len(pairs) + 1), [part], languages=languages)
