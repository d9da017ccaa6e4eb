"""Gettext PO files.

Translations are inserted into the original text, because saving through a library would rewrap every line.
"""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

from boustro.errors import format_parameter
from boustro.formats.extraction import (
    DeclaredLanguage,
    DocumentSource,
    Extraction,
    TextFile,
    UnitMatch,
    UnitTranslations,
    render_fragments,
)
from boustro.formats.io.encodings import decode_file
from boustro.formats.io.line_offsets import split_lines
from boustro.formats.io.text_files import BOM, read_bytes
from boustro.formats.po import comments
from boustro.formats.po.header import PoHeader
from boustro.formats.po.plurals import ENGLISH_RULE, PluralRule, find_plural_rule, select_plural_source
from boustro.formats.po.syntax import (
    PoEntry,
    check_string_lengths,
    escape_string,
    parse_entries,
    require_fillable_entry,
    require_keyword_order,
)
from boustro.formats.segment import KeyedPair, SegmentKey
from boustro.formats.segment_mapping import SegmentMapping
from boustro.formats.table import Row, Table
from boustro.formats.text_unit import TextUnit
from boustro.text.edits import TextEdit
from boustro.text.languages import are_conflicting_languages, normalize_language_tag

_COLUMN_ALIASES = {"source": 0, "msgid": 0, "target": 1, "msgstr": 1}
_FORMAT_FLAG = re.compile(r"(?!no-|impossible-)(?:possible-)?(.+)-format")
# In GNOME and KDE, the translation of these entries is the list of translators.
_CREDITS_KEYS = {"translator-credits", "translator_credits", "NAME OF TRANSLATORS", "EMAIL OF TRANSLATORS"}
_GETTEXT_SOURCE_LANG = "en"


class _PendingEntry(NamedTuple):
    """An entry that has an empty `msgstr`."""

    entry: PoEntry
    unit_indices: dict[str, int]  # by keyword, for each `msgstr` to fill


@dataclass(frozen=True)
class _PoExtraction(Extraction):
    file: TextFile
    terminator: str
    header: PoHeader
    pending_entries: list[_PendingEntry]


def read_pairs(path: Path, encoding: str) -> list[Table]:
    """Read a pair for each entry and plural form, skipping fuzzy and obsolete entries."""
    lines = split_lines(decode_file(read_bytes(path), str(path), encoding, "po").text.removeprefix(BOM))
    entries = list(parse_entries(path, lines))
    # Concatenated files have a header each. The last one applies.
    header_entry = next((entry for entry in reversed(entries) if entry.is_header), None)
    header = PoHeader(header_entry)
    rule = PluralRule.from_text(header.get_field("Plural-Forms"))
    singular_index = (rule or ENGLISH_RULE).singular_index
    # Without a rule in the header, the forms are keyed by the one that `extract_segments` would write.
    rule = rule or find_plural_rule(header.get_field("Language")) or ENGLISH_RULE
    rows = []
    keyed_pairs: list[KeyedPair] = []
    skipped_counts = Counter[str]()
    for entry in entries:
        require_keyword_order(path, entry)
        check_string_lengths(path, entry)
        if entry.is_obsolete:
            skipped_counts["obsolete message(s)"] += 1
        elif not entry.is_fuzzy:
            rows += _build_rows(entry, singular_index)
            keyed_pairs += _build_keyed_pairs(path, entry, rule)
        elif entry is not header_entry:
            skipped_counts["fuzzy message(s)"] += 1
    keys = [
        normalize_language_tag(header.get_field("X-Source-Language")) or "msgid",
        normalize_language_tag(header.get_field("Language")) or "msgstr",
    ]
    return [
        Table(
            path,
            rows,
            keys,
            is_keyed_by_language=True,
            aliases=_COLUMN_ALIASES,
            skipped_counts=skipped_counts,
            keyed_pairs=keyed_pairs,
        )
    ]


def extract_segments(source: DocumentSource) -> _PoExtraction:
    """Extract a unit for each empty `msgstr`. A file that has one also gets a complete header."""
    file = replace(source.read_text_file(), bom="")  # gettext rejects a byte-order mark
    lines = split_lines(file.text)
    entries = [entry for entry in parse_entries(source.path, lines) if not entry.is_obsolete]
    for entry in entries:
        require_fillable_entry(source.path, entry)
    header_entry = next((entry for entry in entries if entry.is_header), None)
    header = PoHeader(header_entry)
    messages = [entry for entry in entries if entry.get_escaped("msgid")]
    incomplete = list(filter(_needs_translation, messages))
    if header.get_field("Content-Type") or incomplete:
        header.declare_utf8()
    language = _get_declared_language(source, header)
    rule = _complete_header(source, header, language, messages) if incomplete else ENGLISH_RULE

    units: list[TextUnit] = []
    pending_entries = []
    for entry in incomplete:
        units_by_keyword = {
            keyword: unit
            for keyword, unit in _build_units(source.path, entry, rule)
            if not entry.get_escaped(keyword)
        }
        unit_indices = {keyword: index for index, keyword in enumerate(units_by_keyword, len(units))}
        pending_entries.append(_PendingEntry(entry, unit_indices))
        units += units_by_keyword.values()
    location = f"{source.path}:{header_entry.first_keyword_line.number if header_entry else 1}"
    declared_languages = [
        DeclaredLanguage("target", language, location),
        DeclaredLanguage("source", header.get_field("X-Source-Language"), location),
    ]
    terminator = lines[0].terminator or "\n"
    return _PoExtraction(
        units, file, terminator, header, pending_entries, declared_languages=declared_languages
    )


