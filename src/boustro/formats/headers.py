"""Matching column names, and distinguishing a header row from data."""

import re
from collections.abc import Callable, Sequence
from itertools import islice

from boustro.formats.table import SAMPLE_ROW_COUNT, Row
from boustro.system.spooled_list import spool_items
from boustro.text.languages import parse_language_code

MAX_HEADER_ROW = 20  # titles and metadata may precede the header

SOURCE_WORDS = {"source", "src", "input", "original", "question", "prompt", "article", "abstract", "grapheme"}
TARGET_WORDS = {"target", "tgt", "trg", "output", "translation", "translated", "reference", "answer"}
TARGET_WORDS |= {"response", "title", "headline", "summary", "pronunciation", "phoneme"}
_METADATA_WORDS = {"id", "language", "lang"}
_HEADER_WORDS = SOURCE_WORDS | TARGET_WORDS | _METADATA_WORDS
_HEADER_WORDS |= {"text", "sentence", "segment", "word", "term", "body", "column", "col", "phrase", "string"}
_ENGLISH_EQUIVALENTS = {
    word: english_word
    for english_word, words in {
        "source": "msgid quelle quelltext ausgangstext origen fuente origine 原文 源文 исходник оригинал",
        "target": "msgstr ziel zieltext cible destino",
        "translation": "übersetzung traduction traducción tradução traduzione 译文 譯文 訳文 перевод",
    }.items()
    for word in words.split()
}
# These name a source and a target only when both occur.
_ANTONYM_PAIRS = [{"from", "to"}, {"before", "after"}, {"wrong", "correct"}, {"incorrect", "correct"}]
# Language codes that are more likely to be the first entries of a word list than a header.
_AMBIGUOUS_CODES = {"am", "an", "as", "be", "he", "hi", "is", "it", "ja", "my", "no", "or", "so", "to"}
_LABEL = re.compile(r"[^\W\d_][\w()/-]{0,29}(?: [\w()/-]{1,20}){0,2}")
_IDENTIFIER = re.compile(r"[a-z]\w*_\w+|[a-z]+[A-Z][a-z]\w*", re.ASCII)


def split_header(
    rows: Sequence[Row], requested_names: Sequence[str], default_names: Sequence[str]
) -> tuple[list[str] | None, Sequence[Row]]:
    """Return the header, if there is one, and the data rows, without repetitions of the header.

    A header has one of `requested_names`, all of `default_names`, or two well-known column names.
    """
    for index, row in enumerate(rows[:MAX_HEADER_ROW]):
        if row.filled_count > 1 and _is_header_row(rows, index, requested_names, default_names):
            data_rows = spool_items(
                data_row for data_row in islice(rows, index + 1, None) if data_row.cells != row.cells
            )
            return [str(cell) for cell in row.cells], data_rows
    return None, rows


