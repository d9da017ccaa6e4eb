"""Parquet, as saved by data frames and Hugging Face data sets. Nested columns are named as in JSON."""

from collections.abc import Iterator
from pathlib import Path

import pyarrow
import pyarrow.parquet
from pyarrow import types

from boustro.errors import BoustroError
from boustro.formats.io.text_files import check_decompressed_size, open_binary
from boustro.formats.json import MAX_KEY_DEPTH, KeyPath, build_keyed_table, select_key_paths
from boustro.formats.table import NON_TEXT_CELL, Cell, Row, Table
from boustro.system.spooled_list import spool_items

_EMPTY_CELL_BYTES = 8  # in memory
_PANDAS_INDEX_PREFIX = "__index_level_"


def read_pairs(path: Path, encoding: str) -> list[Table]:
    try:
        with open_binary(path) as stream:
            file = pyarrow.parquet.ParquetFile(stream)
            _check_declared_size(path, file.metadata)
            # With dictionary encoding, a repeated string is in memory once, however many rows have it.
            leaf_paths = [column.path for column in file.schema]
            file = pyarrow.parquet.ParquetFile(stream, read_dictionary=leaf_paths)
            key_paths = _select_text_paths(path, file)
            check_decompressed_size(path, _EMPTY_CELL_BYTES * len(key_paths) * file.metadata.num_rows)
            records = _read_records(path, file, key_paths)
            rows = spool_items(Row(number, list(cells)) for number, cells in enumerate(records, 1))
    except (pyarrow.ArrowException, OSError, EOFError, UnicodeDecodeError) as error:
        reason = str(error).strip().partition("\n")[0]
        raise BoustroError(f"{path} is not a valid Parquet file ({reason}). Save it again.") from error
    return [build_keyed_table(path, key_paths, rows)]


def _check_declared_size(path: Path, metadata: pyarrow.parquet.FileMetaData) -> None:
    row_groups = map(metadata.row_group, range(metadata.num_row_groups))
    size = sum(group.total_byte_size + _EMPTY_CELL_BYTES * group.num_rows for group in row_groups)
    check_decompressed_size(path, size)


def _select_text_paths(path: Path, file: pyarrow.parquet.ParquetFile) -> list[KeyPath]:
    columns = _flatten_table(file.schema_arrow.empty_table())
    key_paths = select_key_paths(
        [key_path for key_path in columns if not key_path[0].startswith(_PANDAS_INDEX_PREFIX)]
    )
    if len(key_paths) < 2:
        raise BoustroError(f"{path}: put source and target in two columns.")
    return key_paths


def _read_records(
    path: Path, file: pyarrow.parquet.ParquetFile, key_paths: list[KeyPath]
) -> Iterator[tuple[Cell, ...]]:
    """Yield the cells of each row, with one row group in memory at a time."""
    character_count = 0
    for group_index in range(file.num_row_groups):
        arrays = _flatten_table(file.read_row_group(group_index))
        columns = [
            [cell for chunk in arrays[key_path].chunks for cell in _convert_array(chunk)]
            for key_path in key_paths
        ]
        character_count += sum(sum(map(len, column)) for column in columns)
        check_decompressed_size(path, character_count)
        yield from zip(*columns, strict=True)


def _flatten_table(table: pyarrow.Table) -> dict[KeyPath, pyarrow.ChunkedArray]:
    return dict(_flatten_columns(table.column_names, table.columns))


def _flatten_columns(
    names: list[str], columns: list[pyarrow.ChunkedArray], prefix: KeyPath = ()
) -> Iterator[tuple[KeyPath, pyarrow.ChunkedArray]]:
    for name, column in zip(names, columns, strict=True):
        if types.is_struct(column.type) and len(prefix) + 1 < MAX_KEY_DEPTH:
            yield from _flatten_columns(column.type.names, column.flatten(), (*prefix, name))
        else:
            yield (*prefix, name), column


def _convert_array(array: pyarrow.Array) -> list[Cell]:
    """Convert `array` to cells. Unlike in JSON, a null is blank, because no text editor can correct it."""
    if types.is_dictionary(array.type):
        values = _convert_array(array.dictionary)
        return ["" if index is None else values[index] for index in array.indices.to_pylist()]
    try:
        return [(text or "").strip() for text in array.cast(pyarrow.large_string()).to_pylist()]
    except (pyarrow.ArrowNotImplementedError, pyarrow.ArrowInvalid):
        return [NON_TEXT_CELL] * len(array)
