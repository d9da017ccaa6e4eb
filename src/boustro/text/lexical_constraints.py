"""Lexical constraints: strings that an output must contain."""

import re
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from itertools import accumulate
from typing import NamedTuple

import regex

from boustro.text.edits import CharRange, select_disjoint_ranges
from boustro.text.scripts import is_inside_spaced_word

NUMBER_SEPARATORS = ".,'’٫٬\u00a0\u202f"  # decimal and group separators
_INSIDE_NUMBER = re.compile(rf"(?<=\d)[{NUMBER_SEPARATORS}]?\d|(?<=\d[{NUMBER_SEPARATORS}])\d")
# As in H2O. After a word with other letters, such as größe2, the digit is protected as a number of its own.
_DIGIT_AFTER_LETTER = regex.compile(r"(?<=(?<![\p{L}\p{N}])[A-Za-z][A-Za-z0-9]*)(?<!\d)\d")


class LexicalConstraint(NamedTuple):
    """The requirement that an output contains one of `forms`. An occurrence satisfies one constraint.

    A term matches whole words in any case, and may occur more often. Any other constraint matches exactly,
    and may not.
    """

    source_text: str  # what it translates in the model's input
    forms: tuple[str, ...]  # the preferred one first
    is_term: bool = False
    is_ordered: bool = False  # the ordered constraints of an input occur in the order listed

    def find_ranges(self, output: str) -> list[CharRange]:
        """Return the leftmost-longest occurrences of the forms.

        None starts or ends inside a number, or starts at a digit that follows a letter, as in "H2O".
        """
        occurrences = (item for form in self.forms for item in self._find_form(form, output))
        return select_disjoint_ranges(sorted(occurrences, key=lambda item: (item[0], -item[1])))

    def has_valid_boundaries(self, text: str, start: int, end: int) -> bool:
        """Return whether an occurrence may span `text[start:end]`."""
        is_inside_word = self._is_inside_word(text, start) or self._is_inside_word(text, end)
        return not is_inside_word and not _DIGIT_AFTER_LETTER.match(text, start)

    def _find_form(self, form: str, output: str) -> Iterator[CharRange]:
        if not self.is_term and form not in output:
            return
        pattern = re.compile(f"(?=({re.escape(form)}))", re.IGNORECASE if self.is_term else 0)
        for match in pattern.finditer(output):
            if self.has_valid_boundaries(output, *match.span(1)):
                yield match.span(1)

    def _is_inside_word(self, output: str, offset: int) -> bool:
        if self.is_term and is_inside_spaced_word(output, offset):
            return True
        return bool(_INSIDE_NUMBER.match(output, offset))


def locate_constraints(constraints: Sequence[LexicalConstraint], source: str) -> list[CharRange | None]:
    """Return the range in `source` of each constraint's `source_text`, or `None`. Both are in one order."""
    ranges: list[CharRange | None] = []
    offset = 0
    for constraint in constraints:
        text = constraint.source_text
        start = source.find(text, offset)
        while start >= 0 and not constraint.has_valid_boundaries(source, start, start + len(text)):
            start = source.find(text, start + 1)
        if start >= 0:
            offset = start + len(text)
        ranges.append((start, offset) if start >= 0 else None)
    return ranges


def distribute_constraints(
    constraints: Sequence[LexicalConstraint], chunks: Sequence[str]
) -> list[tuple[LexicalConstraint, ...]]:
    """Return the constraints of each chunk of a source. One that no chunk contains in full is omitted."""
    chunk_ends = list(accumulate(len(chunk) + 1 for chunk in chunks))
    constraints_by_chunk: list[list[LexicalConstraint]] = [[] for _ in chunks]
    for constraint, char_range in zip(
        constraints, locate_constraints(constraints, "\0".join(chunks)), strict=True
    ):
        if char_range:
            constraints_by_chunk[bisect_right(chunk_ends, char_range[0])].append(constraint)
    return list(map(tuple, constraints_by_chunk))
