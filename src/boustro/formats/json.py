"""JSON and JSON Lines. Pairs are read from both, and JSON Lines can be translated.

Translations are inserted into the original text of a line, so numbers and escapes are preserved.
"""

import json
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import batched, chain, islice
from pathlib import Path
from typing import Any, NamedTuple

from boustro.errors import BoustroError, format_parameter, require_text
from boustro.formats.extraction import DocumentSource, TextFile, UnitTranslations
from boustro.formats.io.line_offsets import Line, split_lines
from boustro.formats.io.sheet_extents import check_cell_count
from boustro.formats.io.text_files import read_lines, read_text
from boustro.formats.registry import PLAIN_TEXT, DocumentOptions, find_format
from boustro.formats.table import MAX_COLUMNS, NON_TEXT_CELL, SAMPLE_ROW_COUNT, Cell, InvalidCell, Row, Table
from boustro.formats.table_layout import TableExtraction, detect_layout, extract_cells
from boustro.system.spooled_list import spool_items
from boustro.text.edits import TextEdit

type KeyPath = tuple[str, ...]  # the keys that lead to a nested value

MAX_KEY_DEPTH = 4  # deeper objects are not flattened into columns
_PAIR_DECODER = json.JSONDecoder(parse_int=str, parse_float=str, parse_constant=lambda _: None)
_DOCUMENT_DECODER = json.JSONDecoder(parse_int=float)  # `int` rejects a very long integer
_FIRST_KEY = re.compile(r'(\[\s*)?\{\s*"(?:[^"\\]|\\.)*+"\s*:')
_WHITESPACE = re.compile(r"[\s\ufeff]*")
_MEMBER_SEPARATOR = re.compile(r"[\s,:]*")
_SURROGATE = re.compile(r"[\ud800-\udfff]")
_MISSING_CELL = InvalidCell("is missing")


class _JsonValue(NamedTuple):
    """A decoded value and its character range."""

    start: int
    end: int
    value: Any


type _Members = dict[str, _JsonValue]


@dataclass(frozen=True)
class _JsonExtraction(TableExtraction):
    file: TextFile
    lines: dict[int, Line]  # by line number
    records: dict[int, _Members]  # by line number; the offsets are relative to the line
    source_key: str
    target_key: str

    def adapt_options_to_output(self, options: DocumentOptions) -> DocumentOptions:
        """Name both keys, whose order can differ in the output."""
        is_numbered = str(options.column or 0).isdecimal()
        return replace(
            options, column=self.source_key if is_numbered else options.column, into=self.target_key
        )


def read_pairs(path: Path, encoding: str) -> list[Table]:
    if (find_format(path) or PLAIN_TEXT).name == "json":  # the file may exceed the limit on a line
        return [_parse_text(path, read_text(path, encoding), accept_single_object=False)]
    return [parse_lines(path, read_lines(path, encoding))]


def is_json(lines: Sequence[str]) -> bool:
    """Return whether `lines` start with an object, or with an array of objects."""
    return bool(_FIRST_KEY.match("".join(islice(filter(None, map(str.strip, lines)), 3))))


def parse_lines(path: Path, lines: Sequence[str]) -> Table:
    """Parse a long file line by line if its first line is a complete value, and otherwise all at once."""
    if len(lines) <= SAMPLE_ROW_COUNT or not _is_complete_value(next(filter(str.strip, lines), "")):
        return _parse_text(path, "\n".join(lines), accept_single_object=True)
    records = (
        (line_number, record.value)
        for line_number, line in enumerate(lines, 1)
        for record in _decode_records(path, line, line_number)
    )
    return _build_table(path, records)


def select_key_paths(key_paths: list[KeyPath]) -> list[KeyPath]:
    """Return the distinct paths to read as columns.

    If a Hugging Face `translation` object has the text in each language, the other paths are metadata.
    """
    key_paths = list(dict.fromkeys(key_paths))
    language_paths = list(filter(_is_language_path, key_paths))
    return (language_paths if len(language_paths) > 1 else key_paths)[:MAX_COLUMNS]


def build_keyed_table(path: Path, key_paths: list[KeyPath], rows: Sequence[Row]) -> Table:
    """Return a table whose columns are named by their dotted paths, or by their languages."""
    # Column names are saved with the model as UTF-8, and a JSON key can contain a lone surrogate.
    key_paths = [tuple(key.encode(errors="replace").decode() for key in key_path) for key_path in key_paths]
    names = [".".join(key_path) for key_path in key_paths]
    if not all(map(_is_language_path, key_paths)):
        return Table(path, rows, names)
    aliases = {name: index for index, name in enumerate(names)}
    languages = [key_path[-1] for key_path in key_paths]
    return Table(path, rows, languages, is_keyed_by_language=True, aliases=aliases)