def merge_translations(extraction: _PoExtraction, translations: UnitTranslations) -> bytes:
    """Fill every empty `msgstr`, including those whose translation equals the source.

    If one plural form is rejected, the others stay empty too, because gettext would use the empty form.
    """
    terminator = extraction.terminator
    edits = extraction.header.build_edits(terminator)
    for entry, unit_indices in extraction.pending_entries:
        indices = unit_indices.values()
        notes = [note for index in indices for note in translations.notes.get(index, ())]
        mark_edits: list[TextEdit] = []
        texts = dict.fromkeys(unit_indices, "")
        if indices and not any(index in translations.rejected_indices for index in indices):
            for keyword, index in unit_indices.items():
                source_text = render_fragments(extraction.units[index].fragments)
                texts[keyword] = _match_outer_line_breaks(
                    render_fragments(translations.fragments[index]), source_text
                )
            matches = _collect_matches(
                entry, [(extraction.units[index], translations.matches.get(index)) for index in indices]
            )
            notes = [*map(comments.describe_match, filter(None, matches)), *notes]
            mark_edits += _mark_entry(entry, matches, terminator)
        edits += [*comments.replace_notes(entry, notes, terminator), *mark_edits]
        edits.append(
            TextEdit(*entry.msgstr_range, terminator.join(_format_msgstrs(extraction, entry, texts)))
        )
    return extraction.file.encode_with_edits(edits)


def _collect_matches(
    entry: PoEntry, forms: list[tuple[TextUnit, UnitMatch | None]]
) -> list[UnitMatch | None]:
    """Return the match of each of the filled `forms`, with that of the singular first.

    A match of the text alone needs review if a `msgctxt` or the plural form may change the translation.
    """
    plural_form_count = sum(unit.plural_count not in (None, 1) for unit, _ in forms)
    is_ambiguous = "msgctxt" in entry.lines or plural_form_count > 1 or entry.has_translation
    return [
        match._replace(needs_review=True) if match and is_ambiguous and not match.in_context else match
        for _, match in sorted(forms, key=lambda form: form[0].plural_count != 1)
    ]


def _mark_entry(entry: PoEntry, matches: list[UnitMatch | None], terminator: str) -> Iterator[TextEdit]:
    """Set the fuzzy flag and the previous source, given the match of each filled form."""
    if not all(match and not match.needs_review for match in matches):
        if not entry.is_fuzzy:
            yield comments.add_fuzzy_flag(entry, terminator)
    elif entry.is_fuzzy and not entry.has_translation:
        yield from comments.remove_fuzzy_flag(entry)
    if not entry.has_translation and (any(matches) or comments.has_notes(entry)):
        has_fuzzy_match = any(match and match.origin != "exact" for match in matches)
        sources = dict.fromkeys(match.source for match in matches if match and has_fuzzy_match)
        yield from comments.replace_previous_sources(entry, sources, terminator)


def _needs_translation(entry: PoEntry) -> bool:
    is_credits = not _CREDITS_KEYS.isdisjoint(map(entry.get_escaped, ("msgctxt", "msgid")))
    return not is_credits and not all(map(entry.get_escaped, entry.msgstr_keywords))


def _build_rows(entry: PoEntry, singular_index: int) -> list[Row]:
    """Pair `msgid` with the singular form, and `msgid_plural` with each other form."""
    forms = {keyword: entry.get_text(keyword) for keyword in entry.msgstr_keywords if keyword != "msgstr"}
    if forms:
        singular = forms.pop(f"msgstr[{singular_index}]", "")
        pairs = [(entry.get_text("msgid"), singular)]
        pairs += [(entry.get_text("msgid_plural"), form) for form in forms.values() or [singular]]
    else:
        pairs = [(entry.get_text("msgid"), entry.get_text("msgstr"))]
    line_number = entry.first_keyword_line.number
    if entry.comments:
        line_number = min(line_number, entry.comments[0].number)
    return [
        Row(line_number, [source.strip(), target.strip()])
        for source, target in dict.fromkeys(pairs)
        if source
    ]


