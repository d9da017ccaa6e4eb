"""Keyboard accelerators in labels: `_File` in GTK, `&File` in Qt and Windows, `~File` in LibreOffice."""

import re
from typing import NamedTuple

import regex

from boustro.formats.segment import MARKER_CHARS
from boustro.text.morphology.word_forms import get_morphology
from boustro.text.scripts import UNSPACED_CHARS

_MAX_LABEL_LENGTH = 200
_MIN_WORD_LENGTH = 3  # shorter strings are in the dictionary too often to be evidence of two words
_MARKER = re.compile("[_&~]")
_SUFFIX_ACCELERATOR = re.compile(r" ?[(（]([_&~])([A-Za-z\d])[)）]")
# A word of prose, as opposed to a part of an identifier, an address or a directive.
_WORD_START = rf"(?<![^\s>{MARKER_CHARS}][(\"'“‘„«¿¡]|[^\s>(\"'“‘„«¿¡{MARKER_CHARS}])"
_WORD_END = rf"(?=[.,:!?…)\"'”“’»：。]{{0,4}}(?:[\s<{MARKER_CHARS}]|\Z))"
_LETTERS = r"\p{L}[\p{L}\p{M}]*+"
_MARKED_WORD = regex.compile(
    rf"{_WORD_START}(?:{_LETTERS}[-/'’])*(?P<left>{_LETTERS})?(?P<marker>[_&~])(?P<right>{_LETTERS})"
    rf"(?:[-/'’]{_LETTERS})*{_WORD_END}"
)
_WORD = regex.compile(rf"{_WORD_START}{_LETTERS}(?:[-'’]{_LETTERS})*{_WORD_END}")
_BRACKETED_CODE = re.compile(r"<[^<>]*+>|\{[^{}]*+\}|\[[^\[\]]*+\]|`[^`]*+`")
# These scripts are typed through an input method, so a label names a Latin key in parentheses.
_INPUT_METHOD_SCRIPT = regex.compile(rf"[{UNSPACED_CHARS}\p{{Hangul}}]")


class Accelerator(NamedTuple):
    marker: str
    key: str


def extract_accelerator(label: str, language: str | None) -> tuple[str, Accelerator | None]:
    """Return `label` without its accelerator, and the accelerator if it has exactly one."""
    if len(label) > _MAX_LABEL_LENGTH or not _MARKER.search(label):
        return label, None
    if suffix := _SUFFIX_ACCELERATOR.search(label):
        return label[: suffix.start()] + label[suffix.end() :], Accelerator(suffix[1], suffix[2])
    matches = [
        match
        for match in _MARKED_WORD.finditer(_blank_code(label))
        if _is_accelerator(match["left"] or "", match["marker"], match["right"], language)
    ]
    if len(matches) != 1:
        return label, None
    [match] = matches
    offset = match.start("marker")
    return label[:offset] + label[offset + 1 :], Accelerator(match["marker"], match["right"][0])


def insert_accelerator(translation: str, accelerator: Accelerator, source: str) -> str:
    """Mark one letter of `translation`: the same key if it occurs, preferably at the start of a word.

    `source` is the label without its accelerator. A marker that only the model has generated is escaped.
    """
    marker, key = accelerator
    lone_marker = re.compile(f"(?<![{marker}])[{marker}](?![{marker}])")
    if not lone_marker.search(source):
        translation = lone_marker.sub(marker * 2, translation)
    words = list(_WORD.finditer(_blank_code(translation)))
    if not words or _INPUT_METHOD_SCRIPT.search(translation):
        end = len(translation.rstrip(".…:： "))
        return f"{translation[:end]}({marker}{key.upper()}){translation[end:]}"
    initials = [word.start() for word in words]
    offsets = [*initials, *(offset for word in words for offset in range(*word.span()))]
    offset = next((offset for offset in offsets if translation[offset].lower() == key.lower()), initials[0])
    return translation[:offset] + marker + translation[offset:]


def _blank_code(text: str) -> str:
    return _BRACKETED_CODE.sub(lambda match: " " * len(match[0]), text)


def _is_accelerator(left: str, marker: str, right: str, language: str | None) -> bool:
    """Distinguish `Wo_man` and `E&xit` from `user_name`, `R&D` and `rock&roll`, with a dictionary."""
    word = left + right
    if not left:
        return marker == "&" or not right.islower() or _is_known_word(word, language)
    if right[0].isupper():
        return word == "OK" or (
            marker == "&" and word.isupper() and len(word) > 3 and _is_known_word(word, language)
        )
    is_label_style = marker == "&" or left.istitle()
    has_two_words = all(
        len(part) >= _MIN_WORD_LENGTH and _is_known_word(part, language) for part in (left, right)
    )
    if _is_known_word(word, language):
        return is_label_style or not has_two_words
    return is_label_style and not has_two_words


def _is_known_word(word: str, language: str | None) -> bool:
    return get_morphology(language or "en").lookup_lemma(word.lower()) is not None
