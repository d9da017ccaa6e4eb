"""Translating a document file with a model."""

import warnings
from collections.abc import Mapping
from dataclasses import fields, replace
from itertools import batched
from os import PathLike
from pathlib import Path
from typing import Any

from boustro.documents.document import SegmentTranslation, extract_document
from boustro.documents.match_counts import MatchCounts, count_match_bands
from boustro.errors import BoustroError, format_parameter
from boustro.formats.io.output_files import open_output, require_distinct_files
from boustro.formats.registry import DocumentOptions, resolve_document_format
from boustro.option_fields import materialize_iterators
from boustro.text.languages import are_conflicting_languages
from boustro.translation.loading import load
from boustro.translation.results import Candidate, describe_flags
from boustro.translation.translator import Translator

_SEGMENTS_PER_CALL = 4096  # bounds the translator's memory use


def translate_file(
    model: Translator | str | PathLike[str],
    path: str | PathLike[str],
    out: str | PathLike[str],
    *,
    overwrite_input: bool = False,
    return_match_counts: bool = False,
    **options: Any,
) -> MatchCounts | None:
    """Translate the document at `path` and write it to `out`. Each flag and note becomes a warning.

    `model` is a model directory or a loaded model. `options` are document options, such as `column` and
    `encoding`, and translation options, such as `beam`. `out` is replaced atomically, and may be the same
    file as `path` only with `overwrite_input=True`.

    The result is `None`. With `return_match_counts=True`, it maps each band of translation memory matches
    ("exact", "95-99", "85-94", "75-84", "50-74" and "no match") to its `segments` and source `words`.
    """
    document_options = DocumentOptions(
        **{field.name: options.pop(field.name) for field in fields(DocumentOptions) if field.name in options}
    )
    if not overwrite_input:
        hint = f"Change {format_parameter('out')}, or pass {format_parameter('overwrite_input', True)}."
        require_distinct_files(Path(path), Path(out), hint)
    translator = model if isinstance(model, Translator) else load(model)
    options = materialize_iterators(options)
    translator.candidates([], 1, **options)  # validates the options even if the document has no text
    with open_output(Path(out)) as stream:
        content, messages, match_counts = translate_with_model(
            translator, Path(path), document_options, options, counts_matches=return_match_counts
        )
        stream.write(content)
    for message in messages:
        warnings.warn(message, stacklevel=2)
    return match_counts


def translate_with_model(
    translator: Translator,
    path: Path,
    document_options: DocumentOptions,
    translation_options: Mapping[str, Any],
    name: str | None = None,
    counts_matches: bool = False,
) -> tuple[bytes, list[str], MatchCounts | None]:
    """Return the new content, its warnings and any match counts. `name` replaces `path` in messages."""
    source_lang, target_lang = translator.resolve_languages(translation_options.get("prefix"))
    _require_target_language(Path(name or path), document_options, target_lang)
    document_options = replace(
        document_options,
        source_lang=document_options.source_lang or source_lang,
        target_lang=document_options.target_lang or target_lang,
    )
    document = extract_document(path, document_options, name)
    document.require_languages(source_lang, target_lang or document_options.target_lang)
    translations = [
        convert_candidate(best)
        for batch in batched(document.segments, _SEGMENTS_PER_CALL)
        for best, *_ in translator.candidates(batch, 1, **translation_options)
    ]
    result = document.merge_translations(translations)
    match_counts = count_match_bands(document.segments, translations) if counts_matches else None
    return result.content, result.notes, match_counts


def _require_target_language(path: Path, options: DocumentOptions, model_lang: str | None) -> None:
    """Raise if the output would declare another language. In a table, `target_lang` only names a column."""
    if (
        options.target_lang
        and model_lang
        and are_conflicting_languages(options.target_lang, model_lang)
        and not resolve_document_format(path, options).is_tabular
    ):
        raise BoustroError(
            f"{format_parameter('target_lang', options.target_lang)} would be declared in the output, but "
            f"the model generates {model_lang!r}. Omit it, or use another model."
        )


def convert_candidate(candidate: Candidate) -> SegmentTranslation:
    """Return the candidate for a segment as its translation, with a note for each flag."""
    return SegmentTranslation(
        candidate.text,
        describe_flags(candidate),
        candidate.memory_match,
        candidate.from_memory,
        candidate.is_exact_match,
    )
