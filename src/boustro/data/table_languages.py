"""The languages of a table: which it has, and whether they are the requested ones."""

from dataclasses import replace
from pathlib import Path

from boustro.formats.columns import ColumnSelector
from boustro.formats.headers import infer_column_language, split_header
from boustro.formats.table import Table
from boustro.text.languages import are_conflicting_languages, normalize_language_tag, parse_language_code

# The keys of a PO file that does not declare the language of that side.
PO_SOURCE_KEY = "msgid"
_PO_TARGET_KEY = "msgstr"


def add_path_language(table: Table) -> Table:
    """Name the target column of a PO file without a Language header after its path, as gettext does."""
    if not table.is_keyed_by_language or not table.keys or table.keys[-1] != _PO_TARGET_KEY:
        return table
    language = _infer_path_language(table.path)
    return replace(table, keys=[*table.keys[:-1], language]) if language else table


def _infer_path_language(path: Path) -> str | None:
    """Return the language of de/LC_MESSAGES/app.po or pt_BR.po."""
    directory = path.absolute().parent
    if directory.name == "LC_MESSAGES":
        return normalize_language_tag(directory.parent.name)
    name = path.name.partition(".")[0]
    is_language_code = parse_language_code(name) == name.replace("_", "-").partition("-")[0]
    return normalize_language_tag(name) if is_language_code else None


def has_requested_languages(table: Table, selector: ColumnSelector, needs_exact_region: bool) -> bool:
    """Return whether `table` can have the languages of `selector`. One that names none can have any.

    With `needs_exact_region`, a column `pt` does not satisfy a request for `pt-BR`.
    """
    names = table.keys or split_header(table.rows, selector.requested_names, ())[0] or []
    if table.is_keyed_by_language:
        languages = set(map(normalize_language_tag, names)) - {None}
    else:
        languages = {infer_column_language(names, index) for index in range(len(names))} - {None}
        if len(languages) < 2:  # one name alone, such as `id`, may not mean a language
            return True

    def is_missing(requested: str) -> bool:
        tag = normalize_language_tag(requested) or requested
        if needs_exact_region and table.is_keyed_by_language and "-" in tag:
            return tag not in languages
        return all(are_conflicting_languages(tag, language) for language in filter(None, languages))

    source_lang, target_lang = (
        column if isinstance(column, str) and parse_language_code(column) else language
        for column, language in [
            (selector.source, selector.source_lang),
            (selector.target, selector.target_lang),
        ]
    )
    missing = [language for language in (source_lang, target_lang) if language and is_missing(language)]
    if PO_SOURCE_KEY in names:  # it is the requested source language, or else English as the target
        is_reversed = source_lang not in missing and parse_language_code(target_lang or "") == "en"
        undeclared = target_lang if is_reversed else source_lang
        missing = [language for language in missing if language != undeclared]
    return len(missing) <= names.count(_PO_TARGET_KEY)
