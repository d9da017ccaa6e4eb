"""Translating a document with any function that maps texts to texts."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

from boustro.documents.tagged_text import TaggedText
from boustro.documents.validation import (
    find_translation_problem,
    has_invalid_directives,
    normalize_translation,
    replace_invalid_characters,
)
from boustro.errors import BoustroError
from boustro.formats.extraction import DocumentSource, Extraction, UnitMatch, UnitTranslations
from boustro.formats.registry import DocumentOptions, resolve_document_format
from boustro.formats.segment import Segment
from boustro.formats.segment_mapping import SegmentMapping
from boustro.formats.text_unit import Fragment, has_letters
from boustro.memory.match import MemoryMatch
from boustro.text.languages import are_conflicting_languages


@dataclass(frozen=True)
class TranslatedDocument:
    """The result of `translate_document`.

    `content` is the translated file. `places` has the location of each segment, such as "page.md:3", in the
    order in which the segments were translated. `notes` are messages for the user, for example about a
    translation whose tags were repaired.
    """

    content: bytes
    places: list[str]
    notes: list[str]


class SegmentTranslation(NamedTuple):
    """The translation of one segment."""

    text: str  # coded text
    notes: Sequence[str] = ()  # for a reviewer, each without a location or a final period
    match: MemoryMatch | None = None
    from_memory: bool = False
    is_exact_match: bool = False


class ExtractedDocument:
    """A parsed document, and its `segments` to translate."""

    def __init__(self, source: DocumentSource, name: str | None) -> None:
        self._source = source
        self._name = name
        self._format_module = source.file_format.load_module()
        self._extraction: Extraction = self._format_module.extract_segments(source)
        self._mappings = [SegmentMapping(unit) for unit in self._extraction.units]
        self.segments = [mapping.segment for mapping in self._mappings if mapping.segment]

    def require_languages(self, source_lang: str | None, target_lang: str | None) -> None:
        """Raise if the file declares other languages than the model's. `None` is an unknown language."""
        for side, tag, location in self._extraction.declared_languages:
            model_lang, verb = (source_lang, "reads") if side == "source" else (target_lang, "generates")
            if model_lang and are_conflicting_languages(tag, model_lang):
                raise BoustroError(
                    f"{self._replace_path(location)}: the file declares the {side} language {tag!r}, but the "
                    f"model {verb} {model_lang!r}. Use another model, or correct the declaration."
                )

    def merge_translations(self, translations: Sequence[SegmentTranslation]) -> TranslatedDocument:
        """Return the validated document with one translation for each of `segments`.

        A segment whose translation is invalid stays untranslated, and gets a note. The file is not read
        again. Call this only once, because it can modify the parsed document.
        """
        unit_translations = self._convert_translations(translations)
        with _replace_path_in_errors(self._source.path, self._name):
            content = self._format_module.merge_translations(self._extraction, unit_translations)
            self._validate_output(content)
        notes = list(self._source.notes)
        for index, unit_notes in unit_translations.notes.items():
            notes += [f"{self._mappings[index].unit.location}: {note}." for note in unit_notes]
        locations = [mapping.unit.location for mapping in self._mappings if mapping.has_letters]
        if not locations:
            notes.append(f"{self._source.path}: found no text that needs translating.")
        return TranslatedDocument(
            content, list(map(self._replace_path, locations)), list(map(self._replace_path, notes))
        )

    def _convert_translations(self, translations: Sequence[SegmentTranslation]) -> UnitTranslations:
        fragments: list[Sequence[Fragment]] = [mapping.unit.fragments for mapping in self._mappings]
        notes = {}
        matches = {}
        rejected_indices = set()
        indices = [index for index, mapping in enumerate(self._mappings) if mapping.segment]
        for index, segment, translation in zip(indices, self.segments, translations, strict=True):
            mapping, is_exact_match = self._mappings[index], translation.is_exact_match
            if not mapping.has_letters and not is_exact_match:
                continue
            if is_exact_match and translation.match and translation.match.in_context:
                fragments[index] = mapping.restore_stored_translation(translation.text)
                if has_invalid_directives(segment, translation.text):
                    translation = translation._replace(
                        notes=["the stored translation has other format directives"]
                    )
            else:
                text = normalize_translation(segment, translation.text, is_exact_match)
                if problem := find_translation_problem(segment, text, is_exact_match):
                    rejected_indices.add(index)
                    notes[index] = [*translation.notes, f"the translation {problem}, so it was not used"]
                    continue
                fragments[index] = mapping.restore_fragments(text)
            if translation.notes:
                notes[index] = list(translation.notes)
            if translation.match:
                matches[index] = _convert_match(segment, translation, translation.match)
        return UnitTranslations(fragments, notes, rejected_indices, matches)

    def _validate_output(self, content: bytes) -> None:
        """Raise unless the format can parse `content`, and finds the same structure as in the input."""
        path = self._source.path
        options = self._extraction.adapt_options_to_output(self._source.options)
        try:
            output = self._format_module.extract_segments(
                replace(self._source, options=options, content=content, notes=[], is_output=True)
            )
        except BoustroError as error:
            raise BoustroError(
                f"The translation of {path} does not parse, so it was discarded. {error}"
            ) from error
        if output.structure != self._extraction.structure:
            raise BoustroError(
                f"The translation of {path} changes its structure, so it was discarded. "
                "Check the file for unclosed markup."
            )

    def _replace_path(self, message: str) -> str:
        return _replace_path(message, self._source.path, self._name)