def extract_segments(source: DocumentSource) -> _JsonExtraction:
    file = source.read_text_file()
    lines = {line.number: line for line in split_lines(file.text) if line.text.strip()}
    records = {number: _parse_object(line.text, f"{source.path}:{number}") for number, line in lines.items()}
    column = str(source.options.column or "")
    if "." in column and not any(column in record for record in records.values()):
        outer_key, column = column.split(".", 1)
        records = _select_nested_objects(source.path, lines, records, outer_key)
    keys = list(dict.fromkeys(key for record in records.values() for key in record))
    if len(keys) > MAX_COLUMNS:
        raise BoustroError(f"{source.path} has over {MAX_COLUMNS} different keys. Remove some.")
    if source.content is None:
        check_cell_count(source.path, len(records), len(keys))
    rows = [
        Row(number, [_convert_document_value(record.get(key)) for key in keys])
        for number, record in records.items()
    ]
    layout = detect_layout(source, rows if keys else [], column or None, keys)
    units, line_numbers = extract_cells(source, layout)
    target_key = layout.new_column_name or keys[layout.target_index]
    return _JsonExtraction(
        units, layout, line_numbers, file, lines, records, keys[layout.source_index], target_key
    )


def merge_translations(extraction: _JsonExtraction, translations: UnitTranslations) -> bytes:
    key = extraction.target_key
    edits = []
    for line_number, translation in extraction.build_target_cells(translations).items():
        offset = extraction.lines[line_number].start
        record = extraction.records[line_number]
        value = _encode_string(translation)
        if key in record:
            edits.append(TextEdit(offset + record[key].start, offset + record[key].end, value))
        else:
            end = offset + max(member.end for member in record.values())
            edits.append(TextEdit(end, end, f", {_encode_string(key)}: {value}"))
    return extraction.file.encode_with_edits(edits)


def _is_complete_value(text: str) -> bool:
    try:
        _PAIR_DECODER.decode(text)
    except (ValueError, RecursionError):
        return False
    return True


def _parse_text(path: Path, text: str, accept_single_object: bool) -> Table:
    """Parse all records. A single top-level object is ambiguous: it may map sources to targets."""
    records = []
    line_number = 1
    previous_start = 0
    for start, _, record in _decode_records(path, text):
        line_number += text.count("\n", previous_start, start)
        previous_start = start
        records.append((line_number, record))
    is_single_object = len(records) == 1 and _skip_pattern(_WHITESPACE, text, 0) == previous_start
    if is_single_object and not accept_single_object:
        raise BoustroError(f"{path} contains no array of pairs. Use an array with one object per pair.")
    return _build_table(path, iter(records))


def _build_table(path: Path, numbered_records: Iterator[tuple[int, object]]) -> Table:
    """Build a table from `(line_number, record)` items. The records are all arrays or all objects."""
    if not (sample := list(islice(numbered_records, SAMPLE_ROW_COUNT))):
        raise BoustroError(f"{path} is empty. It needs an object for each pair.")
    first_line_number, first_record = sample[0]
    record_type = list if isinstance(first_record, list) else dict
    records = _require_record_type(path, chain(sample, numbered_records), record_type)
    if record_type is list:
        rows = spool_items(Row(number, [*map(_convert_pair_value, record)]) for number, record in records)
        return Table(path, rows, separator="comma")
    # Only the sample's keys become columns. Otherwise, new keys on every line would take quadratic time.
    key_paths = select_key_paths(
        [
            key_path
            for _, record in _require_record_type(path, sample, record_type)
            for key_path in _iterate_key_paths(record)
        ]
    )
    if len(key_paths) < 2:
        raise BoustroError(f"{path}:{first_line_number}: put source and target under two keys.")
    rows = spool_items(
        Row(number, [_convert_pair_value(_get_nested_value(record, key_path)) for key_path in key_paths])
        for number, record in records
    )
    return build_keyed_table(path, key_paths, rows)


def _require_record_type(
    path: Path, numbered_records: Iterable[tuple[int, object]], record_type: type
) -> Iterator[tuple[int, Any]]:
    for line_number, record in numbered_records:
        if not isinstance(record, record_type):
            type_name = "array" if record_type is list else "object"
            raise BoustroError(f"{path}:{line_number}: not a JSON {type_name}. Use one per pair.")
        yield line_number, record


def _is_language_path(key_path: KeyPath) -> bool:
    return key_path[-2:-1] == ("translation",)


