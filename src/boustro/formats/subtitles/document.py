"""SubRip and WebVTT. Only cue text is replaced, because subtitle libraries rewrite timings and drop tags."""

import html
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import groupby, pairwise, takewhile
from pathlib import Path
from typing import NamedTuple

from boustro.errors import BoustroError
from boustro.formats.extraction import (
    DocumentSource,
    Extraction,
    TextFile,
    UnitTranslations,
    render_fragments,
)
from boustro.formats.io.line_offsets import Line, split_lines
from boustro.formats.subtitles.layout import spread_over_cues, wrap_lines
from boustro.formats.subtitles.sentences import (
    Cue,
    Utterance,
    UtterancePart,
    ends_utterance,
    group_sentences,
    join_parts,
    split_annotations,
)
from boustro.formats.text_unit import Fragment, InlineCode, TextUnit, join_visible_text, merge_adjacent_text
from boustro.text.edits import TextEdit
from boustro.text.languages import normalize_language_tag
from boustro.text.tags import pair_tags

_SRT_TIMING = re.compile(r"\s*-?\d+:\d[\d:,.]*\s*-+>\s*-?\d+:\d")
_SRT_MARKUP = re.compile(r"(</?[A-Za-z][^<>]*>|\{(?:\\|[A-Za-z]:)[^{}]*\}|\\[Nnh])")
_SRT_SYNTAX_START = re.compile(r"<(?=\s*/?[A-Za-z])|\{(?=\\|[A-Za-z]:)|\\(?=[Nnh])|-(?=>)")
_VTT_MARKUP = re.compile(r"(</?[A-Za-z\d][^<>]*>)")
_SPEAKER_DASH = re.compile(r"(?:\s|<[^<>]*>|\{\\[^{}]*\})*+(?:[-–—]|&gt;&gt;|>>)")
_VTT_LANGUAGE = re.compile(r"WEBVTT.*\n(?:[\w-]+:.*\n)*?Language: *([\w-]+)")  # as YouTube writes it
_VOICE_TAG = re.compile(r"\s*<v[ .]")
_TIMESTAMP = re.compile(r"(?:(\d{1,9}):)?(\d{1,9}):(\d{1,9}(?:[.,]\d{1,9})?)")


class _SubtitleDialect(NamedTuple):
    find_cues: Callable[[Path, list[Line]], Iterator[Cue]]
    markup: re.Pattern[str]
    unescape: Callable[[str], str]
    escape: Callable[[str], str]


@dataclass(frozen=True)
class _SubtitleExtraction(Extraction):
    file: TextFile
    dialect: _SubtitleDialect
    parts_by_unit: list[list[UtterancePart]]
    header_edits: list[TextEdit]


def extract_segments(source: DocumentSource) -> _SubtitleExtraction:
    dialect = _DIALECTS[source.file_format.name]
    language = source.options.source_lang
    file = source.read_text_file()
    cues = list(dialect.find_cues(source.path, split_lines(file.text, r"\r{0,2}\n|\r")))
    utterances = [
        _parse_utterance(cue, lines, dialect)
        for cue in cues
        for lines in _group_lines(cue, dialect, language)
    ]
    parts_by_unit = list(group_sentences(utterances, language))
    units = [
        TextUnit(
            join_parts([part.fragments for part in parts]),
            f"{source.path}:{parts[0].utterance.lines[0].number}",
            is_wrapped=True,
        )
        for parts in parts_by_unit
    ]
    structure = [(cue.start_time, cue.end_time, cue.settings) for cue in cues]
    header = _VTT_LANGUAGE.match(file.text)
    target_lang = normalize_language_tag(source.options.target_lang or "")
    header_edits = [TextEdit(*header.span(1), target_lang)] if header and target_lang and units else []
    return _SubtitleExtraction(units, file, dialect, parts_by_unit, header_edits, structure=structure)


def merge_translations(extraction: _SubtitleExtraction, translations: UnitTranslations) -> bytes:
    translated_parts: list[UtterancePart] = []
    changed_utterances: set[Utterance] = set()
    for unit, parts, fragments in zip(extraction.units, extraction.parts_by_unit, translations, strict=True):
        if fragments is unit.fragments:
            translated_parts += parts
            continue
        source_texts = [join_visible_text(part.fragments) for part in parts]
        pieces = spread_over_cues(fragments, source_texts) if len(parts) > 1 else [list(fragments)]
        translated_parts += [
            part._replace(fragments=piece) for part, piece in zip(parts, pieces, strict=True)
        ]
        changed_utterances.update(part.utterance for part in parts)
    edits = [
        TextEdit(
            utterance.start, utterance.end, _render_utterance(utterance, list(group), extraction.dialect)
        )
        for utterance, group in groupby(translated_parts, lambda part: part.utterance)
        if utterance in changed_utterances
    ]
    return extraction.file.encode_with_edits([*extraction.header_edits, *edits])