def extract_document(
    path: Path, options: DocumentOptions | None = None, name: str | None = None, text: str | None = None
) -> ExtractedDocument:
    """Parse the document at `path`.

    `name` replaces `path` in messages, and selects the format if `path` has no suffix. In a text-based
    format, `text` replaces the content of the file.
    """
    options = options or DocumentOptions()
    with _replace_path_in_errors(path, name):
        original_name = None if path.suffix else name
        file_format = resolve_document_format(Path(original_name or path), options)
        source = DocumentSource(path, file_format, options, text, original_name=original_name)
        return ExtractedDocument(source, name)


def translate_document(
    path: Path,
    translate: Callable[[list[str]], Sequence[str]],
    options: DocumentOptions | None = None,
    name: str | None = None,
    text: str | None = None,
) -> TranslatedDocument:
    """Translate the document at `path` with any function from a list of texts to a list of texts.

    `translate` is called once, with an unescaped segment for each paragraph, cell or cue. Inline markup
    appears as `<g1>a pair</g1>` or as a standalone `<x2/>`. A translation must have each tag once, inside
    the same pair. A missing or misplaced tag moves to the end, an empty translation keeps the source, and
    both add a note. A translation that changes message syntax, such as a PO entry's `%d`, is not used either.

    `options` are the document options. `name` replaces `path` in messages. For a text-based format, `text`
    replaces the content of the file.
    """
    document = extract_document(path, options, name, text)
    tagged_texts = {
        index: TaggedText(segment)
        for index, segment in enumerate(document.segments)
        if has_letters([segment.text])
    }
    translations = [SegmentTranslation(segment.text) for segment in document.segments]
    outputs = translate([item.text for item in tagged_texts.values()])
    for (index, tagged_text), output in zip(tagged_texts.items(), outputs, strict=True):
        coded_text, is_intact = tagged_text.parse_translation(output)
        translations[index] = SegmentTranslation(
            coded_text, () if is_intact else ["its tags had to be put back"]
        )
    return document.merge_translations(translations)


def _convert_match(segment: Segment, translation: SegmentTranslation, match: MemoryMatch) -> UnitMatch:
    has_projected_markup = not match.in_context and not all(code.text for code in segment.codes)
    return UnitMatch(
        replace_invalid_characters(match.source),
        replace_invalid_characters(match.target),
        int(match.similarity),
        "exact" if translation.is_exact_match else "adapted" if translation.from_memory else "machine",
        match.in_context,
        needs_review=not translation.is_exact_match or has_projected_markup or bool(translation.notes),
    )


def _replace_path(message: str, path: Path, name: str | None) -> str:
    return message.replace(str(path), name) if name else message


@contextmanager
def _replace_path_in_errors(path: Path, name: str | None) -> Iterator[None]:
    try:
        yield
    except BoustroError as error:
        error.args = (_replace_path(str(error), path, name),)
        raise