def _decode_records(path: Path, text: str, first_line_number: int = 1) -> Iterator[_JsonValue]:
    """Yield the top-level values of `text`, with each array of records replaced by its items."""
    values: list[_JsonValue] = []
    end = 0
    while (start := _skip_pattern(_WHITESPACE, text, end)) < len(text):
        try:
            value, end = _PAIR_DECODER.raw_decode(text, start)
        except (json.JSONDecodeError, RecursionError) as error:
            # In JSON Lines, the decoder reports a truncated line only at the next line.
            offset = start if values else min(getattr(error, "pos", start), len(text.rstrip()))
            line_number = first_line_number + text.count("\n", 0, offset)
            raise BoustroError(
                f"{path}:{line_number}: not valid JSON ({_describe_decode_error(error)}). "
                "Use an array of objects, or one complete object on each line."
            ) from error
        values.append(_JsonValue(start, end, value))
    if len(values) == 1 and _is_envelope(values[0].value):
        members = _iterate_members(text, values[0].start, _PAIR_DECODER)
        values = [member for member in members if _is_record_array(member.value)][-1:]
    for top_level in values:
        if _is_record_array(top_level.value):
            yield from _iterate_members(text, top_level.start, _PAIR_DECODER)
        else:
            yield top_level


def _describe_decode_error(error: json.JSONDecodeError | RecursionError) -> str:
    return error.msg if isinstance(error, json.JSONDecodeError) else "nested too deeply"


def _is_record_array(value: object) -> bool:
    return isinstance(value, list) and bool(value) and isinstance(value[0], dict | list)


def _is_envelope(value: object) -> bool:
    """Return whether `value` is an object around one array of records, as in `{"data": [...]}`."""
    return isinstance(value, dict) and sum(map(_is_record_array, value.values())) == 1


def _iterate_members(text: str, start: int, decoder: json.JSONDecoder) -> Iterator[_JsonValue]:
    """Yield the items of the valid array at `start`, or the alternating keys and values of the object."""
    end = start + 1
    while text[start := _skip_pattern(_MEMBER_SEPARATOR, text, end)] not in "]}":
        value, end = decoder.raw_decode(text, start)
        yield _JsonValue(start, end, value)


def _skip_pattern(pattern: re.Pattern[str], text: str, offset: int) -> int:
    return match.end() if (match := pattern.match(text, offset)) else offset


def _iterate_key_paths(value: object, prefix: KeyPath = ()) -> Iterator[KeyPath]:
    if isinstance(value, dict) and len(prefix) < MAX_KEY_DEPTH:
        for key, nested_value in value.items():
            yield from _iterate_key_paths(nested_value, (*prefix, key))
    else:
        yield prefix


def _get_nested_value(record: object, key_path: KeyPath) -> object:
    for key in key_path:
        record = record.get(key, _MISSING_CELL) if isinstance(record, dict) else _MISSING_CELL
    return record


def _convert_pair_value(value: object) -> Cell:
    match value:
        case str():
            try:
                return require_text(value, "").strip()
            except BoustroError:
                return InvalidCell("contains a lone surrogate")
        case InvalidCell():
            return value
        case None:
            return InvalidCell("is null")
        case _:
            return NON_TEXT_CELL


def _convert_document_value(member: _JsonValue | None) -> Cell:
    """Convert a member to a cell. A missing or null member is an empty cell, which can be filled."""
    if member is None or member.value is None:
        return ""
    return member.value if isinstance(member.value, str) else NON_TEXT_CELL


def _parse_object(text: str, location: str) -> _Members:
    try:
        if isinstance(_DOCUMENT_DECODER.decode(text), dict):
            return _index_members(text, text.index("{"))
        reason = "not an object"
    except (json.JSONDecodeError, RecursionError) as error:
        reason = _describe_decode_error(error)
    raise BoustroError(f"{location}: not valid JSON lines ({reason}). Put one complete object on each line.")


def _index_members(text: str, start: int) -> _Members:
    """Return the members of the valid object at `start` by key."""
    return {key.value: value for key, value in batched(_iterate_members(text, start, _DOCUMENT_DECODER), 2)}


def _select_nested_objects(
    path: Path, lines: dict[int, Line], records: dict[int, _Members], key: str
) -> dict[int, _Members]:
    nested_records = {
        number: _index_members(lines[number].text, record[key].start)
        for number, record in records.items()
        if key in record and isinstance(record[key].value, dict)
    }
    if not nested_records:
        raise BoustroError(
            f"{path}: no line has an object under {key!r}. Specify another {format_parameter('column')}."
        )
    return nested_records


def _encode_string(text: str) -> str:
    """Encode `text` as JSON. Non-ASCII characters are escaped only if UTF-8 cannot encode one of them."""
    return json.dumps(text, ensure_ascii=bool(_SURROGATE.search(text)))