def _find_srt_cues(path: Path, lines: list[Line]) -> Iterator[Cue]:
    """Split at timing lines, because real files omit blank lines between cues or have them inside one."""
    timing_indices = [index for index, line in enumerate(lines) if _SRT_TIMING.match(line.text)]
    if not timing_indices and any(line.text.strip() for line in lines):
        raise BoustroError(f"{path}:1: found no timing such as 00:00:01,000 --> 00:00:02,500. Is it SubRip?")
    for timing_index, next_index in pairwise([*timing_indices, len(lines)]):
        cue = lines[timing_index + 1 : next_index]
        has_next_number = cue and next_index < len(lines) and cue[-1].text.strip("\ufeff \t").isdecimal()
        yield _create_cue(lines[timing_index].text, cue[:-1] if has_next_number else cue)


def _find_vtt_cues(path: Path, lines: list[Line]) -> Iterator[Cue]:
    if not next((line.text for line in lines if line.text.strip()), "").lstrip().startswith("WEBVTT"):
        raise BoustroError(f"{path}:1: WebVTT starts with the word WEBVTT. Add it, or name the right format.")
    timing_indices = [index for index, line in enumerate(lines) if "-->" in line.text]
    for timing_index, next_index in pairwise([*timing_indices, len(lines)]):
        cue = takewhile(lambda line: line.text, lines[timing_index + 1 : next_index])
        yield _create_cue(lines[timing_index].text, list(cue))


def _create_cue(timing: str, lines: list[Line]) -> Cue:
    """A missing timestamp is 0, so that the cue is not joined with its neighbors."""
    times = [
        3600 * int(hours or 0) + 60 * int(minutes) + float(seconds.replace(",", "."))
        for hours, minutes, seconds in _TIMESTAMP.findall(timing)
    ]
    start_time, end_time, *_ = *times, 0.0, 0.0
    return Cue(start_time, end_time, " ".join(timing.partition(">")[2].split()[1:]), lines)


def _escape_srt(text: str) -> str:
    """Break up syntax with an invisible word joiner, because SubRip has no escape sequences."""
    return _SRT_SYNTAX_START.sub("\\g<0>\u2060", text)


_DIALECTS = {
    "srt": _SubtitleDialect(_find_srt_cues, _SRT_MARKUP, str, _escape_srt),
    "vtt": _SubtitleDialect(_find_vtt_cues, _VTT_MARKUP, html.unescape, partial(html.escape, quote=False)),
}


def _group_lines(cue: Cue, dialect: _SubtitleDialect, language: str | None) -> Iterator[list[Line]]:
    """Group the lines of `cue`, starting a new group after a sentence end and at a change of speaker."""
    lines: list[Line] = []
    previous_text = ""
    for line in cue.lines:
        text = dialect.unescape(dialect.markup.sub("", line.text)).strip()
        is_boundary = not line.text.strip() or _SPEAKER_DASH.match(line.text) or _VOICE_TAG.match(line.text)
        if lines and (is_boundary or ends_utterance(previous_text, text, language)):
            yield lines
            lines = []
        if line.text.strip():
            lines.append(line)
        previous_text = text
    if lines:
        yield lines


def _parse_utterance(cue: Cue, lines: list[Line], dialect: _SubtitleDialect) -> Utterance:
    dash = _SPEAKER_DASH.match(lines[0].text)
    texts = [lines[0].text[dash.end() if dash else 0 :], *(line.text for line in lines[1:])]
    end = lines[-1].start + len(lines[-1].text.rstrip())
    start = min(lines[0].end - len(texts[0].lstrip()), end)
    fragments = join_parts([_parse_fragments(text.strip(), dialect) for text in texts])
    # Tags at the edges stay in the cue, unless they pair with a tag inside the text.
    text_indices = [index for index, item in enumerate(fragments) if isinstance(item, str) and item.strip()]
    first, stop = (text_indices[0], text_indices[-1] + 1) if text_indices else (0, 0)
    tags = [
        (index, code) for index, code in enumerate(fragments) if isinstance(code, InlineCode) and code.name
    ]
    for opening, closing in pair_tags((index, code.name, code.role == "open") for index, code in tags):
        if (first <= opening < stop) != (first <= closing < stop):
            first, stop = min(first, opening), max(stop, closing + 1)
    annotations, content = split_annotations(fragments[first:stop])
    return Utterance(
        cue, lines, start, end, bool(dash), fragments[:first], content, fragments[stop:], annotations
    )


def _parse_fragments(text: str, dialect: _SubtitleDialect) -> list[Fragment]:
    parts = dialect.markup.split(text)
    return [_parse_code(part) if index % 2 else dialect.unescape(part) for index, part in enumerate(parts)]


def _parse_code(markup: str) -> InlineCode:
    if tag := re.match(r"<(/?)([A-Za-z]\w*)", markup):
        return InlineCode("close" if tag[1] else "open", markup, tag[2].lower(), is_verbatim=tag[2] == "rt")
    return InlineCode("ordered", markup)


def _render_utterance(utterance: Utterance, parts: Sequence[UtterancePart], dialect: _SubtitleDialect) -> str:
    content = join_parts([[part.leading_text, *part.fragments, part.trailing_text] for part in parts])
    lines = wrap_lines(
        merge_adjacent_text([*utterance.prefix, *content, *utterance.suffix]), len(utterance.lines)
    )
    return utterance.lines[0].terminator.join(render_fragments(line, dialect.escape) for line in lines)
