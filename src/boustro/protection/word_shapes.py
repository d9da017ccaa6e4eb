"""The shape of a word: its script, its capitalization in context, and whether it derives from known words."""

import unicodedata
from collections.abc import Callable
from functools import cached_property

import regex

from boustro.text.scripts import UNSPACED_CHARS
from boustro.text.source_truecasing import is_title_case

# These values are saved with a model, as parts of shapes. A word of a sequence has a capitalized neighbor.
LOWERCASE, CAPITALIZED, SEQUENCE, MIXED, UPPERCASE = "lower", "capital", "sequence", "mixed", "upper"
DERIVED = "derived"

_MIN_STEM_LENGTH = 4
_SUFFIXES = frozenset(("s", "es", "d", "ed", "r", "er", "ers", "ing", "ly", "e", "n", "en", "em", "in"))

_LETTER = rf"[[\p{{L}}\p{{M}}]--[{UNSPACED_CHARS}]]"
_ALPHANUMERIC = rf"[\w--[{UNSPACED_CHARS}]]"
# A private use character is an inline code, which may interrupt a word.
WORD = regex.compile(
    rf"(?V1)(?<!{_ALPHANUMERIC}\p{{Co}}?){_LETTER}{{2,40}}+(?!\p{{Co}}?{_ALPHANUMERIC})(?!['’]t\b)"
)
_SENTENCE_START = regex.compile(
    r"(?r)(?:\A|\n|(?<!\b(?:\p{Lu}|[DMS][rst]|Mrs|Prof))[.!?:。！？])[^\p{L}\d]{0,8}"
)
PREVIOUS_WORD = regex.compile(r"(?r)(?<!\w)(\p{L}{1,40})[ \-]")
NEXT_CAPITAL = regex.compile(r"[ \-]\p{Lu}\p{L}")


class ShapeClassifier:
    """Classifies the words of one text."""

    def __init__(self, text: str, get_source_count: Callable[[str], int]) -> None:
        self._text = text
        self._get_source_count = get_source_count

    @cached_property
    def is_heading(self) -> bool:
        """Whether the text is in Title Case or in all caps, so that no capital shows a name."""
        return is_title_case(self._text)

    def is_capital_expected(self, offset: int) -> bool:
        """Return whether any word at `offset` would be capitalized."""
        return self.is_heading or bool(_SENTENCE_START.match(self._text, 0, offset))

    def list_shapes(self, match: regex.Match[str], case: str | None = None) -> list[str]:
        """Return the shape of a word and, for a capitalized one, that shape with the previous word."""
        word = match[0]
        previous = PREVIOUS_WORD.match(self._text, 0, match.start())
        case = case or self._detect_case(match, previous)
        shape = f"{get_script(word)} {case}"
        if case != MIXED and self.is_derived(word):
            return [f"{shape} {DERIVED}"]
        return [shape, f"{shape} after {previous[1]}"] if previous and case == CAPITALIZED else [shape]

    def is_derived(self, word: str) -> bool:
        """Return whether `word` is an inflection or a compound of known words."""
        for index in range(_MIN_STEM_LENGTH, len(word)):
            head, tail = word[:index], word[index:].lower()
            is_tail_known = len(tail) >= _MIN_STEM_LENGTH and self._get_source_count(tail)
            if self._get_source_count(head) and (is_tail_known or tail in _SUFFIXES):
                return True
            if is_tail_known and len(tail) > _MIN_STEM_LENGTH:
                return True
        return False

    def _detect_case(self, match: regex.Match[str], previous: regex.Match[str] | None) -> str:
        word = match[0]
        if word.isupper():
            return UPPERCASE
        if word[1:] != word[1:].lower():
            return MIXED
        if not word[0].isupper():
            return LOWERCASE
        follows_capital = (
            previous
            and previous[1][0].isupper()
            and not (self.is_capital_expected(previous.start()) and self._get_source_count(previous[1]))
        )
        return SEQUENCE if follows_capital or NEXT_CAPITAL.match(self._text, match.end()) else CAPITALIZED


def get_script(word: str) -> str:
    return unicodedata.name(word[0], "").partition(" ")[0].lower()