def _build_keyed_pairs(path: Path, entry: PoEntry, rule: PluralRule) -> Iterator[KeyedPair]:
    for keyword, unit in _build_units(path, entry, rule):
        target = entry.get_text(keyword)
        if not (unit.key and unit.key.source and target.strip()):
            continue
        # Only the characters that are not printable can be codes.
        coded_target = (
            target if target.isprintable() else SegmentMapping(unit).encode_stored_translation([target])
        )
        if coded_target:
            yield KeyedPair(unit.key, target.strip(), coded_target)


def _get_declared_language(source: DocumentSource, header: PoHeader) -> str:
    """Return the target language of the header, or "" if it has none. A template may name its source's."""
    language = header.get_field("Language")
    source_lang = source.options.source_lang or _GETTEXT_SOURCE_LANG
    is_template = header.get_field("PO-Revision-Date").startswith("YEAR")  # as extraction tools write it
    if not normalize_language_tag(language) or (
        is_template and not are_conflicting_languages(language, source_lang)
    ):
        return ""
    return language


def _complete_header(
    source: DocumentSource, header: PoHeader, declared_language: str, messages: list[PoEntry]
) -> PluralRule:
    """Fill in the fields Language and Plural-Forms of `header`, and return the plural rule."""
    language = declared_language or normalize_language_tag(source.options.target_lang or "") or ""
    if language and not declared_language:
        header.set_field("Language", language.replace("-", "_"))
    plural_messages = [entry for entry in messages if "msgid_plural" in entry.lines]
    rule = PluralRule.from_text(header.get_field("Plural-Forms"))
    if rule:
        # A template can have the rule of its English source. Any other rule was chosen on purpose.
        is_default = not declared_language and rule.counts_by_form == ENGLISH_RULE.counts_by_form
        is_used = any(entry.has_translation for entry in plural_messages)
        if is_used or not is_default:
            return rule
    elif declared_language and not plural_messages and not header.get_field("Plural-Forms"):
        return ENGLISH_RULE
    rule = find_plural_rule(language) or rule
    if not rule and plural_messages:
        source.notes.append(
            f"{source.path}: the plural rule of the target language is unknown, so that of English is used. "
            f"Correct Plural-Forms in the header, or specify {format_parameter('target_lang')}."
        )
    if rule or plural_messages:
        header.set_field("Plural-Forms", (rule or ENGLISH_RULE).text)
    return rule or ENGLISH_RULE


def _build_units(path: Path, entry: PoEntry, rule: PluralRule) -> Iterator[tuple[str, TextUnit]]:
    """Yield the keyword and the unit of each `msgstr` that `entry` has under `rule`."""
    location = f"{path}:{entry.lines['msgid'][0].number}"
    syntaxes = (*(match[1] for match in map(_FORMAT_FLAG.fullmatch, entry.flags) if match), "ui")
    singular, plural = entry.get_text("msgid"), entry.get_text("msgid_plural")
    details = entry.get_text("msgctxt"), singular, plural
    if "msgid_plural" not in entry.lines:
        key = SegmentKey.from_details(singular.strip(), *details)
        yield "msgstr", TextUnit([singular], location, syntaxes=syntaxes, key=key)
        return
    for index, counts in enumerate(rule.counts_by_form):
        text, count = select_plural_source(singular, plural, counts, syntaxes)
        # Unlike its index, the first counts of a form are the same under each rule of a language.
        key = SegmentKey.from_details(text.strip(), *details, counts[:3] or index)
        yield f"msgstr[{index}]", TextUnit([text], location, syntaxes=syntaxes, plural_count=count, key=key)


def _match_outer_line_breaks(translation: str, source_text: str) -> str:
    """Make `translation` start and end with a line break exactly if `source_text` does, for gettext."""
    if translation.startswith("\n") != source_text.startswith("\n"):
        translation = "\n" + translation if source_text.startswith("\n") else translation.lstrip("\n")
    if translation.endswith("\n") != source_text.endswith("\n"):
        translation = translation + "\n" if source_text.endswith("\n") else translation.rstrip("\n")
    return translation


def _format_msgstrs(extraction: _PoExtraction, entry: PoEntry, texts: dict[str, str]) -> Iterable[str]:
    """Return the existing translations of `entry` and the new `texts`, in the order of their plural forms."""
    msgstrs = {keyword: f'{keyword} "{escape_string(text)}"' for keyword, text in texts.items()}
    for keyword in filter(entry.get_escaped, entry.msgstr_keywords):
        msgstrs[keyword] = extraction.file.text[slice(*entry.get_range(keyword))]
    return (msgstrs[keyword] for keyword in sorted(msgstrs, key=lambda keyword: (len(keyword), keyword)))
