"""Sentence splitting, and the separator between translated sentences."""

import re
from collections.abc import Iterator
from functools import cache
from itertools import pairwise

import sentencex

from boustro.text.edits import CharRange
from boustro.text.languages import parse_language_code
from boustro.text.scripts import is_cjk_text

# Most lines are one sentence, and this prefilter is much faster than the splitter.
_INNER_TERMINATOR = re.compile(r"[.!?].|[^\w\s\x00-\x7f].")
_QUOTE_OR_BRACKET = re.compile(r"""["'()\[\]«»‹›‘’‚“”„「」『』（）《》]""")
_OPENING_MARKS = "“‘「『（《"
_CONTEXT_LENGTH = 40
# Abbreviations that never end a sentence, and that the splitter's lists lack.
_ABBREVIATIONS = {
    "en": "approx appt asst dept esp excl govt incl mx resp",
    "fr": "env mgr mlle mlles mme mmes pr",
    "nl": "dhr mevr mw",
    "sv": "bl.a d.v.s dvs t.ex",
    "tr": "av doç sn",
}
_MIN_QUOTED_BYTES = 10  # in UTF-8; a shorter exclamation stays in the sentence that quotes it


def split_sentences(line: str, language: str | None = None) -> list[str]:
    """Return the sentences of one line, without the whitespace between them."""
    sentences = [line]
    if _INNER_TERMINATOR.search(line):
        code = _resolve_splitter_language(language)
        sentences = [
            sentence
            for start, end in _find_sentence_ranges(line, code)
            for sentence in _split_inside_quotes(line[start:end], code)
        ]
    return [sentence.strip() for sentence in sentences if sentence.strip()]


def is_sentence_boundary(before: str, after: str, language: str | None = None) -> bool:
    """Return whether a sentence ends between two texts. It does not after an abbreviation such as `Mr.`."""
    before = before[-_CONTEXT_LENGTH:].strip()
    ranges = _find_sentence_ranges(
        f"{before} {after[:_CONTEXT_LENGTH]}", _resolve_splitter_language(language)
    )
    return any(end == len(before) for _, end in ranges)


def get_sentence_separator(before: str, after: str) -> str:
    """Return a space, or "" if the adjacent end of either sentence is Chinese or Japanese."""
    return "" if is_cjk_text(before[-1:]) or is_cjk_text(after[:1]) else " "


@cache
def _resolve_splitter_language(language: str | None) -> str:
    return (parse_language_code(language) or language) if language else "en"


def _find_sentence_ranges(text: str, language: str) -> Iterator[CharRange]:
    normalized = re.sub(r"\s", " ", text)  # sentencex 1.0.32 can panic on non-ASCII whitespace
    abbreviations = _ABBREVIATIONS.get(language, "").split()
    end = 0
    pending_start = None  # of a sentence that the splitter ended at an abbreviation
    for sentence in filter(None, map(str.strip, sentencex.segment(language, normalized))):
        start = normalized.index(sentence, end)
        end = start + len(sentence)
        pending_start = start if pending_start is None else pending_start
        if not sentence.endswith(".") or sentence[:-1].rpartition(" ")[2].lower() not in abbreviations:
            yield pending_start, end
            pending_start = None
    if pending_start is not None:
        yield pending_start, end


def _split_inside_quotes(sentence: str, language: str) -> list[str]:
    """Split the sentences inside quotes or brackets.

    The splitter keeps those together, but a model that is given several sentences drops some.
    """
    unquoted, mark_count = _QUOTE_OR_BRACKET.subn(" ", sentence)
    if not mark_count:
        return [sentence]
    cuts = [0]
    for (_, gap_start), (start, end) in pairwise(_find_sentence_ranges(unquoted, language)):
        gap = sentence[gap_start:start]
        # Of the marks between two sentences, those after the last space open the second sentence.
        closing_marks = gap[: gap.rindex(" ")] if " " in gap else gap.rstrip(_OPENING_MARKS)
        cut = gap_start + len(closing_marks)
        if sentence[start].islower():
            continue
        if min(len(sentence[cuts[-1] : cut].encode()), len(sentence[cut:end].encode())) >= _MIN_QUOTED_BYTES:
            cuts.append(cut)
    return [sentence[start:end] for start, end in pairwise([*cuts, len(sentence)])]