def is_probable_header(pairs: Sequence[tuple[str, str]], start: int, count: int) -> bool:
    """Return whether `pairs[start]` looks like column labels, unlike the other `count - 1` pairs of its file.

    The evidence is too weak to drop the pair.
    """
    first_pair = pairs[start]
    sample = pairs[start + 1 : start + count : max(1, count // SAMPLE_ROW_COUNT)]
    if first_pair == ("0", "1"):  # the default column names of a data frame
        return not any(source.isdecimal() for source, _ in sample)
    if not sample or not all(map(_LABEL.fullmatch, first_pair)):
        return False
    has_known_name = any(len(cell) > 3 and _is_known_name(cell) for cell in first_pair)
    if has_known_name and not _is_translation_pair(*first_pair):
        return True
    predicates: list[Callable[[str], object]] = [_IDENTIFIER.fullmatch]
    if len(sample) > 2:
        predicates += [_LABEL.fullmatch, str.isascii]
    return any(
        all(map(predicate, first_pair))
        and sum(all(map(predicate, pair)) for pair in sample) <= len(sample) // 20
        for predicate in predicates
    )


def is_row_number_column(rows: Sequence[Row], column_index: int) -> bool:
    """Return whether the column starts with strictly increasing integers."""
    cells = [str(row.get_cell(column_index)) for row in rows[:SAMPLE_ROW_COUNT]]
    numbers = [int(cell) for cell in cells if cell.isdecimal() and len(cell) < 10]
    return len(numbers) == len(cells) > 1 and numbers == sorted(set(numbers))


def match_names(names: Sequence[str], query: str) -> list[int]:
    """Return the indices of the `names` that equal `query`.

    Without an exact match, ignore letter case and spacing. Without a match then, compare the languages.
    """
    language = parse_language_code(query)

    def has_query_language(index: int) -> bool:
        both_have_region = min(len(_split_words(names[index])), len(_split_words(query))) > 1
        if both_have_region and parse_language_code(names[index]) is not None:  # zh-TW must not match zh-CN
            return False
        return language is not None and infer_column_language(names, index) == language

    return (
        [index for index, name in enumerate(names) if name and name == query]
        or [index for index, name in enumerate(names) if name and _fold_name(name) == _fold_name(query)]
        or list(filter(has_query_language, range(len(names))))
    )


def infer_column_language(names: Sequence[str], index: int) -> str | None:
    """Return the language code of a column with a name such as `de-AT`, `German` or `text_de`."""
    name = names[index]
    if name.casefold() == "to" and "from" in map(str.casefold, names):  # not Tongan
        return None
    words = _split_words(name)
    other_words = [word for word in words if not _has_word(word, _HEADER_WORDS)]
    return parse_language_code(other_words[0] if len(other_words) == 1 and len(words) > 1 else name)


def has_role(name: str, role_words: set[str]) -> bool:
    """Return whether the column `name` holds a role's text: `source_text` does, and `source_id` does not."""
    return _is_known_name(name) and _has_word(name, role_words) and not _has_word(name, _METADATA_WORDS)


def has_role_word(name: str) -> bool:
    return _has_word(name, SOURCE_WORDS | TARGET_WORDS)


def _is_header_row(
    rows: Sequence[Row], index: int, requested_names: Sequence[str], default_names: Sequence[str]
) -> bool:
    row = rows[index]
    cells = [str(cell) for cell in row.cells]
    if any(earlier.filled_count > 1 and len(earlier.cells) == len(cells) for earlier in rows[:index]):
        # The earlier rows may be data, so only unambiguous names justify skipping them.
        if len(requested_names) > 1 and all(match_names(cells, name) for name in requested_names):
            return True
        previous = rows[index - 1]
        starts_block = row.line_number > previous.line_number + 1 or previous.filled_count < row.filled_count
        return _has_names_for_both_sides(cells, accept_codes=starts_block)
    return (
        any(match_names(cells, name) for name in requested_names)
        or (bool(default_names) and all(match_names(cells, name) for name in default_names))
        or _has_known_names(_drop_repeated_cells(cells, rows[index + 1 : index + 2]))
        or _is_above_row_numbers(cells, rows[index + 1 : index + SAMPLE_ROW_COUNT])
    )


def _drop_repeated_cells(cells: list[str], following_rows: Sequence[Row]) -> list[str]:
    """Drop the cells that the next row repeats: `en` in every row of a column is a value, not its name."""
    if not following_rows or following_rows[0].cells == cells:
        return cells
    next_cells = following_rows[0].cells
    return [cell for index, cell in enumerate(cells) if next_cells[index : index + 1] != [cell]]


def _has_known_names(cells: list[str]) -> bool:
    folded_cells = {cell.casefold() for cell in cells}
    if any(antonyms <= folded_cells for antonyms in _ANTONYM_PAIRS):
        return True
    known_names = [cell for cell in cells if _is_known_name(cell)]
    folded_names = {name.casefold() for name in known_names}
    return (
        len(folded_names) > 1
        and not folded_names <= _AMBIGUOUS_CODES
        and not (len(known_names) == 2 and _is_translation_pair(*known_names))
    )


def _is_translation_pair(first: str, second: str) -> bool:
    """Return whether two known names are a term and its translation, such as `English` and `Englisch`."""
    if not (first + second).isalpha() or min(len(first.encode()), len(second.encode())) <= 3:
        return False
    return (parse_language_code(first) or _split_words(first)) == (
        parse_language_code(second) or _split_words(second)
    )


def _has_names_for_both_sides(cells: list[str], accept_codes: bool) -> bool:
    """Return whether `cells` name two languages, or both roles.

    Language codes count only with `accept_codes`, because a word list can pair `de` with `da`.
    """
    languages = {
        parse_language_code(cell)
        for cell in cells
        if len(cell.encode()) > 3 or (accept_codes and cell.casefold() not in _AMBIGUOUS_CODES)
    }
    return len(languages - {None}) > 1 or all(
        any(has_role(cell, role_words) for cell in cells)
        for role_words in ({"source", "src"}, {"target", "tgt", "trg", "translation"})
    )


def _is_above_row_numbers(cells: list[str], following_rows: Sequence[Row]) -> bool:
    """Return whether the first cell is not a number, although the following rows are numbered."""
    return (
        len(cells) > 2
        and not cells[0].isdecimal()
        and is_row_number_column(following_rows, 0)
        and following_rows[0].cells[0] in ("0", "1")
    )


def _fold_name(name: str) -> str:
    return re.sub(r"[\s_-]+", "", name.casefold())


def _split_words(name: str) -> list[str]:
    """Split a snake_case, camelCase or spaced name into lowercase words, in English where known."""
    spaced_name = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name[:100])
    words = re.split(r"[ _()\d-]+|\.(?=\w)", spaced_name.casefold())
    return [_ENGLISH_EQUIVALENTS.get(word, word) for word in words if word]


def _has_word(name: str, vocabulary: set[str]) -> bool:
    return any(word.removesuffix("s") in vocabulary for word in _split_words(name))


def _is_known_name(cell: str) -> bool:
    words = _split_words(cell)
    return parse_language_code(cell) is not None or (
        len(words) <= 3
        and _has_word(cell, _HEADER_WORDS)
        and all(_has_word(word, _HEADER_WORDS) or parse_language_code(word) for word in words)
    )
